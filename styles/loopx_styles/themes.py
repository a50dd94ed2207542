"""The board's own themes, and the tones that it paints with under any theme.

A tone names a meaning ("gate", "bad") or a surface ("card"), never a colour. Style sheets reach
one as `$tone-gate`.
"""

from textual.color import Color
from textual.theme import Theme


def _theme(name: str, *, dark: bool, **tones: str) -> Theme:
    return Theme(
        name=name,
        dark=dark,
        primary=tones["ready"],
        secondary=tones["waiting"],
        accent=tones["running"],
        warning=tones["gate"],
        error=tones["bad"],
        success=tones["good"],
        foreground=tones["text"],
        background=tones["ground"],
        surface=tones["card"],
        panel=tones["cursor"],
        variables={f"tone-{tone}": colour for tone, colour in tones.items()},
    )


DARK = _theme(
    "loopx-dark",
    dark=True,
    ground="#0f121a",
    card="#1a1f2c",
    cursor="#2c3650",
    rule="#333c52",
    text="#e2e6f0",
    muted="#9aa4bd",
    ready="#82aaff",
    gate="#ffb85c",
    waiting="#c3a6ff",
    running="#56d4dd",
    good="#7ddc9f",
    bad="#ff8a94",
)

LIGHT = _theme(
    "loopx-light",
    dark=False,
    ground="#eef0f5",
    card="#ffffff",
    cursor="#dae4fb",
    rule="#c3c9d8",
    text="#1d2333",
    muted="#565f78",
    ready="#2456c9",
    gate="#9c4e00",
    waiting="#7040c4",
    running="#006b7a",
    good="#176e3a",
    bad="#bd2136",
)

THEMES = (DARK, LIGHT)

_MEANINGS = {
    "ready": "primary",
    "gate": "warning",
    "waiting": "secondary",
    "running": "accent",
    "good": "success",
    "bad": "error",
}


# The shades behind a diff's lines and its changed words: a colour, and how much of it.
_SHADES = {
    "added": ("#2ea043", 0.16),
    "added_word": ("#2ea043", 0.42),
    "removed": ("#f85149", 0.14),
    "removed_word": ("#f85149", 0.38),
}
# The nearest that 256 colours have, on a dark ground and on a light one.
_FEW_SHADES = {
    True: {
        "added": "#005f00",
        "added_word": "#008700",
        "removed": "#5f0000",
        "removed_word": "#af0000",
    },
    False: {
        "added": "#d7ffd7",
        "added_word": "#87ff87",
        "removed": "#ffd7d7",
        "removed_word": "#ffafaf",
    },
}


def tones(theme: Theme, variables: dict[str, str]) -> dict[str, str]:
    """Every tone's colour. A theme that names none gets them from its standard `variables`."""
    if theme.ansi:
        unshaded = ("ground", "card", "cursor", "text", "muted", *_SHADES)
        plain = dict.fromkeys(unshaded, "ansi_default")
        meanings = {tone: variables[name] for tone, name in _MEANINGS.items()}
        return plain | meanings | {"rule": "ansi_bright_black"}
    ground, text, primary = (
        Color.parse(variables[name]) for name in ("background", "foreground", "primary")
    )
    derived = {
        "ground": ground.hex,
        "card": ground.blend(text, 0.06).hex,
        "cursor": ground.blend(text, 0.08).blend(primary, 0.2).hex,
        "rule": ground.blend(text, 0.25).hex,
        "text": text.hex,
        "muted": ground.blend(text, 0.7).hex,
    } | {tone: variables[f"text-{name}"] for tone, name in _MEANINGS.items()}
    paper = ground if theme.dark else ground.blend(Color(255, 255, 255), 0.7)
    derived |= {tone: paper.blend(Color.parse(c), part).hex for tone, (c, part) in _SHADES.items()}
    return {tone: theme.variables.get(f"tone-{tone}", colour) for tone, colour in derived.items()}


def with_grey_surfaces(tones: dict[str, str]) -> dict[str, str]:
    """For a terminal of 256 colours, whose only dark and pale shades to speak of are greys."""
    surfaces = {tone: Color.parse(tones[tone]) for tone in ("ground", "card", "cursor", "rule")}
    greys = {tone: c.monochrome.hex for tone, c in surfaces.items() if c.ansi is None}
    return tones | greys | (_FEW_SHADES[surfaces["ground"].brightness < 0.5] if greys else {})
