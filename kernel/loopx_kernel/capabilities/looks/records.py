"""Records of the owner's looks at a change (each time they opened it), and of their comments."""

from typing import Literal, NamedTuple

Side = Literal["old", "new"]


class Look(NamedTuple):
    tree: str
    base: str
    at: float
    unread: tuple[str, ...]
    """The files that the owner did not read to their end, which a second look shows whole."""


class Spot(NamedTuple):
    """What a comment is about: some lines, a whole file, or the whole change."""

    path: str | None = None
    blob: str | None = None
    """The version of the file that the line numbers refer to."""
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
    """The comments that are not yet sent."""
    sent: list[Comment]
    """The comments that were sent most recently."""
