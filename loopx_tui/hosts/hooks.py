"""What each hook answers. Codex and our OpenCode plugin speak Claude Code's protocol.

A tick is the only prompt that is ever blocked, and any error blocks it. After an error in any other
event, the conversation does what it would have done without us.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel import Decision, Gate, Goal, Project, Refusal, Session, StoreUnavailable
from loopx_kernel.core.model.text import printable, summary
from loopx_tui.hosts import meter
from loopx_tui.hosts.event import Hook, Json
from loopx_tui.hosts.meter import Meter
from loopx_tui.hosts.prompts import Request, is_notification, request_in
from loopx_tui.opening import connect_project
from loopx_tui.services import shell_remedies

# Asking costs no model request, so the goal bridge notices an answer within this long.
_BRIDGE_SECONDS = 15
# Claude Code runs the status line about 0.3 s after a reply, and a queued prompt can come first.
_LATE_COST_SECONDS = 2.0
_GOALS_SHOWN = 3
# New words count as progress, and would be paid for at every tick.
_HOW_TO_WAIT = (
    "If you can only wait for a background job, report exactly `Waiting for a background job` and "
    "end your reply. Ticks are then skipped while it runs."
)
_FIGURES = {"codex": {"tokens": True, "cost": False}, "cursor": {"tokens": False, "cost": False}}
"""For the hosts that never give some figure. With the others, the first turn shows."""


def answer(hook: Hook) -> Json:
    name, request = hook.text("hook_event_name"), request_in(hook.text("prompt"))
    is_prompt = name in ("UserPromptSubmit", "beforeSubmitPrompt")
    try:
        if is_prompt:
            return _on_prompt(hook, request)
        if name in ("Stop", "stop"):
            return _on_stop(hook)
        if name == "SessionStart":
            return _on_start(hook)
        if name == "SessionEnd":
            _on_end(hook)
        if name == "Usage":  # Our OpenCode plugin's own event.
            with hook.project() as project:
                _take_reading(hook, hook.session(project))
        return {}
    except Exception as error:
        if is_prompt and request and request.is_tick:
            return _block_prompt(hook, shell_remedies.explain(error))
        if name == "SessionStart" and isinstance(error, StoreUnavailable):
            return _context(name, _without_the_store(error))
        return _allow_prompt(hook) if is_prompt else {}


def _on_prompt(hook: Hook, request: Request | None) -> Json:
    if request is None:
        _on_other_prompt(hook)
    elif request.is_misspelt:
        return _block_prompt(hook, "A tick takes nothing but `--goal-id GOAL`.")
    elif request.is_tick:
        return _on_tick(hook._replace(goal_id=request.goal_id or hook.goal_id))
    else:
        _on_task(hook)
    return _allow_prompt(hook)


def _on_other_prompt(hook: Hook) -> None:
    with hook.project() as project:
        session = hook.session(project)
        if is_notification(hook.text("prompt")):
            session.conversations.stop_waiting()
            return
        try:
            _begin_reply(hook, session)
        finally:
            session.conversations.step_aside()


def _on_task(hook: Hook) -> None:
    try:
        with hook.project() as project:
            session = hook.session(project, joins=True)
            session.conversations.invite(once_planned=True)
            _begin_reply(hook, session)
    except Refusal as refusal:
        if (refusal.code, hook.host) != ("not_connected", "cursor"):
            raise
        # Only the invitation starts Cursor's loop, and a first task has no store to keep it in.
        connect_project(hook.directory).close()
        _on_task(hook)


def _on_tick(hook: Hook) -> Json:
    with hook.project() as project:
        session = hook.session(project, joins=True)
        conversations = session.conversations
        with _between_replies(hook, session) as its:
            its.report(project)
            if waiting := conversations.waiting():
                return _block_prompt(hook, waiting)
            conversations.require_figures(**_FIGURES.get(hook.host, {}))
            if hook.host == "cursor":
                # Its prompt hook can add no text, so the stop that follows opens the turn.
                decision = session.turns.should_run()
                if decision.should_run:
                    conversations.invite(once_planned=False)
                    return _allow_prompt(hook)
                return _block_prompt(hook, shell_remedies.reason(decision))
            # With the adapter installed for both user and project, one prompt fires it twice.
            caller = session.caller._replace(turn_instance_id=hook.prompt_id or None)
            decision, _, brief = Session(session.project, caller).turns.start()
            if brief is None:
                its.rest()
                return _block_prompt(hook, shell_remedies.reason(decision)) | _when_to_ask(
                    hook, decision
                )
            if _is_new_prompt(hook, its):
                its.restart(hook.prompt_id)
    brief = f"{brief}\n{_HOW_TO_WAIT}" if its.has_jobs else brief
    return _context("UserPromptSubmit", _opened(brief))


def _is_new_prompt(hook: Hook, its: Meter) -> bool:
    """A subagent's prompt is part of its parent's reply, and so is a second firing."""
    return not hook.subagent and not (hook.prompt_id and hook.prompt_id == its.prompt_id)


@contextmanager
def _between_replies(hook: Hook, session: Session) -> Iterator[Meter]:
    """The meter, with all that the last reply spent."""
    if hook.host == "claude-code":
        _await_status_line(hook, session)
    with hook.meter(session) as its:
        its.read(session.project)
        if _is_new_prompt(hook, its):
            its.close_reply()
        yield its


def _await_status_line(hook: Hook, session: Session) -> None:
    def is_due() -> bool:
        its = meter.peek(session.project, hook.conversation) or Meter()
        return its.awaits_totals and 0 <= time.time() - its.stopped_at < _LATE_COST_SECONDS

    if is_due() and "cost" in session.conversations.capped_figures():
        while is_due():
            time.sleep(0.02)


def _begin_reply(hook: Hook, session: Session) -> None:
    with _between_replies(hook, session) as its:
        if _is_new_prompt(hook, its):
            its.restart(hook.prompt_id)
        its.report(session.project)


def _take_reading(hook: Hook, session: Session) -> None:
    with hook.meter(session) as its:
        its.read(session.project)
        its.report(session.project, is_urgent=False)


def _on_stop(hook: Hook) -> Json:
    # In Claude Code, /loop starts the turns.
    is_ticked = hook.host == "claude-code"
    with hook.project() as project:
        session = hook.session(project)
        if hook.event.get("status", "completed") != "completed":  # Cursor: aborted, or an error
            session.conversations.step_aside()
            return {}
        with hook.meter(session) as its:
            if not hook.subagent:
                its.stopped_at, its.has_jobs = time.time(), bool(hook.running_jobs)
            its.read(project)
            try:
                its.report(project)
                continuation = session.conversations.stop(
                    may_continue=not is_ticked, jobs=hook.running_jobs
                )
            except StoreUnavailable as error:
                if not its.sharing or is_ticked or hook.host == "cursor":
                    raise
                why = summary(shell_remedies.explain(error), 600)
                return {"systemMessage": f"LoopX: the loop has stopped. {why}"}
            if continuation is None:
                return {}
            decision, brief, is_reminder = continuation
            if brief is not None and not is_reminder and not hook.subagent:
                its.restart()
    if brief is not None:
        reminder = f"Your LoopX turn has not reported. Do so now.\n{brief}"
        return _continue(hook, reminder if is_reminder else _opened(brief))
    if hook.host == "cursor":
        return {}
    if not decision.should_run:
        notice = {"systemMessage": f"LoopX: {summary(shell_remedies.reason(decision), 600)}"}
        return notice | _when_to_ask(hook, decision)
    if "/loopx" not in str(hook.event.get("session_crons")):
        return {"systemMessage": "LoopX: more is ready. `/loop 5m /loopx tick` keeps it going."}
    return {}


def _on_end(hook: Hook) -> None:
    with hook.project() as project:
        session = hook.session(project)
        if not hook.named_agent:
            session.conversations.end(hook.conversation)
        with hook.meter(session) as its:
            its.close_conversation(project)
            its.report(project)
        meter.discard(project, hook.conversation)


def _on_start(hook: Hook) -> Json:
    with hook.project() as project:
        source = hook.text("source")
        if source == "compact" and not hook.subagent:
            _carry_on(hook, project)
        session = hook.session(project)
        with hook.meter(session) as its:
            its.has_past |= source in ("resume", "fork")
        with project.reading():
            if brief := session.conversations.open_brief():
                return _context("SessionStart", _opened(brief))
            goals = _open_goals(session)
    if not goals:
        return {}
    shown = goals[:_GOALS_SHOWN]
    lines = [
        f"LoopX goal {goal.id} ({goal.status}): {summary(goal.objective, 6_000 // len(shown))}"
        for goal in shown
    ]
    if len(goals) > len(shown):
        lines.append(f"{len(goals) - len(shown)} more in `loopx goal list`.")
    lines.append("Work on it only when the user asks, through the loopx skill.")
    return _context("SessionStart", "\n".join(lines))


def _carry_on(hook: Hook, project: Project) -> None:
    """If compaction has changed the conversation's id, it keeps its name, claim and meter."""
    from loopx_tui.hosts.succession import predecessor

    known = meter.peek(project, hook.conversation)
    if (known and known.since) or hook.session(project).conversations.has_taken_a_turn():
        return
    newcomer = Meter(prompt_id=hook.prompt_id)
    hook.describe(newcomer, project)
    if old := predecessor(project, newcomer):
        project.as_agent(hook.conversation).conversations.succeed(old, hook.named_agent)
        meter.hand_on(project, old, hook.conversation)


def _without_the_store(error: StoreUnavailable) -> str:
    return (
        f"This project has LoopX goals, which could not be read just now: {error.message}\n"
        "If you were in a LoopX turn, it is still yours: `loopx todo show` gives its todo. "
        "Otherwise work on them only when the user asks, through the loopx skill."
    )


def _open_goals(session: Session) -> list[Goal]:
    """The conversation's own goal, or all if it has none."""
    return [
        goal
        for goal in session.views.goals()
        if goal.status in ("active", "paused") and session.goal_id in (None, goal.id)
    ]


def _opened(brief: str) -> str:
    return f"LoopX brief. Your turn is open, so do not run `loopx turn start`.\n{brief}"


def _context(event: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": printable(text)}}


def _continue(hook: Hook, text: str) -> Json:
    if hook.host == "cursor":
        return {"followup_message": printable(text)}
    return {"decision": "block", "reason": printable(text)}


def _allow_prompt(hook: Hook) -> Json:
    return {"continue": True} if hook.host == "cursor" else {}


def _block_prompt(hook: Hook, reason: str) -> Json:
    message = f"LoopX: do not run. {summary(reason, 1_000)}"
    if hook.host == "cursor":
        return {"continue": False, "user_message": message}
    return {"decision": "block", "reason": message}


def _when_to_ask(hook: Hook, decision: Decision) -> Json:
    """For the goal bridge, which alone keeps a timer."""
    wait = decision.hint.wait_seconds
    if hook.host != "opencode" or wait is None:
        return {}
    return {"wait_seconds": min(wait, _BRIDGE_SECONDS), "goal_id": decision.goal.id}


def status_line(hook: Hook) -> str:
    """Gate, todo and budget in one line, or nothing with no open goal. It also reads the cost."""
    try:
        with hook.project(1) as project:
            if hook.conversation_id.strip():
                session = hook.session(project)
                with suppress(Refusal):  # The figures are kept for the next reading.
                    _take_reading(hook, session)
            else:  # The line is about the goal, so it is drawn all the same.
                session = project.as_agent(hook.host, hook.goal_id)
            working_on = session.conversations.todo_in_hand()
            owners = [session.project.as_owner(goal.id) for goal in _open_goals(session)]
            decisions = [owner.views.decision() for owner in owners]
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
    parts.append(f"{decision.quota.spent_slots}/{decision.quota.budget.allowed_slots} slots")
    return " · ".join(parts)


def _open_gate(decision: Decision) -> Gate | None:
    return decision.gate if decision.gate and decision.gate.decision is None else None
