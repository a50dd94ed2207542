"""What `loopx doctor` says about the adapters that are installed."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopx_kernel import Refusal
from loopx_kernel.capabilities.health.finding import Finding
from loopx_tui.hosts.install.adapters import (
    ADAPTERS,
    Target,
    codex_home,
    hooks_disabled_in,
    status_line_in,
)
from loopx_tui.hosts.install.parts import JsonSettings, Unusable, parse_json, parse_toml
from loopx_tui.opening import open_project
from loopx_tui.user_files import read


def findings(root: str, workdir: str | None = None) -> list[Finding]:
    """One or more for each host with an adapter in this checkout, or for this user."""
    # Codex takes a worktree's hooks from the main checkout.
    checkouts = dict.fromkeys(ADAPTERS, workdir or root) | {"codex": root}
    return [
        finding
        for host, checkout in checkouts.items()
        for for_user in (False, True)
        for finding in _examine(host, Target(checkout=Path(checkout), for_user=for_user), root)
    ]


def _examine(host: str, target: Target, root: str) -> Iterator[Finding]:
    name = f"loop_driver.{host}"
    install = f"loopx install {host}{' --user' * target.for_user} --execute"
    skill, *settings = ADAPTERS[host](target).parts
    if not skill.path.exists():
        return
    for part in settings:
        assert isinstance(part, JsonSettings)
        events = part.entries["hooks"]
        try:
            commands = part.commands_in(content := parse_json(read(part.path)))
        except (Unusable, OSError) as error:
            detail = f"{host} cannot load its hooks from {part.path}: {error}."
            yield Finding(name, "warning", detail, f"Mend that file, then run: {install}")
            return
        if any(not part.commands_in(_table(content, "hooks").get(event)) for event in events):
            detail = f"{host} has the skill but lacks hooks, so LoopX may only advise it."
            yield Finding(name, "warning", detail, install)
            return
        program = shlex.split(commands[0])[0]
        if shutil.which(program) is None:
            detail = f"The hooks in {part.path} run {program}, which is not there."
            yield Finding(name, "error", detail, install)
            return
        if host == "codex":
            yield from _codex_approvals(target, part, content)
        if host == "claude-code" and (path := hooks_disabled_in(target)):
            detail = f"{path} turns off all hooks, so LoopX only advises {host}."
            yield Finding(name, "warning", detail, "Take disableAllHooks out of that file.")
            return
    if problem := _unmetered(host, target, install, root):
        yield Finding(name, "warning", *problem)
        return
    yield Finding(name, "ok", f"The {host} adapter is installed ({skill.path}).", "")


def _unmetered(host: str, target: Target, install: str, root: str) -> tuple[str, str] | None:
    """Why the adapter will not report figures that its host has, and what to do about it."""
    if host == "opencode":
        bridge = ADAPTERS[host](replace(target, with_goal_bridge=True)).parts[1]
        installed = _text(bridge.path)
        if '"Usage"' not in installed and (installed or _capped_figures(root)):
            detail = "OpenCode's tokens and cost are metered only by the current goal bridge."
            return detail, f"{install} --with-goal-bridge"
    if host == "claude-code" and "cost" in _capped_figures(root):
        command = status_line_in(target)
        # The user's own script may pass its input on to ours.
        texts = [command, *(_text(Path(_expanded(word, target))) for word in command.split())]
        if not any("hook claude-code --status-line" in text for text in texts):
            detail = "Claude Code tells its cost to the status line, and ours is not in use."
            piping = "Have your status line pipe its input to: loopx hook claude-code --status-line"
            return detail, piping if command else install
    return None


def _expanded(word: str, target: Target) -> str:
    word = word.replace('"', "").replace("$CLAUDE_PROJECT_DIR", ".")
    return os.path.join(target.checkout, os.path.expandvars(os.path.expanduser(word)))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace") if path.is_file() else ""
    except (OSError, ValueError):
        return ""


def _capped_figures(root: str) -> set[str]:
    try:
        with open_project(root, is_expected=False) as project:
            return project.as_owner().conversations.capped_figures()
    except Refusal:
        return set()


def _codex_approvals(target: Target, part: JsonSettings, content: Any) -> Iterator[Finding]:
    try:
        config = parse_toml(read(codex_home() / "config.toml"))
    except (Unusable, OSError):
        config = {}
    trust = _table(config, "projects", str(target.checkout)).get("trust_level")
    records = _table(config, "hooks", "state")
    # Codex records an approval under the hook's file, event and place in the event's list.
    enabled = {
        key.rpartition(":")[0] for key in records if _table(records, key).get("enabled", True)
    }
    approved = all(
        f"{part.path}:{recorded_as}:{place}" in enabled
        for event, recorded_as in (("UserPromptSubmit", "user_prompt_submit"), ("Stop", "stop"))
        if isinstance(groups := _table(content, "hooks").get(event), list)
        for place, group in enumerate(groups)
        if part.commands_in(group)
    )
    missing = [] if target.for_user or trust == "trusted" else ["trust the project"]
    missing += [] if approved else ["approve its hooks"]
    if missing:
        yield Finding(
            "codex_approvals",
            "warning",
            "Codex silently skips hooks until the project is trusted and the hooks are approved.",
            f"Start `codex` in {target.checkout}, and {' and '.join(missing)}.",
        )
    else:
        detail = "Codex trusts the project and its hooks. A changed hook needs approving again."
        yield Finding("codex_approvals", "ok", detail, "")


def _table(node: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        node = node.get(key)
        if not isinstance(node, dict):
            return {}
    return dict(node)
