"""The kernel writes for a shell, and speaks of the owner. The board has keys, and says "you"."""

import re

from loopx_tui.board.actions import Keymap

_PHRASES = {
    "the owner's `loopx gate answer`": "your answer",
    "the owner's answer": "your answer",
    "he owner said no": "he answer was no",
    "watched or the owner's": "watched or yours",
    "goes to the owner": "goes to you",
    "The owner can bring": "You can bring",
    "the owner can bring": "you can bring",
    "Only the owner resumes it.": "Run `loopx resume` to go on.",
    "Only the owner raises it.": "Run `loopx configure-goal` to raise it.",
}
ACTION_FOR = {
    "gate list": "answer",
    "todo add": "new_card",
    "resume": "pause",
    r"monitor poll( todo_\w+)?": "poll",
    "configure-goal .*--(check|write-scope|notify).*": "edit_goal",
    "configure-goal.*": "edit_budget",
}
_COMMAND = re.compile(r"\b([Rr]un|Use|see|with) `loopx ([^`]*)`(?! from cron)")


def for_the_board(text: str, keymap: Keymap) -> str:
    def as_key(mention: re.Match[str]) -> str:
        lead, command = mention.groups()
        actions = (name for shape, name in ACTION_FOR.items() if re.fullmatch(shape, command))
        key = next(map(keymap.label, actions), "")
        verb = "by pressing" if lead == "with" else "Press" if lead.istitle() else "press"
        return f"{verb} {key}" if key else mention[0]

    for phrase, ours in _PHRASES.items():
        text = text.replace(phrase, ours)
    return _COMMAND.sub(as_key, text)
