"""What each hook does, on any host.

A tick is the only prompt that is ever blocked, and any error blocks it. After an error in any other
event, the conversation does what it would have done without us.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from loopx_kernel import Decision, NotFound, Refusal, Session, StoreUnavailable
from loopx_kernel.core.model.text import printable, summary
from loopx_tui.hosts import meter
from loopx_tui.hosts.event import Hook, open_goals
from loopx_tui.hosts.meter import Meter
from loopx_tui.json_records import Json
from loopx_tui.opening import connect_project

_GOALS_SHOWN = 3
# Ask for fixed words, since new words would count as progress and be paid for at every tick.
_HOW_TO_WAIT = (
    "If you can only wait for a background job, report exactly `Waiting for a background job` and "
    "end your reply. Ticks are then skipped while it runs."
)


def answer(hook: Hook) -> Json:
    answers = {
        "start": _on_start,
        "prompt": _on_prompt,
        "usage": _on_usage,
        "tool": _on_tool,
        "stop": _on_stop,
        "end": _on_end,
    }
    moment = hook.host.events.get(hook.text("hook_event_name"))
    try:
        return answers[moment](hook) if moment else {}
    except Exception:
        return hook.host.allow_prompt() if moment == "prompt" else {}


def request_in(prompt: str) -> tuple[Literal["tick", "misspelt", "task", "other"], str | None]:
    """What the prompt's first line asks of LoopX, and the goal that a tick names."""
    line, _, rest = prompt.lstrip().partition("\n")
    name, *words = line.replace("=", " ").split() or [""]
    if name.lower() not in ("/loopx", "$loopx"):
        return "other", None
    match ["tick" if word.lower().rstrip(".!") == "tick" else word for word in words]:
        case [] | ["--goal-id", _] if rest.strip():
            return "task", None
        case [] | ["tick"]:
            return "tick", None
        case ["tick", "--goal-id", goal] | ["--goal-id", goal] | ["--goal-id", goal, "tick"]:
            return "tick", goal
        # If it counted as a task, it would reach the model at every wake-up, even behind a gate.
        case ["tick", option, *_] if option.startswith(("--", "\N{EM DASH}")):
            return "misspelt", None
    return "task", None


def _on_prompt(hook: Hook) -> Json:
    typed = hook.host.typed(hook.text("prompt"))
    match request_in(typed or ""):
        case "misspelt", _:
            return _block(hook, "The only option that a tick takes is `--goal-id GOAL`.")
        case "tick", goal_id:
            hook.goal_id = goal_id or hook.goal_id
            try:
                return _on_tick(hook)
            except Exception as error:
                return _block(hook, _why(error))
        case "task", _:
            _on_task(hook)
        case _:
            if notes := _on_other_prompt(hook, is_users=typed is not None):
                return _context(hook, notes)
    return hook.host.allow_prompt()


def _on_other_prompt(hook: Hook, *, is_users: bool) -> str:
    """Handle a prompt that is not for LoopX. Returns the owner's notes to add to it."""
    with hook.project() as project:
        session = hook.session(project)
        if is_users:
            try:
                _begin_reply(hook, session)
            finally:
                session.conversation_loop.step_aside()
        else:
            session.conversation_loop.stop_waiting()
        return _notes(session) if hook.host.any_prompt_takes_context else ""


def _notes(session: Session) -> str:
    """The owner's undelivered notes. They count as delivered now, so the hook must pass them on."""
    return "\n".join(note.words for note in session.receive_notes())


def _on_tool(hook: Hook) -> Json:
    with hook.project() as project:
        session = hook.session(project)
        # A subagent with its parent's name must not take a note that is meant for the parent.
        is_helper = hook.text("agent_id") and not hook.subagent
        is_parents = is_helper and session.actor.id == session.conversations.plain_name()
        notes = "" if is_parents else _notes(session)
        with suppress(Refusal, OSError):
            session.steering.take_down_sign()
    return _context(hook, notes) if notes else {}


def _on_task(hook: Hook) -> None:
    try:
        project = hook.project()
    except NotFound as refusal:
        if refusal.code != "not_connected" or hook.host.prompt_opens_turn:
            raise
        # Create the store now, to hold the invitation that starts this host's loop.
        project = connect_project(hook.directory, is_agent=True)
    with project:
        session = hook.session(project, joins=True)
        session.conversation_loop.invite(once_planned=True)
        _begin_reply(hook, session)


def _on_tick(hook: Hook) -> Json:
    with hook.project() as project:
        session = hook.session(project, joins=True)
        with _between_replies(hook, session) as its:
            its.report(project)
            if waiting := session.conversation_loop.waiting():
                return _block(hook, waiting)
            # If a cap needs a figure that this host never gives, ask before any turn is paid for.
            missing = session.conversation_figures.capped().difference(its.gives)
            if missing and session.turns.should_run().should_run:
                session.metering.require(tokens="tokens" in its.gives, cost="cost" in its.gives)
            if not hook.host.prompt_opens_turn:
                if not (decision := session.turns.should_run()).should_run:
                    return _block(hook, _why(decision))
                session.conversation_loop.invite(once_planned=False)
                return hook.host.allow_prompt()
            # With the adapter installed for both user and project, one prompt fires it twice.
            caller = session.caller._replace(turn_instance_id=hook.prompt_id or None)
            decision, _, brief = Session(project, caller).turns.start()
            if brief is None:
                its.rest()
                blocked = _block(hook, _why(decision))
                return blocked | hook.host.when_to_ask(decision)
            if _is_new_prompt(hook, its):
                its.restart(hook.prompt_id)
    return _context(hook, _opened(f"{brief}\n{_HOW_TO_WAIT}" if its.has_jobs else brief))


def _is_new_prompt(hook: Hook, its: Meter) -> bool:
    """A subagent's prompt is part of its parent's reply, and so is a second firing."""
    return not hook.subagent and not (hook.prompt_id and hook.prompt_id == its.prompt_id)


@contextmanager
def _between_replies(hook: Hook, session: Session) -> Iterator[Meter]:
    """Yield the meter, once it has all that the last reply spent."""
    hook.host.meter.await_last_reply(session.project, hook.conversation)
    with hook.meter(session) as its:
        its.read(session.project)
        if _is_new_prompt(hook, its):
            its.close_reply()
        yield its


def _begin_reply(hook: Hook, session: Session) -> None:
    with _between_replies(hook, session) as its:
        if _is_new_prompt(hook, its):
            its.restart(hook.prompt_id)
        its.report(session.project)


def _on_usage(hook: Hook) -> Json:
    with hook.project() as project:
        hook.take_reading(hook.session(project))
    return {}


def _on_stop(hook: Hook) -> Json:
    host, jobs = hook.host, hook.host.running_jobs(hook.event)
    with hook.project() as project:
        session = hook.session(project)
        if host.was_cut_short(hook.event):
            session.conversation_loop.step_aside()
            return {}
        # Only within a turn. After that, the note goes in the next turn's brief.
        if session.conversation_loop.is_steered() and (notes := _notes(session)):
            return host.continue_with(printable(notes))
        with hook.meter(session) as its:
            if not hook.subagent:
                its.stopped_at, its.has_jobs = time.time(), bool(jobs)
            its.read(project)
            try:
                its.report(project)
                going = session.conversation_loop.stop(may_continue=host.stop_opens_turn, jobs=jobs)
            except StoreUnavailable as error:
                if not (its.sharing and host.stop_opens_turn):
                    raise
                why = summary(_why(error), 600)
                return host.tell_user(f"LoopX: the loop has stopped. {why}")
            if going is None:
                return {}
            decision, brief, is_reminder = going
            if brief is not None and not is_reminder and not hook.subagent:
                its.restart()
    if brief is not None:
        reminder = f"Your LoopX turn has not reported. Do so now.\n{brief}"
        return host.continue_with(printable(reminder if is_reminder else _opened(brief)))
    if decision.should_run:
        return host.leave_work_ready(hook.event)
    notice = host.tell_user(f"LoopX: {summary(_why(decision), 600)}")
    return notice | host.when_to_ask(decision)


def _on_end(hook: Hook) -> Json:
    with hook.project() as project:
        session = hook.session(project)
        if not hook.named_agent:
            session.conversation_loop.end(hook.conversation)
        with hook.meter(session) as its:
            its.close_conversation(project)
        meter.discard(project, hook.conversation)
    return {}


def _on_start(hook: Hook) -> Json:
    try:
        text = _orientation(hook)
    except StoreUnavailable as error:
        text = (
            f"This project has LoopX goals, which could not be read just now: {error.message}\n"
            "If you were in a LoopX turn, it is still yours: `loopx todo show` gives its todo. "
            "Otherwise work on them only when the user asks, through the loopx skill."
        )
    return _context(hook, text) if text else {}


def _orientation(hook: Hook) -> str | None:
    """The brief if a turn is open, and otherwise the objectives."""
    with hook.project() as project:
        source = hook.text("source")
        if source == "compact" and not hook.subagent:
            from loopx_tui.hosts.succession import carry_on

            carry_on(hook, project)
        session = hook.session(project)
        with hook.meter(session) as its:
            its.has_past |= source in ("resume", "fork")
        with project.reading():
            if brief := session.conversation_loop.open_brief():
                return _opened(brief)
            goals = open_goals(session)
    shown = goals[:_GOALS_SHOWN]
    lines = [
        f"LoopX goal {goal.id} ({goal.status}): {summary(goal.objective, 6_000 // len(shown))}"
        for goal in shown
    ]
    if len(goals) > len(shown):
        lines.append(f"{len(goals) - len(shown)} more in `loopx goal list`.")
    lines.append("Work on it only when the user asks, through the loopx skill.")
    return "\n".join(lines) if goals else None


def _why(cause: Decision | Exception) -> str:
    from loopx_tui.services.shell_remedies import explain, reason  # Most hooks refuse nothing.

    return reason(cause) if isinstance(cause, Decision) else explain(cause)


def _opened(brief: str) -> str:
    return f"LoopX brief. Your turn is open, so do not run `loopx turn start`.\n{brief}"


def _context(hook: Hook, text: str) -> Json:
    return hook.host.add_context(hook.text("hook_event_name"), printable(text))


def _block(hook: Hook, reason: str) -> Json:
    return hook.host.block_prompt(f"LoopX: do not run. {summary(reason, 1_000)}")
