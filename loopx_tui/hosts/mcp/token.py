"""The secret that every HTTP request must carry."""

import secrets
from pathlib import Path

from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder
from loopx_tui import user_files


def token_path() -> Path:
    return Path(user_folder("config")) / "mcp-token"


def stored_token() -> str | None:
    """The token, unless there is none or other users could have read it."""
    path = token_path()
    try:
        if path.stat().st_mode & private.OTHERS:
            return None
        return path.read_text(encoding="ascii").strip() or None
    except (OSError, UnicodeError):
        return None


def replace_token() -> str:
    token = secrets.token_urlsafe(32)
    user_files.write_own(token_path().resolve(), f"{token}\n".encode())
    return token
