"""One line for a host's status bar. Claude Code also tells it the conversation's cost."""

from contextlib import suppress

from loopx_kernel import Decision, Gate, Refusal
from loopx_kernel.core.model.text import summary
from loopx_tui.hosts.event import Hook, open_goals


def status_line(hook: Hook) -> str:
    """Gate, todo and budget, or nothing with no open goal."""
    try:
        with hook.project(1) as project:
            if hook.conversation_id.strip():
                session = hook.session(project)
                with suppress(Refusal):  # The figures are kept for the next reading.
                    hook.take_reading(session)
            else:  # The line is about the goal, so draw it even with no conversation.
                session = project.as_agent(hook.host.name, hook.goal_id)
            with project.reading():
                working_on = session.conversation_loop.todo_in_hand()
                decisions = [project.as_owner(g.id).views.decision() for g in open_goals(session)]
    except Refusal as refusal:
        return "" if refusal.code == "not_connected" else f"LoopX · {summary(refusal.message, 120)}"
    if not decisions:
        return ""
    decision = max(decisions, key=lambda each: (bool(_open_gate(each)), each.goal.changed_at))
    others = f" (+{len(decisions) - 1})" if len(decisions) > 1 else ""
    parts = [f"LoopX {decision.goal.id}{others}"]
    if gate := _open_gate(decision):
        parts.append(f"gate #{gate.number} {summary(gate.question, 60)}")
    if working_on:
        parts.append(f"on #{working_on.number} {summary(working_on.title, 50)}")
    elif decision.todo:
        parts.append(f"next #{decision.todo.number} {summary(decision.todo.title, 50)}")
    else:
        parts.append(decision.state)
    parts.append("{}/{} turns".format(*decision.quota.nearest_limit))
    return " · ".join(parts)


def _open_gate(decision: Decision) -> Gate | None:
    return decision.gate if decision.gate and decision.gate.decision is None else None
