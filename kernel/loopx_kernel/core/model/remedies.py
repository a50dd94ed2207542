"""Safe next steps. The kernel says what to do; each front end says how, by the remedy's code."""

from loopx_kernel.model.refusal import Remedy as Remedy

ASK_OWNER = Remedy("ask_owner", "Ask the owner with a gate.")
START_GOAL = Remedy("start_goal", "Start a goal.")
LIST_GOALS = Remedy("list_goals", "See the list of goals.")
NAME_GOAL = Remedy("name_goal", "Name the goal that you mean.")
LIST_TODOS = Remedy("list_todos", "See the list of todos.")
NAME_TODO = Remedy("name_todo", "Name a todo.")
NAME_OR_CLAIM = Remedy("name_or_claim", "Name a todo, or claim one.")
ADD_TODO = Remedy("add_todo", "Add it as a todo of its own.")
LIST_GATES = Remedy("list_gates", "See the list of gates.")
ANSWER_GATE = Remedy("answer_gate", "It closes when the owner answers it.")
SEE_HISTORY = Remedy("see_history", "The history lists the turns.")
NAME_TURN = Remedy("name_turn", "Name one by its number, from the history.")
GIVE_EVIDENCE = Remedy("give_evidence", "Say what was done and how it was verified.")
TRY_CHECK = Remedy(
    "try_check", "Fix the work and try again. Running the check by itself does not count as a try."
)
FOLLOW_NOTE = Remedy("", "Follow the note, then finish again with new evidence.")
WRITE_BACK = Remedy("write_back", "Report evidence or the turn's outcome first.")
END_TURN = Remedy("end_turn", "End the turn: record its outcome, then its cost.")
REPORT_KEPT = Remedy("", "Your report is kept, and your turn has ended.")
CORRECT = Remedy(
    "correct", "Add a correction to its evidence. To work on another todo, start a turn first."
)
POLL = Remedy("poll", "Poll it, or report what it watches.")
RESTORE = Remedy("restore", "The owner can restore a backup.")
CONNECT = Remedy("connect", "The owner can import it.")
