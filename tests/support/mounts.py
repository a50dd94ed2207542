"""A command's own view of the file system. Permissions would not stop root, so these are mounts."""

import shutil
import subprocess

import pytest


def _can_mount():
    argv = ["bwrap", "--dev-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(argv, capture_output=True).returncode == 0


needs_mounts = pytest.mark.skipif(not _can_mount(), reason="needs bubblewrap")


def read_only(folder):
    return ["bwrap", "--dev-bind", "/", "/", "--ro-bind", str(folder), str(folder)]


def small_disk(folder, size):
    return ["bwrap", "--dev-bind", "/", "/", "--size", str(size), "--tmpfs", str(folder)]
