"""What a provider is asked to look at, and what it saw."""

from collections.abc import Callable, Mapping
from typing import Literal

from loopx_kernel.model.record import Record

READBACK_BYTES = 16 * 1024


class Probe(Record):
    """A request for a provider to look at something outside the kernel."""

    target: str
    """In the provider's own terms: a command, a path, a git revision, a pull request."""
    workdir: str
    timeout_seconds: float
    confine: Callable[[list[str]], list[str]] | None = None
    """Wraps a command's argv in a sandbox."""
    on_output: Callable[[str], None] | None = None
    """Receives a command's output as it arrives."""


class Readback(Record):
    """What a provider saw. It decides nothing: a capability judges it."""

    status: Literal["seen", "failed", "timed_out"]
    text: str
    """What a person reads, at most READBACK_BYTES long."""
    digest: str
    """Changes when the thing watched changes. Empty unless it was seen."""
    facts: Mapping[str, object]
    """Values for a capability to judge, such as a command's `exit_code`."""

    @classmethod
    def failed(cls, reason: str) -> "Readback":
        return cls("failed", reason, "", {})

    @classmethod
    def timed_out(cls, output: str = "") -> "Readback":
        return cls("timed_out", output, "", {})
