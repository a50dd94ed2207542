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
ANSWER_GATE = Remedy("answer_gate", "Only the owner's answer ends it.")
SEE_HISTORY = Remedy("see_history", "The history lists the turns.")
NAME_TURN = Remedy("name_turn", "Name one by its number, from the history.")
GIVE_EVIDENCE = Remedy("give_evidence", "Say what was done and how it was verified.")
TRY_CHECK = Remedy("try_check", "Mend the work and try again. Trying the check first uses no try.")
WRITE_BACK = Remedy("write_back", "Report evidence or the turn's outcome first.")
END_TURN = Remedy("end_turn", "End the turn: record its outcome, then its cost.")
POLL = Remedy("poll", "Poll it, or report what it watches.")
RESTORE = Remedy("restore", "The owner can bring back a backup.")
CONNECT = Remedy("connect", "The owner can import it.")
