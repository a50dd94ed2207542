"""A Markdown file as a tree of headings and list items. The text is kept in a temporary file."""

import re
import tempfile
import textwrap
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from loopx_kernel.capabilities.transfer.records import ImportedStatus
from loopx_kernel.core.model import inputs
from loopx_tui.exchange.markdown_lines import Line, scan
from loopx_tui.exchange.plans import words

LABEL_LEVEL = 7
"""The heading level given to a bold line such as "**Phase 1: Setup**"."""
_LEAD_IN = re.compile(r"\*\*[^*]{1,200}\*\*:?|[^.]{1,60}:\**")
_BARE_HEADINGS = re.compile(r"^(?:#{1,6} .*|-{3,})\n*+(?=#{1,6} |-{3,}$|\Z)", re.MULTILINE)


@dataclass(slots=True, eq=False)
class Node:
    kind: str
    line: int
    depth: int
    text: str
    mark: str
    place: str
    """The title and the heading above it."""
    start: int
    end: int = 0
    lead_in: str = ""
    """A line such as "Acceptance criteria:" that introduces its list."""
    kids: Sequence["Node"] = ()
    numbering: str = ""
    """The kind of its label, if it has one."""
    has_text: bool = False
    """Whether there is text under its own line."""
    # The rest is filled in when the outline is read as tasks.
    parts: Sequence["Node"] = ()
    """The tasks that it groups."""
    after: Sequence["Node"] = ()
    status: ImportedStatus = "open"
    reason: str = ""
    priority: int | None = None
    is_task: bool = False
    is_optional: bool = False

    @property
    def is_finished(self) -> bool:
        return self.status in ("done", "dropped")

    def below(self) -> Iterator["Node"]:
        """All its descendants, in the file's order."""
        pending = [iter(self.kids)]
        while pending:
            if (node := next(pending[-1], None)) is None:
                pending.pop()
            else:
                yield node
                if node.kids:
                    pending.append(iter(node.kids))


class Outline:
    def __init__(self, path: str, skip: int = 0) -> None:
        self.path = path
        self.root = Node("heading", 0, 0, "", "", "", 0)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._size = self._boxes = 0
        self._open = [self.root]
        self._lead_in: Line | None = None
        self._read(scan(path, skip=skip, underlines=True))
        titles = [node for node in self.root.kids if (node.kind, node.depth) == ("heading", 1)]
        self.title = titles[0] if len(titles) == 1 else None
        """The first-level heading, if there is exactly one."""

    def _read(self, lines: Iterable[Line]) -> None:
        chapter, place, after_blank = "", "\n", True
        for line in lines:
            if line.kind == "comment" or (line.kind == "blank" and after_blank):
                continue
            if line.mark == "P":  # A legend, explaining [P].
                line = line._replace(kind="bullet", mark="")
            if line.kind == "text" and _is_bold_step(line):
                line = line._replace(kind="heading", depth=LABEL_LEVEL)
            elif line.kind == "heading":
                chapter = line.text if line.depth == 1 else chapter
                place = f"{chapter}\n{line.text}"
            if line.text:
                self._take(line, place, after_blank)
            after_blank = line.kind == "blank"
            self._size += self._spool.write(f"{line.raw}\n".encode())
        while self._open:
            self._close()
        self._spool.flush()

    def _take(self, line: Line, place: str, after_blank: bool) -> None:
        # Markdown lets a wrapped line go on without an indent.
        is_wrapped = line.kind == "text" and not after_blank and line.text[0] not in "<|"
        is_wrapped = is_wrapped and not line.text.rstrip("*_").endswith(":")
        while not is_wrapped and _ends(self._open[-1], line):
            self._close()
        lead_in, parent = self._lead_in, self._open[-1]
        parent.has_text = True
        if line.kind in ("heading", "rule") or (lead_in and line.depth < lead_in.depth):
            self._lead_in = lead_in = None
        if line.kind == "text":
            if _LEAD_IN.fullmatch(line.text):
                self._lead_in = line
            elif lead_in and line.depth <= lead_in.depth:
                self._lead_in = None
        if line.kind in ("text", "code", "rule"):
            return
        if lead_in and after_blank and parent.kids and parent.kids[-1].lead_in is lead_in.text:
            self._lead_in = lead_in = lead_in if parent.kids[-1].kind == line.kind else None
        node = Node(line.kind, line.number, line.depth, line.text, line.mark, place, self._size)
        node.lead_in = lead_in.text if lead_in else ""
        node.numbering = label.kind if (label := words.label_of(line.text)) else ""
        if isinstance(parent.kids, list):
            parent.kids.append(node)
        else:
            parent.kids = [node]
        self._open.append(node)
        self._boxes += line.kind == "box"
        inputs.require_room_for(self._boxes)
        inputs.require_shallow(len(self._open) - 1 - 2 * LABEL_LEVEL)

    def _close(self) -> None:
        node = self._open.pop()
        node.end = self._size
        # A nested bullet is only text, unless it holds boxes.
        if node.kind in ("bullet", "numbered") and node.depth > 1 and not node.kids:
            kids = self._open[-1].kids
            assert isinstance(kids, list)
            kids.pop()

    def between(self, start: int, end: int) -> str:
        self._spool.seek(start)
        return self._spool.read(max(end - start, 0)).decode(errors="ignore")

    def text_of(self, node: Node) -> str:
        """The text under a node's own line, without the tasks that it groups."""
        if not node.has_text:
            return ""
        pieces, at = [], node.start
        for part in _spans(node):
            pieces += [self.between(at, part.start)] if at < part.start else []
            at = max(at, part.end)
        body = "".join([*pieces, self.between(at, node.end)]).partition("\n")[2]
        if node.parts and node.kind == "heading":
            return without_bare_headings(body)
        return body and textwrap.dedent(body).strip("\n").removesuffix("\n---").rstrip()


def _spans(node: Node) -> list[Node]:
    """The tasks whose text lies inside the node, even those that are not its parts."""
    return [inner for inner in node.below() if inner.is_task] if node.kids else []


def without_bare_headings(text: str) -> str:
    """Remove rules, and headings that are empty once their tasks have been taken out."""
    return re.sub(r"\n{3,}", "\n\n", _BARE_HEADINGS.sub("", text)).strip()


def _is_bold_step(line: Line) -> bool:
    if line.depth or not line.text.startswith("**"):
        return False
    label = words.label_of(line.text)
    return bool(label and label.kind != "number" and line.text.rstrip(" :✅").endswith("**"))


def _ends(node: Node, line: Line) -> bool:
    if node.kind == "heading":
        return line.kind == "heading" and line.depth <= node.depth
    return line.kind == "heading" or line.depth <= node.depth + 1
