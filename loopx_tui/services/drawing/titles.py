"""Renders the inline Markdown in titles."""

from functools import lru_cache
from itertools import groupby

from loopx_kernel.core.model.markup import LONGEST, MARKED
from loopx_tui.services.drawing.lines import Line, Span, literal, wrap

_TONES = {"**": "bold", "*": "italic", "_": "italic", "~~": "strike"}


@lru_cache(512)
def title(text: str, tone: str = "") -> Line:
    spans: list[Span] = []
    text, end = text[:LONGEST], 0
    for found in MARKED.finditer(text):
        spans.append((text[end : found.start()], tone))
        end = found.end()
        if found["code"]:
            spans.append((found["code"], tone if "muted" in tone else f"{tone} running"))
        elif found["link"]:
            spans += title(found["link"], f"{tone} underline")
        else:
            spans += title(found["inner"], f"{tone} {_TONES[found['mark']]}")
    return tuple(span for span in (*spans, (text[end:], tone)) if span[0])


def plain(text: str) -> str:
    return "".join(words for words, _ in title(text))


def wrapped(text: str, width: int, tone: str = "", *, most: int | None = None) -> list[Line]:
    spans = title(text, tone)
    if len(text) > LONGEST or all(marked == tone for _, marked in spans):
        return wrap(text if len(text) > LONGEST else plain(text), width, tone, most=most)
    # Wrapping drops only spaces, so the other characters get their tones back in order.
    tones = (marked for words, marked in spans for c in literal(words) if not c.isspace())

    def toned(row: Line) -> Line:
        cells = [(c, tone if c.isspace() else next(tones, tone)) for words, _ in row for c in words]
        runs = groupby(cells, lambda cell: cell[1])
        return tuple(("".join(c for c, _ in run), marked) for marked, run in runs)

    return [toned(row) for row in wrap(plain(text), width, most=most)]
