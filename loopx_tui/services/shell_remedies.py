"""The kernel's remedies, for someone at a shell: a person, or an agent in its host."""

from typing import Protocol

from loopx_kernel import Decision, Refusal, Remedy

WORDS = {
    "ask_owner": "Ask the owner with `loopx gate ask`.",
    "start_goal": "Start one with `loopx start-goal --goal-text '...'`.",
    "list_goals": "See `loopx goal list`.",
    "name_goal": "Name one with --goal-id.",
    "list_todos": "See `loopx todo list`.",
    "name_todo": "Name a todo with --todo-id.",
    "name_or_claim": "Name a todo with --todo-id, or claim one.",
    "add_todo": "Add it with `loopx todo add`.",
    "list_gates": "See `loopx gate list`.",
    "answer_gate": "Only the owner's `loopx gate answer` ends it.",
    "see_history": "See `loopx history`.",
    "name_turn": "Name one with --turn-id; `loopx history` lists them.",
    "give_evidence": "Say what was done and how it was verified, with --evidence.",
    "try_check": "Mend the work and try again. `loopx todo check` uses no try.",
    "write_back": "Report with `loopx todo update` or `loopx refresh-state` first.",
    "end_turn": "End the turn: `loopx refresh-state`, then `loopx quota spend-slot` with its cost.",
    "poll": (
        "Run `loopx monitor poll`; if it has no provider, look, and tell "
        "`loopx quota monitor-poll {subject}`."
    ),
    "restore": "The owner can bring back a backup with `loopx restore`.",
    "list_backups": "See `loopx backup list`.",
    "replace_store": "To go back anyway, pick one from `loopx backup list` and add --replace.",
    "name_backup": (
        "A project that was at this path has one. If you mean it, run `loopx restore {subject}`."
    ),
    "connect": "The owner imports it with `loopx connect`.",
}


class Cause(Protocol):
    """A refusal, a decision, a doctor's finding: anything that comes with a remedy."""

    @property
    def remedy(self) -> Remedy | str | None: ...
    @property
    def subject(self) -> str | None: ...


def hint(cause: Cause) -> str:
    if not isinstance(cause.remedy, Remedy):
        return cause.remedy or ""
    from shlex import quote

    words = WORDS.get(cause.remedy.code)
    return words.format(subject=quote(cause.subject or "")) if words else cause.remedy.advice


def explain(error: Exception) -> str:
    return f"{error.message} {hint(error)}".rstrip() if isinstance(error, Refusal) else str(error)


def reason(decision: Decision) -> str:
    """With the step that the caller can take, where there is one."""
    has_step = decision.remedy and decision.remedy.code
    return f"{decision.reason} {hint(decision)}" if has_step else decision.reason
