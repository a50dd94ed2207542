"""Comments on a change: what each is about, and all of them as the text that a worker gets."""

from collections.abc import Sequence

from loopx_kernel.capabilities.looks.records import Comment, Side, Spot
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import plural
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.pieces import SIGNS, Row

_QUOTED_AT_EACH_END = 6
_QUOTED_CHARACTERS = 240


def _quoted(row: Row) -> str:
    # Mask first, or the cut could halve a secret.
    text = mask_output(row.text[: _QUOTED_CHARACTERS * 20])
    return SIGNS[row.kind] + text[:_QUOTED_CHARACTERS] + "…" * (len(text) > _QUOTED_CHARACTERS)


def spot_of(file: File, rows: Sequence[Row] = (), above: Sequence[Row] = ()) -> Spot:
    """The spot of a comment on these rows. It uses new line numbers, unless all were removed."""
    if not rows:
        return Spot(file.name)
    side: Side = "new" if any(row.new for row in rows) else "old"
    numbers = [number for row in rows if (number := getattr(row, side))]
    for row in reversed(above[-3:]):  # Blank lines alone would not say where they are.
        rows = rows if any(each.text.strip() for each in rows) else [row, *rows]
    ends = _QUOTED_AT_EACH_END
    if (left_out := len(rows) - 2 * ends) > 1:
        gap = f"… {plural(left_out, 'more line')}"
        quote = [*map(_quoted, rows[:ends]), gap, *map(_quoted, rows[-ends:])]
    else:
        quote = list(map(_quoted, rows))
    return Spot(file.name, file.blob(side), side, min(numbers), max(numbers), "\n".join(quote))


def where(spot: Spot) -> str:
    if spot.first is None:
        return spot.path or "the whole change"
    lines = str(spot.first) if spot.first == spot.last else f"{spot.first}-{spot.last}"
    if spot.side == "new":
        return f"{spot.path}:{lines}"
    return f"{spot.path}, removed {'line' if spot.first == spot.last else 'lines'} {lines}"


def as_text(comments: Sequence[Comment]) -> str:
    """The comments as text, each under its path, its line numbers and the quoted lines."""

    def one(comment: Comment) -> str:
        spot = comment.spot
        place = [where(spot)] if spot.path else []
        quote = [f"> {line}" for line in spot.quote.split("\n") if line]
        if place and not quote:
            quote = ["> (the whole file)"]
        return "\n".join([*place, *quote, comment.text])

    return "\n\n".join(map(one, comments))
