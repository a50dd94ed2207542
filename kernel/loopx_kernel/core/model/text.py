"""Making stored text safe to print, and short enough to put in a prompt."""

import json
import re

# Control characters are shown as symbols (ESC as ␛), so none takes effect or is hidden.
_VISIBLE = {
    **{code: 0x2400 + code for code in range(0x20) if code != 0x0A},
    0x09: 0x20,
    0x7F: 0x2421,
    # C1 controls, line separators and the marks that reverse the direction of text.
    **dict.fromkeys((*range(0x80, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)), 0xFFFD),
}
compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def printable(text: str) -> str:
    """The text with no character that a terminal would act on. Line breaks stay."""
    return text.replace("\r\n", "\n").replace("\t", "    ").translate(_VISIBLE)


def without_escapes(text: str) -> str:
    """The text without the ANSI sequences that set colours, erase lines or move the cursor."""
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", text)


def to_json(data: object) -> str:
    """Compact JSON that is as safe on a terminal as `printable` text."""
    text = compact_json(data)
    if text.isascii():
        return text.replace("\x7f", "\\u007f")
    # JSON escapes only the C0 controls; terminals act on these too, and some readers split on them.
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda m: f"\\u{ord(m[0]):04x}", text)


def clip(text: str, max_bytes: int) -> str:
    """The start of the text within a number of UTF-8 bytes, ending in … if it was cut."""
    encoded = text.encode()
    if len(encoded) <= max_bytes:
        return text
    return encoded[: max(max_bytes - 3, 0)].decode(errors="ignore") + "…"


def clip_start(text: str, max_bytes: int) -> str:
    """The end of the text within a number of UTF-8 bytes, starting with … if it was cut."""
    return clip(text[::-1], max_bytes)[::-1]


def first_few(names: list[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more


def summary(text: str, max_bytes: int = 200) -> str:
    """The text as one short, printable line."""
    return clip(printable(" ".join(text[: max_bytes * 4].split())), max_bytes)


def plural(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def money(dollars: float, is_whole: bool = True) -> str:
    """`$1.20`. If some turn reported no cost, `$1.20+`; if none did, `unknown`."""
    figure = f"${dollars:.2g}" if 0.0001 <= dollars < 0.01 else f"${dollars:,.2f}"
    return as_far_as_known(dollars, figure, is_whole)


def token_count(tokens: int, is_whole: bool = True) -> str:
    """`1,200`. If some turn reported no tokens, `1,200+`; if none did, `unknown`."""
    return as_far_as_known(tokens, f"{tokens:,}", is_whole)


def as_far_as_known(amount: float, figure: str, is_whole: bool) -> str:
    if is_whole:
        return figure
    return f"{figure}+" if amount else "unknown"
