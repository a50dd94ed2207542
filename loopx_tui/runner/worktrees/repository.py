"""What the worktrees' git commands share."""

import os


def as_input(names: list[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)
