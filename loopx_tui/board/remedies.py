"""The board's own remedies. Each is chosen by a code or a state, and names the user's key."""

from typing import NamedTuple

from loopx_kernel import Decision, Refusal
from loopx_tui.board.actions import Keymap


class Remedy(NamedTuple):
    action: str
    purpose: str

    def words(self, keymap: Keymap) -> str:
        """Empty if the action has no key."""
        key = keymap.label(self.action)
        return key and f"Press {key} to {self.purpose}."


_ANSWER = Remedy("answer", "answer it")
_POLL = Remedy("poll", "poll it")
# A stopped loop's state is also the code of the refusal that it gives.
_FOR_STOP = {
    "paused": Remedy("pause", "resume"),
    "capped": Remedy("edit_budget", "raise the limit"),
    "throttled": Remedy("edit_budget", "allow more"),
}
_FOR_REFUSAL = {
    **_FOR_STOP,
    "choice_required": Remedy("write_note", "answer in words, or a digit to choose"),
}
_FOR_SCORE = {
    "check": Remedy("edit_goal", "set one"),
    "write_scope": Remedy("edit_goal", "set a scope"),
    "notify": Remedy("edit_goal", "set a notify command"),
}


def explain(refusal: Refusal, keymap: Keymap) -> str:
    """The kernel's message as it is, then the board's remedy or else the kernel's."""
    remedy = _FOR_REFUSAL.get(refusal.code)
    return f"{refusal.message} {(remedy and remedy.words(keymap)) or refusal.hint}".rstrip()


def _for_decision(decision: Decision) -> Remedy | None:
    is_due = decision.state == "waiting" and decision.due_monitor
    return _POLL if is_due else _FOR_STOP.get(decision.state)


def why_stopped(decision: Decision, keymap: Keymap) -> str:
    remedy = _for_decision(decision)
    return f"{decision.reason} {remedy.words(keymap)}".rstrip() if remedy else decision.reason


def for_score(part_id: str, decision: Decision) -> Remedy | None:
    """For a part of the ready score that is not met."""
    if part_id != "may_run":
        return _FOR_SCORE.get(part_id)
    others = {"gated": _ANSWER, "idle": Remedy("new_card", "add work")}
    return _for_decision(decision) or others.get(decision.state)
