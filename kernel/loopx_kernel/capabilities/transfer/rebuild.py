"""Making a project again from the rows of its export."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from sqlite3 import Connection
from typing import Any, NamedTuple

from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.changes import catching_up
from loopx_kernel.capabilities.runs import store as runs
from loopx_kernel.capabilities.runs.operators import Runs
from loopx_kernel.capabilities.transfer import store, tables
from loopx_kernel.capabilities.transfer.records import Place
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.refusals import Conflict, Gated, InvalidInput
from loopx_kernel.core.rules import claims
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.store import goals, log, todos
from loopx_kernel.core.transaction import Operators, operator

Row = tuple[int | None, str, dict[str, Any]]
"""A line, a table and the values."""

# The rows hold answers, budgets and commands, each of which is the owner's to give.
REBUILD = Act("rebuild a project from an export")
_ELSEWHERE = "An export rebuilds a whole project: import it in a folder that has no goal yet."


class Rebuilt(NamedTuple):
    rows: Counter[str]
    """How many rows each table got."""
    is_new: bool
    """False if the project already had all that the export holds, and nothing was written."""


class Rebuild(Operators):
    @operator
    def rebuild(self, rows: Iterable[Row], store_format: int, name: str) -> Rebuilt:
        self.tx.require(REBUILD)
        counts: Counter[str] = Counter()
        is_new = not goals.every(self.db)
        with Place(name) as place:
            current = tables.format_version(self.db.connection)
            if store_format > current:
                message = "A newer release wrote this export."
                raise InvalidInput("export_newer", message, "Upgrade loopx-tui.")
            rows = _counted(rows, counts)
            if inputs.count(store_format, "export's format", 1, current) < current:
                rows = _upgraded(rows, store_format, place)
            for loader, row in _checked(rows, self.db.connection, place):
                _require_valid(loader.table, row)
                if is_new:
                    loader.insert(row)
                else:
                    self._require_own_row(loader.table, row)
            place.line = None
            if is_new:
                self._require_sound()
                self._end_runs()
                registry.write_after_commit(self.tx.project)
                catch_up = partial(catching_up.with_repository, self.tx)
                self.tx.project.after_commit("catch up", catch_up)
        return Rebuilt(counts, is_new)

    def _require_own_row(self, table: str, row: dict[str, Any]) -> None:
        """A project with goals takes only an earlier export of itself, which changes nothing."""
        is_known = True
        if table == "goals":
            goal = goals.get(self.db, row["id"])
            is_known = goal is not None and goal.created_at == row.get("created_at")
        elif table == "events":
            event = log.event(self.db, row.get("id", 0))
            is_known = event is not None and event.at == row.get("at")
        elif table == "todos":
            todo = todos.find(self.db, row["number"])
            is_known = todo is not None and todo.created_at == row.get("created_at")
            if todo and is_known and todo.version <= row.get("version", 0):
                if row.get("status") in ("done", "dropped") and not todo.is_closed:
                    self.tx.require_unhindered(todo)
                is_known = (todo.title, todo.status) == (row["title"], row.get("status"))
        if not is_known:
            message = "This project already has goals, and does not match this row of the export."
            raise Conflict("project_not_empty", message, _ELSEWHERE)

    def _end_runs(self) -> None:
        """Stop the exported runs, or a daemon would continue them in the original
        project's folder.
        """
        serving = Runs(self.tx)
        for run in runs.live(self.db):
            serving.move(run.id, "stopped", "The project was rebuilt from an export.")
        if runs.opening(self.db):
            serving.open_to_agents(None)

    def _require_sound(self) -> None:
        """Check the rules that span several rows, in case the file was edited."""
        if dangling := store.dangling_reference(self.db):
            message = "A row of {} refers to a row of {} that is missing.".format(*dangling)
            raise InvalidInput("invalid_row", message)
        if number := store.gate_passed_by(self.db):
            message = f"{todos.get(self.db, number).id} has passed a gate that has no answer."
            raise Gated("gated", message)
        for number in store.depths(self.db)[1]:
            message = f"{todos.get(self.db, number).id} would wait for itself: that is a cycle."
            raise InvalidInput("dependency_cycle", message)
        leased = [
            todo for todo in todos.with_scoped_lease(self.db) if todo.live_holder(self.tx.now)
        ]
        for todo in leased:
            rivals = claims.overlapping(todo, todo.lease_scope, leased)
            claims.require_no_overlap(todo, rivals, self.tx.now)


def _counted(rows: Iterable[Row], counts: Counter[str]) -> Iterator[Row]:
    for row in rows:
        counts[row[1]] += 1
        yield row


def _upgraded(rows: Iterable[Row], store_format: int, place: Place) -> Iterator[Row]:
    """Load an older export into a scratch store of its own format, and migrate that."""
    with tables.scratch(store_format) as scratch:
        for loader, row in _checked(rows, scratch, place):
            loader.insert(row)
        place.line = None
        for table, row in tables.upgraded_rows(scratch):
            yield None, table, row


def _checked(
    rows: Iterable[Row], connection: Connection, place: Place
) -> Iterator[tuple[tables.Loader, dict[str, Any]]]:
    known = tables.every(connection)
    to_come = iter(known)
    loader = None
    for place.line, table, row in rows:
        if loader is None or loader.table != table:
            inputs.one_of(table, "table", known)
            # The triggers count a row only if what it refers to is already there.
            if table not in to_come:
                raise InvalidInput("invalid_row", f"This row of {table} is out of order.")
            loader = tables.Loader(connection, table, known[table])
        if table == "todos":
            row.pop("id", None)
        loader.check(row)
        yield loader, row


def _require_valid(table: str, row: dict[str, Any]) -> None:
    if table == "todos":
        inputs.count(row.get("number", 0), "todo's number", 1, inputs.MAX_TODOS)
        inputs.short_text(row.get("title", ""), "title")
        inputs.body(row.get("description", ""), "description")
    elif table == "goals":
        inputs.goal_id(row.get("id", ""))
        inputs.write_scope(row.get("write_scope", ()))
