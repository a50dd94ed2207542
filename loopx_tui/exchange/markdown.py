"""Markdown checklists and plans as todos.

A file's todos are the first of these that it has: checkboxes; headings such as "Step 1";
the list under a heading such as "Tasks"; a numbered list.
"""

import os
import re
from collections.abc import Callable, Iterator

from loopx_kernel.capabilities.transfer.records import Blocker, ImportedTodo, Unreadable
from loopx_tui.exchange.markdown_lines import Line, box_status, scan, split_priority
from loopx_tui.exchange.reading import MAX_RECORD_CHARS

_STEP = re.compile(
    r"\**+(?:(?:step|task|phase|stage|milestone)\s++\d[\d.]*+(?!\w)|\d++[.)](?=\s))\**+[\s:.)–—-]*+",
    re.IGNORECASE,
)
_UNDERLINE = re.compile("={3,}|-{3,}")
_OWN_ID = re.compile(r"todo_[\w-]++(?= ·|\n|$)")
_TASKS_HEADING = re.compile(r"\b(?:tasks|to[- ]?dos?|steps|backlog|checklist)\b", re.IGNORECASE)


def read_markdown(path: str) -> Iterator[ImportedTodo]:
    """The file's todos in order; none if it is only prose."""
    readings = (
        _list_items(path, lambda line, _: line.kind == "box"),
        _step_headings(path),
        _list_items(path, _is_listed_task),
        _list_items(path, lambda line, _: line.kind == "numbered" and line.depth < 2),
    )
    for todos in readings:
        if first := next(todos, None):
            yield first
            yield from todos
            return


def _is_listed_task(line: Line, is_under_tasks: bool) -> bool:
    return is_under_tasks and line.kind in ("numbered", "bullet") and line.depth < 2


def _lines(path: str) -> Iterator[Line]:
    """With a line that stands alone and is underlined taken as the heading that it is."""
    title: Line | None = None
    stands_alone = True
    for line in scan(path):
        if title and _UNDERLINE.fullmatch(line.raw):
            yield title._replace(kind="heading", depth=1 if "=" in line.raw else 2)
            title, stands_alone = None, True
            continue
        if title:
            yield title
        title = line if stands_alone and line.kind == "text" and not line.depth else None
        stands_alone = line.kind == "blank"
        if title is None:
            yield line
    if title:
        yield title


class _Draft:
    """An item whose description is still being read."""

    def __init__(self, path: str, line: Line, place: str, parent: "_Draft | None" = None) -> None:
        self.path, self.line, self.place, self.parent = path, line, place, parent
        self.status = box_status(path, line)
        self.priority, self.title = split_priority(line.text)
        self.previous: _Draft | None = None
        self.body: list[str] = []
        self.size = 0

    def add(self, raw: str) -> None:
        self.size += len(raw) + 1
        if self.size > MAX_RECORD_CHARS:
            raise Unreadable(self.path, self.line.number, "this item's description is too long")
        if raw or (self.body and self.body[-1]):
            self.body.append(raw)

    def finish(self) -> ImportedTodo:
        margin = min((len(raw) - len(raw.lstrip()) for raw in self.body if raw), default=0)
        description = "\n".join(raw[margin:] for raw in self.body).rstrip()
        if self.parent:
            description = f"{description}\n\nPart of: {self.parent.title}".lstrip("\n")
        after = (Blocker(str(self.previous.line.number)),) if self.previous else ()
        self.previous = None  # Or else each step would keep the whole chain in memory.
        words = _folded(self.title)
        return ImportedTodo(
            line=self.line.number,
            ref=str(self.line.number),
            key=f"markdown\n{_folded(self.place)}\n{words}",
            likeness=f"markdown\n{os.path.abspath(self.path)!a}\n{words}",
            own_id=found[0] if (found := _OWN_ID.match(description)) else None,
            title=self.title,
            description=description,
            status=self.status,
            priority=self.priority,
            after=after,
            parent=str(self.parent.line.number) if self.parent else None,
        )


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _list_items(path: str, is_todo: Callable[[Line, bool], bool]) -> Iterator[ImportedTodo]:
    """An item is given out when its last nested line has been read, so children come first."""
    chapter, heading, after_blank = "", "", False
    tasks_level = 0  # Of the heading such as "Tasks" that the line lies under, if any.
    nest: list[_Draft] = []
    previous_step: _Draft | None = None
    for line in _lines(path):
        if line.kind == "comment":
            continue
        if line.kind == "blank":
            if nest:
                nest[-1].add("")
            after_blank = True
            continue
        # Markdown lets a wrapped line go on without an indent.
        wrapped = line.kind == "text" and not after_blank and not line.text.startswith(("<", "|"))
        wrapped = wrapped and not line.text.rstrip("*_").endswith(":")
        after_blank = False
        while nest and not wrapped:
            if line.kind != "heading" and line.depth > nest[-1].line.depth + 1:
                break
            yield nest.pop().finish()
        if line.kind == "heading":
            heading = line.text
            chapter = heading if line.depth == 1 else chapter
            # A title such as "TODO" says nothing of the sections below it, such as "Notes".
            if not 1 < tasks_level < line.depth:
                tasks_level = line.depth if _TASKS_HEADING.search(heading) else 0
        elif is_todo(line, tasks_level > 0):
            # An empty box is a template's placeholder.
            if line.text:
                parent = nest[-1] if nest else None
                place = f"{chapter}\n{heading}\n{parent.title if parent else ''}"
                draft = _Draft(path, line, place, parent)
                if line.kind == "numbered":
                    draft.previous, previous_step = previous_step, draft
                nest.append(draft)
        elif nest:
            nest[-1].add(line.raw)
    yield from (draft.finish() for draft in reversed(nest))


def _step_headings(path: str) -> Iterator[ImportedTodo]:
    """Each step runs to the next heading of its level, and waits for the step before."""
    place = ""
    step: _Draft | None = None
    previous: _Draft | None = None
    for line in _lines(path):
        if line.kind != "heading" or (step and line.depth > step.line.depth):
            if step and line.kind != "comment":
                step.add(line.raw)
            continue
        if step:
            yield step.finish()
            step, previous = None, step
        if found := _STEP.match(line.text):
            # Without its number, a step is still known after the plan is renumbered.
            title = line.text[found.end() :].removesuffix("**") or line.text
            step = _Draft(path, line._replace(text=title), place)
            step.previous = previous
        else:
            place = line.text
    if step:
        yield step.finish()
