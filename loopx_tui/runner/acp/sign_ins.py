"""Keeps an agent signed in when it renews its token inside the sandbox.

What it writes in the home folder is discarded, and a provider may take a refresh token only once.
So the new tokens are carried out, and nothing else is: these files can name programs and servers.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopx_tui.json_records import Json, parse
from loopx_tui.user_files import write_own

_FILES = (
    ("XDG_DATA_HOME", "~/.local/share", "opencode/auth.json"),
    ("CODEX_HOME", "~/.codex", "auth.json"),
    ("CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json"),
)
_RENEWED = re.compile(
    r"(?:access|refresh|id_token)|(?:access|refresh)_?token|expires(?:_?at)?|last_refresh", re.I
)


def read() -> dict[str, Json]:
    """Each sign-in file, by its path."""
    found = {}
    for variable, default, name in _FILES:
        path = Path(os.environ.get(variable) or os.path.expanduser(default), name)
        with suppress(OSError):
            found[str(path)] = parse(path.read_bytes())
    return {path: content for path, content in found.items() if content}


def keep(before: Json, after: Json) -> None:
    """Outside the sandbox. Both are what `read` gave inside it."""
    for path, own in read().items():
        if (renewed := _renewed(own, before.get(path), after.get(path))) != own:
            write_own(Path(path).resolve(), json.dumps(renewed, indent=2).encode())


def _renewed(own: Any, before: Any, after: Any, key: str = "") -> Any:
    if all(isinstance(each, dict) for each in (own, before, after)):
        return {k: _renewed(own[k], before.get(k), after.get(k), k) for k in own}
    is_token = _RENEWED.fullmatch(key) and isinstance(own, str | int) and type(after) is type(own)
    # One that the owner has changed meanwhile is theirs.
    return after if is_token and own == before else own
