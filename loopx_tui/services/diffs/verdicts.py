"""What accepting a change or sending it back does, in each of its states."""

from typing import Literal

from loopx_kernel import Conflict, InvalidInput, Session
from loopx_kernel.core.model.records import Gate
from loopx_tui.services.diffs import comments
from loopx_tui.services.diffs.standing import Standing, read
from loopx_tui.services.event_phrases import who

Route = Literal["reject", "steer", "send_back", "reopen"]

WORDS: dict[Route, tuple[str, str, str]] = {
    "send_back": (
        "Send back",
        "Sent back",
        "The next worker goes on from this change, with your comments.",
    ),
    "reopen": ("Reopen", "Reopened", "It opens again, and the next worker gets your comments."),
    "steer": ("Send comments on", "Sent your comments on", "They go to {holder} as a note."),
    "reject": ("Reject gate", "Rejected gate", "These files are put back before any more work."),
}
"""For each route: its verb, its past tense, and what happens next."""


def route(standing: Standing) -> Route:
    """How comments would reach whoever does the work."""
    todo, change = standing.todo, standing.change
    if standing.is_trespass:
        return "reject"
    if todo.is_closed:
        return "reopen"
    is_at_rest = change and (change.is_handed_on or (change.is_kept and not todo.holder))
    return "send_back" if is_at_rest else "steer"


def outcome(standing: Standing) -> str:
    holder = who(standing.todo.holder) or "whoever takes it next"
    return WORDS[route(standing)][2].format(holder=holder)


def require_approvable(session: Session, gate: Gate) -> None:
    """It reads files, so call it before the write that approves."""
    session.project.as_owner(gate.goal_id).gates.require_approvable(gate.number)


def accept(session: Session, standing: Standing, shown: str) -> None:
    """`shown` is the tree that the owner saw."""
    owner = session.in_goal(standing.todo.goal_id)
    if standing.is_trespass:
        owner.gates.approve(standing.todo.number)
    else:
        owner.reviews.accept(standing.todo.number, shown)


def send(session: Session, standing: Standing, shown: str | None = None) -> None:
    """Send all the draft comments. They are marked as sent only if that succeeds."""
    owner, number = session.in_goal(standing.todo.goal_id), standing.todo.number
    with owner.project.writing():
        waiting, way = owner.looks.notes(number).comments, route(standing)
        if route(read(owner, number)) != way:
            message = (
                f"{standing.todo.name} has changed since you opened it, so nothing was sent. Your "
                "comments are kept."
            )
            raise Conflict("change_moved", message, "Look at it again.")
        text = comments.as_text(waiting)
        if way == "reject":
            owner.gates.reject(number, text)
        elif way == "reopen" and (not text or standing.todo.status != "done"):
            owner.lifecycle.reopen(number, text)
        elif not text:
            raise InvalidInput("reason_required", "Say what should change.")
        elif way == "steer":
            owner.evidence.report(number, note=text)
        else:
            owner.reviews.send_back(number, text, None if standing.is_live else shown)
        owner.looks.note_sent(number, [comment.id for comment in waiting])
