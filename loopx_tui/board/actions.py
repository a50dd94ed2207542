"""The one table of actions, from which the keys, the footer, the help and the palette are made.

An action named `edit` is carried out by the first `do_edit` method among the screen's performers.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from textual.keys import Keys, format_key

from loopx_tui.settings import SettingsMistake


class Action(NamedTuple):
    name: str
    keys: tuple[str, ...]
    title: str
    group: str
    word: str = ""
    """What a footer calls it."""


ANYWHERE = "Anywhere"
VIEWS = "Views"
GOAL = "Goal"
MOVING = "Moving about"
BOARD = "Board"
CARD = "Card"
RUNS = "On a run"
DIFF = "Diff view"
GATE = "Gate dialog"
CHECK = "Running check"
FORM = "Forms"
DIALOG = "Dialogs"

_TABLE: dict[str, list[tuple[str, ...]]] = {
    ANYWHERE: [
        ("answer", "a", "Answer the selected gate, or the oldest", "answer"),
        ("new_card", "n", "New card", "new"),
        ("start_run", "r", "Run the card, or every todo", "run"),
        ("search", "/", "Filter: words, agent:, priority:, parent:, is:", "search"),
        ("undo", "u", "Undo your last move", "undo"),
        ("palette", "ctrl+p :", "Command palette", "commands"),
        ("help", "? f1", "Help", "help"),
        ("clear", "escape", "Clear the selection, then the filter", "clear"),
        ("quit", "q ctrl+c", "Quit", "quit"),
    ],
    MOVING: [
        ("down", "j down", "Down", "down"),
        ("up", "k up", "Up", "up"),
        ("left", "h left", "Column to the left"),
        ("right", "l right", "Column to the right"),
        ("page_down", "ctrl+d pagedown", "Page down"),
        ("page_up", "ctrl+u pageup", "Page up"),
        ("first", "g home", "First"),
        ("last", "G end", "Last"),
        ("open", "enter", "Open what is under the cursor", "open"),
    ],
    BOARD: [
        ("move_left", "H shift+left", "Move left: block, release or reopen", "move"),
        ("move_right", "L shift+right", "Move right: unblock, claim or complete", "move"),
        ("move_down", "J shift+down", "Reorder down"),
        ("move_up", "K shift+up", "Reorder up"),
        ("select", "space", "Select the card, to act on several", "select"),
        ("select_all", "ctrl+a", "Select the whole column"),
    ],
    CARD: [
        ("diff", "v", "View its change", "diff"),
        ("edit", "e", "Edit", "edit"),
        ("edit_description", "E", "Edit the description in $EDITOR"),
        ("raise_priority", "+ =", "Raise priority", "priority"),
        ("lower_priority", "-", "Lower priority", "priority"),
        ("link", "d", "Link dependencies", "depends"),
        ("assign", "@", "Assign to an agent", "assign"),
        ("block", "b", "Block, with a reason", "block"),
        ("defer", "w", "Defer until a condition holds", "defer"),
        ("note", "i", "Send a note to whoever works on it", "note"),
        ("complete", "c", "Complete, with evidence", "complete"),
        ("reopen", "o", "Reopen or send back, saying why", "reopen"),
        ("supersede", "s", "Supersede with a new todo"),
        ("drop", "x delete", "Drop", "drop"),
        ("take_back", "t", "Take back the lease", "take back"),
        ("ask", "A", "Ask a gate"),
        ("only_family", "f", "Filter by this parent, or the card's parent", "its cards"),
        ("copy_id", "y", "Copy the id", "copy id"),
    ],
    GOAL: [
        ("pause", "p", "Pause or resume the loop", "pause"),
        ("edit_goal", "O", "Edit the goal: objective, check, workers, branch", "objective"),
        ("edit_budget", "B", "Edit budget and caps", "edit budget"),
        ("void_slot", "V", "Give a turn back to the budget", "give back"),
        ("new_goal", "N", "Start another goal", "new goal"),
        ("import_plan", "P", "Import a plan, after a preview", "import"),
        ("new_monitor", "m", "Add a monitor"),
        ("poll", "M", "Poll this monitor, or all that are due", "poll"),
        ("start_lane", "I", "Start a lane or a preset"),
        ("lessons", "W", "Lessons: what later turns are told"),
        ("review_packet", "R", "Review packet", "review packet"),
        ("ready_score", "%", "Ready score: fit to run unattended?"),
        ("doctor", "!", "Doctor: what is wrong, and the remedy", "doctor"),
        ("resume", "", "Resume, freeing any rejected agent too"),
        ("finish_goal", "", "Finish the goal"),
        ("archive_goal", "", "Archive the goal"),
        ("reopen_goal", "", "Reopen a finished or archived goal"),
    ],
    VIEWS: [
        ("show_board", "1", "Board"),
        ("show_workers", "2", "Workers"),
        ("show_evidence", "3", "Evidence"),
        ("show_budget", "4", "Budget"),
        ("show_goals", "5", "Goals"),
        ("show_inbox", "6", "Inbox"),
        ("show_plan", "7", "Plan"),
        ("next_view", "tab", "Next view", "next view"),
        ("previous_view", "shift+tab", "Previous view"),
        ("density", "z", "Full or one-line cards"),
        ("theme", "T", "Choose a theme"),
    ],
    RUNS: [("cancel_run", "x", "Cancel the run", "cancel the run")],
    DIFF: [
        ("accept", "y", "Accept the change that is shown", "accept"),
        ("send_back", "o", "Send it back, with your comments", "send back"),
        ("comment", "c", "Comment on the line or file, or edit a comment", "comment"),
        ("comment_on_all", "C", "Comment on the whole change"),
        ("select_lines", "v V", "Select several lines to comment on", "select"),
        ("delete_comment", "x delete", "Delete the comment", "delete"),
        ("restore_comment", "u", "Bring back a deleted comment"),
        ("reviewed", "space", "Mark the file as reviewed, and go to the next", "reviewed"),
        ("next_hunk", "]", "Next hunk", "hunk"),
        ("previous_hunk", "[", "Previous hunk", "hunk"),
        ("next_file", "} tab J", "Next file", "file"),
        ("previous_file", "{ shift+tab K", "Previous file", "file"),
        ("next_flag", "!", "Next warning or comment"),
        ("find_file", "f", "Choose a file from the list", "files"),
        ("find_text", "/", "Search", "search"),
        ("next_match", "n", "Next match", "match"),
        ("previous_match", "N", "Previous match", "match"),
        ("whole_change", "w", "The whole change, or only what is new", "whole change"),
        ("whole_file", "e", "The whole file, or only its hunks"),
        ("split", "s", "Split or unified", "split"),
        ("reload", "r", "Show the change as it is now"),
        ("next_gate", "S", "Leave it open and see the next gate", "skip"),
        ("diff_help", "? f1", "Help", "help"),
    ],
    GATE: [
        ("approve", "y", "Approve (a digit picks a choice)", "approve"),
        ("reject", "n", "Reject", "reject"),
        ("write_note", "tab i", "Write a note to go with the answer", "note"),
        ("gate_diff", "v", "View the change of the todo that it holds", "diff"),
        ("skip", "s", "Leave it open and see the next gate", "skip"),
    ],
    CHECK: [("cancel_check", "x", "Cancel the check", "cancel")],
    FORM: [
        ("save", "ctrl+s", "Save (or Enter, outside long text)", "save"),
        ("next_field", "tab", "Next field", "next"),
        ("previous_field", "shift+tab", "Previous field"),
        ("editor", "ctrl+g", "Edit the field in $EDITOR", "$EDITOR"),
    ],
    DIALOG: [("close", "escape q ctrl+c", "Close", "close")],
}
ACTIONS = [
    Action(name, tuple(keys.split()), title, group, *word)
    for group, rows in _TABLE.items()
    for name, keys, title, *word in rows
]
BY_NAME = {action.name: action for action in ACTIONS}

# Keys typed straight after these actions are text, and must not be taken for more actions.
LEAD_TO_TYPING = {
    *("answer", "new_card", "search", "palette", "theme", "edit", "link", "assign", "block"),
    *("defer", "note", "complete", "supersede", "ask", "edit_goal", "edit_budget", "new_goal"),
    *("diff", "gate_diff", "reopen", "new_monitor", "start_lane", "start_run", "import_plan"),
}

# Groups that are active together, so no key may serve two of their actions.
_TOGETHER = (
    (ANYWHERE, VIEWS, GOAL, MOVING, BOARD, CARD),
    (ANYWHERE, VIEWS, GOAL, MOVING, RUNS),
    (DIALOG, MOVING, CARD),
    (DIALOG, MOVING, DIFF),
    (DIALOG, MOVING, GATE),
    (DIALOG, MOVING, CHECK),
    (DIALOG, FORM),
)
# Settings written for 0.1.0 may use these.
_FORMER_NAMES = {"show_agents": "show_workers", "show_runs": "show_workers"}
_NAMED_KEYS = {key.value for key in Keys} | {"space", "backspace"}
_MODIFIERS = {"ctrl", "alt", "shift"}
_SHOWN_AS = {"escape": "esc", "enter": "enter", "space": "space", "delete": "del"}


def _key(action: str, typed: str) -> str:
    if len(typed) == 1:
        return "space" if typed == " " else typed
    *modifiers, last = typed.lower().split("+")
    last = {shown: key for key, shown in _SHOWN_AS.items()}.get(last, last)
    if modifiers == ["shift"] and len(last) == 1:
        return last.upper()
    if set(modifiers) <= _MODIFIERS and (len(last) == 1 or last in _NAMED_KEYS):
        return "+".join([*sorted(modifiers), last])
    problem = f'{typed!r} is not a key; write one like "x", "ctrl+x" or "f2"'
    raise SettingsMistake(f"keys.{action}", problem)


def _known_name(name: str) -> str:
    if (known := _FORMER_NAMES.get(name, name)) in BY_NAME:
        return known
    from difflib import get_close_matches

    likely = " or ".join(get_close_matches(name, BY_NAME, n=2, cutoff=0))
    raise SettingsMistake(f"keys.{name}", f"no action has this name; did you mean {likely}?")


class Keymap:
    """The table's keys, with the user's own in place of those that they remapped."""

    def __init__(self, remapped: Mapping[str, Iterable[str]] | None = None) -> None:
        own: dict[str, tuple[str, ...]] = {}
        for name, keys in (remapped or {}).items():
            known = _known_name(name)
            own[known] = (*own.get(known, ()), *(_key(name, key) for key in keys))
        self._keys: dict[str, list[str]] = {action.name: [] for action in ACTIONS}
        self._actions: dict[tuple[str, str], Action] = {}
        # The user's keys come first, so that a new default never invalidates their settings.
        for action in sorted(ACTIONS, key=lambda action: action.name not in own):
            rivals = {group for groups in _TOGETHER if action.group in groups for group in groups}
            for key in own.get(action.name, action.keys):
                taken = self.action(key, rivals)
                if not taken:
                    self._actions[action.group, key] = action
                    self._keys[action.name].append(key)
                elif taken != action and (action.name in own or taken.name not in own):
                    problem = f"{key!r} is also the key of {taken.name}"
                    raise SettingsMistake(f"keys.{action.name}", problem)

    def action(self, key: str, groups: Iterable[str]) -> Action | None:
        return next(filter(None, (self._actions.get((group, key)) for group in groups)), None)

    def labels(self, name: str) -> list[str]:
        """How the action's keys are written on screen."""
        return [
            _SHOWN_AS.get(key) or "+".join(map(format_key, key.split("+"))) if key[1:] else key
            for key in self._keys[name]
        ]

    def label(self, name: str) -> str:
        return next(iter(self.labels(name)), "")
