"""The keys that format 1 gave the parts of a Markdown file, so that its todos are found again."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from loopx_kernel.capabilities.transfer.records import Remnant
from loopx_tui.exchange.markdown_lines import MARKS, split_priority
from loopx_tui.exchange.plans.outline import LABEL_LEVEL, Node, Outline

_STEP = re.compile(
    r"\**+(?:(?:step|task|phase|stage|milestone)\s++\d[\d.]*+(?!\w)|\d++[.)](?=\s))\**+[\s:.)–—-]*+",
    re.IGNORECASE,
)


def folded(text: str) -> str:
    return " ".join(text.split()).casefold()


class Names:
    """The key and likeness of a part of this file."""

    def __init__(self, path: str) -> None:
        self._file = ascii(os.path.abspath(path))

    def __call__(self, place: str, title: str) -> tuple[str, str]:
        words = folded(title)
        return f"markdown\n{folded(place)}\n{words}", f"markdown\n{self._file}\n{words}"


def former_todos(outline: Outline) -> Iterator[tuple[Node, str, str]]:
    """The nodes that format 1 took for todos, with the place and title of each."""
    root = outline.root
    if any(node.kind == "box" and node.text for node in root.below()):
        yield from _boxes(root, "")
        return
    place, end, has_steps = "", 0, False
    for node in root.below():
        if node.kind != "heading" or node.depth == LABEL_LEVEL or node.start < end:
            continue
        if found := _STEP.match(node.text):
            title = node.text[found.end() :].removesuffix("**") or node.text
            end, has_steps = node.end, True
            yield node, place, split_priority(title)[1]
        else:
            place = node.text
    for node in () if has_steps else root.below():
        if node.kind != "heading" and node.depth < 2:
            yield node, node.place, split_priority(node.text)[1]


def _boxes(node: Node, parent: str) -> Iterator[tuple[Node, str, str]]:
    for kid in node.kids:
        title = parent
        if kid.kind == "box" and kid.text:
            title = split_priority(kid.text)[1]
            yield kid, f"{kid.place}\n{parent}", title
        if kid.kids:
            yield from _boxes(kid, title)


def names_of_tasks(outline: Outline) -> Iterator[tuple[str, str, str]]:
    names = Names(outline.path)
    for node, place, title in former_todos(outline):
        if node.is_task:
            yield str(node.line), *names(place, title)


def remnants(
    outline: Outline, heirs_of: Callable[[Node], tuple[Sequence[str], bool]]
) -> Iterator[Remnant]:
    """What format 1 took for todos that are no tasks now.

    `heirs_of` gives the tasks that replace a node, and whether they were inside it.
    """
    names = Names(outline.path)
    for node, place, title in former_todos(outline):
        if node.is_task and not (node.parts and node.kind == "heading"):
            continue
        key, likeness = names(place, title)
        heirs, held_its_heirs = heirs_of(node)
        # Under a title or a task's heading, the key is unlikely to be another file's.
        is_distinct = not node.place.startswith("\n") or bool(_STEP.match(node.place[1:]))
        is_open = MARKS.get(node.mark) not in ("done", "dropped")
        yield Remnant(key, None if is_distinct else likeness, is_open, tuple(heirs), held_its_heirs)
