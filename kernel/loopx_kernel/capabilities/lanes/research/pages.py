"""Turns what was downloaded into the text that a reader would see."""

import codecs
import re
from html.parser import HTMLParser
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.files import MB
from loopx_kernel.capabilities.lanes.research.web import Download
from loopx_kernel.capabilities.lanes.values import storable
from loopx_kernel.core.model.text import summary
from loopx_kernel.system import process

MAX_TEXT_BYTES = 2 * MB
_PDF_SECONDS = 60
_META_CHARSET = re.compile(rb"<meta[^<>]{0,200}charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSEEN = {"script", "style", "template", "svg", "annotation"}
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|caption|d[dlt]|details|div|figcaption|figure|footer|form"
    "|h[1-6r]|header|li|main|nav|[ou]l|option|p|pre|section|summary|table|t[dhr]|title"
)


class Page(NamedTuple):
    title: str
    text: str


def read(download: Download) -> Page:
    """Extract a page's title and text. Raises ValueError if it has no text."""
    title, kind = "", download.media_type
    if download.content.startswith(b"%PDF-"):
        text = _from_pdf(download.content)
    elif kind in ("text/html", "application/xhtml+xml"):
        title, text = _from_html(_decoded(download))
    elif kind.startswith("text/") or kind.endswith(("json", "xml")):
        text = _decoded(download)
    else:
        raise ValueError(f"it is {summary(kind, 60)}, and not a web page, text or a PDF")
    lines = (line.rstrip() for line in text.splitlines())
    text = storable(_CONTROLS.sub("", "\n".join(lines))).strip()
    if not text.removeprefix(title):
        raise ValueError("it holds no text, so it may be a picture, or need a browser to show it")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise ValueError(f"its text is over the limit of {MAX_TEXT_BYTES // MB} MB")
    return Page(summary(text.partition("\n")[0], 120), f"{text}\n")


def _decoded(download: Download) -> str:
    content = download.content
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    declared = _META_CHARSET.search(content[:4096])
    charset = download.charset or (declared[1].decode() if declared else "utf-8")
    try:
        name = codecs.lookup(charset).name
        # Read Latin-1 as cp1252, as browsers do, since such pages use Windows' curly quotes.
        name = {"iso8859-1": "cp1252", "ascii": "cp1252", "utf-8": "utf-8-sig"}.get(name, name)
        return content.decode(name, "replace")
    except LookupError:
        raise ValueError(f"its encoding, {summary(charset, 40)}, is not known") from None


def _from_pdf(content: bytes) -> str:
    argv = ["pdftotext", "-enc", "UTF-8", "-", "-"]
    try:
        ended = process.run(argv, "/", _PDF_SECONDS, stdin=content, keep_bytes=2 * MAX_TEXT_BYTES)
    except FileNotFoundError:
        raise ValueError("reading a PDF needs pdftotext, which comes with Poppler") from None
    if ended.exit_code != 0:
        raise ValueError("pdftotext could not read it")
    return ended.text


def _from_html(markup: str) -> tuple[str, str]:
    reader = _Reader()
    # This parser may raise on "<![", which browsers take for a comment. `close()` is not called,
    # since it would turn an unfinished last tag into text.
    reader.feed(markup.replace("<![", "<! [") + "<br>")
    lines = [" ".join(line.split()) for line in "".join(reader.pieces).split("\n")]
    return " ".join(reader.title.split()), "\n".join(filter(None, lines))


class _Reader(HTMLParser):
    """Collects a page's text, a line for each block, without scripts, comments or attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.title = ""
        self._depths = dict.fromkeys((*_UNSEEN, "pre", "title"), 0)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._depths:
            self._depths[tag] += 1
        # Without the "^", 10<sup>3</sup> would read as 103.
        self.pieces.append("\n" if _BLOCK.fullmatch(tag) else "^" if tag == "sup" else "")

    def handle_endtag(self, tag: str) -> None:
        if self._depths.get(tag):
            self._depths[tag] -= 1
        self.pieces.append("\n" if _BLOCK.fullmatch(tag) else "")

    def handle_data(self, data: str) -> None:
        if not any(map(self._depths.get, _UNSEEN)):
            self.pieces.append(data if self._depths["pre"] else data.replace("\n", " "))
            self.title += data if self._depths["title"] else ""
