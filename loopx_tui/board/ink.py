"""From toned lines to what Textual draws."""

from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from loopx_tui.services.drawing.lines import Line, fit, on

# About two screenfuls. Each strip gathers caches of its own, and comes to several kilobytes.
_STRIPS_KEPT = 512


class Ink:
    """Turns tones into the styles of one theme."""

    def __init__(self, tones: dict[str, str]) -> None:
        self._colours = {tone: Color.parse(colour).rich_color for tone, colour in tones.items()}
        self.style = lru_cache(None)(self._style)
        self.strip = lru_cache(_STRIPS_KEPT)(self._strip)

    def _style(self, tone: str) -> Style:
        words, _, ground = tone.partition("on ")
        style = Style(bgcolor=self._colours[ground]) if ground else Style()
        for word in words.split():
            style += (
                Style(color=self._colours[word]) if word in self._colours else Style.parse(word)
            )
        return style

    def _strip(self, line: Line, width: int, ground: str) -> Strip:
        spans = on(ground, fit(line, width))
        segments = [Segment(text, self.style(f"text {tone}")) for text, tone in spans if text]
        return Strip(segments, width).simplify()
