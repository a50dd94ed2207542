"""The page's stylesheet, in the colours of the board's own two themes."""

from pathlib import Path

from textual.theme import Theme

from loopx_styles.themes import DARK, LIGHT, tones

ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<rect width="32" height="32" rx="8" fill="{tone-card}"/>'
    '<path d="M9 8v16" stroke="{tone-gate}" {bar}/><path d="M16 8v8" stroke="{tone-ready}" {bar}/>'
    '<path d="M23 8v12" stroke="{tone-good}" {bar}/></svg>'
).format(bar='stroke-width="4" stroke-linecap="round"', **DARK.variables)


def _colours(theme: Theme) -> str:
    every = tones(theme, theme.to_color_system().generate())
    return f":root{{{''.join(f'--{tone}:{colour};' for tone, colour in every.items())}}}"


def stylesheet() -> str:
    rules = Path(__file__).with_name("web.css").read_text("utf-8")
    return f"{_colours(DARK)}\n@media (prefers-color-scheme:light){{{_colours(LIGHT)}}}\n{rules}"
