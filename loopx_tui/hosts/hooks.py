"""What each hook answers. Codex and our OpenCode plugin speak Claude Code's protocol.

A tick is the only prompt that is ever blocked, and any error blocks it. For every other event an
error is silence, which lets the conversation do what it would have done without us.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from loopx_kernel import Decision, Gate, Goal, Refusal, Session
from loopx_kernel.model.text import printable, summary
from loopx_tui.hosts.prompts import Request, request_in
from loopx_tui.opening import connect_project, open_project

Json = dict[str, Any]

# A host lets the prompt through when a hook times out, so a busy store must be given up on first.
_STORE_SECONDS = 5.0
_BYSTANDER_SECONDS = 0.25
# Asking costs no model request, so the goal bridge notices an answer within this long.
_BRIDGE_SECONDS = 15
_GOALS_SHOWN = 3


class Hook(NamedTuple):
    host: str
    event: Json
    directory: str
    goal_id: str | None
    conversation: str | None
    """The agent id that this conversation has to itself. None if the event names none."""
    named_agent: str | None
    """The agent that the user named, which other conversations may share."""

    def text(self, key: str) -> str:
        value = self.event.get(key)
        return value if isinstance(value, str) else ""

    @contextmanager
    def session(self, timeout: float | None = None, *, joins: bool = False) -> Iterator[Session]:
        """A conversation acts as the named agent from when it `joins` until another does."""
        if self.conversation is None:
            raise Refusal("no_conversation", f"{self.host} did not name the conversation.")
        with open_project(self.directory, is_expected=False) as project:
            project.db.timeout = timeout or _STORE_SECONDS
            session = project.as_agent(self.named_agent or self.conversation, self.goal_id)
            if self.named_agent and joins:
                session.conversations.hand_to(self.conversation)
            elif self.named_agent and session.conversations.speaker() != self.conversation:
                session = project.as_agent(self.conversation, self.goal_id)
            session.goal_id = session.conversations.goal_id()
            yield session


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
        if name == "SessionEnd" and not hook.named_agent:
            with hook.session() as session:
                session.conversations.end()
        return {}
    except Exception as error:
        if is_prompt and request and request.is_tick:
            return _block_prompt(hook, str(error))
        return _allow_prompt(hook) if is_prompt else {}


def _on_prompt(hook: Hook, request: Request | None) -> Json:
    if request is None:
        with hook.session(_BYSTANDER_SECONDS) as session:
            session.conversations.step_aside()
    elif request.is_misspelt:
        return _block_prompt(hook, "A tick takes nothing but `--goal-id GOAL`.")
    elif request.is_tick:
        return _on_tick(hook._replace(goal_id=request.goal_id or hook.goal_id))
    else:
        _on_task(hook)
    return _allow_prompt(hook)


def _on_task(hook: Hook) -> None:
    try:
        with hook.session(joins=True) as session:
            session.conversations.invite(once_planned=True)
    except Refusal as refusal:
        if (refusal.code, hook.host) != ("not_connected", "cursor"):
            raise
        # Only the invitation starts Cursor's loop, and a first task has no store to keep it in.
        connect_project(hook.directory).close()
        _on_task(hook)


def _on_tick(hook: Hook) -> Json:
    with hook.session(joins=True) as session:
        if hook.host == "cursor":
            # Its prompt hook can add no text, so the stop that follows opens the turn.
            decision = session.turns.should_run()
            if decision.should_run:
                session.conversations.invite(once_planned=False)
                return _allow_prompt(hook)
            return _block_prompt(hook, decision.reason)
        # With the adapter installed for both user and project, one prompt fires the hook twice.
        session.turn_instance_id = hook.text("prompt_id") or hook.text("turn_id") or None
        decision, _, brief = session.turns.start()
    if brief is None:
        return _block_prompt(hook, decision.reason) | _when_to_ask(hook, decision)
    return _context("UserPromptSubmit", _opened(brief))


def _on_stop(hook: Hook) -> Json:
    # In Claude Code, /loop starts the turns.
    is_ticked = hook.host == "claude-code"
    with hook.session() as session:
        if hook.event.get("status", "completed") != "completed":  # Cursor: aborted, or an error
            session.conversations.step_aside()
            return {}
        continuation = session.conversations.stop(may_continue=not is_ticked)
    if continuation is None:
        return {}
    decision, brief, is_reminder = continuation
    if brief is not None:
        reminder = f"Your LoopX turn has not reported. Do so now.\n{brief}"
        return _continue(hook, reminder if is_reminder else _opened(brief))
    if hook.host == "cursor":
        return {}
    if not decision.should_run:
        notice = {"systemMessage": f"LoopX: {summary(decision.reason, 600)}"}
        return notice | _when_to_ask(hook, decision)
    if "/loopx" not in str(hook.event.get("session_crons")):
        return {"systemMessage": "LoopX: more is ready. `/loop 5m /loopx tick` keeps it going."}
    return {}


def _on_start(hook: Hook) -> Json:
    with hook.session(_BYSTANDER_SECONDS) as session, session.project.reading():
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
    """Gate, todo and budget in one line. It is empty with no open goal, and it never writes."""
    try:
        # The line is about the goal, so it is drawn even if the conversation has no name.
        with hook._replace(conversation=hook.conversation or hook.host).session(1) as session:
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
