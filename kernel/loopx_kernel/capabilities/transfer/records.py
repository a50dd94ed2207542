"""What an import hands to the kernel, and what it and an export get back."""

from collections.abc import Iterable, Sequence
from types import TracebackType
from typing import Literal, NamedTuple

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Stage, Todo, TodoKind, TodoStatus
from loopx_kernel.core.model.refusals import InvalidInput, Refusal, StoreUnavailable

TODOS_IMPORTED = EventKind("todos_imported")
GOAL_IMPORTED = EventKind("goal_imported")
LOOPX_RUN = EventKind("loopx_run")

ImportedStatus = Literal["open", "blocked", "deferred", "done", "dropped"]


class Blocker(NamedTuple):
    """Something that an imported todo waits for."""

    ref: str
    # Only matters when the blocker itself is in neither the file nor the project.
    finished: bool = False


class ImportedTodo(NamedTuple):
    """One item of a file, in our words.

    `ref` is what other items of the same file call it.
    `key` finds the todo that an earlier import made of it. `likeness` is a looser key, tried
    for the items and todos that `key` left unpaired, such as an item moved to another section.
    """

    line: int
    ref: str
    key: str
    title: str
    likeness: str | None = None
    short_key: str | None = None
    """The key that it would have in a listing with fewer fields."""
    own_id: str | None = None
    """The id that our own Markdown export gave it."""
    description: str = ""
    is_described: bool = True
    """False when the file leaves descriptions out, so that it erases none."""
    status: ImportedStatus = "open"
    priority: int | None = None
    sort_key: str | None = None
    """Sorts the new items, if the file's own order means nothing. Jira exports the newest first."""
    after: tuple[Blocker, ...] | None = ()
    """None when the file does not say."""
    parent: str | None = None
    """The `ref` of the item that groups this one."""
    is_optional: bool = False
    reason: str = ""
    """Why the item is blocked."""
    wake_at: float | None = None
    """An open item is deferred until then."""
    notes: tuple[str, ...] = ()
    created_at: float | None = None
    finished_at: float | None = None


class Remnant(NamedTuple):
    """A part of a file that format 1 wrongly imported as a todo, such as one step of a task."""

    key: str
    likeness: str | None
    """Given if the key alone could be another file's."""
    is_open: bool
    heirs: tuple[str, ...]
    """The `ref` of the item that it is now part of, or of each item that was part of it."""
    held_its_heirs: bool = False


class Document(NamedTuple):
    """A file, as read."""

    items: Iterable[ImportedTodo]
    title: str = ""
    introduction: str = ""
    doubts: Sequence[str] = ()
    """Remarks on parts that could be read another way. Complete once `items` is exhausted."""
    remnants: Iterable[Remnant] = ()
    former_names: Iterable[tuple[str, str, str]] = ()
    """For an item's `ref`, the key and likeness that format 1 gave it."""


class Imported(NamedTuple):
    goal_id: str
    added: int
    updated: int
    unchanged: int
    kept: int
    """How many todos changed both in the file and here, and kept the version from here."""
    left_out: int
    """How many finished items were skipped, since an agent cannot import them without proof."""
    parents: int
    """How many of the added todos only group others."""
    retired: int
    """Todos of an earlier import that were dropped, since the file is now read otherwise."""
    doubts: Sequence[str]
    numbers: Sequence[int]
    """Every todo of the file, new or not, in its order."""
    first_touched: list[Todo]
    """The first few of the todos that were updated, then of those that were added."""


class ListedTodo(NamedTuple):
    """A todo or gate as one flat record, for reports that leave the product."""

    goal_id: str
    id: str
    kind: TodoKind
    title: str
    status: TodoStatus
    stage: Stage
    priority: int
    holder: str | None
    """Only while the lease is live."""
    reason: str
    created_at: float
    closed_at: float | None
    description: str
    answer: str
    evidence: str
    """The latest evidence."""
    after: list[str]
    """The ids of the todos and open gates that it waits for."""


class Place:
    """A context manager that adds the file's name and the current `line` to any refusal."""

    def __init__(self, name: str, line: int | None = None) -> None:
        self.name, self.line = name, line

    def __str__(self) -> str:
        return f"{self.name}, line {self.line}" if self.line else self.name

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, Refusal) and not isinstance(error, StoreUnavailable | Unreadable):
            error.message = f"{self}: {error.message}"


class Unreadable(InvalidInput):
    """A file cannot be parsed."""

    def __init__(self, name: str, line: int | None, cause: str, hint: str = "") -> None:
        super().__init__("unreadable_file", f"{Place(name, line)}: {cause}.", hint)
