"""What a capability makes of a readback, and asks the kernel to do."""

from typing import Literal, NamedTuple

from loopx_kernel.model.readback import Readback

Transition = Literal[
    "check_passed",
    "check_failed",
    "baseline",  # A monitor's first sight, with nothing to compare it to.
    "unchanged",
    "changed",
    "ended",  # What the monitor waited for has come about.
    "failed",
    "timed_out",
]


class Proposal(NamedTuple):
    capability: Literal["check", "monitor"]
    provider: str
    transition: Transition
    text: str
    """The evidence, should the kernel accept: the outcome on the first line, then the detail."""
    readback: Readback
    calls_for_work: bool = False
