"""Telling a prompt that is for LoopX from all the others."""

from typing import NamedTuple

_SKILL_NAMES = ("/loopx", "$loopx")


class Request(NamedTuple):
    is_tick: bool
    """Otherwise it is a task to plan."""
    goal_id: str | None = None
    is_misspelt: bool = False


def request_in(prompt: str) -> Request | None:
    """What the prompt's first line asks of LoopX, if it begins by naming the skill."""
    line, _, rest = _unwrapped(prompt).lstrip().partition("\n")
    if line.startswith("[$loopx]("):  # The Codex app writes a skill's name as a link.
        line = "$loopx " + line.partition(")")[2]
    name, *words = line.replace("=", " ").split() or [""]
    if name.lower() not in _SKILL_NAMES:
        return None
    match ["tick" if word.lower().rstrip(".!") == "tick" else word for word in words]:
        case [] | ["--goal-id", _] if rest.strip():
            return Request(is_tick=False)
        case [] | ["tick"]:
            return Request(is_tick=True)
        case ["tick", "--goal-id", goal] | ["--goal-id", goal] | ["--goal-id", goal, "tick"]:
            return Request(is_tick=True, goal_id=goal)
        # Taken for a task, it would reach the model at every wake-up, gate or no gate.
        case ["tick", option, *_] if option.startswith(("--", "\N{EM DASH}")):
            return Request(is_tick=True, is_misspelt=True)
    return Request(is_tick=False)


def _unwrapped(prompt: str) -> str:
    """The Codex app sends an automation's text inside an envelope, or below a header."""
    if prompt.lstrip().startswith(("<heartbeat>", "<heartbeat ")):
        return prompt.partition("<instructions>")[2].rsplit("</instructions>", 1)[0]
    header, _, body = prompt.replace("\r\n", "\n").partition("\n\n")
    return body if header.startswith("Automation: ") and "\nAutomation ID: " in header else prompt


def is_notification(prompt: str) -> bool:
    """Whether Claude Code, and not the user, is speaking: a background job has news."""
    return prompt.lstrip().startswith("<task-notification>")
