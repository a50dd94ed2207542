"""Replacing a file whole, so that a crash leaves the old content or the new."""

import os
import tempfile
from pathlib import Path

PRIVATE = 0o600


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def replace(path: Path, content: bytes, mode: int | None = None) -> None:
    """Write `content`. Without `mode`, a file that exists keeps its own."""
    path = path.resolve()  # People keep settings in a dotfiles repository, behind a link.
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        mode = path.stat().st_mode if path.exists() else 0o644
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
