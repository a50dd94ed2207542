"""Templates, and the escaping that keeps stored text from running or hiding anything."""

import hashlib
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse

from loopx_kernel.capabilities.notices import links
from loopx_kernel.core.model import text, times
from loopx_kernel.core.model.notes import can_be_steered
from loopx_styles import web
from loopx_tui.services import (
    event_phrases,
    inbox_phrases,
    note_phrases,
    run_phrases,
    spending,
)
from loopx_tui.services.diffs import comments
from loopx_tui.services.drawing import cards, change_lines, evidence_lines, states, titles
from loopx_tui.services.drawing.lines import Line

WIDE = 4_000
"""A width so large that no line is wrapped, for text that the browser wraps."""
_OUTPUT_CHARACTERS = 6_000
_FILES = {
    "page.css": (web.stylesheet(), "text/css"),
    "page.js": (Path(__file__).with_name("page.js").read_text("utf-8"), "text/javascript"),
    "icon.svg": (web.ICON, "image/svg+xml"),
}
_ASSET_PATHS = {
    name: f"{links.BASE}/{hashlib.sha256(content.encode()).hexdigest()[:8]}-{name}"
    for name, (content, _) in _FILES.items()
}
ASSETS = {_ASSET_PATHS[name]: file for name, file in _FILES.items()}
"""Keyed by URL path, which changes with the content so that browsers can cache each for ever."""
# An agent's link could pass for one of ours, so an address stays text that shows where it leads.
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True})
_MARKDOWN.enable(["table", "strikethrough"]).disable(["link", "image", "autolink", "reference"])


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value.encode(errors="replace").decode())
    return "" if value is None else value


def toned(line: Line, root: str | None = None) -> Markup:
    """One of the board's lines as HTML. With `root`, card numbers in it become links."""
    parts, closing = [], ""
    for words, tone in line:
        if len(words) > 2 and words.isspace():  # The board right-aligns with a run of spaces.
            parts.append("" if closing else ' <span class="end">')
            closing = "</span>"
            continue
        safe = str(escape(_shown(words)))
        if root and tone and (card := re.fullmatch(r"\W #([0-9]+) ", words)):
            safe = f'<a href="{links.card_path(root, int(card[1]))}">{safe.rstrip()}</a> '
        parts.append(f'<span class="{escape(tone)}">{safe}</span>' if tone and words else safe)
    return Markup("".join(parts) + closing)


def _lines(lines: Iterable[Line], root: str | None = None) -> Markup:
    return Markup("").join(Markup("<div>{}</div>").format(toned(line, root)) for line in lines)


def _output(printed: str) -> str:
    """The end of a program's output, where a failure is usually reported."""
    is_cut = len(printed) > _OUTPUT_CHARACTERS
    return "…" * is_cut + evidence_lines.plain_output(printed[-_OUTPUT_CHARACTERS:])


def _markdown(source: str) -> Markup:
    html = _MARKDOWN.render(str(_shown(source)))
    # Inline styles are forbidden by the content security policy.
    return Markup(re.sub(r'(<t[dh]) style="[^"]*"', r"\1", html))


_TEMPLATES = Environment(
    loader=PackageLoader("loopx_tui.web"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    toned=toned,
    lines=_lines,
    output=_output,
    markdown=_markdown,
    titled=lambda title: toned(titles.title(text.summary(title, 240))),
    summary=text.summary,
    number="{:,}".format,
    who=event_phrases.who,
    span=times.span,
)
_TEMPLATES.globals.update(
    BASE=links.BASE,
    assets=_ASSET_PATHS,
    links=links,
    cards=cards,
    change_lines=change_lines,
    states=states,
    inbox_phrases=inbox_phrases,
    note_phrases=note_phrases,
    run_phrases=run_phrases,
    spending=spending,
    text=text,
    where=comments.where,
    evidence_kind=evidence_lines.evidence_kind,
    clock_time=event_phrases.clock_time,
    deed=event_phrases.deed,
    can_be_steered=can_be_steered,
)


def prepare() -> None:
    """Compile every template now, so that no first visit waits for it."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


def page(request: Request, name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    site = request.scope.get("app") and request.app.state.site
    said = site.said(request.query_params.get("said", "")) if site else ""
    usual = {"now": site.clock() if site else time.time(), "device": request.state.device}
    usual |= {"said": said, "place": None, "decision": None, "page": name}
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(usual | values), status)
