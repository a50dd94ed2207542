"""Syntax colour for the rows of a piece, as roles that each front end gives its own colours."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

from pygments import token  # type: ignore[import-untyped]
from pygments.lexer import Lexer  # type: ignore[import-untyped]
from pygments.lexers import get_all_lexers, get_lexer_by_name  # type: ignore[import-untyped]

from loopx_tui.services.diffs.pieces import Row

Role = Literal["", "keyword", "string", "number", "comment", "function", "type"]
Runs = list[tuple[int, Role]]
"""Where in a line each role starts."""

# A longer line is data, and some lexers take quadratic time over it.
_LONGEST_LINE = 300
_ROLES: dict[object, Role] = {
    token.Keyword: "keyword",
    token.Keyword.Type: "type",
    token.Keyword.Constant: "number",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.String.Doc: "comment",
    token.String.Interpol: "keyword",
    token.String.Escape: "number",
    token.Number: "number",
    token.Comment: "comment",
    token.Comment.Preproc: "keyword",
    token.Name.Function: "function",
    token.Name.Decorator: "function",
    token.Name.Tag: "function",
    token.Name.Attribute: "type",
    token.Name.Class: "type",
    token.Name.Exception: "type",
    token.Name.Builtin: "type",
    token.Generic.Heading: "function",
    token.Generic.Subheading: "function",
}
# For extensions that several languages share, the usual one.
_USUAL = {".h": "cpp", ".m": "objective-c", ".pl": "perl", ".sql": "sql", ".t": "perl"}
_USUAL |= {".pm": "perl", ".fs": "fsharp", ".S": "gas", ".hh": "cpp", ".txt": "", ".tcss": "scss"}
_SPANS_LINES = re.compile(r'"""|\'\'\'|/\*|\*/|`|<')
_lexers: dict[str, Lexer] = {}
_QUOTES = re.compile(r'^(.*?)("""|\'\'\')(.*)$', re.MULTILINE)


@cache
def _languages() -> dict[str, str]:
    # Pygments' own lookup tries every pattern and looks for plugins, too slowly for a keypress.
    listed = get_all_lexers(plugins=False)
    return {p.lstrip("*"): names[0] for _, names, ps, _ in listed if names for p in ps} | _USUAL


def language(path: str) -> str:
    """The name of the file's lexer, or "" if there is none."""
    name, known = path.rpartition("/")[2], _languages()
    ending = f".{name.rpartition('.')[2]}"
    return known.get(name) or known.get(ending) or known.get(ending.lower(), "")


def prepare(path: str = "") -> None:
    """Compile the file's lexer in advance, since that is too slow for a keypress."""
    if (name := language(path)) and name not in _lexers:
        _lexers[name] = get_lexer_by_name(name, startinline=True, handlecodeblocks=False)


def is_prepared(path: str) -> bool:
    return bool(_languages.cache_info().currsize) and language(path) in ("", *_lexers)


@cache
def _role(kind: token._TokenType | None) -> Role:
    return "" if kind is None else _ROLES.get(kind) or _role(kind.parent)


def _opener(text: str, language: str) -> str:
    """Text to put before a piece that starts inside a docstring or comment, so it lexes
    correctly.
    """
    if language == "python" and (quotes := _QUOTES.search(text)):
        before, after = quotes[1].strip(), quotes[3].strip(" ,)")
        lead = before or text[: quotes.start()].rstrip()
        opens = after or re.search(r"(^|[:=(,\[]|[=(,] *[rfb]+|return)$", lead)
        return "" if opens else f"{quotes[2]}\n"
    ends = re.search(r"(^|\s)\*/\s*$", text, re.MULTILINE)
    return "/*\n" if ends and "/*" not in text[: ends.start()] else ""


def _lexed(lines: Sequence[str], language: str, is_at_top: bool) -> list[Runs]:
    text = "".join(f"{line if len(line) <= _LONGEST_LINE else ''}\n" for line in lines)
    opener = "" if is_at_top else _opener(text, language)
    found: list[Runs] = [[]]
    column = 0
    for _, kind, value in _lexers[language].get_tokens_unprocessed(opener + text):
        for count, part in enumerate(value.split("\n")):
            if count:
                found.append([])
                column = 0
            runs = found[-1]
            if part.strip() and _role(kind) != (runs[-1][1] if runs else ""):
                runs.append((column, _role(kind)))
            column += len(part)
    return found[bool(opener) :]


def colours(rows: Sequence[Row], path: str) -> list[Runs]:
    """The colours of each row. Call `prepare` first. Old and new lines are lexed separately."""
    found: list[Runs] = [[] for _ in rows]
    old, new = ([n for n, row in enumerate(rows) if row.kind != k] for k in ("added", "removed"))
    removed = [place for place in old if rows[place].kind == "removed"]
    if not (removed and any(_SPANS_LINES.search(rows[place].text) for place in old)):
        old = removed  # With no multi-line syntax, the context cannot change their colours.
    for places in filter(None, (old, new)) if (name := language(path)) else ():
        is_at_top = 1 in (rows[places[0]].old, rows[places[0]].new)
        # Lexers are written for whole files, and some trip over a part of one.
        with suppress(Exception):
            lexed = _lexed([rows[place].text for place in places], name, is_at_top)
            for place, runs in zip(places, lexed, strict=False):
                found[place] = runs
    return found
