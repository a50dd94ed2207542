"""Where a change stands in the store: all that a review of it shows besides the files."""

from typing import NamedTuple

from loopx_kernel import Evidence, Gate, Session, Todo
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.capabilities.looks.records import Notes

_EVIDENCE_SEARCHED = 30


class Standing(NamedTuple):
    todo: Todo
    """For a trespass, the gate's own card."""
    change: Change | None
    gate: Gate | None
    """The open review or trespass gate."""
    evidence: list[Evidence]
    """The latest report with its latest correction, and the latest check and verdict."""
    notes: Notes

    @property
    def is_trespass(self) -> bool:
        return self.todo.kind == "gate"

    @property
    def is_live(self) -> bool:
        return self.change is not None and self.change.state == "working"


def read(session: Session, number: int) -> Standing:
    """The standing of a todo in any goal. A review gate's number gives the todo under review."""
    owner = session.in_goal(None)
    with owner.project.reading():
        detail = owner.views.detail(number, _EVIDENCE_SEARCHED)
        if (gate := detail.gate) and gate.kind == "trespass":
            notes = owner.looks.notes(number)
            return Standing(detail.todo, None, None if gate.decision else gate, [], notes)
        if gate and detail.holds and (gate.kind == "review" or len(detail.holds) == 1):
            detail = owner.views.detail(detail.holds[0].number, _EVIDENCE_SEARCHED)
        number = detail.todo.number
        change = owner.changes.of(number)
        is_asked = change and change.state == "review"
        return Standing(
            detail.todo,
            change,
            owner.views.gate(change.gate) if change and change.gate and is_asked else None,
            _latest(detail.evidence),
            owner.looks.notes(number),
        )


def _latest(evidence: list[Evidence]) -> list[Evidence]:
    latest: dict[str, Evidence] = {}
    for piece in reversed(evidence):
        latest[piece.kind] = piece
        if piece.kind == "observation":
            latest.pop("correction", None)
    kinds = ("observation", "correction", "check", "verdict")
    return [latest[kind] for kind in kinds if kind in latest]
