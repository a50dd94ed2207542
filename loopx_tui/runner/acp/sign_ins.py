"""Keeps an agent signed in when it renews its token inside the sandbox.

The sandbox discards writes to the home folder, and a provider may accept a refresh token only once.
So new tokens are copied out. Nothing else is, since these files can name programs to run.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopx_tui.json_records import Json
from loopx_tui.user_files import write_own

_FILES = (
    ("opencode", "XDG_DATA_HOME", "~/.local/share", "opencode/auth.json"),
    ("codex", "CODEX_HOME", "~/.codex", "auth.json"),
    ("claude", "CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json"),
    ("gemini", "GEMINI_CLI_HOME", "~", ".gemini/oauth_creds.json"),
    ("gemini", "GEMINI_CLI_HOME", "~", ".gemini/mcp-oauth-tokens.json"),
    ("qwen", "QWEN_HOME", "~/.qwen", "oauth_creds.json"),
    ("qwen", "QWEN_HOME", "~/.qwen", "mcp-oauth-tokens.json"),
    ("copilot", "COPILOT_HOME", "~/.copilot", "config.json"),
)
_RENEWED = re.compile(
    r"(?:access|refresh|id_token)|(?:access|refresh)_?token|expires(?:_?at)?|expiry_date"
    r"|last_refresh",
    re.I,
)
_TOKENS_BY_ACCOUNT = re.compile(r"copilot_?tokens", re.I)
_OPENING_COMMENTS = re.compile(rb"\A(?:\s*//.*\n)*")  # Copilot's file has some.


def read() -> Json:
    """Each sign-in file's content, under a key that is the same inside and outside the sandbox."""
    return {key: content for key, _, _, content in _files(None)}


def keep(before: Json, after: Json, agent: str | None) -> None:
    """Save renewed tokens to the real files. Call it outside the sandbox.

    `before` and `after` come from `read` inside it. A named agent can renew only its own sign-in.
    """
    for key, path, comments, own in _files(agent):
        if (renewed := _renewed(own, before.get(key), after.get(key))) != own:
            write_own(path.resolve(), comments + json.dumps(renewed, indent=2).encode())


def _files(agent: str | None) -> Iterator[tuple[str, Path, bytes, Any]]:
    for owner, variable, default, name in _FILES:
        if agent in (None, owner):
            path = Path(os.environ.get(variable) or default, name).expanduser()
            with suppress(OSError, ValueError, RecursionError):
                body = _OPENING_COMMENTS.sub(b"", whole := path.read_bytes())
                yield f"{owner}/{name}", path, whole.removesuffix(body), json.loads(body)


def _renewed(own: Any, before: Any, after: Any, key: str = "", outer_key: str = "") -> Any:
    versions = (own, before, after)
    if all(isinstance(each, dict) for each in versions):
        if own.get("serverName") != after.get("serverName"):  # Another entry has taken its place.
            return own
        return {k: _renewed(own[k], before.get(k), after.get(k), k, key) for k in own}
    if all(isinstance(each, list) and len(each) == len(own) for each in versions):
        return list(map(_renewed, *versions))
    is_token = _RENEWED.fullmatch(key) or _TOKENS_BY_ACCOUNT.fullmatch(outer_key)
    is_alike = any(isinstance(own, kind) and isinstance(after, kind) for kind in (str, int | float))
    # Keep the real value if the owner changed it meanwhile, or if the agent emptied it.
    return after if is_token and is_alike and after and own == before else own
