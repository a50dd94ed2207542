"""Reads `ACTIVE_GOAL_STATE.md`, which people edit by hand and LoopX 0.4.1 takes as the truth."""

import contextlib
import hashlib
import html
import json
import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import unquote

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange.markdown_lines import Line, box_status, scan
from loopx_tui.exchange.reading import Fields

# LoopX finds a section by any of these words in its heading, trying them in this order.
_SECTIONS = {
    "archive": re.compile("(todo|work|completed) archive|completed work|(完成|待办)归档"),
    "user": re.compile("user todo|owner (review )?reading queue"),
    "agent": re.compile("(agent|codex) todo"),
    "objective": re.compile("^objective"),
    "next_action": re.compile("^next action"),
}
_TODO_SECTIONS = ("archive", "user", "agent")
_STATUS_OF_BOX = {"open": "open", "done": "done", "blocked": "blocked", "dropped": "deferred"}
_METADATA = re.compile(r"loopx:(?:todo\s+|(?=\w+=))(.*)", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"(objective|status)\s*:\s*(.*)", re.IGNORECASE)


class GoalFile(NamedTuple):
    objective: str
    status: str
    next_action: str
    todos: list[Fields]  # With the keys of LoopX's own JSON.
    remarks: list[str]


class _Item(NamedTuple):
    line: Line
    section: str
    heading: str
    text: list[str]
    metadata: dict[str, Any]


def read_goal_file(path: str, *, with_todos: bool = True) -> GoalFile:
    """Where LoopX keeps the todos in a database it ignores those in this file, and so do we."""
    front: dict[str, str] = {}
    prose: dict[str, list[str]] = {"objective": [], "next_action": []}
    items: list[_Item] = []
    remarks: list[str] = []
    section: str | None = None
    heading, level = "", 0
    item: _Item | None = None
    for line in scan(path):
        metadata = _METADATA.match(line.text) if line.kind == "comment" else None
        if line.kind == "heading":
            item = None
            words = " ".join(line.text.lower().split())
            named = next((name for name, marks in _SECTIONS.items() if marks.search(words)), "")
            if named or section not in _TODO_SECTIONS or line.depth <= level:
                section, heading, level = named, line.text, line.depth
        elif section is None and (pair := _FRONT_MATTER.match(line.text)):
            front[pair[1].lower()] = _unquoted(pair[2])
        elif not with_todos and section not in prose:
            continue
        elif line.kind == "box" and section in _TODO_SECTIONS and line.text:
            item = _Item(line, section, heading, [line.text], {})
            items.append(item)
        elif metadata:
            values = _values(path, line.number, metadata[1])
            if section not in _TODO_SECTIONS:
                raise Unreadable(
                    path,
                    line.number,
                    "this todo is outside the todo sections",
                    "Put it under `## Agent Todo` or `## User Todo`.",
                )
            if item and not ("todo_id" in item.metadata and "todo_id" in values):
                item.metadata.update(values)
            else:
                remarks.append(f"{path}, line {line.number}: a comment whose todo was deleted")
        elif line.kind in ("blank", "comment") or not line.text:
            continue
        elif section in prose:
            prose[section].append(html.unescape(line.text.removeprefix(">").strip()))
        elif item and line.depth:
            item.text.append(line.raw.strip())
        elif line.kind == "box" or (
            section in _TODO_SECTIONS and line.kind not in ("code", "rule")
        ):
            item = None
            remarks.append(f"{path}, line {line.number}: not a todo to LoopX: {line.text:.60}")
    if section is None:
        raise Unreadable(path, None, "this goal file has no sections")
    return GoalFile(
        objective=_objective(front.get("objective", ""), " ".join(prose["objective"])),
        status=front.get("status", "").lower(),
        next_action="\n".join(prose["next_action"]),
        todos=_todos(path, items, remarks),
        remarks=remarks,
    )


def _objective(front_matter: str, section: str) -> str:
    """Either place may be the one that was edited, so where they differ both are kept."""
    first, second = " ".join(front_matter.split()), " ".join(section.split())
    if second in first:
        return front_matter
    return section if first in second else f"{front_matter}\n\n{section}"


def _unquoted(value: str) -> str:
    with contextlib.suppress(ValueError):
        if value.startswith('"'):
            return str(json.loads(value))
    return value.strip("\"'")


def _values(path: str, line: int, text: str) -> dict[str, str]:
    """`key=value` pairs. A value typed by hand may hold spaces, where LoopX writes %20."""
    parts = re.split(r"(?<!\S)([A-Za-z_]\w*+)=", text)
    try:
        return {
            key.lower(): unquote(value.strip(), errors="strict")
            for key, value in zip(parts[1::2], parts[2::2], strict=True)
        }
    except UnicodeDecodeError:
        raise Unreadable(path, line, "a %-encoded value is not UTF-8") from None


def _todos(path: str, items: list[_Item], remarks: list[str]) -> list[Fields]:
    positions: Counter[str] = Counter()
    first_headings: dict[str, str] = {}
    todos = []
    for item in items:
        positions[item.section] += 1
        heading = first_headings.setdefault(item.section, item.heading)
        role = "agent" if item.section == "archive" else item.section
        text = " ".join(" ".join(item.text).split())
        ticked = _STATUS_OF_BOX[box_status(path, item.line.number, item.line.mark)]
        # The id that LoopX shows for an item that has none, so that scripts keep working.
        identity = f"{role}|{heading}|{positions[item.section]}|{text}".encode()
        made_id = "todo_" + hashlib.sha1(identity, usedforsecurity=False).hexdigest()[:12]
        values = {"todo_id": made_id, "role": role, "status": ticked, **item.metadata, "text": text}
        todo = Fields(path, item.line.number, values)
        if (todo.text("status").lower() == "done") != (ticked == "done"):
            remarks.append(
                f"{path}, line {item.line.number}: the box [{item.line.mark or ' '}], since "
                f"status={todo.text('status')} in the comment wins, as it does in LoopX"
            )
        todos.append(todo)
    return todos
