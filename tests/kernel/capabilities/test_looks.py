"""The owner's marks, looks and comments on a change."""

import pytest

from loopx_kernel import Project
from loopx_kernel.capabilities.looks.records import Spot
from tests.support.state import refused

LINE = Spot("a.py", "1" * 40, "new", 3, 3, "+x = 1")


@pytest.fixture
def todo(owner):
    return owner.todos.add("Write the encoder").number


def test_an_agent_can_neither_read_nor_leave_them(project, alice, todo):
    for act in (
        lambda: alice.looks.notes(todo),
        lambda: alice.looks.mark(todo, "a.py", "v"),
        lambda: alice.looks.record(todo, "base", "tree"),
        lambda: alice.looks.comment(todo, "Fine by me."),
    ):
        with refused(project, "owner_only"):
            act()


def test_what_was_read_in_one_look_stays_read_in_the_next(owner, todo):
    owner.looks.record(todo, "base", "tree", ["a", "b"])
    owner.looks.record(todo, "base", "tree", ["b", "c"])
    assert [look.unread for look in owner.looks.notes(todo).looks] == [("b",)]


def test_rewording_a_comment_that_was_sent_meanwhile_makes_a_new_one(owner, todo):
    first = owner.looks.comment(todo, "Wrong.", LINE)
    owner.looks.note_sent(todo, [first])
    owner.looks.comment(todo, "Wrong, and slow.", LINE, instead_of=first)
    notes = owner.looks.notes(todo)
    assert [c.text for c in (*notes.sent, *notes.comments)] == ["Wrong.", "Wrong, and slow."]


def test_they_survive_an_export_and_an_import(owner, todo, loopx, tmp_path):
    owner.looks.record(todo, "base", "tree", ["a.py"])
    owner.looks.mark(todo, "b.py", "100644 abc")
    owner.looks.comment(todo, "Wrong.", LINE)
    (bare := tmp_path / "bare").mkdir()
    loopx("import", "-", input=loopx("export").stdout, cwd=bare)
    with Project.open(bare) as copy:
        assert copy.as_owner().looks.notes(todo) == owner.looks.notes(todo)
