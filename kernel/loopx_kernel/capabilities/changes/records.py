"""Changes, branches, their events and who may act on them."""

from typing import Literal

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.model.record import Record

ChangeState = Literal[
    "working",
    "unlanded",  # Recorded, and in no queue: the goal has no branch, or the todo was set aside.
    "review",
    "queued",
    "landing",  # Its merge is being checked.
    "landed",
    "sent_back",
]

CHANGE_RECORDED = EventKind("change_recorded", quiet=True)
CHANGE_HANDED_ON = EventKind("change_handed_on")
CHANGE_CHECKING = EventKind("change_checking", quiet=True)
CHANGE_DELAYED = EventKind("change_delayed", quiet=True)
CHANGE_SENT_BACK = EventKind("change_sent_back")
CHANGE_LANDED = EventKind("change_landed")
BRANCH_SEEN = EventKind("branch_seen", quiet=True)
BRANCH_CAUGHT_UP = EventKind("branch_caught_up")
BRANCH_FELL_BEHIND = EventKind("branch_fell_behind")

KEPT_REFS = "refs/loopx/kept"
"""The ref folder for work that belongs to no todo."""

REVIEW = Act("accept a change or send it back", remedy="")
LAND = Act("land changes", remedy="")
LEND = Act("move a change in or out of a worktree", remedy="")

SET_BRANCH = Remedy("set_branch", "The owner can give the goal a branch.")


class Change(Record):
    todo: int
    goal_id: str
    state: ChangeState
    moved_at: float
    workdir: str
    branch: str | None
    """The branch that the change is on or, once it has been handed on, will land on."""
    commit: str | None
    files: int
    added: int
    removed: int
    is_shared: bool
    """Other todos were worked on in the same folder meanwhile, so it may hold their edits too."""
    base: str | None
    tree: str | None
    """The change was last recorded as the diff from the git tree `base` to this one."""
    is_aside: bool
    """The change is kept under its own ref, since its folder may have been reused."""
    is_landed: bool
    """Whether the recorded trees have landed. It stays true when a landed change is sent back."""
    reason: str
    """Why it waits, or why it was sent back."""
    output: str | None
    """What a program printed that bears on the reason. It is never published."""
    gate: int | None
    author: str | None
    intent: str | None
    origin: str | None
    head: str | None
    reached: str | None
    """The folder's HEAD when the change was last recorded, if that had moved on from `head`."""
    began: float
    crowd: float
    lacks: tuple[str, ...]
    """The todos whose work the folder lacked at the claim. They may include this todo."""
    conflicts: tuple[str, ...]
    """The files that it had to merge by hand. They stay listed while it is in the queue."""
    warnings: tuple[str, ...]
    """How the change weakens the tests, as of when it was last recorded."""

    @property
    def is_empty(self) -> bool:
        """Whether it has been recorded, and changes no file."""
        return self.state != "working" and bool(self.tree) and not self.files

    @property
    def is_handed_on(self) -> bool:
        return self.state in ("review", "queued", "landing")

    @property
    def size(self) -> str:
        if not self.files:
            return "no file changed"
        return f"{plural(self.files, 'file')}, +{self.added:,} −{self.removed:,}"

    @property
    def own_size(self) -> str:
        """Its size, unless that is not recorded yet or could include other todos' edits."""
        return self.size if self.tree and not (self.is_shared and self.files) else ""

    @property
    def is_reviewed(self) -> bool:
        """For a queued change, whether the owner has accepted it or wrote it."""
        return self.gate is not None or self.author == OWNER.id

    @property
    def is_kept(self) -> bool:
        """Whether it holds work that has not landed."""
        return bool(self.files) and not self.is_landed


def refs_of(prefix: str) -> str:
    """The ref folder for unlanded changes.

    Projects in subfolders of one repository get their own.
    """
    return f"refs/loopx/changes{prefix and '-' + prefix.encode(errors='replace').hex()[-200:]}/"


class Branch(Record):
    goal_id: str
    name: str
    source: str | None
    """The branch whose later commits are merged into this one."""
    tip: str
    has_landed: bool
    gate: int | None
    taken: str | None
    reason: str
    """Why it lacks the source's latest commits. Empty if it has them."""
    output: str | None


class Report(Record):
    """Something that the queue did."""

    kind: Literal["landed", "sent_back", "waiting", "caught_up", "behind"]
    text: str
    todo: int | None = None
    output: str | None = None
