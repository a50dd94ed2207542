"""What each task of a plan comes after: the one before it, and whatever it says it depends on."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopx_kernel.core.model.text import summary
from loopx_tui.exchange.plans import words
from loopx_tui.exchange.plans.outline import Node
from loopx_tui.exchange.plans.tasks import CODE, Tasks, title_of
from loopx_tui.exchange.plans.words import label_of
from loopx_tui.exchange.vocabulary import plain

_LONGEST_RUN = 50
_WORD = r"(?:tasks?|steps?|phases?|milestones?|stages?|stor(?:y|ies)|changes?)"
_REF = rf"(?:{_WORD}\ \#?|(?:T|TASK|US)-?|\#)?\d++[a-z]?(?:\.\d++[a-z]?)*+(?!\w)"
_GLUE = r"""[*`\]]*+(?:\ \([^()\n]{,80}\))?\ *+
    (?:,\s*+(?:and\ )?|and\ |&|\+|/|[-–—]|to\ |through\ )[\ *`\[]*+"""
_REFS = rf"{_REF}(?:{_GLUE}{_REF}){{,{_LONGEST_RUN}}}+"
_FLAGS = re.IGNORECASE | re.VERBOSE | re.MULTILINE
_STRONG = (
    r"depends?(?:\ (?:up)?on)?|dependent\ on|blocked[\ -]by|dependenc(?:y|ies)|deps|prerequisites?"
)
_SAYS = re.compile(
    rf"""(?P<set_off>^[-*_>\ \t]*+|[(\[,;.|—–]\ ?[*_]*+|\ -\ |\*\*)?(?<!not\ )(?<!longer\ )\b
    (?:(?P<strong>{_STRONG})|requires|needs|after)\b[*_]*+(?P<colon>:)?[*_`\[\ ]*+
    (?:(?P<refs>{_REFS})(?P<prose>\ (?!\(|[-–—]|must|is|are|be|compl|done)[a-z])?
    |(?P<words>[^\n;)\]|]{{1,200}}))""",
    _FLAGS,
)
_STATEMENT = re.compile(
    rf"""(?P<first>{_REFS})[*)`]*+(?:\ \([^()\n]{{,80}}\))?
    \ (?:(?P<blocks>blocks?|before)|depends?\ on|requires?)
    \ (?:[a-z]++\ \()?(?P<second>{_REFS})""",
    _FLAGS,
)
_ONE = re.compile(
    rf"([-–—]|to\ |through\ )?[\s*`\[]*+(?:({_WORD})\ \#?|(T|TASK|US)-?|\#)?(\d[\w.]*+)", _FLAGS
)
_HINT = re.compile("depend|block|deps|prereq|requires|needs|after")
_BRACKETS = re.compile(r" \(([^()]++)\)")
_NONE = ("none", "nothing", "n a", "", "no dependencies")


class Order:
    def __init__(self, tasks: Tasks, doubts: list[str]) -> None:
        self.tasks, self.doubts = tasks, doubts
        self._needs: dict[Node, list[Node]] = defaultdict(list)
        self._declared: set[Node] = set()
        """The tasks that list all their dependencies themselves."""
        self._understood: set[tuple[Node, str]] = set()
        """Each task and its words for what it depends on, if they name only tasks of this plan."""
        self._later: dict[Node, list[tuple[Node, Node, Node]]] = defaultdict(list)
        """For a task, each later sibling that it must follow, with the link that says so."""

    def link(self) -> None:
        for task in self.tasks.walk():
            self._read(task)
        self._read_statements()
        self._chain(self.tasks.top, is_in_order=self.tasks.is_plan and not self.tasks.are_ranked())
        for task, needs in self._needs.items():
            task.after = tuple(dict.fromkeys([*task.after, *needs]))

    def without_links(self, task: Node, title: str) -> str:
        """The title without any "(depends on T002)" that the task's dependencies now stand for."""

        def kept(brackets: re.Match[str]) -> str:
            said = _SAYS.fullmatch(brackets[1])
            is_link = said and (task, said["refs"] or said["words"]) in self._understood
            return "" if is_link else brackets[0]

        return _BRACKETS.sub(kept, title) if task in self._declared else title

    @cached_property
    def _parents(self) -> dict[Node, Node]:
        return {part: task for task in self.tasks.walk() for part in task.parts}

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for task in self.tasks.walk():
            if label := label_of(task.text):
                found[label.name].append(task)
                if label.kind == "task":
                    found[label.number].append(task)
        return found

    @cached_property
    def _by_title(self) -> dict[str, Node]:
        labelled = ((task, label_of(task.text)) for task in self.tasks.walk())
        titles = (
            (task, label.rest if label else title_of(task, is_plan=False))
            for task, label in labelled
        )
        return {plain(title.partition(" (")[0]): task for task, title in titles}

    def _read(self, task: Node) -> None:
        body = self.tasks.outline.text_of(task)
        for text, is_title in ((task.text, True), (body, False)):
            for said in _SAYS.finditer(CODE.sub("", text)) if _HINT.search(text.lower()) else ():
                # In prose, or in a group's text, the subject may be something else.
                is_field = said["set_off"] is not None and said["strong"]
                if is_title or (is_field and (said["colon"] or not task.parts)):
                    self._take(task, said, is_field=bool(is_field))

    def _take(self, task: Node, said: re.Match[str], *, is_field: bool) -> None:
        refs, named = said["refs"], (said["words"] or "").strip(" .*_`\"'")
        if refs and refs[0].isdigit() and (said["prose"] or not said["strong"]):
            return  # Such as "after 3 tries".
        found = list(self._named(refs, task)) if refs else []
        if not refs and said["strong"]:
            found = [self._by_title.get(plain(named))]
        for other in filter(None, found):
            self._need(task, other)
        if (found and all(found)) or (
            not refs and is_field and plain(named.partition("(")[0]) in _NONE
        ):
            self._declared.add(task)
            self._understood.add((task, refs or said["words"]))
        elif is_field and said["strong"].lower().startswith("blocked") and task.status == "open":
            task.status, task.reason = "blocked", f"Blocked by {refs or named}"
        elif said["strong"] and refs and not task.is_finished:
            self.doubts.append(
                f"Line {task.line}: “{summary(refs, 60)}” is not all in this plan, so nothing "
                "waits for what is missing."
            )

    def _read_statements(self) -> None:
        """Read links such as "T008 blocks T009" from a section such as "Dependencies"."""
        outline = self.tasks.outline
        for node in outline.root.below():
            if node.kind == "heading" and "dependencies" in node.text.lower() and not node.is_task:
                for said in _STATEMENT.finditer(outline.between(node.start, node.end)):
                    first, second = (
                        [
                            t
                            for t in self._named(said[side], node)
                            if t and not said[side][0].isdigit()
                        ]
                        for side in ("first", "second")
                    )
                    later, earlier = (second, first) if said["blocks"] else (first, second)
                    for task in later[:_LONGEST_RUN]:
                        for other in earlier[:_LONGEST_RUN]:
                            # A task in an earlier phase already comes first, and needs no link.
                            is_near = self._parents.get(task) is self._parents.get(other)
                            if is_near or other.line > task.line or not self.tasks.is_plan:
                                self._need(task, other)

    def _named(self, refs: str, near: Node) -> Iterator[Node | None]:
        word, last = "", None
        for dash, noun, prefix, number in _ONE.findall(re.sub(r"\(.*?\)", "", refs)):
            word = (prefix or re.sub("ies$", "y", noun.lower()).removesuffix("s")).lower() or word
            number = words.number_of(number.rstrip("."))
            stem, _, end = number.rpartition(".")
            numbers = [number]
            if (
                dash
                and last
                and end.isdigit()
                and (start := last.removeprefix(f"{stem}.")).isdigit()
            ):
                steps = range(int(start) + 1, min(int(end), int(start) + 1_000) + 1)
                numbers = [f"{stem}.{step}".lstrip(".") for step in steps]
            for each in numbers:
                known = self._by_name.get(f"{word} {each}") or self._by_name.get(each, [])
                # Where numbering starts again in each phase, the nearest is meant.
                earlier = [task for task in known if task.line < near.line]
                if known or each == number:
                    yield earlier[-1] if earlier else next(iter(known), None)
            last = number

    def _line_of(self, task: Node) -> list[Node]:
        """The task's ancestors, topmost first, and then the task."""
        return [*self._line_of(self._parents[task]), task] if task in self._parents else [task]

    def _need(self, task: Node, other: Node) -> None:
        for ours, theirs in zip(self._line_of(task), self._line_of(other), strict=False):
            if ours is not theirs:
                self._needs[task].append(other)
                self._later[ours].append((theirs, task, other))
                return

    def _chain(self, tasks: Sequence[Node], *, is_in_order: bool) -> None:
        for task in tasks:
            if task.parts:
                self._chain(
                    task.parts,
                    is_in_order=self.tasks.is_plan
                    and (task.kind == "heading" or self.tasks.has_ids),
                )
        if not is_in_order:
            tasks = [task for task in tasks if task.kind == "numbered"]
        has_graph = any(task in self._needs for task in tasks)
        before: tuple[Node, ...] = ()  # What the present run of tasks waits for.
        run: list[Node] = []
        is_open_run = False
        for task in self._sorted(tasks):
            is_free = has_graph and task in self._declared and _is_headed_task(task)
            is_parallel = words.is_parallel(task.text)
            is_same_list = bool(run) and (
                task.kind == "heading" or task.place is run[-1].place or len(run) > _LONGEST_RUN
            )
            if not (is_free or (is_parallel and is_open_run and is_same_list)) and run:
                # Earlier tasks that are still open also come first.
                left = (t for t in before if not t.is_finished and all(r.is_finished for r in run))
                before, run = (*left, *run), []
            # Any number of these can follow one run, so their links to it are bounded.
            near = before[-_LONGEST_RUN:] if task.is_optional or task.is_finished else before
            if not is_free:
                task.after = tuple(t for t in near if t.is_finished) if task.is_finished else near
            if not task.is_optional:
                run.append(task)
                is_open_run = is_parallel

    def _sorted(self, tasks: Sequence[Node]) -> Sequence[Node]:
        """The tasks in written order, except that a task's later dependency moves ahead of it."""
        if not any(other.line > t.line for t in tasks for other, _, _ in self._later.get(t, ())):
            return tasks
        among, placed, trail = set(tasks), dict[Node, None](), dict[Node, None]()
        for top in tasks:
            trail[top] = None
            while trail:
                task = next(reversed(trail))
                waiting = [
                    link for link in self._later[task] if link[0] in among and link[0] not in placed
                ]
                if not waiting:
                    placed[trail.popitem()[0]] = None
                elif waiting[0][0] in trail:
                    self._break_cycle(list(trail), waiting[0])
                    trail = {top: None}
                else:
                    trail[waiting[0][0]] = None
        return list(placed)

    def _break_cycle(self, trail: list[Node], last: tuple[Node, Node, Node]) -> None:
        """Break a cycle by dropping a link that points forward in the file."""
        cycle = trail[trail.index(last[0]) :]
        for ours, theirs in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
            if theirs.line > ours.line:
                link = next(link for link in self._later[ours] if link[0] is theirs)
                self._later[ours].remove(link)
                self._needs[link[1]].remove(link[2])
                self.doubts.append(
                    f"Line {link[1].line}: it cannot wait for line {link[2].line}, which comes "
                    "after it, so that link is left out."
                )
                return


def _is_headed_task(task: Node) -> bool:
    label = label_of(task.text)
    return task.kind == "heading" and not (label and label.kind == "phase")
