"""Backlog.md, which keeps each task in a Markdown file of its own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopx_kernel.capabilities.transfer.records import (
    Blocker,
    Document,
    ImportedTodo,
    Remnant,
    Unreadable,
)
from loopx_tui.exchange.plans import former, words
from loopx_tui.exchange.plans.front_matter import FrontMatter, front_matter
from loopx_tui.exchange.plans.outline import Outline
from loopx_tui.exchange.reading import Fields
from loopx_tui.exchange.vocabulary import described, priority_named, status_or_blocked

_TASK_FOLDERS = ("tasks", "completed")
_OTHER_FOLDERS = ("drafts", "archive/tasks")


def is_task(front: Fields) -> bool:
    return all(name in front for name in ("id", "title", "status"))


def _ref(name: str) -> str:
    """Normalize a task's id, which Backlog.md spells as task-7, TASK-007 or 7."""
    name = words.number_of(name).upper()
    return f"backlog/{'TASK-' if re.fullmatch(r'[0-9.]+', name) else ''}{name}"


def _task(path: Path, front: FrontMatter, doubts: list[str]) -> ImportedTodo:
    fields, outline = front.fields, Outline(str(path), front.lines)
    name, labels = fields.required("id"), _listed(fields, "labels")
    status, reason = status_or_blocked(name, fields.text("status"), doubts)
    parent = fields.text("parent_task_id") or fields.text("parent")
    text = outline.between(0, outline.root.end).strip()
    return ImportedTodo(
        line=0,
        ref=_ref(name),
        key=_ref(name),
        title=fields.required("title"),
        description=described([text], f"Backlog.md {name}", labels),
        status="done" if path.parent.name == "completed" and status == "open" else status,
        reason=reason,
        priority=priority_named(fields.text("priority")),
        # A sub-task that names its parent here would wait for itself.
        after=tuple(
            Blocker(_ref(other))
            for other in _listed(fields, "dependencies")
            if _ref(other) != _ref(parent)
        ),
        parent=_ref(parent) if parent else None,
        sort_key=_place_on_the_board(fields),
    )


def _place_on_the_board(fields: Fields) -> str | None:
    with suppress(Unreadable):
        return f"{fields.number('ordinal', 0):019.6f}" if fields.text("ordinal") else None
    return None


def _listed(fields: Fields, name: str) -> list[str]:
    values = fields.raw(name)
    names = (
        values.split(",")
        if isinstance(values, str)
        else [v.text("name") for v in fields.children(name)]
    )
    return [each.strip() for each in names if each.strip()]


def _read(files: list[Path], doubts: list[str]) -> Document:
    tasks: dict[str, tuple[Path, ImportedTodo]] = {}
    for path in files:
        if not is_task((front := front_matter(str(path))).fields):
            doubts.append(f"{path.name} lacks an id, a title and a status, so it was not imported.")
            continue
        task = _task(path, front, doubts)
        if task.ref in tasks:  # Two branches each added a task, and each took the next number.
            doubts.append(
                f"{path.name} has the id of {tasks[task.ref][0].name}. Both were imported."
            )
            task = task._replace(ref=f"{task.ref} {path.name}", key=f"{task.key} {task.title}")
        tasks[task.ref] = (path, task)

    def remnants() -> Iterator[Remnant]:
        for ref, (path, _) in tasks.items():
            outline = Outline(str(path), front_matter(str(path)).lines)
            yield from former.remnants(outline, lambda _, ref=ref: ([ref], False))  # type: ignore[misc]

    return Document([task for _, task in tasks.values()], doubts=doubts, remnants=remnants())


def read_task(path: str) -> Document:
    return _read([Path(path)], [])


def read_folder(path: str) -> Document:
    """The project's folder, its `backlog` folder, or any folder of task files."""
    given = Path(path)
    home = next(
        (f for f in (given / "backlog", given / ".backlog") if (f / "tasks").is_dir()), given
    )
    folders = [home / name for name in _TASK_FOLDERS if (home / name).is_dir()] or [home]
    if home.name == "tasks" and (home.parent / "completed").is_dir():
        folders.append(home.parent / "completed")  # Or tasks that depend on these would be blocked.
    files = [
        file for folder in folders for file in folder.glob("*.md") if file.stem.lower() != "readme"
    ]
    files.sort(
        key=lambda file: (
            [int(n) for n in re.findall(r"\d{1,9}", file.name.split(" ")[0])] + [-1, file.name]
        )
    )
    if not any(is_task(front_matter(str(file)).fields) for file in files):
        hint = "Only a Backlog.md folder can be imported whole. Otherwise, name one file."
        raise Unreadable(path, None, "this folder has no task files", hint)
    left = [name for name in _OTHER_FOLDERS if any((home / name).glob("*.md"))]
    return _read(files, [f"The tasks in {name}/ were not imported." for name in left])
