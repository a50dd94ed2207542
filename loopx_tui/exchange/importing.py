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
from loopx_kernel.capabilities.transfer.records import Document, Unreadable
from loopx_tui.exchange import spreadsheets, task_files, trackers
from loopx_tui.exchange.exporting import END, HEADER, ROW
from loopx_tui.exchange.plans.backlog import read_folder
from loopx_tui.exchange.plans.markdown import read_markdown
from loopx_tui.exchange.reading import Fields, open_text, read_objects

Progress = Callable[[int], None]
"""Called with the number of items read so far."""

MAX_IMPORT_BYTES = 200_000_000
PROGRESS_EVERY = 20_000
_HEAD_CHARS = 1 << 16
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"|\s*+\[\s*+\]\s*+$')
_EXPORT = re.compile(rf'[\s\[]*+\{{[^{{}}]*"{HEADER}"\s*+:')
_KINDS = (
    "Import reads Markdown plans and checklists, a Backlog.md folder, prd.json, Task Master's "
    "tasks.json, beads, gh's issue JSON, Jira's or Linear's CSV, and the output of `loopx "
    "export`."
)
_MARKDOWN = (".md", ".markdown", ".mdx", ".mdc")
TABLES = (".csv", ".tsv")
_OTHER_KINDS = (
    *(".yaml", ".yml", ".toml", ".xml", ".html", ".htm", ".org", ".rst", ".adoc", ".ini", ".rtf"),
    *(".py", ".js", ".ts", ".sh", ".sql", ".jsonc", ".json5", ".opml", ".ics", ".tex"),
)
_PACKED = ("PK\x03\x04", "%PDF-", "\udcd0\udccf\x11", "SQLite format")
# A header row, or a line of todo.txt with a priority or the day that it was done.
_ROWS_OF_WORK = re.compile(
    r"""\s*+(?:"?\w[\w\ ]{,30}+"?(?:[,;\t]"?\w[\w\ ()]{,40}+"?){2,}+\n
    | (?:\([A-Z]\)|x\ \d{4}-\d\d-\d\d)\ \S)""",
    re.VERBOSE,
)
# XML or HTML; YAML's list of mappings; a TOML table.
_OTHER_SYNTAX = re.compile(
    r"""\s*+(?:<\?xml|<!doctype|<html|\{\\rtf
    | (?:(?:\#.*|---|[\w-]++:.*|)\n){,20}?[a-z_]++:\n\s*+-\ (?:id|title|name):[ ]
    | \[\[?[\w.]++\]\]?\n\w++\ =[ ])""",
    re.IGNORECASE | re.VERBOSE,
)
# JSON or YAML that is a list, or has a list of tasks near its top level; tasks in TOML or XML;
# checkboxes in another markup; Org's headings.
_LIST_OF_WORK = re.compile(
    r"""\A(?:\s*+(?:\#.*+|---)\n)*+\s*+(?:\[\s*+[{"]|-\ \S)
    | (?:^\ {,4}|\A\{)"?(?:tasks|todos|stories|issues|backlog)"?:\s*+(?:\[|-\ )
    | ^\[\[(?:task|todo|issue)s?\]\] | <(?:task|todo|issue|outline)[\s>]
    | ^[\ \t]*+[-*+]++\ \[[\ x*-]\]\ \S | ^\*++\ (?-i:TODO)\ \S""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_Item = TypeVar("_Item")


def _head(path: str) -> str:
    with open_text(path) as file:
        return file.read(_HEAD_CHARS)


def is_export(path: str) -> bool:
    return not os.path.isdir(path) and bool(_EXPORT.match(_head(path)))


def is_a_backlog(path: str) -> bool:
    """Whether a file of an unknown kind lists many pieces of work, so that it is no one todo."""
    head = _head(path)
    return path.lower().endswith(TABLES) or bool(
        _ROWS_OF_WORK.match(head) or _LIST_OF_WORK.search(head)
    )


def _too_large(name: str) -> InvalidInput:
    limit = f"{MAX_IMPORT_BYTES // 1_000_000} MB"
    return InvalidInput("too_long", f"{name} is too large; the limit for an import is {limit}.")


@contextmanager
def scratch_file(name: str, called: str) -> Iterator[str]:
    """A temporary path for input that has no file.

    The history calls it `name`; a refusal, `called`.
    """
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield (path := os.path.join(folder, name))
        except Refusal as refusal:
            refusal.message = refusal.message.replace(path, called)
            raise


@contextmanager
def on_disk(path: str) -> Iterator[str]:
    """The path itself, or a copy of `-` or a pipe, so that a slow pipe cannot hold the store's
    lock.
    """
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


def read_file(path: str, on_progress: Progress | None = None) -> Document:
    """Parse a file or folder.

    The first item is read now, so a file with none never locks the store.
    """
    document = read_folder(path) if os.path.isdir(path) else _read_by_kind(path)
    items = iter(document.items)
    if first := next(items, None):
        items = itertools.chain([first], items)
    elif os.path.isdir(path) or not _JSON.match(_head(path)):  # An empty JSON list is valid.
        message = f"{path} has no checkboxes, steps or issues."
        if document.doubts:
            message = f"{path} has no tasks. {document.doubts[0]}"
        whole = "To have one worker carry out the whole file, use `loopx run --plan`."
        raise InvalidInput("nothing_to_import", message, f"{_KINDS} {whole}")
    return document._replace(items=_counted(items, on_progress))


def _read_by_kind(path: str) -> Document:
    head, extension = _head(path), os.path.splitext(path)[1].lower()
    if os.path.getsize(path) > MAX_IMPORT_BYTES:
        raise _too_large(path)
    if _JSON.match(head) or extension in (".json", ".jsonl", ".ndjson"):
        return _read_json(path)
    if head.startswith(_PACKED):
        raise _unknown_kind(path, "Save a workbook as CSV, or a document as Markdown.")
    if extension not in _MARKDOWN and (layout := spreadsheets.layout_of(path)):
        return spreadsheets.read_table(path, layout)
    if extension in TABLES:
        raise _unknown_kind(
            path, "A table needs the columns Summary and Issue key, or Title and ID."
        )
    if extension in _OTHER_KINDS or (
        extension not in _MARKDOWN and (_OTHER_SYNTAX.match(head) or _ROWS_OF_WORK.match(head))
    ):
        raise _unknown_kind(path, "Write its tasks as a checklist, in a file that ends in .md.")
    return read_markdown(path)


def _unknown_kind(path: str, advice: str = "") -> InvalidInput:
    message = f"{path} is not a kind of file that can be imported."
    return InvalidInput("unknown_kind", message, f"{advice} {_KINDS}".lstrip())


def _read_json(path: str) -> Document:
    objects = read_objects(path)
    if (first := next(objects, None)) is None:
        return Document(())
    record, doubts = Fields(path, *first), list[str]()
    records = (Fields(path, *each) for each in itertools.chain([first], objects))
    if document := task_files.read_task_file(Fields(path, None, first[1]), first[1]):
        for line, _ in objects:
            raise Unreadable(path, line, "there is more text here, after the end of the plan")
        return document
    if "passes" in record:
        return task_files.read_stories(Fields(path, None, {}), list(records))
    if "number" in record or "url" in record:
        return Document(map(trackers.github_issue, records))
    if ("id" in record and "state" not in record) or not trackers.is_bead(record):
        beads = filter(trackers.is_bead, records)
        return Document((trackers.bead(each, doubts) for each in beads), doubts=doubts)
    is_issue = "title" in record
    raise _unknown_kind(path, "With gh, ask for --json number,url,title,state,..." * is_issue)


def import_export(session: Session, path: str, on_progress: Progress | None = None) -> Rebuilt:
    """Rebuild the project that an export holds.

    There is no size limit, so any export can be restored.
    """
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
                raise Unreadable(
                    path, line, "there is more text here, after the export's last line"
                )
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
