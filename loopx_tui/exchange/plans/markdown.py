"""A Markdown file as todos."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap

from loopx_kernel.capabilities.transfer.records import Blocker, Document, ImportedTodo
from loopx_tui.exchange.markdown_lines import split_priority
from loopx_tui.exchange.plans import backlog, former, words
from loopx_tui.exchange.plans.cursor import read_cursor
from loopx_tui.exchange.plans.front_matter import front_matter
from loopx_tui.exchange.plans.order import Order
from loopx_tui.exchange.plans.outline import Node, Outline, without_bare_headings
from loopx_tui.exchange.plans.states import States
from loopx_tui.exchange.plans.tasks import Tasks, title_of
from loopx_tui.exchange.vocabulary import plain, status_named

_OWN_ID = re.compile(r"todo_[\w-]++(?= ·|\n|$)")
_INTRODUCTION_BYTES = 64_000


def read_markdown(path: str) -> Document:
    """Parse a Markdown file. The document has no items if the file is only prose."""
    front, skip = front_matter(path)
    if backlog.is_task(front) and front.text("id")[-1:].isdigit() and "dependencies" in front:
        return backlog.read_task(path)
    outline = Outline(path, skip)
    if isinstance(front.raw("todos"), list) and front.raw("todos"):
        return read_cursor(front, outline)
    said, tasks, doubts = front.raw("status"), Tasks(outline), list[str]()
    States(tasks, doubts).read(is_done=isinstance(said, str) and status_named(said) == "done")
    order = Order(tasks, doubts)
    order.link()
    plan = _Plan(tasks, order)
    return Document(
        plan.items(),
        words.tidy(outline.title.text) if outline.title else "",
        plan.introduction(),
        doubts,
        former.remnants(outline, plan.heirs_of),
        former.names_of_tasks(outline),
    )


class _Plan:
    def __init__(self, tasks: Tasks, order: Order) -> None:
        self.tasks, self.outline, self.order = tasks, tasks.outline, order
        self.names = former.Names(self.outline.path)

    def introduction(self) -> str:
        """What comes before the first task, and the criteria for the plan as a whole."""
        outline, top = self.outline, self.tasks.top
        if not top:
            return ""
        pieces = [outline.between(0, min(top[0].start, _INTRODUCTION_BYTES))]
        pieces += [
            outline.between(node.start, min(node.end, node.start + _INTRODUCTION_BYTES))
            for node in (outline.title or outline.root).kids
            if node.kind == "heading" and node.start > top[0].start and not node.is_task
            if words.role_of(node.text) == "criteria"
        ]
        text = "".join(pieces)
        return without_bare_headings(
            text.replace(f"# {outline.title.text}\n", "", 1) if outline.title else text
        )

    def items(self) -> Iterator[ImportedTodo]:
        return starmap(self._item, self._with_parents(self.tasks.top, None))

    def _with_parents(
        self, tasks: Sequence[Node], parent: Node | None
    ) -> Iterator[tuple[Node, Node | None]]:
        for task in tasks:
            yield task, parent
            if task.parts:
                yield from self._with_parents(task.parts, task)

    def _item(self, task: Node, parent: Node | None) -> ImportedTodo:
        title = known_by = title_of(task, is_plan=self.tasks.is_plan)
        if self.tasks.is_plan and task.numbering and (label := words.label_of(title)):
            known_by = label.rest or title  # So that it is still known after renumbering.
        place = task.place.partition("\n")[0] if task.kind == "heading" else task.place
        place += f"\n{split_priority(parent.text)[1]}" if parent else ""
        key, likeness = self.names(place, known_by)
        description = self.outline.text_of(task)
        return ImportedTodo(
            line=task.line,
            ref=str(task.line),
            key=key,
            likeness=likeness,
            own_id=found[0] if (found := _OWN_ID.match(description)) else None,
            title=self.order.without_links(task, title),
            description=description,
            status=task.status,
            reason=task.reason,
            priority=task.priority,
            after=tuple([Blocker(str(other.line)) for other in task.after]),
            parent=str(parent.line) if parent else None,
            is_optional=task.is_optional,
        )

    @cached_property
    def _leaves(self) -> list[Node]:
        return [task for task in self.tasks.walk() if not task.parts]

    @cached_property
    def _by_title(self) -> dict[str, Node]:
        return {plain(title_of(task, is_plan=True)): task for task in self._leaves}

    def heirs_of(self, node: Node) -> tuple[Sequence[str], bool]:
        """The tasks that replace a node: the one around it, those inside it, or one
        with its title.
        """
        leaves = self._leaves
        first = bisect_right(leaves, node.start, key=lambda task: task.start)
        if first and node.start < leaves[first - 1].end:
            return [str(leaves[first - 1].line)], False
        last = bisect_right(leaves, node.end - 1, key=lambda task: task.start)
        if first < last:
            return [str(task.line) for task in leaves[first:last]], True
        twin = self._by_title.get(plain(title_of(node, is_plan=True)))
        return [str(twin.line)] if twin and node.kind == "heading" else [], False
