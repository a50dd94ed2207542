"""What a judge is, and what it returns."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.values import Kind, Value

LOOK = "look"
"""An argument that every judge gets: 1, and one more each time that it has sent its step back."""


class Judgment(NamedTuple):
    outcome: str
    summary: str
    """One line, fit to quote in a gate."""
    details: tuple[str, ...] = ()


class Judge(NamedTuple):
    parameters: Mapping[str, Kind]
    defaults: Mapping[str, str]
    outcomes: tuple[str, ...]
    decide: Callable[[Mapping[str, Value], str], Judgment]
    """Takes the arguments and the working tree. Raises ValueError where it cannot judge."""
