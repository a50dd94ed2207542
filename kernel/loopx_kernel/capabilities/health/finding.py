"""One thing that `doctor` looked at."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    id: str
    level: Literal["ok", "warning", "error"]
    detail: str
    remedy: str = ""
    """What to do about it. Every warning and error has one."""
