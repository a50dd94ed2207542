"""A goal's settings, and the values that each may have."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from loopx_kernel.core.model import inputs


class Settings(TypedDict, total=False):
    """What the owner sets on a goal. None removes a command or a cap."""

    objective: str
    write_scope: Sequence[str]
    check_command: str | None
    check_seconds: int
    notify_command: str | None
    stuck_limit: int
    lease_seconds: int
    slots: int
    window_seconds: int
    compute: float
    max_tokens: int | None
    max_cost: float | None
    max_turns: int | None
    deadline: float | None


def _optional(check: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: None if value is None else check(value)


_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "objective": lambda value: inputs.sentence(value, "objective"),
    "write_scope": inputs.write_scope,
    "check_command": _optional(lambda value: inputs.short_text(value, "check")),
    "check_seconds": lambda value: inputs.count(value, "check's time limit", 1, 86_400),
    "notify_command": _optional(lambda value: inputs.short_text(value, "notify command")),
    "stuck_limit": lambda value: inputs.count(value, "stuck limit", 1, 1_000),
    "lease_seconds": inputs.lease_seconds,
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
