"""Where a todo's work is, in words."""

from loopx_kernel import Session, Todo
from loopx_kernel.capabilities.changes.cautions import should_leave_a_trace
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.text import summary

SHARED = (
    "Other todos were worked on in the same folder meanwhile, so this may hold their edits too."
)


def where(change: Change) -> str:
    """Where the change is, in words that follow "It is"."""
    branch = change.branch or "no branch"
    commit = f" as {change.commit[:12]}" if change.commit else ""
    if change.state == "unlanded" and change.commit:
        return f"committed on {branch}{commit}"
    return {
        "working": f"being worked on in {change.workdir}",
        "unlanded": "kept aside" if change.is_aside else f"uncommitted in {change.workdir}",
        "review": "waiting for your review",
        "queued": f"waiting to land on {branch}",
        "landing": f"being checked on {branch}",
        "landed": f"landed on {branch}{commit}",
        "sent_back": "sent back",
    }[change.state]


def cautions(change: Change | None, todo: Todo | None) -> tuple[str, ...]:
    """What the owner should look at, though the todo is finished."""
    if change is None:
        return ()
    is_odd = change.is_empty and (todo is None or should_leave_a_trace(todo))
    return ("No file changed.",) if is_odd else change.warnings


def shown_to_owner(session: Session, todo: Todo | None) -> list[str]:
    """The warnings for the reply to an agent that has just finished the todo, kept short."""
    if todo is None or not (todo.status == "done" or todo.is_handed_on):
        return []
    return [summary(line) for line in cautions(session.changes.of(todo), todo)[:3]]


def in_full(change: Change) -> list[str]:
    has_figures = change.tree and change.state != "working"
    lines = [f"{change.size}, {where(change)}" if has_figures else where(change)]
    lines += [f"⚠ {warning}" for warning in change.warnings]
    return [*lines, *filter(None, [change.reason]), *([SHARED] if change.is_shared else [])]
