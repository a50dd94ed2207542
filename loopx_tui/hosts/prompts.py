"""Telling a prompt that is for LoopX from all the others."""

from typing import NamedTuple

_SKILL_NAMES = ("/loopx", "$loopx")


class Request(NamedTuple):
    is_tick: bool
    """Otherwise it is a task to plan."""
    goal_id: str | None = None


def request_in(prompt: str) -> Request | None:
    """What the prompt's first line asks of LoopX, if it begins by naming the skill."""
    line, _, rest = prompt.lstrip().partition("\n")
    if line.startswith("[$loopx]("):  # The Codex app writes a skill's name as a link.
        line = "$loopx " + line.partition(")")[2]
    match line.split():
        case [name, *words] if name.lower() in _SKILL_NAMES:
            pass
        case _:
            return None
    if not words:
        return Request(is_tick=not rest.strip())
    if words[0].lower() == "tick":
        match " ".join(words[1:]).replace("=", " ").split():
            case []:
                return Request(is_tick=True)
            case ["--goal-id", goal_id]:
                return Request(is_tick=True, goal_id=goal_id)
    return Request(is_tick=False)
