"""The agent programs that can be a worker or a critic. Each has a file here and a table entry."""

import shutil

from loopx_kernel import InvalidInput, NotFound
from loopx_kernel.capabilities.runs.records import RunSettings
from loopx_kernel.capabilities.runs.rules import validated
from loopx_kernel.core.model import inputs
from loopx_tui.runner.bubblewrap import require_sandbox
from loopx_tui.runner.engines import acp, claude, codex, command, copilot, gemini, opencode, qwen
from loopx_tui.runner.engines.base import Engine

_IN_ORDER_OF_PREFERENCE = (
    *(codex.Codex, claude.Claude, gemini.Gemini, qwen.Qwen, copilot.Copilot),
    *(acp.Acp, opencode.OpenCode, command.Command),
)

ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in _IN_ORDER_OF_PREFERENCE}
SANDBOXED = tuple(name for name, engine in ENGINES.items() if engine.is_sandboxed)
OFFLINE = tuple(name for name in SANDBOXED if not ENGINES[name].needs_network)
"""Engines that need no network. Only these are chosen by default, or used in agents' runs."""


def default_engine() -> str:
    """The first offline engine that is installed. The others run only when chosen by name."""
    for name in OFFLINE:
        if ENGINES[name].is_installed():
            return name
    advice = f"Install one (`{ENGINES[OFFLINE[0]].install}`), or name another engine with --engine."
    raise NotFound("no_engine", f"Neither {' nor '.join(OFFLINE)} is installed.", advice)


def no_sandbox(settings: RunSettings) -> str:
    """A warning about any chosen engine that has no sandbox, or ""."""
    names = " and ".join(sorted({settings.engine, settings.critic_engine}.difference(SANDBOXED)))
    return names and f"No sandbox for {names}: what it runs can do anything that you can."


def open_network(settings: RunSettings) -> str:
    """A warning about any chosen engine whose sandbox leaves the network open, or ""."""
    chosen = {settings.engine, settings.critic_engine}
    names = " and ".join(sorted(chosen.intersection(SANDBOXED).difference(OFFLINE)))
    return names and f"The network is open to {names}: what it runs can send out what you can read."


def usable(settings: RunSettings) -> RunSettings:
    """Refuse, before anything is spent, a run that could not finish a cycle safely."""
    if settings.critic is None and settings.engine == settings.critic_engine == acp.Acp.name:
        settings = settings._replace(critic=settings.worker)  # The same agent, started afresh.
    engines = [_chosen(role, *settings.of(role)) for role in ("worker", "critic")]
    validated(settings)
    if shutil.which("git") is None:
        raise NotFound("no_git", "Checkpoints need git, which is not installed.", "Install it.")
    for engine in engines:
        if not engine.is_installed():
            message = f"{engine.name} is not installed, or not on PATH."
            raise NotFound("no_engine", message, f"Install it with `{engine.install}`.")
        engine.require_ready()
    if settings.engine in SANDBOXED:
        require_sandbox()  # For the check.
    return settings


def _chosen(role: str, name: str, model: str | None, command: str | None) -> type[Engine]:
    inputs.one_of(name, f"{role}'s engine", ENGINES)
    engine = ENGINES[name]
    if engine.takes_command and command is None:
        raise InvalidInput("no_command", f"The {name} engine needs --{role} CMD.")
    if model is not None and not engine.takes_model:
        raise InvalidInput(
            "unused_model",
            f"The {name} engine has no model to choose. Name the model in its command.",
        )
    if command is not None and not engine.takes_command:
        message = (
            f"--{role} gives the command for the command or acp engine, but neither was chosen."
        )
        flag = "--engine" if role == "worker" else "--critic-engine"
        raise InvalidInput("unused_command", message, f"Add {flag} command, or {flag} acp.")
    return engine
