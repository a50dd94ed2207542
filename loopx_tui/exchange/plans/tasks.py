"""Which parts of an outline are tasks, which only group tasks, and which are no work at all."""

import re
from collections.abc import Callable, Iterator, Sequence

from loopx_tui.exchange.markdown_lines import split_priority
from loopx_tui.exchange.plans import words
from loopx_tui.exchange.plans.outline import LABEL_LEVEL, Node, Outline
from loopx_tui.exchange.plans.words import Label, Role, label_of
from loopx_tui.exchange.vocabulary import plain

_NO_WORK: tuple[Role, ...] = ("aside", "criteria")
_NOR_CONTEXT: tuple[Role, ...] = (*_NO_WORK, "context")
_FEW_SECTIONS = 3
_FILES = re.compile(r"\bfiles? (?:to|changed|modified)|(?:new|modified) files?|file changes")
_OPTIONAL = re.compile(r"\\?\*\s++")
_SAID_OPTIONAL = re.compile(r"[(\[]optional[)\]]", re.IGNORECASE)
_FUTURE = re.compile(r"[(\[](?:future|out of scope)\b[^)\]]{,30}[)\]]|: future ", re.IGNORECASE)
_NOT_NOW = re.compile(r"\((?:future|out of scope(?: (?:for|of) [\w ]{,30})?)\)", re.IGNORECASE)
_TESTS = re.compile(r"\btests?\b", re.IGNORECASE)
CODE = re.compile(r"^ *+(```++|~~~++).*?^ *+\1$", re.MULTILINE | re.DOTALL)


def title_of(node: Node, *, is_plan: bool) -> str:
    """A task's title, tidied in a plan and left as written in a checklist."""
    text = split_priority(node.text)[1]
    if not is_plan:
        return text
    if node.kind != "heading":
        return words.tidy(text[found.end() :] if (found := _OPTIONAL.match(text)) else text) or text
    text = words.split_status(text)[1] or text
    # Drop a step's number, so that its title survives renumbering.
    label = None if node.parts else label_of(text)
    return words.tidy(split_priority(label.rest)[1] if label else text) or words.tidy(text) or text


class Tasks:
    """Finds an outline's tasks, by the first of `_readings` that gives any."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._lift_steps()
        boxes = [node for node in self._shown(outline.root, _NO_WORK) if node.kind == "box"]
        numbered = sum(1 for box in boxes if box.numbering)
        self.has_ids = numbered > 1 and 2 * numbered >= len(boxes)
        self.is_plan = True
        """True for a plan, whose tasks are ordered. False for a checklist."""
        self.top = next(filter(None, self._readings()), [])
        while len(self.top) == 1 and self.top[0].parts and self.top[0].kind == "heading":
            self.top = list(self.top[0].parts)  # Skip a group that holds every task.
        for task in self.walk():
            task.is_task = True

    def _lift_steps(self) -> None:
        """Move steps out of a section such as "## Notes", when "### Task 1" follows it directly."""
        top = self.outline.title or self.outline.root
        steps = [node for node in top.below() if self.is_step(node)]
        above = next((node for node in top.kids if steps and steps[0] in node.kids), None)
        if not (above and self._is_hidden(above, _NOR_CONTEXT)) or "future" in plain(above.text):
            return
        names = list(map(name_of, steps))
        has_work = any(node.kind == "box" for node in steps[0].below())
        is_alone = not any(node.kind == "box" for node in self._shown(top, _NOR_CONTEXT))
        if names.count(names[0]) == 1 and (has_work or is_alone):
            cut, place = above.kids.index(steps[0]), top.kids.index(above) + 1
            top.kids = [*top.kids[:place], *above.kids[cut:], *top.kids[place:]]
            above.kids, above.end = above.kids[:cut], steps[0].start

    def walk(self, tasks: Sequence[Node] | None = None) -> Iterator[Node]:
        for task in self.top if tasks is None else tasks:
            yield task
            if task.parts:
                yield from self.walk(task.parts)

    def are_ranked(self) -> bool:
        """Whether boxes are listed under priority headings, so that their numbers are no order."""
        return all(task.kind == "box" for task in self.top) and any(
            node.kind == "heading"
            and node is not self.outline.title
            and words.priority_in(node.text) is not None
            and any(kid.is_task for kid in node.kids)
            for node in self.outline.root.below()
        )

    def _readings(self) -> Iterator[list[Node]]:
        root = self.outline.root
        if self.has_ids or any(map(self.is_step, self._shown(root, _NOR_CONTEXT))):
            yield self._without_strays(self._work_in(root, _NOR_CONTEXT))
        if any(node.kind == "box" for node in self._shown(root, _NOR_CONTEXT)):
            yield self._checklist()
        yield self._headings(self.is_step, _NO_WORK)
        files = self._files_to_change()
        yield self._numbered_headings(is_anywhere=not files)
        self.is_plan = False
        yield self._listed(
            root, lambda h: words.role_of(h) == "tasks" or words.priority_in(h) is not None
        )
        self.is_plan = True
        yield self._subheadings()
        self.is_plan = False
        yield self._listed(root, lambda heading: words.role_of(heading) == "changes", "numbered")
        self.is_plan = True
        yield files
        yield self._checklist()
        # Among many sections, a numbered list is as likely to be causes or options as steps.
        shown = list(self._shown(root, _NOR_CONTEXT))
        if sum(node.kind == "heading" for node in shown) <= _FEW_SECTIONS:
            yield [node for node in shown if node.kind == "numbered" and node.depth < 2]

    def _checklist(self) -> list[Node]:
        found = self._work_in(self.outline.root, _NO_WORK)
        self.is_plan = any(node.kind == "heading" or words.is_parallel(node.text) for node in found)
        return found

    def _role(self, node: Node) -> Role:
        if node is self.outline.title:
            return "plain"
        if node.kind == "heading":
            if self.is_step(node):
                return "aside" if _FUTURE.search(node.text) else "plain"
            return words.role_of(node.text)
        if node.kind == "box" and (node.numbering or not node.lead_in):
            is_put_off = node.numbering and _NOT_NOW.search(node.text) and not node.mark.strip()
            return "aside" if is_put_off else "plain"
        # A list is hidden only by a lead-in that clearly says it is not work.
        names = (node.lead_in, node.text if node.kind == "bullet" and node.kids else "")
        return next(
            (role for n in names if n and (role := words.role_of(n.replace(":", " "))) in _NO_WORK),
            "plain",
        )

    def _is_hidden(self, node: Node, hidden: Sequence[Role]) -> bool:
        role = self._role(node)
        if role == "context" and role in hidden and node.kind == "heading":
            # Such as "## 4. Testing" in a list of tasks, all of which are numbered.
            ids = (label_of(n.text) for n in node.below() if n.kind == "box")
            return not any(label and label.kind in ("id", "number") for label in ids)
        return role in hidden

    def _shown(self, node: Node, hidden: Sequence[Role]) -> Iterator[Node]:
        for kid in node.kids:
            if not self._is_hidden(kid, hidden):
                yield kid
                if kid.kids:
                    yield from self._shown(kid, hidden)

    def is_step(self, node: Node) -> bool:
        """A heading such as "Phase 2", "Task 3" or "T004"."""
        is_named = node.numbering not in ("", "number")
        return is_named and node.kind == "heading" and node is not self.outline.title

    def _work_in(self, node: Node, hidden: Sequence[Role], phase: Node | None = None) -> list[Node]:
        found: list[Node] = []
        for kid in node.kids:
            if self._is_hidden(kid, hidden):
                continue
            if kid.kind == "box" and kid.text:  # An empty box is a template's placeholder.
                found += self._box(kid)
            elif label := label_of(kid.text) if kid.kind == "heading" else None:
                found += self._section(kid, label, hidden, is_in_phase=node is phase)
            elif kid.kids:
                found += self._work_in(kid, hidden, phase)
        if self.has_ids and node.kind == "heading":
            self._give_boxes_their_prose(node)
        return self._nested_by_number(found) if self.has_ids else found

    def _box(self, box: Node) -> list[Node]:
        box.parts = ()
        if box.kids:
            inner, label = self._work_in(box, _NO_WORK), label_of(box.text)
            is_task = self.has_ids and label and label.kind != "phase"
            box.parts = [
                part
                for part in inner
                if not _is_a_step(part) and (not is_task or label_of(part.text))
            ]
        return self._as_work(box)

    def _as_work(self, box: Node) -> list[Node]:
        """A task whose sub-tasks are only optional ones, or its tests, is itself the work."""
        if not (box.parts and self.has_ids) or _TESTS.search(box.text):
            return [box]
        is_described = box.parts[0].line > box.line + 2
        if all(is_optional(p) or (is_described and _TESTS.search(p.text)) for p in box.parts):
            parts, box.parts = box.parts, ()
            return [box, *parts]
        return [box]

    def _section(
        self, node: Node, label: Label, hidden: Sequence[Role], *, is_in_phase: bool
    ) -> list[Node]:
        if node is self.outline.title:
            return self._work_in(node, hidden)
        if label.kind in ("task", "id") and label.word != "us":
            inner = self._work_in(node, _NOR_CONTEXT)
            node.parts = [part for part in inner if _is_subtask(part, label)]
            return [node]
        # In a phase, "Testing" and "Documentation" name work as any other subheading does.
        inner = self._work_in(node, _NO_WORK, node)
        if label.kind == "number":
            if (inner and all(map(_is_a_step, inner))) or (is_in_phase and "." in label.number):
                node.parts = [part for part in inner if _is_subtask(part, label)]
            elif not inner and not is_in_phase:
                return []
            elif any(self.is_step(part) for part in inner):
                return inner  # Such as "## 5. Milestones".
            else:
                node.parts = inner
        else:
            context = [
                k for k in node.kids if k.kind == "heading" and self._is_hidden(k, _NOR_CONTEXT)
            ]
            proper = [p for p in inner if not any(k.start <= p.start < k.end for k in context)]
            if any(part.kind == "heading" or label_of(part.text) for part in proper):
                node.parts = self._without_strays(proper)
            else:
                node.parts = proper and inner
        if all(part.depth == LABEL_LEVEL and _is_a_step(part) for part in node.parts):
            node.parts = ()
        return [node]

    def _without_strays(self, found: list[Node]) -> list[Node]:
        """Drop loose boxes beside tasks that have headings.

        They only repeat or verify those.
        """
        if len({node.kind for node in found}) < 2:
            return found
        steps = {name: n for n in self.walk(found) if self.is_step(n) and (name := name_of(n))}
        has_headed_tasks = sum(1 for node in found if node.kind == "heading" and not node.parts) > 1
        return [
            node
            for node in found
            if node.kind == "heading"
            or (
                (node.parts or name_of(node) not in steps)
                and (name_of(node) or not has_headed_tasks)
            )
        ]

    def _nested_by_number(self, found: list[Node]) -> list[Node]:
        """Nest tasks by their numbers: 1.1 is part of 1, indented or not."""
        top: list[Node] = []
        above: list[tuple[str, Node, list[Node]]] = []
        filled, is_dotted = [], any("." in node.text[:16] for node in found)
        for node in found:
            label = label_of(node.text) if node.kind == "box" and is_dotted else None
            number = label.number if label and label.kind != "phase" else ""
            while above and not number.startswith(f"{above[-1][0]}."):
                above.pop()
            if above and not above[-1][2]:
                filled.append(above[-1])
            (above[-1][2] if above else top).append(node)
            if number:
                above.append((number, node, []))
        for _, node, parts in filled:
            node.parts = [*node.parts, *parts]
        regrouped = {node for _, node, _ in filled}
        return [
            each for node in top for each in (self._as_work(node) if node in regrouped else [node])
        ]

    def _give_boxes_their_prose(self, section: Node) -> None:
        """Give each numbered box the unindented text after it.

        After the last, it may be the section's.
        """
        kids, has_prose = section.kids, False
        for place, kid in enumerate(kids):
            if kid.kind == "box" and kid.numbering:
                later = (kids[index] for index in range(place + 1, len(kids)))
                following = next((n for n in later if n.kind == "heading" or n.kind == "box"), None)
                if following and following.kind == "box":
                    has_prose |= kid.end < following.start
                    kid.has_text |= kid.end < following.start
                    kid.end = following.start
                elif has_prose:
                    kid.end, kid.has_text = following.start if following else section.end, True

    def _headings(self, is_task: Callable[[Node], object], hidden: Sequence[Role]) -> list[Node]:
        found: list[Node] = []
        for node in self._shown(self.outline.root, hidden):
            if is_task(node) and not (found and node.start < found[-1].end):
                node.parts = ()
                found.append(node)
        return found

    def _numbered_headings(self, *, is_anywhere: bool) -> list[Node]:
        """The numbered headings under a heading such as "Changes", or else the plan's
        own sections.
        """

        def is_task(node: Node) -> bool:
            if node.kind != "heading" or node is self.outline.title or not label_of(node.text):
                return False
            holds_steps = any(kid.kind == "heading" and label_of(kid.text) for kid in node.kids)
            return not (holds_steps and words.role_of(node.text) in ("tasks", "changes"))

        found = self._headings(is_task, _NOR_CONTEXT)
        named = {inner for section in self._sections_of_work() for inner in section.below()}
        own = set((self.outline.title or self.outline.root).kids)
        return [n for n in found if n in named] or [n for n in found if is_anywhere or n in own]

    def _sections_of_work(self) -> list[Node]:
        shown = self._shown(self.outline.root, _NOR_CONTEXT)
        return [n for n in shown if n.kind == "heading" and self._role(n) in ("tasks", "changes")]

    def _files_to_change(self) -> list[Node]:
        """Headings that each name a file, which are the only steps that some plans have."""
        return [
            kid
            for node in self._shown(self.outline.root, _NO_WORK)
            if node.kind == "heading" and _FILES.search(plain(node.text))
            for kid in node.kids
            if kid.kind == "heading" and (label_of(kid.text) or "`" in kid.text)
        ]

    def _subheadings(self) -> list[Node]:
        """The subheadings of a section such as "Changes"."""
        return [
            kid
            for node in self._sections_of_work()
            for kid in node.kids
            if kid.kind == "heading" and self._role(kid) == "plain"
        ]

    def _listed(
        self, node: Node, is_wanted: Callable[[str], bool], kind: str = "", is_under: bool = False
    ) -> list[Node]:
        """The lists under these headings."""
        found: list[Node] = []
        is_here = is_under or (node.line > 0 and is_wanted(node.text))
        for kid in node.kids:
            if self._is_hidden(kid, _NOR_CONTEXT):
                continue
            if kid.kind == "heading":
                # A title such as "TODO" says nothing of the sections below it.
                found += self._listed(kid, is_wanted, kind, is_here and node.depth > 1)
            elif is_here and kid.text and kid.depth < 2 and kid.kind == (kind or kid.kind):
                found.append(kid)
        return found


def is_optional(node: Node) -> bool:
    return bool(
        (node.kind == "box" and _OPTIONAL.match(node.text)) or _SAID_OPTIONAL.search(node.text)
    )


def _is_a_step(node: Node) -> bool:
    return bool((label := label_of(node.text)) and label.word == "step" and "." not in label.number)


def _is_subtask(node: Node, of: Label) -> bool:
    """Whether the node is numbered within its task, as 2.1 is in Task 2, or has an id
    of its own.
    """
    label = label_of(node.text)
    if label is None or label.name == of.name or (label.word == "step" and of.word != "step"):
        return False
    is_task_of_step = of.word == "step" and label.word == "task"
    return label.kind == "id" or is_task_of_step or label.number.startswith(f"{of.number}.")


def name_of(node: Node) -> str | None:
    return label.name if (label := label_of(node.text)) else None
