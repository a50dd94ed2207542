"""Lines and JSON records from a file, one at a time, with faults named by file and line."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TextIO, TypeVar

from loopx_kernel.capabilities.transfer.records import Unreadable

# No record or line that we could store comes near this, so memory stays flat on a broken file.
MAX_RECORD_CHARS = 16_000_000
_Meaning = TypeVar("_Meaning")
_SAVE_AS_UTF_8 = "Save the file as UTF-8."
_CHUNK_CHARS = 1 << 16
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# These come with joined files and pasted text, and would hide the item that a line starts with.
_UNSEEN = re.compile(r"\A(?:[\ufeff\u200b\u200e]|\x1b\[[0-9;]*+m)++")
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")


@contextlib.contextmanager
def open_text(path: str, *, is_table: bool = False) -> Iterator[TextIO]:
    """Open a text file.

    Invalid bytes come through as surrogates, so that their line can be named.
    """
    try:
        with open(path, encoding=_encoding(path, is_table), errors="surrogateescape") as file:
            yield file
    except OSError as error:
        raise Unreadable(path, None, error.strerror or "cannot be read") from error
    except UnicodeDecodeError as error:
        raise Unreadable(path, None, "this is not valid UTF-16", _SAVE_AS_UTF_8) from error


def _encoding(path: str, is_table: bool) -> str:
    """PowerShell and "Unicode text" are UTF-16, and Excel's plain "CSV" is Windows-1252."""
    with open(path, "rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
        file.seek(0)
        try:
            for _ in (
                codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8")
                if is_table
                else ()
            ):
                pass
        except UnicodeDecodeError:
            return "cp1252"
    return "utf-8-sig"


def _require_text(path: str, line: int, text: str) -> None:
    if found := _NOT_TEXT.search(text):
        line += text.count("\n", 0, found.start())
        raise Unreadable(path, line, "this is not UTF-8 text", _SAVE_AS_UTF_8)


def _too_long(path: str, line: int) -> Unreadable:
    return Unreadable(path, line, f"one entry is longer than {MAX_RECORD_CHARS:,} characters")


def read_text_lines(path: str, *, is_table: bool = False) -> Iterator[tuple[int, str]]:
    with open_text(path, is_table=is_table) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARS + 1), ""), 1):
            if len(line) > MAX_RECORD_CHARS:
                raise _too_long(path, number)
            _require_text(path, number, line)
            yield number, _UNSEEN.sub("", line, 1)


def read_lines(path: str) -> Iterator[tuple[int, str]]:
    """Each line with its number, without its ending or trailing blanks."""
    return ((number, line.rstrip()) for number, line in read_text_lines(path))


def read_objects(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON object with its line, whether they come one a line, indented or in arrays."""
    decode = json.JSONDecoder().raw_decode
    with open_text(path) as file:
        text, at, line, in_array = "", 0, 1, False

        def read_on() -> bool:
            nonlocal text, at
            # Doubling keeps a long record linear, though each try decodes it from its start.
            more = file.read(max(_CHUNK_CHARS, len(text) - at))
            if more:
                text, at = text[at:] + more, 0
                _require_text(path, line, text)
            return bool(more)

        while True:
            start = _BETWEEN_RECORDS.match(text, at).end()  # type: ignore[union-attr]
            line += text.count("\n", at, start)
            at = start
            if at == len(text):
                if read_on():
                    continue
                break
            if text[at] == ("]" if in_array else "["):
                in_array, at = not in_array, at + 1
                continue
            if text[at] != "{":
                found = text[at : at + 20].partition("\n")[0]
                raise Unreadable(path, line, f"expected a JSON object, found {found!r}")
            try:
                value, end = decode(text, at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
                if cut_short and len(text) - at > MAX_RECORD_CHARS:
                    raise _too_long(path, line) from error
                if cut_short and read_on():
                    continue
                read = text[at : error.pos]
                # If it ran into the next record or the end of the file, blame the line before.
                ran_over = text[error.pos : error.pos + 1] in ("", "{")
                line += (read.rstrip() if ran_over else read).count("\n")
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise Unreadable(path, line, f"this is not valid JSON ({cause})") from error
            except (ValueError, RecursionError) as error:
                raise Unreadable(path, line, "this JSON is too deep or too large") from error
            yield line, value
            line += text.count("\n", at, end)
            at = end
        if in_array:
            raise Unreadable(path, line, "the file ends before its closing ]")


class Fields:
    """The values of one record, by name in any letter case, each checked as it is taken."""

    def __init__(self, path: str, line: int | None, values: dict[str, Any]) -> None:
        self.path, self.line = path, line
        self._values = {name.strip().lower(): value for name, value in values.items()}

    @classmethod
    def of_file(cls, path: str) -> "Fields":
        """The one object that a JSON file holds."""
        match list(read_objects(path)):
            case [(_, values)]:
                return cls(path, None, values)
        raise Unreadable(path, None, "expected one JSON object")

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._values

    def fault(self, cause: str, hint: str = "") -> Unreadable:
        return Unreadable(self.path, self.line, cause, hint)

    def wrong(self, name: str, expected: str) -> Unreadable:
        return self.fault(f"{name} should be {expected}, not {self.raw(name)!r:.60}")

    def raw(self, name: str) -> Any:
        return self._values.get(name.lower())

    def text(self, name: str) -> str:
        """Empty when unset."""
        value = self.raw(name)
        if value is None:
            return ""
        if isinstance(value, float):
            value = int(value) if value.is_integer() else str(value)
        if type(value) not in (str, int) or _NOT_TEXT.search(str(value)):
            raise self.wrong(name, "text")
        return str(value).replace("\r\n", "\n").strip()

    def required(self, name: str) -> str:
        if value := self.text(name):
            return value
        raise self.fault(f"{name} is missing")

    def choice(self, name: str, meanings: Mapping[str, _Meaning], default: _Meaning) -> _Meaning:
        """What a word from a fixed list means."""
        word = re.sub("[ -]", "_", self.text(name).lower())
        if word and word not in meanings:
            raise self.wrong(name, f"one of {', '.join(meanings)}")
        return meanings.get(word, default)

    def flag(self, name: str) -> bool:
        value = self.raw(name)
        if isinstance(value, bool):
            return value
        return bool(self.choice(name, {"true": True, "false": False}, False))

    def number(self, name: str, default: float) -> float:
        value = self.raw(name)
        if value is None:
            return default
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if 0 <= float(value) < 1e12 and not isinstance(value, bool):
                return float(value)
        raise self.wrong(name, "a number, zero or more")

    def time(self, name: str) -> float | None:
        """Seconds since the epoch. A time with no zone is UTC."""
        if not (text := self.text(name)):
            return None
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            raise self.wrong(name, "a time such as 2026-12-01T10:00:00Z") from None
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        # Go programs write year 1 for "never".
        return seconds if seconds > 0 else None

    def child(self, name: str) -> "Fields":
        """A nested object; empty when unset."""
        value = self.raw(name) or {}
        if not isinstance(value, dict):
            raise self.wrong(name, "an object")
        return Fields(self.path, self.line, value)

    def children(self, name: str, bare: str = "name") -> list["Fields"]:
        """A list of objects, where a plain value stands for an object with only `bare` set."""
        values = self.raw(name) or []
        if not isinstance(values, list):
            raise self.wrong(name, "a list")
        return [
            Fields(self.path, self.line, value if isinstance(value, dict) else {bare: value})
            for value in values
        ]
