"""A goal's settings, and the values that each may have."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.refusals import InvalidInput

MAX_JOBS = 64
_NOT_IN_A_BRANCH = (
    r"[\0- ~^:?*[\\\x7f]|\.\.|@\{|//|^[-/]|[/.]$|(^|/)\.|\.lock(/|$)|^(HEAD|@)$|^refs/"
)


class Settings(TypedDict, total=False):
    """What the owner sets on a goal. None removes a command or a cap."""

    objective: str
    write_scope: Sequence[str]
    check_command: str | None
    check_seconds: int
    notify_command: str | None
    stuck_limit: int
    lease_seconds: int
    jobs: int | None
    branch: str | None
    setup_command: str | None
    review: bool
    slots: int
    window_seconds: int
    compute: float
    max_tokens: int | None
    max_cost: float | None
    max_turns: int | None
    deadline: float | None


def _optional(check: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: None if value is None else check(value)


def _branch(value: str) -> str:
    name = inputs.name(value, "branch")
    if re.search(_NOT_IN_A_BRANCH, name):
        raise InvalidInput("invalid_branch", f"Git does not allow a branch called {name!r}.")
    return name


def ntfy_topic(command: str) -> tuple[str, str] | None:
    """Parse a notify command `ntfy:TOPIC` or `ntfy:URL` into (server, topic). Otherwise None."""
    if not command.startswith("ntfy:"):
        return None
    server = r"https?://[\w.:\[\]-]+(?:/[\w.-]+)*"
    if not (found := re.fullmatch(rf"ntfy:(?:({server})/)?([\w-]{{1,64}})", command, re.ASCII)):
        message = "An ntfy topic is up to 64 letters, digits, dashes and underscores."
        advice = "Give ntfy:TOPIC for ntfy.sh, or ntfy:https://HOST/TOPIC for your own server."
        raise InvalidInput("invalid_topic", message, advice)
    return found[1] or "https://ntfy.sh", found[2]


def _notify_command(value: str) -> str:
    command = inputs.short_text(value, "notify command")
    ntfy_topic(command)
    return command


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(
            "invalid_choice", f"The review setting must be True or False, not {value!r}."
        )
    return value


def default_branch(goal_id: str) -> str:
    return f"loopx/{re.sub(r'[^A-Za-z0-9_]+', '-', goal_id)}"


_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "objective": lambda value: inputs.sentence(value, "objective"),
    "write_scope": inputs.write_scope,
    "check_command": _optional(lambda value: inputs.short_text(value, "check")),
    "check_seconds": lambda value: inputs.count(value, "check's time limit", 1, 86_400),
    "notify_command": _optional(_notify_command),
    "stuck_limit": lambda value: inputs.count(value, "stuck limit", 1, 1_000),
    "lease_seconds": inputs.lease_seconds,
    "jobs": _optional(lambda value: inputs.count(value, "number of workers", 1, MAX_JOBS)),
    "branch": _optional(_branch),
    "setup_command": _optional(lambda value: inputs.short_text(value, "set-up command")),
    "review": _switch,
    "slots": lambda value: inputs.count(value, "number of turns"),
    "window_seconds": lambda value: inputs.count(value, "window in seconds", 1, 366 * 86_400),
    "compute": lambda value: inputs.amount(value, "compute share", 0, 1),
    "max_tokens": _optional(lambda value: inputs.count(value, "token cap")),
    "max_cost": _optional(lambda value: inputs.amount(value, "cost cap")),
    "max_turns": _optional(lambda value: inputs.count(value, "turn cap")),
    "deadline": _optional(lambda value: inputs.amount(value, "deadline", 0, inputs.MAX_TIME)),
}


def validated(settings: Mapping[str, object]) -> dict[str, Any]:
    for name in settings:
        inputs.one_of(name, "setting", _VALIDATORS)
    return {name: _VALIDATORS[name](value) for name, value in settings.items()}
