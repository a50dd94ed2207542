"""How far the owner has read each project's inbox. This is kept outside the projects."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from loopx_kernel.capabilities.inbox.records import Look
from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder


def _file() -> str:
    return os.path.join(user_folder("state"), "inbox.json")


def _look(at: float, event: int, event_at: float, turn: int, tokens: int, cost: float) -> Look:
    return Look(float(at), int(event), float(event_at), int(turn), int(tokens), float(cost))


def recall() -> dict[str, Look]:
    """The last looks, by project root. An unreadable file counts as no looks."""
    try:
        with open(_file(), "rb") as file:
            return {root: _look(*values) for root, values in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError, OverflowError):
        return {}


def record(looks: Mapping[str, Look]) -> None:
    """Save these looks. Those of other projects are kept, unless their folder has gone."""
    kept = {root: look for root, look in recall().items() if os.path.isdir(root)}
    with suppress(OSError):
        private.make_folders(os.path.dirname(_file()))
        private.write(_file(), json.dumps(kept | dict(looks)))
