"""The table that we keep in a Base: its columns, its Kanban view, and what a sync must send.

Each sync compares with the table itself and not with a memory of the last one. That is what
lets it resume after any interruption, and put back what was edited or deleted in Lark.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from loopx_tui.exchange.lark.base import BATCH_ROWS, Base, LarkFailed

Row = dict[str, str]

MAX_ROWS = 20_000
STATUSES = ("Needs you", "Waiting", "Ready", "Running", "Done")
KEY = "LoopX ID"
# A new Kanban view groups by the first single-select column, and the API cannot choose another.
_COLUMNS: dict[str, tuple[str, ...]] = {
    "Task": (),
    "Status": STATUSES,
    "Priority": tuple(f"P{level}" for level in range(5)),
    "Kind": (),
    "Claimed By": (),
    "Goal": (),
    "Evidence": (),
    KEY: (),
}
_TEXT, _SINGLE_SELECT = 1, 3


class Changes(NamedTuple):
    create: list[Row]
    update: list[tuple[str, Row, Row]]  # The record id, its changed cells, and the whole row.
    unchanged: int
    rows_in_table: int


def ensure_table(base: Base, name: str) -> str:
    """The id of the named table, after making whatever of it is missing."""
    table_id = next((t["table_id"] for t in base.items("tables") if t["name"] == name), None)
    if table_id is None:
        table = {"name": name, "default_view_name": "All", "fields": list(map(_field, _COLUMNS))}
        table_id = base.call("tables", {"table": table})["table_id"]
    present = {field["field_name"] for field in base.items(f"tables/{table_id}/fields")}
    for column in _COLUMNS:
        if column not in present:
            base.call(f"tables/{table_id}/fields", _field(column))
    if not any(view["view_type"] == "kanban" for view in base.items(f"tables/{table_id}/views")):
        base.call(f"tables/{table_id}/views", {"view_name": "Kanban", "view_type": "kanban"})
    return str(table_id)


def holds_cards(base: Base, table_id: str) -> bool:
    records = base.items(f"tables/{table_id}/records/search", {"field_names": [KEY]})
    return any((record.get("fields") or {}).get(KEY) for record in records)


def _field(column: str) -> dict[str, Any]:
    if options := [{"name": name} for name in _COLUMNS[column]]:
        return {"field_name": column, "type": _SINGLE_SELECT, "property": {"options": options}}
    return {"field_name": column, "type": _TEXT}


def compare(base: Base, table_id: str, rows: Iterable[Row]) -> Changes:
    """Rows and columns that are not ours are left out, so they are never touched."""
    search = f"tables/{table_id}/records/search"
    remote: dict[str, tuple[str, Row]] = {}
    rows_in_table = 0
    for record in base.items(search, {"field_names": list(_COLUMNS)}, page_size=BATCH_ROWS):
        cells = {name: _plain(value) for name, value in (record.get("fields") or {}).items()}
        remote.setdefault(cells.get(KEY, ""), (record["record_id"], cells))
        rows_in_table += 1
    create, update, unchanged = [], [], 0
    for row in rows:
        if row[KEY] not in remote:
            create.append(row)
            if rows_in_table + len(create) > MAX_ROWS:
                raise LarkFailed(
                    f"A Lark table holds at most {MAX_ROWS:,} rows, and this sync needs more.",
                    "Sync one goal with --goal-id.",
                )
            continue
        record_id, cells = remote[row[KEY]]
        if changed := {name: text for name, text in row.items() if text != cells.get(name, "")}:
            update.append((record_id, changed, row))
        else:
            unchanged += 1
    return Changes(create, update, unchanged, rows_in_table)


def _plain(value: Any) -> str:
    """Lark hands text back in segments, split around links and mentions."""
    if isinstance(value, list):
        return "".join(map(_plain, value))
    return str(value.get("text", "") if isinstance(value, dict) else value or "")


def send_updates(base: Base, table_id: str, changes: Changes) -> None:
    records = [
        {"record_id": record_id, "fields": {name: text or None for name, text in cells.items()}}
        for record_id, cells, _ in changes.update
    ]
    for batch in _batches(records):
        base.call(f"tables/{table_id}/records/batch_update", {"records": batch})


def send_creations(base: Base, table_id: str, changes: Changes, salt: str) -> Iterator[None]:
    """Create the new rows, yielding after each batch that Lark has taken.

    A batch's token is a hash of its rows, so that Lark can spot a repeat even from another process.
    """
    records = [{"fields": {k: text for k, text in row.items() if text}} for row in changes.create]
    for batch in _batches(records):
        digest = hashlib.sha256(json.dumps([salt, batch]).encode()).digest()
        token = str(uuid.UUID(bytes=digest[:16], version=4))
        base.call(f"tables/{table_id}/records/batch_create", {"records": batch}, client_token=token)
        yield


def _batches(records: list[Any]) -> Iterator[list[Any]]:
    return (records[start : start + BATCH_ROWS] for start in range(0, len(records), BATCH_ROWS))
