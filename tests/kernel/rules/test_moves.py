import pytest

from loopx_kernel.core.model.records import Actor
from loopx_kernel.core.rules import moves
from tests.support.records import a_todo, code_of

EVERY_MOVE = {name: move for name, move in vars(moves).items() if isinstance(move, moves.Move)}
ANY_TIME = {"ROUND_OFF", "BLOCK", "DEFER", "DROP", "SUPERSEDE"}


def possible(todo):
    return {name for name, move in EVERY_MOVE.items() if not code_of(moves.require, move, todo)}


@pytest.mark.parametrize(
    ("status", "names"),
    [
        ("open", {*ANY_TIME, "COMPLETE"}),
        ("blocked", {*ANY_TIME, "UNBLOCK"}),
        ("deferred", {*ANY_TIME, "UNBLOCK", "WAKE"}),
        ("done", {"REOPEN"}),
        ("dropped", {"REOPEN"}),
    ],
)
def test_the_moves_from_each_status(status, names):
    assert possible(a_todo(status=status)) == names
    assert possible(a_todo(status=status, kind="gate")) == set()


@pytest.mark.parametrize("name", EVERY_MOVE)
def test_a_move_leaves_a_record_that_the_store_allows(name):
    move = EVERY_MOVE[name]
    for status in move.before:
        todo = a_todo(status=status, holder="bob", lease_expires=9, wake_at=3, reason="Old")
        moved = todo._replace(**moves.effects(move, todo, Actor("alice"), "Why", 7))
        assert (moved.holder, moved.lease_expires, moved.wake_at) == (None, None, None)
        assert moved.is_closed == (moved.status in ("done", "dropped"))
        assert moved.reason == ("" if moved.status in ("open", "done") else "Why")
        assert (moved.stopped_by == "alice") == (moved.status in ("blocked", "deferred"))
