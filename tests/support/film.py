"""Frames of an emulated terminal, written as one animated SVG that needs no script or font."""

import html
import itertools
import re
from collections import defaultdict

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE = 9, 18, 15
CAPTION_HEIGHT = 44
_FONTS = "Menlo,'DejaVu Sans Mono',Consolas,monospace"
_PAPER, _INK = "#0b0e14", "#e6e9ef"
# A symbol may come from a font of another width, so it is placed apart from its neighbours.
_PIECE = re.compile(r"[!-~]+(?: [!-~]+)*|([^ -~])\1*")


def _colours(cell):
    """Ink and paper."""
    ink = _INK if cell.fg == "default" else f"#{cell.fg}"
    paper = _PAPER if cell.bg == "default" else f"#{cell.bg}"
    return (paper, ink) if cell.reverse else (ink, paper)


def _runs(cells, key):
    """Each stretch of cells that share a key: the key, its first column and its text."""
    column = 0
    for value, run in itertools.groupby(cells, key):
        text = "".join(cell.data or " " for cell in run)
        yield value, column, text
        column += len(text)


def _backgrounds(cells, row):
    for paper, column, text in _runs(cells, lambda cell: _colours(cell)[1]):
        yield (
            f'<rect x="{column * CELL_WIDTH}" y="{row * CELL_HEIGHT}" '
            f'width="{len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}" fill="{paper}"/>'
        )


def _texts(cells, row):
    for (ink, is_bold), column, text in _runs(cells, lambda cell: (_colours(cell)[0], cell.bold)):
        weight = ' font-weight="bold"' if is_bold else ""
        for piece in _PIECE.finditer(text):
            yield (
                f'<text x="{(column + piece.start()) * CELL_WIDTH}" y="{row * CELL_HEIGHT + 14}" '
                f'textLength="{len(piece[0]) * CELL_WIDTH}" fill="{ink}"{weight}>'
                f"{html.escape(piece[0])}</text>"
            )


class Film:
    """Each shape is stored once, with the numbers of the frames that show it."""

    def __init__(self, columns, rows):
        self._width, self._height = columns * CELL_WIDTH, rows * CELL_HEIGHT
        self._backgrounds, self._texts = defaultdict(list), defaultdict(list)
        self._length = 0

    def add(self, screen, caption):
        """Take a frame of a pyte screen."""
        for row in range(screen.lines):
            cells = [screen.buffer[row][column] for column in range(screen.columns)]
            for shape in _backgrounds(cells, row):
                self._backgrounds[shape].append(self._length)
            for shape in _texts(cells, row):
                self._texts[shape].append(self._length)
        place = f'x="{self._width // 2}" y="{self._height + 28}" text-anchor="middle"'
        style = f'fill="{_INK}" font-family="sans-serif" font-size="20"'
        self._texts[f"<text {place} {style}>{html.escape(caption)}</text>"].append(self._length)
        self._length += 1

    def _layer(self, shapes, seconds):
        together = defaultdict(list)
        for shape, frames in shapes.items():
            together[frozenset(frames)].append(shape)
        for frames, group in together.items():
            cuts = [n for n in range(self._length) if n == 0 or (n in frames) != (n - 1 in frames)]
            states = ["inline" if n in frames else "none" for n in cuts]
            times = ";".join(f"{n / self._length:.4f}" for n in cuts)
            yield (
                f'<g display="{states[0]}"><animate attributeName="display" calcMode="discrete" '
                f'values="{";".join(states)}" keyTimes="{times}" dur="{seconds:g}s" '
                f'repeatCount="indefinite"/>{"".join(group)}</g>\n'
            )

    def svg(self, frames_per_second):
        """A viewer that plays no animation shows the first frame."""
        seconds = self._length / frames_per_second
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" '
            f'viewBox="0 0 {self._width} {self._height + CAPTION_HEIGHT}" '
            f'font-family="{_FONTS}" font-size="{FONT_SIZE}">\n'
            f'<rect width="100%" height="100%" fill="{_PAPER}"/>\n'
            f'<g shape-rendering="crispEdges">\n{"".join(self._layer(self._backgrounds, seconds))}'
            f"</g>\n{''.join(self._layer(self._texts, seconds))}</svg>\n"
        )
