"""The status and priority of each task, and where the reading is in doubt."""

import re
from collections.abc import Iterator
from itertools import islice

from loopx_kernel.capabilities.transfer.records import ImportedStatus
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.exchange.markdown_lines import MARKS, box_status, split_priority
from loopx_tui.exchange.plans import words
from loopx_tui.exchange.plans.outline import Node
from loopx_tui.exchange.plans.tasks import CODE, Tasks, is_optional, name_of
from loopx_tui.exchange.plans.words import label_of
from loopx_tui.exchange.vocabulary import priority_named, status_named

_FIELD = re.compile(r"^[-*_> ]*+(status|priority)[*_ ]*+:[*_ ]*+(.{1,80})", re.I | re.MULTILINE)


def fields_in(text: str) -> tuple[ImportedStatus | None, int | None]:
    """What lines such as "**Status:** done" and "Priority: high" say."""
    if not any(name in text.lower() for name in ("status", "priority")):
        return None, None
    said = {name.lower(): value for name, value in reversed(_FIELD.findall(CODE.sub("", text)))}
    first = {name: re.split(r"[(,;|.]| [-–—] | \d", value)[0] for name, value in said.items()}
    status, priority = first.get("status", ""), first.get("priority", "")
    return status_named(status), priority_named(priority)


class States:
    def __init__(self, tasks: Tasks, doubts: list[str]) -> None:
        self.tasks, self.outline, self.doubts = tasks, tasks.outline, doubts
        first = map(self.outline.text_of, islice(tasks.walk(), 20))
        self.is_kiro = tasks.has_ids and any("_Requirements:" in text for text in first)

    def read(self, *, is_done: bool) -> None:
        """`is_done` if the front matter says so of the whole plan."""
        whole: ImportedStatus | None = "done" if is_done and self.tasks.is_plan else None
        self._read_progress_list()
        self._read_states(self.outline.root, whole, None, "")
        for task in reversed([task for task in self.tasks.walk() if task.parts]):
            self._follow_parts(task)
        self._tell_what_is_left_out()

    def _read_progress_list(self) -> None:
        """Apply a progress list: a box such as "Phase 2" gives the status of the heading of that
        name.
        """
        marks, end = {}, 0
        for node in self.outline.root.below():
            if node.is_task:
                end = max(end, node.end)
            elif node.kind == "box" and node.numbering and node.start >= end:
                marks[name_of(node)] = node.mark
        for step in filter(self.tasks.is_step, self.tasks.walk() if marks else ()):
            step.mark = marks.get(name_of(step), "")

    def _read_states(
        self, node: Node, status: ImportedStatus | None, priority: int | None, why: str
    ) -> None:
        """Give each task its status and priority, or else those of the headings above it."""
        for kid in node.kids:
            own_status, own_priority = self._said_of(kid)
            level = priority if own_priority is None else own_priority
            if kid.is_task:
                self._set_state(kid, own_status, status, why)
                kid.priority = level
            if kid.kids and kid.is_task:
                passed = kid.status if kid.is_finished and kid.kind == "heading" else None
                self._read_states(kid, passed, level if kid.kind == "heading" else None, "")
            elif kid.kids:
                reason = (
                    f"It is under “{summary(kid.text, 80)}” in the plan." if own_status else why
                )
                self._read_states(kid, own_status or status, level, reason)

    def _said_of(self, node: Node) -> tuple[ImportedStatus | None, int | None]:
        if node.kind != "heading":
            return None, split_priority(node.text)[0] if node.is_task else None
        if node is self.outline.title:
            first = next((kid.start for kid in node.kids if kid.kind == "heading"), node.end)
            status = fields_in(self.outline.between(node.start, first))[0]
            return status if status == "done" and self.tasks.is_plan else None, None
        if not (node.is_task or self.tasks.is_step(node)):
            return words.status_of_section(node.text), words.priority_in(node.text)
        label = label_of(node.text)
        status, priority = fields_in(self.outline.text_of(node))
        levels = (
            split_priority(label.rest if label else node.text)[0],
            words.priority_in(node.text),
            priority,
        )
        marked = MARKS.get(node.mark) if node.mark else None
        return marked or words.split_status(node.text)[0] or status, next(
            (p for p in levels if p is not None), None
        )

    def _set_state(
        self, task: Node, own: ImportedStatus | None, above: ImportedStatus | None, why: str
    ) -> None:
        task.is_optional = self.tasks.is_plan and is_optional(task)
        if task.kind == "box":
            # Kiro writes [-] for the task in progress.
            mark = "" if self.is_kiro and task.mark == "-" else task.mark
            own = box_status(self.outline.path, task.line, mark)
            above = None if above == "done" else above  # An empty box overrides a done heading.
        elif own is None and not task.parts:
            steps = [MARKS.get(n.mark) for n in task.below() if n.kind == "box" and n.text]
            own = "done" if "done" in steps and {*steps} <= {"done", "dropped"} else None
            if own is None and "done" in steps:
                self.doubts.append(
                    f"Line {task.line}: “{self._name(task)}” has {steps.count('done')} of "
                    f"{len(steps)} boxes ticked, and is taken as open."
                )
        is_own = own is not None and (own != "open" or above == "done")
        task.status = own if own and is_own else above or "open"
        task.reason = why if task.status == "blocked" and not is_own else ""

    def _follow_parts(self, task: Node) -> None:
        task.is_optional |= all(part.is_optional for part in task.parts)
        left = [part for part in task.parts if not (part.is_finished or part.is_optional)]
        if task.status == "done" and left:
            self.doubts.append(
                f"Line {task.line}: “{self._name(task)}” is marked done, but stays open for "
                f"{plural(len(left), 'unfinished task')} under it."
            )
            task.status = "open"
        elif not left and any(part.is_finished for part in task.parts):
            if task.kind == "box" and not task.is_finished:
                self.doubts.append(
                    f"Line {task.line}: “{self._name(task)}” is not ticked, but all under it is, "
                    "so it is taken as done."
                )
            task.status = "dropped" if task.status == "dropped" else "done"

    def _name(self, node: Node) -> str:
        return summary(words.tidy(node.text), 60)

    def _tell_what_is_left_out(self) -> None:
        for section, count in self._left_out(self.outline.root):
            where = f"“{self._name(section)}”" if section.line else "the top"
            what = f"{plural(count, 'checkbox', 'es')} under " if count else ""
            self.doubts.append(f"Line {section.line or 1}: not taken as work: {what}{where}.")

    def _left_out(self, node: Node) -> Iterator[tuple[Node, int]]:
        """Sections with boxes that are in no task, or that are numbered as tasks are."""
        loose = 0
        for kid in node.kids:
            if kid.is_task:
                continue
            if kid.kind != "heading":
                if not any(inner.is_task for inner in kid.below()):
                    loose += sum(1 for n in (kid, *kid.below()) if n.kind == "box" and n.text)
            elif any(inner.is_task for inner in kid.below()):
                yield from self._left_out(kid)
            else:
                inside = (kid, *kid.below())
                boxes = sum(1 for n in inside if n.kind == "box" and n.text)
                is_numbered = any(n.kind == "heading" and words.is_numbered(n.text) for n in inside)
                if boxes or (is_numbered and self.tasks.top and not self.tasks.has_ids):
                    yield kid, boxes
        if loose:
            yield node, loose
