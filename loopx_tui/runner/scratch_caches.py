"""Runs a command with scratch caches, inside a sandbox that keeps the real ones read-only.

Usage: python scratch_caches.py FOLDER COMMAND...
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Caches that their tools must be able to write, and can rebuild.
_REBUILT = (
    "UV_CACHE_DIR",
    "GOCACHE",
    "GOLANGCI_LINT_CACHE",
    "STATICCHECK_CACHE",
    "CCACHE_DIR",
    "CLANG_MODULE_CACHE_PATH",
    "ZIG_GLOBAL_CACHE_DIR",
)


def main(scratch: Path, argv: list[str]) -> int:
    scratch.mkdir(mode=0o700)
    try:
        moved = {name: str(scratch / name.lower()) for name in _REBUILT}
        env = {**os.environ, **moved, "TMPDIR": str(scratch)}
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        downloads = Path(os.environ.get("UV_CACHE_DIR") or caches / "uv")
        if downloads.is_dir() and _uv_will_install(argv, env):
            # On macOS, -c clones the files, which takes no room.
            copy = ["/bin/cp", "-Rc" if sys.platform == "darwin" else "-R"]
            env["UV_CACHE_DIR"] = str(scratch / "uv")
            subprocess.run([*copy, downloads.resolve(), scratch / "uv"], capture_output=True)
        status = subprocess.call(argv, env=env)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


def _uv_will_install(argv: list[str], env: dict[str, str]) -> bool:
    """Whether uv needs a writable copy of its cache. A large one is slow to copy for nothing."""
    if re.search(r"\buvx\b|\buv (tool|pip|build|run .*--(with|extra|group|all))", " ".join(argv)):
        return True
    if not (os.path.exists("uv.lock") and shutil.which("uv")):
        return False
    is_synced = ["uv", "sync", "--check", "--inexact", "--offline"]
    return subprocess.run(is_synced, env=env, capture_output=True).returncode != 0


def launcher(scratch: str) -> list[str]:
    """The words to put before a command. `scratch` must not exist yet."""
    return [os.path.realpath(sys.executable), "-I", "-S", __file__, scratch]


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
