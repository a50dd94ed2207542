"""Replaces remnants: todos that format 1 wrongly made from a task's steps or a plan's criteria.

When their file is imported again, finished remnants count towards the tasks that replace them
(their heirs). Open ones are dropped, unless someone has worked on them.
"""

from collections.abc import Iterable
from contextlib import suppress

from loopx_kernel.capabilities.transfer import pairing
from loopx_kernel.capabilities.transfer.records import Remnant
from loopx_kernel.capabilities.transfer.staging import digest
from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.todos import add_dependency
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import log, todos
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Transaction

_INHERITANCE = "FROM heirs JOIN remnants r ON r.rowid = remnant JOIN incoming i ON i.ref = heir"
_CARRIED = ("check_command", "write_scope", "assignee", "excluded", "capabilities")


def pair(db: Database, goal_id: str, remnants: Iterable[Remnant]) -> None:
    if not db.value(f"SELECT 1 FROM {pairing.OF_FORMAT_1} AND {pairing.UNPAIRED}", goal_id):
        return
    for order, (key, likeness, is_open, heirs, held_its_heirs) in enumerate(remnants):
        row = (order, digest(key), likeness and digest(likeness), is_open, held_its_heirs)
        added = db.execute("INSERT INTO remnants VALUES (?, ?, ?, ?, ?, NULL)", *row).lastrowid
        db.connection.executemany("INSERT INTO heirs VALUES (?, ?)", ((added, h) for h in heirs))
    db.execute("CREATE INDEX heirs_by_name ON heirs (heir)")
    db.execute("CREATE INDEX heirs_by_remnant ON heirs (remnant)")
    for its, theirs in (("key || likeness",) * 2, ("iif(likeness IS NULL, key, NULL)", "key")):
        pairing.pair_by(db, its, theirs, pairing.OF_FORMAT_1, goal_id, "remnants")


def retire(tx: Transaction) -> int:
    """Replace the remnants with their heirs. Returns how many were dropped."""
    db = tx.db
    for heir in db.values(f"SELECT DISTINCT i.todo {_INHERITANCE} WHERE is_new AND r.todo"):
        _inherit(tx, todos.get(db, heir))
    found = db.execute("SELECT rowid, todo FROM remnants WHERE todo NOTNULL").fetchall()
    dropped = 0
    for row, number in found:
        named = db.values(f"SELECT i.todo {_INHERITANCE} WHERE remnant = ? AND i.todo", row)
        dropped += _make_way(tx, todos.get(db, number), [todos.get(db, n) for n in named])
    db.execute("DELETE FROM imports WHERE todo IN (SELECT todo FROM remnants)")
    return dropped


def _inherit(tx: Transaction, heir: Todo) -> None:
    """Give a new task the settings of the remnants that it replaces, and finish it if they are."""
    if heir.is_closed or heir.children:
        return
    kernel, former, has_more = tx.as_kernel(heir.goal_id), [], False
    sql = f"SELECT r.todo, is_open, held_its_heirs {_INHERITANCE} WHERE i.todo = ?"
    for number, is_open, held_its_heirs in tx.db.execute(sql, heir.number).fetchall():
        old = todos.get(tx.db, number) if number else None
        if old and (not held_its_heirs or heir.title in old.description):
            former.append(old)
        else:
            has_more |= is_open and not held_its_heirs
    done = "; ".join(f"{old.name} {old.title}" for old in former if old.status == "done")
    done = clip(done, inputs.MAX_TITLE_CHARS)
    if former and not has_more and all(old.is_closed and not old.superseded_by for old in former):
        reason = f"Done as {done}" if done else "Its steps were dropped."
        kernel.move(moves.ROUND_OFF if done else moves.DROP, heir, reason)
        return
    if done:
        kernel.add_evidence(heir, "note", f"Done already: {done}")
    terms = {name: getattr(old, name) for old in former for name in _CARRIED if getattr(old, name)}
    kernel.change(events.TODO_EDITED, heir, **terms)


def _make_way(tx: Transaction, old: Todo, heirs: list[Todo]) -> bool:
    """Drop an untouched remnant, and return whether it went. If it stays, its heirs wait for it."""
    reason = f"It is part of {heirs[0].name}." if heirs else "The plan has no such task."
    heirs = [heir for heir in heirs if not heir.is_closed]
    while old.superseded_by:
        old = todos.get(tx.db, old.superseded_by)
    if old.is_closed:
        return False
    if _is_untouched(tx.db, old):
        with suppress(Refusal):
            Lifecycle(tx).drop(old.number, reason)
    if not (is_dropped := todos.get(tx.db, old.number).is_closed):
        links = [(heir, old) for heir in heirs]
    else:
        by_hand = "SELECT todo FROM dependencies WHERE needs = ?1 EXCEPT "
        by_hand += "SELECT todo FROM imported_dependencies WHERE needs = ?1"
        later = [todos.get(tx.db, number) for number in tx.db.values(by_hand, old.number)]
        links = [(todo, heir) for todo in later for heir in heirs]
    for todo, earlier in links:
        with suppress(Refusal):  # A cycle means that they are in order already.
            add_dependency(tx, todo, earlier)
    return is_dropped


def _is_untouched(db: Database, old: Todo) -> bool:
    words = (digest(old.title), digest(old.description), old.status)
    sql = "SELECT title_digest, description_digest, status FROM imports WHERE todo = ?"
    is_in_hand = old.holder or old.last_turn or old.open_gates or old.children
    by_hand = "SELECT needs FROM dependencies WHERE todo = ?1 EXCEPT "
    by_hand += "SELECT needs FROM imported_dependencies WHERE todo = ?1"
    return words == db.execute(sql, old.number).fetchone() and not (
        is_in_hand or log.evidence(db, 1, todo=old.number) or db.value(by_hand, old.number)
    )
