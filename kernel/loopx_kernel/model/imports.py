"""What an import hands to the kernel, and what it gets back."""

from typing import Literal, NamedTuple

ImportedStatus = Literal["open", "blocked", "done", "dropped"]


class Blocker(NamedTuple):
    """Something that an imported todo waits for."""

    ref: str
    # Only matters when the blocker itself is in neither the file nor the project.
    finished: bool = False


class ImportedTodo(NamedTuple):
    """One item of a file, in our words.

    Three names tie it to other things. `ref` is what other items of the same file call it.
    `key` finds the todo that an earlier import made of it. `likeness` is a looser key, tried
    for the items and todos that `key` left unpaired, such as an item moved to another section.
    """

    line: int
    ref: str
    key: str
    title: str
    likeness: str | None = None
    description: str = ""
    status: ImportedStatus = "open"
    priority: int | None = None
    after: tuple[Blocker, ...] = ()
    parent: str | None = None
    notes: tuple[str, ...] = ()
    created_at: float | None = None
    finished_at: float | None = None
