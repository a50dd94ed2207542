"""The kernel's remedies, for someone at a shell: a person, or an agent in its host."""

from loopx_kernel import Decision, Refusal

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
    "connect": "The owner imports it with `loopx connect`.",
}


def hint(cause: Refusal | Decision) -> str:
    if cause.remedy is None:
        return ""
    words = WORDS.get(cause.remedy.code)
    return words.format(subject=cause.subject) if words else cause.remedy.advice


def explain(error: Exception) -> str:
    return f"{error.message} {hint(error)}".rstrip() if isinstance(error, Refusal) else str(error)


def reason(decision: Decision) -> str:
    """With the step that the caller can take, where there is one."""
    has_step = decision.remedy and decision.remedy.code
    return f"{decision.reason} {hint(decision)}" if has_step else decision.reason
