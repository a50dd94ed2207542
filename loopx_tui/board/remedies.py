"""Refusals and decisions as the board words them: with keys for remedies."""

from typing import NamedTuple

from loopx_kernel import Decision, Refusal, Remedy
from loopx_tui.board.actions import Keymap
from loopx_tui.services.shell_remedies import Cause, hint


class Shortcut(NamedTuple):
    action: str
    purpose: str


_BY_REMEDY = {
    "answer_gate": Shortcut("answer", "answer it"),
    "answer_first_gate": Shortcut("answer", "answer it"),
    "poll": Shortcut("poll", "poll it"),
    "poll_monitor": Shortcut("poll", "poll it"),
    "resume_goal": Shortcut("pause", "resume"),
    "raise_cap": Shortcut("edit_budget", "raise the limit"),
    "allow_slots": Shortcut("edit_budget", "allow more"),
    "add_work": Shortcut("new_card", "add work"),
    "add_todo": Shortcut("new_card", "add it as a card of its own"),
    "start_goal": Shortcut("new_goal", "start one"),
    "list_goals": Shortcut("show_goals", "see the goals"),
    "set_check": Shortcut("edit_goal", "set one"),
    "set_scope": Shortcut("edit_goal", "set a scope"),
    "set_notify": Shortcut("edit_goal", "set a notify command"),
}
# These have no remedy, since an agent can do nothing about them, so look them up by code.
_BY_CAUSE = {
    "paused": _BY_REMEDY["resume_goal"],
    "capped": _BY_REMEDY["raise_cap"],
    "throttled": _BY_REMEDY["allow_slots"],
    "choice_required": Shortcut("write_note", "answer in words, or a digit to choose"),
}
_ONLY_AT_A_SHELL = {
    *("restore", "list_backups", "name_backup", "replace_store", "back_up_again", "repair"),
    *("connect", "connect_as_owner", "drive_loop", "put_back", "clear_up"),
}


def shortcut_for(cause: Cause) -> Shortcut | None:
    if isinstance(cause.remedy, Remedy) and cause.remedy.code in _BY_REMEDY:
        return _BY_REMEDY[cause.remedy.code]
    return _BY_CAUSE.get(cause.code) if isinstance(cause, Refusal | Decision) else None


def advice(cause: Cause, keymap: Keymap) -> str:
    """The user's key, or the command for what the board cannot do, or else the kernel's advice."""
    remedy, shortcut = cause.remedy, shortcut_for(cause)
    if shortcut and (key := keymap.label(shortcut.action)):
        return f"Press {key} to {shortcut.purpose}."
    if isinstance(remedy, Remedy) and remedy.code not in _ONLY_AT_A_SHELL:
        return remedy.advice
    return hint(cause)


def explain(refusal: Refusal, keymap: Keymap) -> str:
    return f"{refusal.message} {advice(refusal, keymap)}".rstrip()


def why_stopped(decision: Decision, keymap: Keymap) -> str:
    """Why the loop has stopped, and which key would let it go on, if any."""
    how = advice(decision, keymap) if shortcut_for(decision) else ""
    return f"{decision.reason} {how}".rstrip()
