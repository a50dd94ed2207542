"""Finds the items that were reworded in a plan, or removed from it, since its last import."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopx_kernel.capabilities.transfer.pairing import UNPAIRED
from loopx_kernel.capabilities.transfer.staging import FINISHED
from loopx_kernel.core.model.notes import can_be_steered
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.steering import send_wording
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Transaction

# Each new item is compared with each todo that has left the file, so both are limited.
_MOST_COMPARED = 200
_NAMED = 5
_BOX = re.compile(r"\[[ xX✓/~]\]")
_WORD = re.compile(r"\w+")
# Only a plan's items have a likeness. A tracker's have ids, and its listing may be partial.
_EARLIER = "imports o JOIN todos ON number = todo WHERE plan = ?1 AND likeness NOTNULL"
_GONE = f"{_EARLIER} AND {UNPAIRED}"


class _Item(NamedTuple):
    row: int
    title: str
    is_finished: bool


def _words(title: str) -> set[str]:
    return set(_WORD.findall(summary(title).casefold()))


class Rewording:
    def __init__(self, tx: Transaction, plan: int) -> None:
        self._tx, self._db, self._plan = tx, tx.db, plan
        self._reworded: set[int] = set()
        held = tx.db.values("SELECT number FROM todos WHERE plan = ? AND holder NOTNULL", plan)
        self._begun = [todos.get(tx.db, number) for number in held]
        self._remarks: list[str] = []

    def pair(self) -> None:
        """Pair each remaining item with the todo that it is a rewording of, if any."""
        sql = f"SELECT count(*), total({UNPAIRED}) FROM {_EARLIER}"
        earlier, gone = self._db.execute(sql, self._plan).fetchone()
        # A file that keeps under half of its items is a different plan, however similar it reads.
        if gone and 2 * gone <= earlier and self._tx.actor.is_owner:
            self._pair_tasks()
            self._pair_parents()

    def _pair_tasks(self) -> None:
        db = self._db
        sql = f"SELECT number FROM {_GONE} AND NOT children LIMIT {_MOST_COMPARED}"
        gone = [todos.get(db, number) for number in db.values(sql, self._plan)]
        sql = f"SELECT rowid, title, status IN {FINISHED} FROM incoming WHERE todo IS NULL "
        sql += f"AND likeness NOTNULL AND NOT is_group LIMIT {_MOST_COMPARED}"
        for item, todo in _likest(list(map(_Item._make, db.execute(sql))), gone):
            # New work must never vanish into a finished todo.
            if todo.is_closed and not item.is_finished:
                said = f"“{summary(item.title)}” is new, though it reads like {todo.name}"
                self._remarks.append(f"{said}, which is {todo.status}. Tick it if it is the same.")
                continue
            db.execute("UPDATE incoming SET todo = ? WHERE rowid = ?", todo.number, item.row)
            self._reworded.add(todo.number)
            self._remarks.append(f"{todo.name} is reworded. It was “{summary(todo.title)}”.")

    def _pair_parents(self) -> None:
        """Pair parents by their children, innermost first."""
        db = self._db
        sql = "SELECT ref FROM incoming WHERE todo IS NULL AND is_group ORDER BY is_group DESC"
        for ref in db.values(f"{sql}, line LIMIT {_MOST_COMPARED}"):
            number = db.value(
                "SELECT number FROM incoming i JOIN imports o USING (todo) "
                f"JOIN todos ON number = o.parent WHERE i.parent = ? AND plan = ? AND {UNPAIRED} "
                "GROUP BY number ORDER BY count(*) DESC, number",
                *(ref, self._plan),
            )
            db.execute("UPDATE incoming SET todo = ? WHERE ref = ?", number, ref)

    def settle(self) -> list[str]:
        """Finish up after the file's changes are applied. Returns remarks for the importer."""
        db = self._db
        for old in self._begun:
            self._tell_holder(old, todos.get(db, old.number))
        # Drop a parent that has lost its children, or it would be offered to an agent as work.
        emptied = f"SELECT number FROM {_GONE} AND closed_at IS NULL AND NOT children AND number "
        emptied += "IN (SELECT parent FROM imports WHERE todo IN (SELECT todo FROM incoming))"
        for number in db.values(emptied, self._plan):
            Lifecycle(self._tx).drop(number, "The plan now has its todos elsewhere.")
        left = f"SELECT number FROM {_GONE} AND closed_at IS NULL AND NOT children ORDER BY number"
        if numbers := db.values(left, self._plan):
            names = ", ".join(f"#{n}" for n in numbers[:_NAMED]) + ", …" * bool(numbers[_NAMED:])
            said = f"The file no longer has {plural(len(numbers), 'open todo')}: {names}."
            self._remarks.insert(0, f"{said} Drop those that you no longer want.")
        return self._remarks

    def _tell_holder(self, old: Todo, todo: Todo) -> None:
        """Tell the agent that its todo was reworded, so that it does not finish the old task."""
        is_retitled = todo.number in self._reworded and todo.title != old.title
        before, now = (_BOX.sub("", each.description).split() for each in (old, todo))
        if (is_retitled or before != now) and self._tx.actor.is_owner and can_be_steered(todo):
            send_wording(self._tx, todo)
            self._remarks.append(f"{todo.name} was begun already, so its agent is told.")


def _likest(items: list[_Item], gone: list[Todo]) -> Iterator[tuple[_Item, Todo]]:
    """The pairs that share more than half of their words, the closest first, and each once."""
    theirs = [(todo, _words(todo.title)) for todo in gone]
    scored = []
    for item in items:
        ours = _words(item.title)
        for todo, words in theirs:
            if (share := 2 * len(ours & words) / (len(ours) + len(words) or 1)) > 0.5:
                scored.append((-share, item, todo.number, todo))
    rows, numbers = set[int](), set[int]()
    for _, item, number, todo in sorted(scored):
        if item.row not in rows and number not in numbers:
            rows.add(item.row)
            numbers.add(number)
            yield item, todo
