"""One thing that `doctor` looked at."""

from typing import Literal, NamedTuple

from loopx_kernel.core.model.remedies import Remedy


class Finding(NamedTuple):
    id: str
    level: Literal["ok", "warning", "error"]
    detail: str
    remedy: Remedy | str = ""
    """What to do about it. Every warning and error has one."""
    subject: str | None = None
