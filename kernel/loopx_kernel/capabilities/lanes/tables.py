"""Takes typed values out of a TOML table, and names the key of any mistake."""

import difflib
import re
from collections.abc import Collection, Iterator
from typing import Any

from loopx_kernel.capabilities.lanes.values import quoted

MAX_ENTRIES = 200
MAX_CHARACTERS = 16_000
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")


def mistake(key: str, problem: object) -> ValueError:
    return ValueError(f"{key}: {problem}")


def unknown(what: str, name: str, known: Collection[str]) -> str:
    """Says that there is no such thing, and what was probably meant."""
    if close := difflib.get_close_matches(name.lower()[:80], known, n=1):
        return f"unknown {what} {quoted(name)}; did you mean {close[0]}?"
    return f"unknown {what} {quoted(name)}; use {', '.join(known) or 'none here'}"


def sentence(problem: object) -> str:
    text = str(problem)
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".")) else ".")


class Table:
    def __init__(self, content: object, key: str = "") -> None:
        if not isinstance(content, dict):
            raise mistake(key, "must be a table")
        self.content: dict[str, Any] = content
        self._prefix = f"{key}." if key else ""

    def key(self, name: str) -> str:
        return self._prefix + name

    def allow(self, *names: str) -> None:
        for name in self.content:
            if name not in names:
                raise mistake(self.key(name), unknown("key", name, names))

    def optional(self, name: str, among: Collection[str] | None = None) -> str | None:
        value = self.content.get(name)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise mistake(self.key(name), "must be text in quotes")
        if isinstance(value, str) and (len(value) > MAX_CHARACTERS or "\0" in value):
            raise mistake(self.key(name), f"must be text of at most {MAX_CHARACTERS:,} characters")
        if among is not None and value not in among:
            raise mistake(self.key(name), unknown("value", str(value), among))
        return str(value).strip()

    def required(self, name: str, among: Collection[str] | None = None) -> str:
        if not (value := self.optional(name, among)):
            raise mistake(self.key(name), "is required")
        return value

    def flag(self, name: str) -> bool:
        value = self.content.get(name, False)
        if not isinstance(value, bool):
            raise mistake(self.key(name), "must be true or false, with no quotes")
        return value

    def texts(self, name: str) -> tuple[str, ...]:
        value = self.content.get(name, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item for item in items):
            raise mistake(self.key(name), 'must be a list of texts, such as ["one", "two"]')
        return tuple(dict.fromkeys(items))

    def table(self, name: str) -> "Table":
        return Table(self.content.get(name, {}), self.key(name))

    def named_tables(self, name: str) -> Iterator[tuple[str, "Table"]]:
        if isinstance(self.content.get(name), list):
            raise mistake(self.key(name), f"must be named tables, as in [{self.key(name)}.first]")
        tables = self.table(name)
        if len(tables.content) > MAX_ENTRIES:
            raise mistake(self.key(name), f"is over the limit of {MAX_ENTRIES} entries")
        for each in tables.content:
            if not _NAME.fullmatch(each):
                raise mistake(tables.key(each), "a name is up to 40 of a-z, 0-9, _ and -")
            yield each, tables.table(each)
