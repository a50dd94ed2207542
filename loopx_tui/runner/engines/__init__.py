"""The agent programs that can work and grade, by name."""

import shutil

from loopx_kernel import NotFound
from loopx_kernel.capabilities.runs.records import SANDBOXED_ENGINES, RunSettings
from loopx_tui.runner.engines.base import Engine
from loopx_tui.runner.engines.claude import Claude
from loopx_tui.runner.engines.codex import Codex
from loopx_tui.runner.engines.command import Command
from loopx_tui.runner.engines.opencode import OpenCode
from loopx_tui.runner.sandbox import require_sandbox

ENGINES: dict[str, type[Engine]] = {
    engine.name: engine for engine in (Codex, Claude, OpenCode, Command)
}


def default_engine() -> str:
    """The first sandboxed engine that is installed. The others run only when chosen by name."""
    for name in SANDBOXED_ENGINES:
        if ENGINES[name].is_installed():
            return name
    raise NotFound(
        "no_engine",
        "Neither codex nor claude is installed.",
        f"Install one (`{Codex.install}`), or name another engine with --engine.",
    )


def require_usable(settings: RunSettings) -> None:
    """Refuse, before anything is spent, a run that could not finish a cycle safely."""
    if shutil.which("git") is None:
        raise NotFound("no_git", "Checkpoints need git, which is not installed.", "Install it.")
    for engine in (ENGINES[settings.engine], ENGINES[settings.critic_engine]):
        if not engine.is_installed():
            message = f"{engine.name} is not installed, or not on PATH."
            raise NotFound("no_engine", message, f"Install it with `{engine.install}`.")
        engine.require_sandbox()
    if settings.engine in SANDBOXED_ENGINES:
        require_sandbox()  # For the check.
