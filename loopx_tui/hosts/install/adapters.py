"""What each host's adapter consists of, and what the user must still know or do."""

import json
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from loopx_tui.hosts.install.parts import (
    JsonSettings,
    OwnFile,
    Part,
    TomlServer,
    Unusable,
    parse_json,
)
from loopx_tui.hosts.instructions import DESCRIPTION, instructions
from loopx_tui.user_files import read

# Seconds that each hook may take. Codex allows SessionEnd no more than three.
_HOOK_TIMEOUTS = {"SessionStart": 20, "UserPromptSubmit": 20, "Stop": 20, "SessionEnd": 3}
# What the instructions ask for. Claude Code lets these run unasked while the skill is in use.
_AGENT_COMMANDS = ("status", "start-goal", "todo add", "turn start", "turn finish", "gate ask")


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where an adapter goes, and with what."""

    checkout: Path
    program: str = "loopx"
    for_user: bool = False
    with_mcp: bool = False
    with_goal_bridge: bool = False
    outside_state: Path | None = None
    """The `.loopx/` folder, if it lies outside the checkout, as it does for a linked worktree."""

    @property
    def base(self) -> Path:
        return Path.home() if self.for_user else self.checkout

    def folder(self, in_project: str, for_user: Path) -> Path:
        return for_user if self.for_user else self.checkout / in_project

    def hook(self, host: str) -> str:
        return shlex.join([self.program, "hook", host])


@dataclass
class Adapter:
    parts: list[Part]
    notes: list[str] = field(default_factory=list)


def claude_code(target: Target) -> Adapter:
    home = _claude_home()
    folder = target.folder(".claude", home)
    hook = target.hook("claude-code")
    program = shlex.quote(target.program)
    spellings = dict.fromkeys(["loopx", program])  # A brief says plain `loopx`.
    allowed = ", ".join(f"Bash({name} {verb}:*)" for name in spellings for verb in _AGENT_COMMANDS)
    skill = _skill(
        target,
        "After planning, start `/loop 5m /loopx tick`, once. Always give `/loop` an interval.",
        front_matter={"argument-hint": "<task> | tick", "allowed-tools": allowed},
        takes_arguments=True,
    )
    entries = _hooks(hook)
    notes = ["In Claude Code, type `/loopx <task>`. `/loop 5m /loopx tick` keeps it going."]
    status_line = f"{hook} --status-line"
    if _has_status_line(home / "settings.json") or _has_status_line(folder / "settings.json"):
        notes.append(f"Your status line is kept. To add ours, pipe its input to `{status_line}`.")
    else:
        entries["statusLine"] = {"type": "command", "command": status_line}
    if path := hooks_disabled_in(target):
        notes.append(f"{path} sets disableAllHooks. Until you take that out, LoopX only advises.")
    parts: list[Part] = [
        OwnFile(folder / "skills/loopx/SKILL.md", "the /loopx skill", skill),
        JsonSettings(folder / "settings.json", "the hooks", entries, _is_our_hook),
    ]
    if target.outside_state and not target.for_user:
        state = str(target.outside_state)
        grant = {"sandbox": {"filesystem": {"allowWrite": [state]}}}
        purpose = f"lets the sandbox write {state}"
        parts.append(
            JsonSettings(folder / "settings.local.json", purpose, grant, lambda node: node == state)
        )
    if target.outside_state:
        option = shlex.join(["--add-dir", str(target.outside_state)])
        notes.append(f"If the sandbox still cannot write the store, start with: claude {option}")
    if target.with_mcp and target.for_user:
        # Claude Code rewrites ~/.claude.json all the time, so only it may edit that file.
        notes.append(f"For MCP, run: claude mcp add --scope user loopx -- {program} mcp")
    elif target.with_mcp:
        parts.append(_mcp_servers(target, target.checkout / ".mcp.json"))
    return Adapter(parts, notes)


def codex(target: Target) -> Adapter:
    folder = target.folder(".codex", codex_home())
    skills = target.folder(".agents", Path.home() / ".agents") / "skills"
    hook = target.hook("codex")
    looping = "When you end your reply, a hook sends the next brief if there is one."
    entries = _hooks(hook)
    parts: list[Part] = [
        OwnFile(skills / "loopx/SKILL.md", "the $loopx skill", _skill(target, looping)),
        JsonSettings(folder / "hooks.json", "the hooks", entries, _is_our_hook),
    ]
    notes = [
        "Start `codex` here once, trust the project and approve its hooks. "
        "Until both are done Codex skips the hooks silently, and LoopX only advises.",
        "Then type `$loopx <task>`.",
    ]
    if target.outside_state:
        # Setting writable_roots for the user would replace the list that they have.
        option = shlex.join(["--add-dir", str(target.outside_state)])
        notes.append(f"The store is outside this worktree. Start Codex with: codex {option}")
        if not target.for_user:
            main = shlex.quote(str(target.outside_state.parent))
            notes.append(
                "Codex takes a worktree's hooks from the main checkout, so also run: "
                f"loopx install codex --execute --project {main}"
            )
    if target.with_mcp:
        passed_on = ["LOOPX_AGENT_ID", "LOOPX_GOAL_ID", "LOOPX_RUN_ID"]
        server = {"command": target.program, "args": ["mcp"], "env_vars": passed_on}
        parts.append(TomlServer(folder / "config.toml", _MCP_PURPOSE, server))
    return Adapter(parts, notes)


def opencode(target: Target) -> Adapter:
    home = _configured("XDG_CONFIG_HOME", ".config") / "opencode"
    folder = target.folder(".opencode", home)
    looping = "The goal bridge, if it is installed, sends the next brief. Otherwise the user does."
    command = _skill(target, looping, takes_arguments=True)
    parts: list[Part] = [OwnFile(folder / "commands/loopx.md", "the /loopx command", command)]
    notes = ["In OpenCode, type `/loopx <task>`."]
    if target.with_goal_bridge:
        source = files(__package__).joinpath("opencode_bridge.js").read_text(encoding="utf-8")
        source = source.replace('LOOPX = "loopx"', f"LOOPX = {json.dumps(target.program)}")
        parts.append(OwnFile(folder / "plugins/loopx.js", "the goal bridge", source))
    else:
        notes.append("The command only advises. --with-goal-bridge gates ticks and repeats them.")
    if target.with_mcp:
        entries = {"mcp": {"loopx": {"type": "local", "command": [target.program, "mcp"]}}}
        path = target.folder("", home) / "opencode.json"
        parts.append(JsonSettings(path, _MCP_PURPOSE, entries, _is_our_server))
    return Adapter(parts, notes)


def cursor(target: Target) -> Adapter:
    folder = target.folder(".cursor", Path.home() / ".cursor")
    hook = target.hook("cursor")
    looping = (
        "Here a hook opens every turn. Skip `loopx turn start`: end your reply to get a brief."
    )
    # The budget ends the loop, so Cursor's own limit of five is lifted.
    events = {
        "beforeSubmitPrompt": [{"command": hook}],
        "stop": [{"command": hook, "loop_limit": None}],
    }
    entries = {"version": 1, "hooks": events}
    parts: list[Part] = [
        OwnFile(folder / "skills/loopx/SKILL.md", "the /loopx skill", _skill(target, looping)),
        JsonSettings(folder / "hooks.json", "the hooks", entries, _is_our_hook),
    ]
    if target.with_mcp:
        parts.append(_mcp_servers(target, folder / "mcp.json"))
    notes = ["In Cursor, type `/loopx <task>`. This adapter has not been run against Cursor."]
    if target.outside_state:
        notes.append(f"The store is outside this worktree: let Cursor write {target.outside_state}")
    return Adapter(parts, notes)


ADAPTERS: dict[str, Callable[[Target], Adapter]] = {
    "claude-code": claude_code,
    "codex": codex,
    "opencode": opencode,
    "cursor": cursor,
}

_MCP_PURPOSE = "the MCP server"


def _claude_home() -> Path:
    return _configured("CLAUDE_CONFIG_DIR", ".claude")


def codex_home() -> Path:
    return _configured("CODEX_HOME", ".codex")


def _configured(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _skill(
    target: Target,
    looping: str,
    front_matter: dict[str, str] | None = None,
    takes_arguments: bool = False,
) -> str:
    fields = {"description": DESCRIPTION, **(front_matter or {})}
    head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    task = "\nThe task: $ARGUMENTS\n" if takes_arguments else ""
    body = instructions(looping, shlex.quote(target.program))
    return f"---\nname: loopx\n{head}---\n\n{body}{task}"


def _hooks(command: str) -> dict[str, Any]:
    events = {
        event: [{"hooks": [{"type": "command", "command": command, "timeout": seconds}]}]
        for event, seconds in _HOOK_TIMEOUTS.items()
    }
    return {"hooks": events}


def _mcp_servers(target: Target, path: Path) -> JsonSettings:
    entries = {"mcpServers": {"loopx": {"command": target.program, "args": ["mcp"]}}}
    return JsonSettings(path, _MCP_PURPOSE, entries, _is_our_server)


def _setting(path: Path, key: str) -> Any:
    try:
        return parse_json(read(path)).get(key)
    except (Unusable, OSError):
        return None


def _has_status_line(settings: Path) -> bool:
    """Whether the user has one of their own, which ours would hide."""
    status_line = _setting(settings, "statusLine")
    return status_line is not None and not _is_our_hook(status_line)


def _in_force(target: Target, key: str) -> tuple[Path | None, Any]:
    """The file that decides one of Claude Code's settings, which is the nearest with a say."""
    folder = target.checkout / ".claude"
    nearest_first = (folder / "settings.local.json", folder / "settings.json")
    for path in (*nearest_first, _claude_home() / "settings.json"):
        if (value := _setting(path, key)) is not None:
            return path, value
    return None, None


def hooks_disabled_in(target: Target) -> Path | None:
    """The file that turns off Claude Code's hooks."""
    path, is_disabled = _in_force(target, "disableAllHooks")
    return path if is_disabled else None


def status_line_in(target: Target) -> str:
    """The command that draws Claude Code's status line, if there is one."""
    _, status_line = _in_force(target, "statusLine")
    return str(status_line.get("command", "")) if isinstance(status_line, dict) else ""


# Whole commands only: a script of the user's that also calls our hook is theirs.
_OUR_HOOK = re.compile(r"(loopx|/\S*/loopx|'/.*/loopx') hook [a-z-]+( --status-line)?")


def _is_our_hook(node: Any) -> bool:
    return isinstance(node, dict) and _OUR_HOOK.fullmatch(str(node.get("command"))) is not None


def _is_our_server(node: Any) -> bool:
    match node:
        case {"command": str(program), "args": ["mcp"]} | {"command": [str(program), "mcp"]}:
            return Path(program).name == "loopx" and len(node) == 2
    return False
