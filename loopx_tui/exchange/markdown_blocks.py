"""A Markdown file's blocks, from markdown-it-py, a part of the file at a time.

Its list rule is replaced: people write lists that CommonMark does not allow, with other bullets,
none at all, or any indent. Each item is one line, and its indent tells its place.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange.reading import MAX_RECORD_CHARS

_PART_LINES = 2_000
_ITEM = re.compile(
    r"(?![-* ]*+$)(?:> ?)*+\s*+(?:(?:\d{1,9}[.)]|[-*+•◦▪‣·●○–—])(?:[^\S\n]|\\?\[)|\\?\[)"
)
# The indent, and a quote mark or bullet before a fence.
_MARGIN = re.compile(r"^(?:(?:>[> ]*+|[ \t]*+- )(?=```|~~~)|[^\S\n]++)", re.MULTILINE)
_QUOTED_MARKDOWN = re.compile(r"``` ?(?:markdown|md)$")


def _text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _push(state: StateBlock, kind: str, start: int, end: int) -> Token:
    token = state.push(kind, "", 0)
    token.map, state.line = [start, end], end
    return token


def _item(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A block rule that takes a whole run of list items as one block."""
    last = line
    while last < end and _ITEM.match(state.src, state.bMarks[last], state.eMarks[last]):
        if silent:
            return True
        last += 1
    if last > line:
        _push(state, "item", line, last)
    return last > line


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A block rule for HTML comments. Other HTML, such as `<details>`, hides nothing."""
    return _text(state, line).startswith("<!--") and html_block(state, line, end, silent)


def _quoted_markdown(state: StateBlock, line: int, end: int, _silent: bool) -> bool:
    """A rule for fenced Markdown with fences inside, which plans write without a longer outer
    fence.
    """
    if not _QUOTED_MARKDOWN.match(_text(state, line)):
        return False
    depth = 0
    for last in range(line, end):
        if (text := _text(state, last)).startswith("```") and not text[3:].count("`"):
            depth += 1 if text[3:] else -1
        if not depth:
            _push(state, "quoted_markdown", line, last + 1)
            return True
    if not state.env["is_last"]:
        _push(state, "quoted_markdown", line, end)
    return not state.env["is_last"]


_PARSER = MarkdownIt("zero", {"html": True}).enable(["fence", "hr", "heading", "lheading"])
_PARSER.block.ruler.before("fence", "quoted_markdown", _quoted_markdown)
_PARSER.block.ruler.after("hr", "item", _item, {"alt": ["paragraph"]})
_PARSER.block.ruler.after("item", "comment", _comment, {"alt": ["paragraph"]})


def blocks(path: str, lines: Iterable[str]) -> Iterator[tuple[Token | None, list[str]]]:
    """Every line, in its block. Blank lines have no token, and a heading's has its `content`."""
    source, part, first = iter(lines), list[str](), 1
    while True:
        more = list(islice(source, max(_PART_LINES, len(part))))
        part += more
        tokens: list[Token] = []
        text = _MARGIN.sub("", "\n".join(part).replace("\xa0", " ") + "\n")
        _PARSER.block.parse(text, _PARSER, {"is_last": not more}, tokens)
        at, found = 0, list(_outermost(tokens))
        # The last block may go on in the next part.
        is_whole = not (more and found) or _may_be_cut(*found[-1])
        for token, start, end in found if is_whole else found[:-1]:
            _require_closed(path, first + start, token, part[start:end])
            if at < start:
                yield None, part[at:start]
            yield token, part[start:end]
            at = end
        if not more:
            return
        if not found:
            yield None, part
            at = len(part)
        part, first = part[at:], first + at
        if sum(map(len, part)) > MAX_RECORD_CHARS:
            raise Unreadable(
                path, first, f"one entry is longer than {MAX_RECORD_CHARS:,} characters"
            )


def _may_be_cut(token: Token, start: int, end: int) -> bool:
    """Whether the block can be split here.

    A one-line paragraph cannot, as it may become a heading.
    """
    return token.type == "item" or (token.type == "paragraph_open" and end - start > _PART_LINES)


def _outermost(tokens: list[Token]) -> Iterator[tuple[Token, int, int]]:
    for place, token in enumerate(tokens):
        if token.map and token.type != "inline":
            if token.type == "heading_open":
                token.content = tokens[place + 1].content
            yield token, token.map[0], token.map[1]


def _require_closed(path: str, number: int, token: Token, lines: list[str]) -> None:
    """Refuse an unclosed fence or comment, which would silently hide the rest of the file."""
    if token.type == "fence" and token.content.count("\n") == len(lines) - 1:
        raise Unreadable(path, number, "this code fence never closes")
    if token.type == "html_block" and "-->" not in lines[-1]:
        raise Unreadable(path, number, "this comment never closes")
