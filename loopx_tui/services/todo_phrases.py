"""Where a todo stands, in the words that the shell's lists and the plan's tree share."""

from collections.abc import Sequence

from loopx_kernel import Todo
from loopx_kernel.core.model.text import plural

WAITS_TO_LAND = "waits to land"
_AFTER_SHOWN = 6


def ending(todo: Todo) -> str:
    """How a closed card ended."""
    if todo.superseded_by:
        return "superseded"
    return "answered" if todo.kind == "gate" else todo.status


def holds(todo: Todo, *, is_in_review: bool, after: Sequence[int] = ()) -> list[str]:
    """What holds an open todo back, with the most decisive first.

    `after` names its unfinished dependencies. Without it, they are only counted.
    """
    own = (
        todo.status != "open" and todo.status,
        todo.open_gates and ("in review" if is_in_review else "gated"),
        todo.unmet_dependencies and _after(todo, after),
    )
    inherited = ["waits with its parent"] if todo.stops_above else []
    return [str(hold) for hold in own if hold] or inherited


def _after(todo: Todo, numbers: Sequence[int]) -> str:
    if not numbers:
        return f"after {plural(todo.unmet_dependencies, 'todo')}"
    more = f" +{len(numbers) - _AFTER_SHOWN:,}" if numbers[_AFTER_SHOWN:] else ""
    return f"after {', '.join(f'#{number}' for number in numbers[:_AFTER_SHOWN])}{more}"


def progress(parent: Todo) -> str:
    return f"{parent.closed_children:,} of {parent.children:,} finished"
