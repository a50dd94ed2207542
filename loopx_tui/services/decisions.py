"""Rewords a decision for the owner."""

from loopx_kernel import Decision, Session, remedies
from loopx_kernel.core.model.text import summary


def for_owner(session: Session, decision: Decision) -> Decision:
    """The decision with a reason that speaks to the owner."""
    gate = decision.gate
    if decision.code == "gated" and gate and gate.id == decision.subject:
        reason = f"Work waits for your answer to {gate.name}: {summary(gate.question)}"
        if gate.kind == "review":
            reason = "The work that is left waits for your review."
        return decision._replace(reason=reason)
    monitor = decision.due_monitor
    if monitor and decision.remedy == remedies.POLL and not session.board.can_poll(monitor.number):
        return decision._replace(remedy=None)
    return decision
