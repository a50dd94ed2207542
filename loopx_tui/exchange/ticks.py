"""Whether all that has changed in a plan is that one task was ticked."""

import re
from collections.abc import Callable
from pathlib import Path

from loopx_kernel import Refusal
from loopx_kernel.capabilities.transfer.records import ImportedTodo
from loopx_tui.exchange.importing import read_file, scratch_file

_OPEN = re.compile(
    r"""(?<=\[)[ /~-]?(?=\])|(?<="passes":)\s*+false|\b(?:pending|in[_-]progress)\b"""
)
_DONE = re.compile(r"""(?<=\[)[xX](?=\])|(?<="passes":)\s*+true|\b(?:completed|done)\b""")
_TICK = re.compile(f"{_OPEN.pattern}|{_DONE.pattern}")


def has_only_own_ticks(
    name: str, before: bytes, after: bytes, is_own: Callable[[ImportedTodo], bool]
) -> bool:
    """Whether the only edits tick the task's box, its steps' boxes, or a parent that it
    finishes.
    """
    old, new = (text.decode(errors="replace").splitlines() for text in (before, after))
    if len(old) != len(new):
        return False
    ticked = {
        number: now for number, (was, now) in enumerate(zip(old, new, strict=True), 1) if was != now
    }
    if not all(_is_tick(old[number - 1], line) for number, line in ticked.items()):
        return False
    try:
        items = list(zip(_items(name, before), _items(name, after), strict=True))
    except (Refusal, ValueError):
        return False
    by_ref = {now.ref: now for _, now in items}
    mine = [now for was, now in items if is_own(was)]
    for item in mine:  # The list grows as this climbs the parents that are now done.
        if (parent := by_ref.get(item.parent or "")) and parent.status == "done":
            mine.append(parent)
    refs = {item.ref for item in mine}
    if any(_facts(was) != _facts(now) for was, now in items if now.ref not in refs):
        return False
    steps = {line.strip() for item in mine for line in item.description.splitlines()}
    stray = [
        n
        for n, line in ticked.items()
        if line.strip() not in steps and all(i.line != n for i in mine)
    ]
    # Where items have no line of their own, as in JSON, each change of status explains one.
    unplaced = sum(was.status != now.status and not now.line for was, now in items)
    return len(stray) <= unplaced


def _is_tick(was: str, now: str) -> bool:
    is_more_done = len(_DONE.findall(now)) > len(_DONE.findall(was))
    return is_more_done and _TICK.sub("", was) == _TICK.sub("", now)


def _items(name: str, content: bytes) -> list[ImportedTodo]:
    with scratch_file(Path(name).name, called=name) as copy:
        Path(copy).write_bytes(content)
        return list(read_file(copy).items)


def _facts(item: ImportedTodo) -> tuple[str, ...]:
    return item.key, item.status, item.description
