"""Refusals and decisions as the board words them: cards by number, and keys for remedies."""

import re
from typing import NamedTuple

from loopx_kernel import Decision, Refusal, Session
from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.text import summary
from loopx_tui.board.actions import Keymap
from loopx_tui.services import shell_remedies


class Shortcut(NamedTuple):
    action: str
    purpose: str

    def advice(self, keymap: Keymap) -> str:
        """Empty if the action has no key."""
        key = keymap.label(self.action)
        return key and f"Press {key} to {self.purpose}."


_ANSWER = Shortcut("answer", "answer it")
_BY_REMEDY = {
    remedies.ANSWER_GATE.code: _ANSWER,
    remedies.POLL.code: Shortcut("poll", "poll it"),
    remedies.ADD_TODO.code: Shortcut("new_card", "add it as a card of its own"),
    remedies.START_GOAL.code: Shortcut("new_goal", "start one"),
    remedies.LIST_GOALS.code: Shortcut("show_goals", "see the goals"),
    remedies.SEE_HISTORY.code: Shortcut("show_budget", "see the turns"),
}
# The kernel gives agents no step to take against these, so they go by the cause's own code.
_BY_CAUSE = {
    "paused": Shortcut("pause", "resume"),
    "capped": Shortcut("edit_budget", "raise the limit"),
    "throttled": Shortcut("edit_budget", "allow more"),
    "choice_required": Shortcut("write_note", "answer in words, or a digit to choose"),
}
_ONLY_AT_A_SHELL = {remedies.RESTORE.code, remedies.CONNECT.code}
_FOR_SCORE = {
    "check": Shortcut("edit_goal", "set one"),
    "write_scope": Shortcut("edit_goal", "set a scope"),
    "notify": Shortcut("edit_goal", "set a notify command"),
}
_TODO_ID = re.compile(r"\btodo_[\w-]+")
# At most how many other todos the kernel names after the subject, by the cause's code.
_OTHERS_NAMED = {"unmet_dependency": 5, "dependency_cycle": 1, "write_scope_conflict": 1}


def with_card_names(session: Session, sentence: str, cause: Refusal | Decision) -> str:
    """The kernel names its subject before it quotes stored text, which is left as it is."""
    ids = _TODO_ID.findall(sentence)
    if cause.subject not in ids:
        return sentence
    count = ids.index(cause.subject) + 1 + _OTHERS_NAMED.get(cause.code, 0)
    return _TODO_ID.sub(lambda found: session.board.card_name(found[0]), sentence, count=count)


def for_owner(session: Session, decision: Decision) -> Decision:
    """The decision with a reason that speaks to the owner, of cards."""
    gate = decision.gate
    if decision.code == "gated" and gate and gate.id == decision.subject:
        reason = f"Work waits for your answer to #{gate.number}: {summary(gate.question)}"
        return decision._replace(reason=reason)
    monitor = decision.due_monitor
    if monitor and decision.remedy == remedies.POLL and not session.board.can_poll(monitor.number):
        decision = decision._replace(remedy=None)
    return decision._replace(reason=with_card_names(session, decision.reason, decision))


def _shortcut(cause: Refusal | Decision) -> Shortcut | None:
    return _BY_REMEDY.get(cause.remedy.code if cause.remedy else "") or _BY_CAUSE.get(cause.code)


def advice(refusal: Refusal, keymap: Keymap) -> str:
    if refusal.remedy and refusal.remedy.code in _ONLY_AT_A_SHELL:
        return shell_remedies.hint(refusal)
    shortcut = _shortcut(refusal)
    return (shortcut and shortcut.advice(keymap)) or refusal.hint


def explain(refusal: Refusal, keymap: Keymap) -> str:
    return f"{refusal.message} {advice(refusal, keymap)}".rstrip()


def why_stopped(decision: Decision, keymap: Keymap) -> str:
    shortcut = _shortcut(decision)
    return f"{decision.reason} {shortcut.advice(keymap)}".rstrip() if shortcut else decision.reason


def for_score(part_id: str, decision: Decision) -> Shortcut | None:
    """For a part of the ready score that is not met."""
    if part_id != "may_run":
        return _FOR_SCORE.get(part_id)
    others = {"gated": _ANSWER, "idle": Shortcut("new_card", "add work")}
    return _shortcut(decision) or others.get(decision.state)
