"""The limits on what callers pass in, and the checks that apply them."""

from collections.abc import Collection, Iterable

from loopx_kernel.core.model.records import KERNEL, OWNER
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.system.location import is_anchored, slashed

MAX_TITLE_CHARS = 4_000
MAX_BODY_BYTES = 64 * 1024
MAX_NAME_CHARS = 200
MAX_LIST_ITEMS = 64
MAX_TODOS = 1_000_000
MAX_NESTING = 20
MAX_LEASE_SECONDS = 86_400
# Sums of these stay far inside SQLite's 64-bit integers.
MAX_NUMBER = 10**12
# The last second of the year 9999.
MAX_TIME = 253_402_300_799


def _storable(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput("invalid_text", f"The {what} must be text, not {type(value).__name__}.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput("invalid_text", f"The {what} is not valid UTF-8.") from None
    if "\0" in value:
        raise InvalidInput("invalid_text", f"The {what} contains a NUL character.")
    return value.strip()


def _too_long(what: str, size: int, limit: str) -> InvalidInput:
    return InvalidInput("too_long", f"The {what} is too long ({size:,}); the limit is {limit}.")


def _not_empty(value: str, what: str) -> str:
    if not value:
        raise InvalidInput("empty_text", f"The {what} is empty.")
    return value


def short_text(value: str, what: str, limit: int = MAX_TITLE_CHARS) -> str:
    """A command, path or name: required, and kept exactly."""
    stripped = _storable(value, what)
    if len(value) > limit:
        raise _too_long(what, len(value), f"{limit:,} characters")
    return _not_empty(stripped, what)


def sentence(value: str, what: str) -> str:
    """A question, answer or objective: required, and kept word for word but for secrets."""
    return mask_prose(short_text(value, what))


def title(value: str) -> str:
    """A todo's title, on one line."""
    return " ".join(line.strip() for line in sentence(value, "title").splitlines() if line)


def body(value: str, what: str, *, required: bool = False) -> str:
    """A description or piece of evidence."""
    stripped = _storable(value, what)
    if (size := len(value.encode())) > MAX_BODY_BYTES:
        raise _too_long(what, size, "64 KB (65,536 bytes)")
    value = mask_prose(stripped)
    return _not_empty(value, what) if required else value


def name(value: str, what: str) -> str:
    """A label, key or choice."""
    return short_text(value, what, MAX_NAME_CHARS)


def names(values: Iterable[str], what: str) -> tuple[str, ...]:
    # A bare string is iterable too, and would be read as one name per letter.
    given = [values] if isinstance(values, str) else values
    distinct = tuple(dict.fromkeys(name(value, what) for value in given))
    if len(distinct) > MAX_LIST_ITEMS:
        raise InvalidInput(
            "too_long", f"Too many values for {what}; the limit is {MAX_LIST_ITEMS}."
        )
    return distinct


def _identifier(value: str, what: str, punctuation: str) -> str:
    value = short_text(value, what, 80)
    if not value[0].isalnum() or not all(c.isalnum() or c in punctuation for c in value):
        raise InvalidInput(
            "invalid_id",
            f"{value!r} is not a valid {what}.",
            f"Use letters, digits and {' '.join(punctuation)} and start with a letter or digit.",
        )
    return value


def goal_id(value: str) -> str:
    return _identifier(value, "goal id", "-_.")


def agent_id(value: str) -> str:
    value = _identifier(value, "agent id", "-_.:@")
    if value.lower() in (OWNER.id, KERNEL.id):
        raise InvalidInput("invalid_id", f"An agent cannot be called {value!r}.")
    return value


def amount(value: float, what: str, low: float = 0, high: float = MAX_NUMBER) -> float:
    # NaN fails every comparison, so it is refused here too.
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise InvalidInput(
            "invalid_number", f"The {what} must be a number from {low:,} to {high:,}, not {value}."
        )
    return value


def count(value: int, what: str, low: int = 0, high: int = MAX_NUMBER) -> int:
    if amount(value, what, low, high) != int(value):
        raise InvalidInput("invalid_number", f"The {what} must be a whole number, not {value}.")
    return int(value)


def time(value: float | None, what: str = "time") -> float | None:
    return None if value is None else amount(value, what, 0, MAX_TIME)


def priority(value: int | str) -> int:
    """0 to 4, given as a number or as P0 to P4."""
    digit = str(value).strip().upper().removeprefix("P")
    if digit not in ("0", "1", "2", "3", "4"):
        raise InvalidInput("invalid_priority", f"The priority must be P0 to P4, not {value!r}.")
    return int(digit)


def lease_seconds(value: int) -> int:
    try:
        return count(value, "lease length in seconds", 1, MAX_LEASE_SECONDS)
    except InvalidInput as refusal:
        raise InvalidInput("invalid_ttl", refusal.message) from None


def require_room_for(todos: int) -> None:
    if todos > MAX_TODOS:
        raise InvalidInput("too_many_todos", f"A project holds at most {MAX_TODOS:,} todos.")


def require_shallow(levels: int) -> None:
    if levels > MAX_NESTING:
        raise InvalidInput(
            "too_deep", f"Todos can be nested at most {MAX_NESTING} levels below a parent."
        )


def one_of(value: str, what: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InvalidInput(
            "invalid_choice", f"The {what} must be one of {', '.join(choices)}, not {value!r}."
        )


def require_assignable(assignee: str | None, excluded: Collection[str]) -> None:
    if assignee in excluded:
        raise InvalidInput(
            "invalid_assignee",
            f"A todo cannot be assigned to {assignee} and also exclude {assignee}.",
        )


def write_scope(globs: Iterable[str]) -> tuple[str, ...]:
    checked = tuple(dict.fromkeys(map(slashed, names(globs, "write scope"))))
    for glob in checked:
        is_outside = is_anchored(glob) or glob.startswith("~") or ".." in glob.split("/")
        if is_outside or glob.startswith("!") or set(glob) & set("{,\\"):
            raise InvalidInput(
                "invalid_scope",
                f"{glob!r} is not a write scope.",
                "Give one glob inside the project at a time, with forward slashes, like src/**.",
            )
    return checked
