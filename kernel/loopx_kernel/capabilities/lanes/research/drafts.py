"""Finds the quotations and citations in a draft of Markdown, plain text or HTML."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.research.addresses import TRAILING, URL, addresses_in

_NUMBERS = r"[1-9]\d{0,2}(?:\s?[,;–-]\s?(?:source |s)?[1-9]\d{0,2})*"
_PLACE = r"(?:[,:;] ?(?:pp?\.|§|page|sec|ch|para)[^\[\]()\n]{0,30})?"
_CITATION = re.compile(
    rf"\[\^(?P<note>[\w-]+)\]|\[\[?(?:sources? |s)?(?P<numbers>{_NUMBERS}){_PLACE}\]\]?"
    rf"(?:\((?P<linked>{URL})\))?|\(sources? (?P<named>{_NUMBERS})\)|(?P<url>{URL})"
    r"|(?<=\])\[(?P<label>[a-z][\w .-]{0,60})\]"
    r"|(?P<other>(?-i:\([A-Z][\w'’-]+(?:,| et al\.,?| (?:and|&) [A-Z][\w'’-]+,?) [12]\d{3}\w?)"
    rf"{_PLACE}\))",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"[\s*+-]*(?:\*\*)?\[(\^?[\w .-]{1,60})\](?:\*\*)?(:?)\s|\s*(\d+)[.)]\s")
_STARTS_A_BLOCK = re.compile(r"\s*(?:[*+-]\s|\d+[.)]\s|#+\s|\||\[\^?[\w .-]+\]:|\[\d+\]\s+\w)")
_HEADING = re.compile(r"\s*#+\s")
_LIST_OF_SOURCES = re.compile(
    r"\W*(?:\d+\W+)?(?:sources|references|bibliography|works cited|citations)\W*", re.IGNORECASE
)
_UNSEEN = re.compile(
    r"\A---\n.*?\n---\n|<!--.*?(?:-->|\Z)|^[ \t]*(```|~~~).*?^[ \t]*\1|!\[[^\[\]]*\]\([^()]*\)"
    r"|<(script|style)\b.*?(?:</\2>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_FROM_HTML = (
    (r"<a\b[^<>]*?href=[\"'](https?://[^\"'<>]+)[\"'][^<>]*>([^<]*)", r"[\2](\1)"),
    (r"<(?:q|blockquote)\b[^<>]*>(?:\s*<p>)?\s*", "“"),
    (r"(?:</p>\s*)?</(?:q|blockquote)>", "”"),
    (r"</(?:p|li|h\d|div|tr)>", "\n\n"),
    (r"<h\d\b[^<>]*>", "# "),
    (r"(?<=[\"”.])<sup>(\d{1,3})</sup>|【(\d{1,3})[^【】]{0,40}】", r"[\1\2]"),
    (r"<sup>(?=\d)", "^"),
    (r"</?(?!https?:)[a-zA-Z][\w-]*(?:\s+[\w-]+=(?:\"[^\"<>]*\"|'[^'<>]*'))* ?/?>", ""),
)
_CODE = re.compile(r"`[^`\n]+`")
_AS_CODE = str.maketrans("[]\"'", "()  ")
_ATTRIBUTION = re.compile(r"\s*(?:[—–]|--)\s?\S")
_MARKS = re.compile(r"[\"“”„«»「」『』]")
_SINGLE = re.compile(r"(?<![^\s(\[*_—–:])['‘](?=[^\W\d_]|\d+(?![\ds])|[\[.…$])")
_SINGLE_END = re.compile(r"(?<=\S)['’](?!\w)")


class Quotation(NamedTuple):
    start: int
    end: int
    text: str


class Citation(NamedTuple):
    start: int
    end: int
    written: str
    names: tuple[str, ...]
    """The numbers, addresses or labels that it gives. Empty for a citation style that has none."""


class Paragraph(NamedTuple):
    line: int
    text: str
    label: str | None
    """The label that cites this paragraph, if it is a footnote or an entry in a list of sources."""

    @property
    def citations(self) -> list[Citation]:
        return list(map(_citation, _CITATION.finditer(self.text)))

    @property
    def quotations(self) -> list[Quotation]:
        found = list(_in_double_marks(self.text))
        rest = list(self.text)
        for start, end, _ in found:
            rest[start:end] = " " * (end - start)
        return sorted([*found, *_in_single_marks("".join(rest))])


def paragraphs(draft: str) -> Iterator[Paragraph]:
    is_listing = False
    for line, text in _blocks(_plain(draft)):
        if _HEADING.match(text) or _LIST_OF_SOURCES.fullmatch(text):
            is_listing = bool(_LIST_OF_SOURCES.fullmatch(text))
        entry = _DEFINITION.match(text)
        # Not every match is an entry: "[1] says that ..." is a sentence, and "1." starts any list.
        if entry and (is_listing or (entry[1] and _is_entry(entry[1], entry[2], text))):
            yield Paragraph(line, text[entry.end() :], (entry[1] or entry[3]).lower())
        else:
            yield Paragraph(line, text, "" if is_listing else None)


def _is_entry(label: str, colon: str, text: str) -> bool:
    is_footnote = bool(colon) and label.startswith("^")
    return is_footnote or bool((colon or label.isdecimal()) and addresses_in(text))


def _plain(draft: str) -> str:
    """Strip markup. Line breaks that this adds are NULs, so that each line keeps its number."""
    text = _UNSEEN.sub(lambda gone: "\n" * gone[0].count("\n"), draft.replace("\0", ""))
    text = _CODE.sub(lambda code: code[0].translate(_AS_CODE).replace("://", ": //"), text)
    for markup, plain in _FROM_HTML:
        text = re.sub(
            markup,
            lambda m, plain=plain: (  # type: ignore[misc]
                m.expand(plain.replace("\n\n", "\0")).replace("\n", " ") + "\n" * m[0].count("\n")
            ),
            text,
        )
    return re.sub(r"\\(?=[\[\]\"])", "", html.unescape(text))


def _blocks(text: str) -> list[tuple[int, str]]:
    """Split text into numbered blocks. A block quote is joined to its lead-in and its credit."""
    blocks: list[tuple[int, list[str]]] = []
    is_open, quote = False, list[str]()

    def add(number: int, line: str, *, joins: bool) -> None:
        if blocks and joins:
            blocks[-1][1].append(line)
        else:
            blocks.append((number, [line]))

    lines = [(n, part) for n, line in enumerate(text.split("\n"), 1) for part in line.split("\0")]
    follows_quote = False
    for number, line in [*lines, (len(lines), "")]:
        is_quoted = line.lstrip().startswith(">")
        words = line.lstrip("> \t") if is_quoted else line
        is_credit = bool(_ATTRIBUTION.match(words) or _CITATION.fullmatch(words.strip(" ().")))
        is_credit &= bool(quote or follows_quote)
        runs_on = quote and line.strip() and not _STARTS_A_BLOCK.match(line)
        if (is_quoted or runs_on) and not is_credit:
            quote.append(words)
            continue
        if quote:
            is_led_to = is_open or bool(blocks and blocks[-1][1][-1].rstrip(" *_").endswith(":"))
            add(number - len(quote), _marked("\n".join(quote).strip()), joins=is_led_to)
            quote, follows_quote, is_open = [], True, False
        if words.strip():
            runs_on = is_open and not _starts_a_block(line, blocks[-1][1][-1])
            add(number, words, joins=is_credit or runs_on)
            follows_quote = False
        is_open = bool(words.strip()) and not (
            _HEADING.match(line) or _LIST_OF_SOURCES.fullmatch(line)
        )
    return [(number, "\n".join(parts)) for number, parts in blocks]


def _starts_a_block(line: str, before: str) -> bool:
    """A line that starts with a citation may only have been wrapped there, and is no new block."""
    is_wrapped = re.match(r"\s*\[\d+\]\s", line) and not addresses_in(line + before)
    return bool(_STARTS_A_BLOCK.match(line)) and not is_wrapped


def _marked(quote: str) -> str:
    """Put a block quote, without its credit, in quotation marks. A callout is not a quotation."""
    if re.match(r"\[![A-Z]+\]|[*_]*[\"“„«]", quote):
        return quote
    words, *credit = re.split(r"(?<=[.!?…])(?=\s+(?:[—–]|--)[^\n]*\Z)", quote, maxsplit=1)
    return f"“{words}”{''.join(credit)}"


def _citation(match: re.Match[str]) -> Citation:
    names: list[str] = []
    if address := match["linked"] or match["url"]:
        names.append(address.rstrip(TRAILING))
    elif numbers := match["numbers"] or match["named"]:
        for first, last in re.findall(r"(\d+)(?:\s?[–-]\s?\D*(\d+))?", numbers):
            names += map(str, range(int(first), max(int(first), int(last or 0)) + 1))
    elif not match["other"]:
        names.append(f"^{match['note']}".lower() if match["note"] else match["label"].lower())
    return Citation(*match.span(), match[0].rstrip(TRAILING), tuple(names))


def _in_double_marks(text: str) -> Iterator[Quotation]:
    """Find the outermost quotations. An unclosed one runs to the end, so all of it is checked."""
    start, awaited = 0, list[str]()
    for mark in _MARKS.finditer(text):
        at, sign = mark.start(), mark[0]
        before, after = text[at - 1 : at] or " ", text[at + 1 : at + 2] or " "
        if sign == '"' and awaited:
            opens = (before.isspace() or before in '([“"—') and after.isalnum()
        elif sign == '"':
            opens = not before.isdigit()  # After a digit, it means inches.
        else:
            opens = sign not in awaited[-1:] and (
                sign in "“„«「『" or (sign == "»" and not awaited)
            )
        if opens:
            start = start if awaited else at
            awaited.append({"„": "“", "»": "«", "«": "»"}.get(sign, "”"))
        elif awaited and awaited.pop() and not awaited:
            yield _quotation(text, start, at)
    if awaited:
        yield _quotation(text, start, len(text))


def _in_single_marks(text: str) -> Iterator[Quotation]:
    """Find quotations in single marks.

    An apostrophe looks like a closing mark, so each runs to the last mark before a citation.
    """
    starts = [mark.start() for mark in _SINGLE.finditer(text)]
    for start, limit in zip(starts, [*starts[1:], len(text)], strict=False):
        ends = [mark.start() for mark in _SINGLE_END.finditer(text, start + 1, limit)]
        if ends:
            cited = _CITATION.search(text, ends[0], limit)
            yield _quotation(text, start, max(e for e in ends if not cited or e <= cited.start()))


def _quotation(text: str, start: int, end: int) -> Quotation:
    """The quotation between two marks, without any citation at its end."""
    last = end
    for match in reversed(list(_CITATION.finditer(text, start, end))):
        if re.search(r"\w", text[match.end() : last]):
            break
        last = match.start()
        # The words of a link, as in ([Title](address)).
        if link := re.search(r"\(?\[[^\[\]]*\]\($", text[start:last][-300:]):
            last -= len(link[0])
    return Quotation(start, last if last < end else min(end + 1, len(text)), text[start + 1 : last])
