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
    """The open review or trespass."""
    evidence: list[Evidence]
    """The latest report, check and verdict."""
    notes: Notes

    @property
    def is_trespass(self) -> bool:
        return self.todo.kind == "gate"

    @property
    def is_live(self) -> bool:
        return self.change is not None and self.change.state == "working"


def read(session: Session, number: int) -> Standing:
    """Of a todo in any goal. A review stands for the todo that it is about."""
    owner = session.in_goal(None)
    with owner.project.reading():
        detail = owner.views.detail(number, _EVIDENCE_SEARCHED)
        if (gate := detail.gate) and gate.kind == "trespass":
            notes = owner.looks.notes(number)
            return Standing(detail.todo, None, None if gate.decision else gate, [], notes)
        if gate and detail.holds and (gate.kind == "review" or len(detail.holds) == 1):
            detail = owner.views.detail(detail.holds[0].number, _EVIDENCE_SEARCHED)
        number, latest = detail.todo.number, {e.kind: e for e in reversed(detail.evidence)}
        change = owner.changes.of(number)
        is_asked = change and change.state == "review"
        return Standing(
            detail.todo,
            change,
            owner.views.gate(change.gate) if change and change.gate and is_asked else None,
            [piece for kind in ("observation", "check", "verdict") if (piece := latest.get(kind))],
            owner.looks.notes(number),
        )
