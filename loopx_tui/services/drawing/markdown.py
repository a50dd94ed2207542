"""Markdown as lines of toned text."""

from functools import lru_cache

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown
from rich.segment import Segment
from rich.theme import Theme

from loopx_kernel.core.model.text import printable
from loopx_tui.services.drawing.lines import Line

# Rich needs colours where we have tones, so map each tone to a colour and back.
_TONE_OF = {1: "bad", 2: "good", 3: "gate", 4: "ready", 5: "waiting", 6: "running", 8: "muted"}
_STYLES = {
    **{f"markdown.h{level}": "bold blue" for level in range(1, 7)},
    "markdown.code": "cyan",
    "markdown.block_quote": "bright_black",
    "markdown.link": "blue",
    "markdown.link_url": "underline blue",
    "markdown.item.bullet": "blue",
    "markdown.item.number": "blue",
    "markdown.list": "none",
    "markdown.hr": "bright_black",
    "markdown.table.border": "bright_black",
    "markdown.table.header": "bold",
}
_ATTRIBUTES = ("bold", "italic", "underline", "strike")


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements = Markdown.elements | {"heading_open": _LeftHeading}


def _tone(segment: Segment) -> str:
    if not (style := segment.style):
        return ""
    number = style.color.number if style.color else None
    colour = _TONE_OF.get(number - 8 if number and number > 8 else number or 0, "")
    return " ".join([*(name for name in _ATTRIBUTES if getattr(style, name)), colour])


@lru_cache(8)
def markdown(text: str, width: int) -> list[Line]:
    document = _Markdown("", code_theme="ansi_dark", hyperlinks=False)
    # With HTML on, Rich would silently drop text such as `List<int>`.
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    document.parsed = parser.enable(["table", "strikethrough"]).parse(printable(text))
    console = Console(width=width, height=25, theme=Theme(_STYLES), emoji=False, markup=False)
    return [
        tuple((segment.text, _tone(segment)) for segment in line)
        for line in console.render_lines(document, pad=False)
    ]
