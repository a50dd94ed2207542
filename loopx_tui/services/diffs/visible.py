"""Shows a file's control and invisible characters as visible signs."""

import re

Range = tuple[int, int]

TAB_WIDTH = 4
# Python calls these printable, though they draw nothing: fillers, joiners and selectors. The emoji
# selector is allowed after a symbol.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
    "|(?<![\u203c-\u2b55\U0001f000-\U0001faff])\ufe0f"
)
_NOT_PLAIN = re.compile("[^ -~]")


def decoded(data: bytes) -> str:
    """A byte that is not UTF-8 is kept, for `marked` to name."""
    return data.decode(errors="surrogateescape")


def _sign(character: str) -> str:
    code = ord(character)
    if code < 0x20 or code == 0x7F:
        return chr(0x2400 + min(code, 0x21))
    return f"<0x{code - 0xDC00:02X}>" if 0xDC80 <= code <= 0xDCFF else f"<U+{code:04X}>"


def marked(line: str) -> tuple[str, tuple[Range, ...]]:
    """The line with a sign for each control, direction or invisible character, and
    their positions.
    """
    line = line.expandtabs(TAB_WIDTH)
    if line.isprintable() and (line.isascii() or not _BLANK.search(line)):
        return line, ()
    parts: list[str] = []
    places: list[Range] = []
    done = growth = 0
    for match in _NOT_PLAIN.finditer(line):
        at = match.start()
        if not match[0].isprintable() or _BLANK.match(line, at):
            sign = _sign(match[0])
            parts += (line[done:at], sign)
            places.append((at + growth, at + growth + len(sign)))
            done, growth = at + 1, growth + len(sign) - 1
    return "".join(parts) + line[done:], tuple(places)


def visible(line: str) -> str:
    return marked(line)[0]


def visible_path(path: str) -> str:
    """Like `visible`, but a tab is shown as a sign and not expanded."""
    return visible(path.replace("\t", _sign("\t")))
