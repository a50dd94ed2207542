"""The help, written from the action table with the user's own keys."""

from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest

from loopx_tui import settings
from loopx_tui.board.actions import ACTIONS, DIFF, Action, Keymap
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.services.drawing.lines import BLANK, Line, fit, heading, labelled, wrap

_KEYS_WIDTH = 14
_NARROWEST_COLUMN = 50
_SIGNS = (
    ("◆", "gate", "A gate, or a card that waits for one"),
    ("✉", "gate", "A planner's message, or your note to an agent"),
    ("↳", "waiting", "Comes after another card"),
    ("⊂ ▰▱", "muted", "A card's parent; how many of a parent's cards are finished"),
    ("■", "bad", "Blocked"),
    ("◔", "waiting", "Deferred"),
    ("↻", "waiting", "A monitor"),
    ("● 16m", "running", "Claimed that long ago"),
    ("!", "bold bad", "The lease has lapsed"),
    ("+12 −3", "good", "The lines that its change adds and removes"),
    ("↑ ↩", "running", "Its change is in the merge queue; or was sent back"),
    ("▲", "gate", "It is risky, or its change touches what tests it"),
    ("◉", "bold ready", "Done, and you have not looked at its change"),
    ("✓ ✗ →", "good", "Done; dropped or failed; superseded"),
)


def _sections(keymap: Keymap, width: int, only: Sequence[str]) -> list[list[Line]]:
    def section(title: str, rows: Iterable[tuple[str, str, str]]) -> list[Line]:
        lines = [heading(title.upper(), width)]
        for sign, tone, meaning in rows:
            lines += labelled((sign, tone), _KEYS_WIDTH, wrap(meaning, width - _KEYS_WIDTH))
        return [*lines, BLANK]

    def row(action: Action) -> tuple[str, str, str]:
        keys = " ".join(keymap.labels(action.name)) or keymap.label("palette")
        return keys, "bold ready", action.title

    if only:
        return [section(group, (row(a) for a in ACTIONS if a.group == group)) for group in only]
    groups = groupby((a for a in ACTIONS if a.group != DIFF), key=lambda action: action.group)
    return [*(section(group, map(row, some)) for group, some in groups), section("Signs", _SIGNS)]


def _help(keymap: Keymap, width: int, only: Sequence[str]) -> list[Line]:
    count = max(1, min(width // _NARROWEST_COLUMN, len(only or ACTIONS)))
    each = (width + 3) // count - 3
    sections = _sections(keymap, each, only)
    # The longest are placed first, so that the columns come out level.
    groups: list[list[list[Line]]] = [[] for _ in range(count)]
    for section in sorted(sections, key=len, reverse=True):
        min(groups, key=lambda group: sum(map(len, group))).append(section)
    groups = [sorted(group, key=sections.index) for group in groups]
    groups.sort(key=lambda group: sections.index(group[0]))
    columns = [[line for section in group for line in section] for group in groups]
    rows = [
        tuple(span for line in row for span in (("   ", ""), *fit(line, each)))[1:]
        for row in zip_longest(*columns, fillvalue=BLANK)
    ]
    return rows + wrap(f"Theme, density and keys are set in {settings.path()}", width, "muted")


def help_dialog(keymap: Keymap, only: Sequence[str] = ()) -> Reader:
    """Help for `only` these groups of actions, or for all but the diff view's, which
    has its own.
    """
    return Reader("Keys", lambda w: _help(keymap, w, only), classes="" if only else "widest")
