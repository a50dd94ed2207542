"""How far each project had got when the owner last read the inbox. It is kept outside them."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from loopx_kernel.capabilities.inbox.records import Look
from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder


def _file() -> str:
    return os.path.join(user_folder("XDG_STATE_HOME", "~/.local/state"), "inbox.json")


def _look(at: float, event: int, event_at: float, turn: int, tokens: int, cost: float) -> Look:
    return Look(float(at), int(event), float(event_at), int(turn), int(tokens), float(cost))


def recall() -> dict[str, Look]:
    """By the project's root. A file that cannot be read means that they have not looked."""
    try:
        with open(_file(), "rb") as file:
            return {root: _look(*values) for root, values in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError, OverflowError):
        return {}


def record(looks: Mapping[str, Look]) -> None:
    """Other projects keep theirs, such as one that is busy now, unless their folder has gone."""
    kept = {root: look for root, look in recall().items() if os.path.isdir(root)}
    with suppress(OSError):
        private.make_folders(os.path.dirname(_file()))
        private.write(_file(), json.dumps(kept | dict(looks)))
