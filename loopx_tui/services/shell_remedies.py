"""The kernel's remedies, for someone at a shell: a person, or an agent in its host."""

import errno
import os
from typing import Protocol

from loopx_kernel import Decision, Refusal, Remedy

_CONFIGURE = "loopx configure-goal --goal-id {subject}"
_SERVE = "Keep `loopx daemon` running, or run `loopx monitor poll` from cron."
WORDS = {
    "ask_owner": "Ask the owner with `loopx gate ask`.",
    "start_goal": "Start one with `loopx start-goal --goal-text '...'`.",
    "list_goals": "See `loopx goal list`.",
    "name_goal": "Name one with --goal-id.",
    "list_todos": "See `loopx todo list`.",
    "name_todo": "Name a todo with --todo-id.",
    "name_or_claim": "Name a todo with --todo-id, or claim one.",
    "add_todo": "Add it with `loopx todo add`.",
    "list_lessons": "See `loopx lesson list`.",
    "correct": (
        "To correct it, use `loopx todo update {subject} --evidence TEXT`. To work on another "
        "todo, start a turn first."
    ),
    "list_gates": "See `loopx gate list`.",
    "answer_gate": "The owner answers it with `loopx gate answer`.",
    "see_history": "See `loopx history`.",
    "list_monitors": "See `loopx monitor list`.",
    "poll_monitor": "Use `loopx monitor poll {subject}`.",
    "report_result": "Report with `loopx quota monitor-poll`.",
    "give_inputs": "Give each with --set NAME=VALUE.",
    "allow_commands": (
        "Leave out --execute to preview the commands. The preview gives the code to pass to "
        "--allow."
    ),
    "list_started_lanes": "See `loopx lane status`.",
    "name_turn": "Name one with --turn-id; `loopx history` lists them.",
    "give_evidence": "Say what was done and how it was verified, with --evidence.",
    "try_check": "Fix the work and try again. `loopx todo check` does not count as a try.",
    "write_back": "Report with `loopx todo update` or `loopx refresh-state` first.",
    "end_turn": "End the turn: `loopx refresh-state`, then `loopx quota spend-slot` with its cost.",
    "poll": (
        "Run `loopx monitor poll`. If it has no provider, check it yourself and report with "
        "`loopx quota monitor-poll {subject}`."
    ),
    "restore": "The owner can restore a backup with `loopx restore`.",
    "list_backups": "See `loopx backup list`.",
    "replace_store": (
        "To restore anyway, pick a backup from `loopx backup list` and add --replace."
    ),
    "name_backup": (
        "An earlier project at this path has a backup. To restore it, run `loopx restore "
        "{subject}`."
    ),
    "back_up": "Run `loopx backup`.",
    "back_up_again": "Fix the cause, then run `loopx backup`.",
    "repair": "Run `loopx doctor --fix`.",
    "untrack_state": "Run `git rm -r --cached {subject}`.",
    "serve_monitors": _SERVE,
    "report_reading": "Check it yourself, and report with `loopx quota monitor-poll`.",
    "poll_again": "Fix the cause, then run `loopx monitor poll {subject}`.",
    "mend_notify": f"Fix it with `loopx configure-goal --notify CMD --execute`. {_SERVE}",
    "drive_loop": "Run `loopx install HOST --execute` for your agent, or `loopx run`.",
    "answer_first_gate": "Answer it with `loopx gate answer {subject}`.",
    "see_waiting": "See what is waiting with `loopx todo list`.",
    "add_work": "Add work with `loopx todo add`.",
    "resume_goal": "Run `loopx resume`.",
    "allow_slots": f"Wait, or run `{_CONFIGURE} --quota-slots N --execute`.",
    "raise_cap": f"Raise the limit; see `{_CONFIGURE}`.",
    "set_check": f"Run `{_CONFIGURE} --check 'make test' --execute`.",
    "set_scope": f"Run `{_CONFIGURE} --write-scope 'src/**' --execute`.",
    "set_notify": f"Run `{_CONFIGURE} --notify CMD --execute`.",
    "prove_tick": (
        "A ticked box is not evidence. Untick it, or use `loopx todo complete {subject}`."
    ),
    "connect_as_owner": (
        "Nothing was changed. The owner runs `loopx connect` here, in a terminal of their own."
    ),
    "list_with_addresses": (
        "List them with --json number,url,... so that repositories can be told apart."
    ),
    "set_branch": "The owner sets one with `loopx configure-goal --branch NAME --execute`.",
    "open_runs": "The owner opens it with `loopx runs open --engine NAME`.",
    "start_run": "Start one with `loopx run`.",
    "list_runs": "See `loopx runs list`.",
    "show_run": "`loopx runs show {subject}` lists its checkpoints.",
    "list_checkpoints": "`loopx runs show` lists them.",
    "put_back": "The owner can undo it with `loopx runs put-back`.",
    "clear_up": "The owner can run `loopx runs cancel`, which checks what was changed.",
    "connect": "The owner can import it with `loopx connect`.",
}
# These refusals give an agent no step to take, but the owner needs to know the command.
_FOR_THE_OWNER = {
    "paused": "The owner can resume it with `loopx resume`.",
    "capped": "The owner can raise the limit with `loopx configure-goal`.",
}


class Cause(Protocol):
    """A refusal, a decision, a doctor's finding: anything that comes with a remedy."""

    @property
    def remedy(self) -> Remedy | str | None: ...
    @property
    def subject(self) -> str | None: ...


def hint(cause: Cause) -> str:
    if isinstance(cause, Refusal) and cause.code in _FOR_THE_OWNER:
        return _FOR_THE_OWNER[cause.code]
    if not isinstance(cause.remedy, Remedy):
        return cause.remedy or ""
    from shlex import quote

    words = WORDS.get(cause.remedy.code)
    return words.format(subject=quote(cause.subject or "")) if words else cause.remedy.advice


def explain(error: Exception) -> str:
    if isinstance(error, OSError):
        return _explain_system_error(error)
    return f"{error.message} {hint(error)}".rstrip() if isinstance(error, Refusal) else str(error)


def _explain_system_error(error: OSError) -> str:
    """Use the system's own words, without the "[Errno 2]" that Python puts before them."""
    if error.errno == errno.ENOSPC:
        return "The disk is full. Make room, and try again."
    if error.errno == errno.ENOENT and not error.filename and _is_current_folder_deleted():
        return "The current folder has been deleted. Change to a folder that exists, and try again."
    cause = str(error.strerror or error).rstrip(".")
    return f"{error.filename}: {cause}." if error.filename else f"{cause}."


def _is_current_folder_deleted() -> bool:
    try:
        os.getcwd()
    except FileNotFoundError:
        return True
    return False


def reason(decision: Decision) -> str:
    """The decision's reason, with the step that the caller can take if there is one."""
    has_step = decision.remedy and decision.remedy.code
    return f"{decision.reason} {hint(decision)}" if has_step else decision.reason
