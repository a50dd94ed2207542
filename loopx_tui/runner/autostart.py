"""The file that makes systemd or launchd keep the daemon, or the page, running for this user."""

import os
import plistlib
from pathlib import Path
from typing import NamedTuple

from loopx_tui import user_files

# The variables by which the daemon finds programs, sign-ins, projects and worktrees. No secrets.
_INHERITED = (
    *("PATH", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"),
    *("CODEX_HOME", "CLAUDE_CONFIG_DIR"),
)


class Job(NamedTuple):
    name: str
    unit: str
    description: str


DAEMON = Job("daemon", "loopx.service", "queued runs, monitors and notifications")
PAGE = Job("page", "loopx-page.service", "gates and reviews in a browser")


class Service(NamedTuple):
    path: str
    text: str
    start: str
    """The command with which the user turns it on."""


def service_for(platform: str, argv: list[str], job: Job = DAEMON) -> Service:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return _launchd(argv, env, job) if platform == "darwin" else _systemd(argv, env, job)


def write_service(service: Service) -> Path | None:
    """Write the service file. Returns the backup, if it replaced a different file."""
    path, text = Path(service.path).resolve(), service.text.encode()
    return None if user_files.read(path) == text else user_files.replace(path, text)


def _systemd(argv: list[str], env: dict[str, str], job: Job) -> Service:
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    lines = [
        "[Unit]",
        f"Description=LoopX {job.name}: {job.description}",
        "",
        "[Service]",
        "ExecStart=" + " ".join(_quoted(word).replace("$", "$$") for word in argv),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
        "EnvironmentFile=-%E/loopx-tui/daemon.env",
        "Restart=on-failure",
        "RestartSec=10",
        # Only the daemon gets SIGTERM, so that it can settle its turns before its workers go.
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return Service(
        os.path.join(config, "systemd", "user", job.unit),
        "\n".join(lines) + "\n",
        f"systemctl --user daemon-reload && systemctl --user enable --now {job.unit}",
    )


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        word = word.replace(special, escaped)
    return f'"{word}"'


def _launchd(argv: list[str], env: dict[str, str], job: Job) -> Service:
    label = f"loopx-tui.{job.name}"
    log = os.path.expanduser(f"~/Library/Logs/loopx-{job.name}.log")
    agent = {
        "Label": label,
        "ProgramArguments": argv,
        "EnvironmentVariables": env,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    path = f"~/Library/LaunchAgents/{label}.plist"
    return Service(
        os.path.expanduser(path),
        plistlib.dumps(agent).decode(),
        f"launchctl bootstrap gui/{os.getuid()} {path}",
    )
