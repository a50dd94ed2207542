"""Looks at a change, and comments on it."""

from typing import Literal, NamedTuple

Side = Literal["old", "new"]


class Look(NamedTuple):
    tree: str
    base: str
    at: float
    unread: tuple[str, ...]
    """The files that the owner did not read to their end, which a second look shows whole."""


class Spot(NamedTuple):
    """What a comment is about: some lines, a file if it has none, or else the whole change."""

    path: str | None = None
    blob: str | None = None
    """The content in which the lines have these numbers."""
    side: Side | None = None
    first: int | None = None
    last: int | None = None
    quote: str = ""


class Comment(NamedTuple):
    id: int
    text: str
    sent_at: float | None
    spot: Spot


class Notes(NamedTuple):
    """All that the owner has left on one todo's change."""

    looks: list[Look]
    """Latest first."""
    reviewed: dict[str, str]
    """The version at which each file was marked."""
    comments: list[Comment]
    """Those not yet sent."""
    sent: list[Comment]
    """Those that were sent last."""
