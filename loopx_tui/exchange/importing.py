"""`loopx import`: tell what kind of file this is, and hand its items to the kernel."""

import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from loopx_kernel import InvalidInput, Refusal, Session
from loopx_kernel.capabilities.transfer.rebuild import Rebuilt, Row
from loopx_kernel.capabilities.transfer.records import ImportedTodo, Unreadable
from loopx_tui.exchange import trackers
from loopx_tui.exchange.exporting import END, HEADER, ROW
from loopx_tui.exchange.markdown import read_markdown
from loopx_tui.exchange.reading import Fields, open_text, read_objects

Progress = Callable[[int], None]
"""Told how many items have been read so far."""

MAX_IMPORT_BYTES = 200_000_000
PROGRESS_EVERY = 20_000
_HEAD_CHARS = 1 << 16
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"|\s*+\[\s*+\]\s*+$')
_EXPORT = re.compile(rf'[\s\[]*+\{{[^{{}}]*"{HEADER}"\s*+:')
_KINDS = "Import reads Markdown checklists and plans, gh's issue JSON, beads JSONL and our export."
_Item = TypeVar("_Item")


def _head(path: str) -> str:
    with open_text(path) as file:
        return file.read(_HEAD_CHARS)


def is_export(path: str) -> bool:
    return bool(_EXPORT.match(_head(path)))


def _too_large(name: str) -> InvalidInput:
    limit = f"{MAX_IMPORT_BYTES // 1_000_000} MB"
    return InvalidInput("too_long", f"{name} is too large; the limit for an import is {limit}.")


@contextmanager
def scratch_file(name: str, called: str) -> Iterator[str]:
    """A path for a copy of what has no file. The history gives its `name`, a refusal `called`."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield (path := os.path.join(folder, name))
        except Refusal as refusal:
            refusal.message = refusal.message.replace(path, called)
            raise


@contextmanager
def on_disk(path: str) -> Iterator[str]:
    """The path itself, or for `-` or a pipe a copy: a slow pipe must not hold the store's lock."""
    if path != "-" and (os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)):
        yield path
        return
    with scratch_file("a pipe", called="The input") as copy:
        with open(0 if path == "-" else path, "rb") as pipe, open(copy, "wb") as file:
            while chunk := pipe.read(1 << 20):
                file.write(chunk)
                if file.tell() > MAX_IMPORT_BYTES and not is_export(copy):
                    raise _too_large(copy)
        yield copy


def read_file(path: str, on_progress: Progress | None = None) -> Iterator[ImportedTodo]:
    """Looks for the first item at once, so that a long file with none never locks the store."""
    is_json = _JSON.match(_head(path)) or path.lower().endswith((".json", ".jsonl", ".ndjson"))
    if os.path.getsize(path) > MAX_IMPORT_BYTES:
        raise _too_large(path)
    items = _issues(path) if is_json else read_markdown(path)
    if first := next(items, None):
        items = itertools.chain([first], items)
    elif not (is_json and _head(path).strip()):  # An empty list of issues is an answer.
        raise InvalidInput(
            "nothing_to_import", f"{path} has no checkboxes, steps or issues.", _KINDS
        )
    return _counted(items, on_progress)


def _issues(path: str) -> Iterator[ImportedTodo]:
    read = None
    for line, values in read_objects(path):
        issue = Fields(path, line, values)
        if read is None:
            if "number" in issue or "url" in issue:
                read = trackers.github_issue
            elif "id" in issue and "state" not in issue:
                read = trackers.bead
            else:
                hint = f"{_KINDS} With gh, ask for --json number,url,title,state,..."
                raise issue.fault("this record has no issue number, url or beads id", hint)
        yield read(issue)


def import_export(session: Session, path: str, on_progress: Progress | None = None) -> Rebuilt:
    """Rebuild the project that an export holds. No limit on size applies: it must come back."""
    records = read_objects(path)
    line, header = next(records)
    store_format = int(Fields(path, line, header).number(HEADER, 0))
    rows = _counted(_rows(path, records, line), on_progress)
    return session.rebuild.rebuild(rows, store_format, path)


def _rows(path: str, records: Iterator[tuple[int, dict[str, object]]], line: int) -> Iterator[Row]:
    for count, (line, values) in enumerate(records):
        if END in values:
            if values[END] != count:
                raise Unreadable(path, line, f"the export had {values[END]} rows, and has {count}")
            for line, _ in records:
                raise Unreadable(path, line, "this comes after the end of the export")
            return
        if None in values.values():
            values = {name: value for name, value in values.items() if value is not None}
        yield line, str(values.pop(ROW, "")), values
    raise Unreadable(path, line, "the export was cut short here", "Export it again.")


def _counted(items: Iterable[_Item], on_progress: Progress | None) -> Iterator[_Item]:
    for count, item in enumerate(items, 1):
        yield item
        if on_progress and count % PROGRESS_EVERY == 0:
            on_progress(count)
