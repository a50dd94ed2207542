"""Where an adapter goes, and the pieces that hosts make theirs from."""

import json
import os
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopx_kernel.system import shell
from loopx_kernel.system.location import NOTES_FILE, STATE_FOLDER, folded, slashed
from loopx_tui.hosts.install.parts import (
    JsonSettings,
    OwnFile,
    TomlServer,
    Unusable,
    parse_json,
    parse_toml,
)
from loopx_tui.hosts.instructions import DESCRIPTION, instructions
from loopx_tui.json_records import dig
from loopx_tui.user_files import read

# Seconds that each hook may take. Codex allows SessionEnd no more than three.
_HOOK_TIMEOUTS = {"SessionStart": 20, "UserPromptSubmit": 20, "Stop": 20, "SessionEnd": 3}
# A shell prefix that skips starting Python when no note waits. It works at a checkout's top.
IF_NOTE_WAITS = f"test -d .git && test ! -e {STATE_FOLDER}/{NOTES_FILE} || "
_ON_WINDOWS = r'(\w:)?/\S*/loopx\.exe|"(\w:)?/[^"]*/loopx\.exe"'
# Whole commands only: a script of the user's that also calls our hook is theirs.
_OUR_HOOK = rf"(loopx|/\S*/loopx|'/.*/loopx'|{_ON_WINDOWS}) hook [a-z-]+( --status-line)?"


def loopx_program() -> str:
    """Plain `loopx` if a host started from any shell would find it, and otherwise its full path.

    The plain name is better, since the files can then be committed and shared.
    """
    script = os.path.join(sysconfig.get_path("scripts"), f"loopx{shell.PROGRAM_ENDING}")
    found = shutil.which("loopx")
    if not os.path.exists(script):
        return "loopx"
    # A virtual environment's own folder is on PATH only while it is activated.
    is_activated = folded(found or "") == folded(script) and sys.prefix != sys.base_prefix
    return (
        "loopx"
        if found and os.path.samefile(found, script) and not is_activated
        else slashed(script)
    )


@dataclass(frozen=True, kw_only=True)
class Target:
    host: str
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

    @property
    def hook_command(self) -> str:
        return f"{shell.quote(self.program)} hook {self.host}"

    @property
    def install_command(self) -> str:
        return f"loopx install {self.host}{' --user' if self.for_user else ''} --execute"

    def home(self, variable: str, default: str) -> Path:
        """A folder in the user's home, unless the variable moves it."""
        return Path(os.environ.get(variable) or Path.home() / default)

    def folder(self, in_project: str, for_user: Path) -> Path:
        return for_user if self.for_user else self.checkout / in_project

    def skill(
        self,
        path: Path,
        purpose: str,
        looping: str,
        front_matter: dict[str, str] | None = None,
        takes_arguments: bool = False,
    ) -> OwnFile:
        fields = {"description": DESCRIPTION, **(front_matter or {})}
        head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        task = "\nThe task: $ARGUMENTS\n" if takes_arguments else ""
        body = instructions(looping, self.program)
        return OwnFile(path, purpose, f"---\nname: loopx\n{head}---\n\n{body}{task}")

    def hooks(self, path: Path, **entries: Any) -> JsonSettings:
        """In the form that most hosts share, unless `entries` has `hooks` of its own."""

        def entry(command: str, seconds: int) -> list[Any]:
            return [{"hooks": [{"type": "command", "command": command, "timeout": seconds}]}]

        events = {event: entry(self.hook_command, most) for event, most in _HOOK_TIMEOUTS.items()}
        shortcut = IF_NOTE_WAITS if shell.IS_POSIX else ""
        events["PostToolUse"] = entry(shortcut + self.hook_command, 20)
        return JsonSettings(path, "the hooks", {"hooks": events} | entries, _is_our_hook)

    def mcp_in_json(self, path: Path, **entries: Any) -> JsonSettings:
        usual = {"mcpServers": {"loopx": {"command": self.program, "args": ["mcp"]}}}
        return JsonSettings(path, "the MCP server", entries or usual, _is_our_server)

    def mcp_in_toml(self, path: Path, **more: Any) -> TomlServer:
        return TomlServer(path, "the MCP server", {"command": self.program, "args": ["mcp"]} | more)

    def setting(self, path: Path, *keys: str) -> Any:
        """The value under these keys in a JSON or TOML file.

        None if it is missing or unreadable.
        """
        try:
            settings = (parse_toml if path.suffix == ".toml" else parse_json)(read(path))
        except (Unusable, OSError):
            return None
        return dig(settings, object, *keys)

    def text_of(self, path: Path) -> str:
        try:
            return path.read_text("utf-8", errors="replace") if path.is_file() else ""
        except (OSError, ValueError):
            return ""


def _is_our_hook(node: Any) -> bool:
    command = str(node.get("command")) if isinstance(node, dict) else ""
    return bool(re.fullmatch(_OUR_HOOK, command.removeprefix(IF_NOTE_WAITS)))


def _is_our_server(node: Any) -> bool:
    match node:
        case {"command": str(program), "args": ["mcp"]} | {"command": [str(program), "mcp"]}:
            return Path(program).name in ("loopx", "loopx.exe") and len(node) == 2
    return False
