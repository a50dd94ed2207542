"""The check's sandbox as each kind of machine has it."""

import os
import shutil
import subprocess
import sys

import pytest

from loopx_tui.runner.bubblewrap import SandboxMissing, require_sandbox
from loopx_tui.runner.sandbox import sandboxed

# What each kind of Linux refuses. Without overlays it has the scratch caches that macOS has.
_REFUSED = {"as installed": None, "old bubblewrap": "*--tmp-overlay*", "no overlays": "*overlay*"}
MACHINES = list(_REFUSED) if sys.platform == "linux" else ["as installed"]


def become(machine, folder, monkeypatch):
    try:
        require_sandbox()
    except SandboxMissing as missing:
        pytest.skip(missing.message)
    if refused := _REFUSED[machine]:
        real = shutil.which("bwrap")
        script = f'#!/bin/sh\ncase "$*" in {refused}) exit 1;; esac\nexec {real} "$@"\n'
        (folder / "bwrap").write_text(script)
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def inside(workspace, *argv):
    wrapped = sandboxed(argv, str(workspace), ["docs/plan.md"])
    return subprocess.run(wrapped, cwd=workspace, capture_output=True, text=True)
