"""The kernel's remedies that a tool carries out, for each set of tools."""

HINTS = {
    "worker": {
        "ask_owner": "Ask the owner with `ask_gate`.",
        "name_goal": "Name one with goal_id.",
        "list_todos": "See `list_todos`.",
        "name_or_claim": "Claim a todo with `start_turn`.",
        "add_todo": "Add it with `add_todo`.",
        "list_gates": "`list_todos` has the open gates, in needs_you.",
        "answer_gate": "Only the owner's answer ends it; `read_answer` gives that.",
        "give_evidence": "Say what was done and how it was verified, in evidence.",
        "try_check": "Mend the work, then call `finish_turn` again.",
        "write_back": "Report with `finish_turn`.",
        "end_turn": "Leave this todo; `start_turn` says what may run now.",
    },
    "planner": {
        "name_goal": "Name one with goal_id.",
        "list_goals": "`status` lists the goals.",
        "list_runs": "`status` lists the latest runs.",
        "start_run": "Queue one with `dispatch_task` or `start_loop`.",
        "list_gates": "`status` lists what needs the owner.",
        "answer_gate": "Only the owner's answer ends it; `read_answer` gives that.",
        "ask_owner": "Ask the owner with `send_message`, as a question.",
    },
}
