"""The real `loopx` command, run from a clean environment and a scratch home."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
BIN = Path(sysconfig.get_path("scripts"))


def home_variables(home):
    if IS_WINDOWS:
        local = os.path.join(home, "AppData", "Local")
        return {"HOME": str(home), "USERPROFILE": str(home), "LOCALAPPDATA": local}
    return {"HOME": str(home)}


def clean_environment(home, **extra):
    """No variable of this machine gets through, since a host's would make the caller an agent."""
    if IS_WINDOWS:
        needed = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP")}
        return {"PATH": f"{BIN};{os.environ['PATH']}", **needed, **home_variables(home), **extra}
    path = f"{BIN}:/usr/local/bin:/usr/bin:/bin"
    return {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **extra}


class Cli:
    def __init__(self, folder, home):
        self.folder = folder
        self.environment = clean_environment(home)

    def __call__(self, *args, code=0, cwd=None, env=None, **settings):
        """Run a command and check its exit code (any, if `code` is None)."""
        if "input" not in settings:
            settings.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            self.argv(*args),
            cwd=cwd or self.folder,
            env=self.environment | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            **settings,
        )
        output = result.stdout + result.stderr
        assert "Traceback" not in result.stderr, output
        assert "Internal error" not in output, output
        assert code in (None, result.returncode), f"exit {result.returncode}: {output}"
        return result

    def json(self, *args, **settings):
        return json.loads(self("--json", *args, **settings).stdout)

    def start(self, *args, env=None, **settings):
        """Start a command in the background. The caller ends it."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": self.folder}
        environment = self.environment | (env or {})
        return subprocess.Popen(
            self.argv(*args), env=environment, encoding="utf-8", **(defaults | settings)
        )

    @staticmethod
    def argv(*args):
        return [str(BIN / "loopx"), *(a if isinstance(a, bytes) else str(a) for a in args)]
