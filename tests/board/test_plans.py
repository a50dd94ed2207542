"""Parents on cards, the tree, and importing with a preview."""

import pytest

from loopx_kernel.capabilities.board.records import Window
from loopx_kernel.capabilities.board.search import parse_search

PLAN = """\
## Phase 1: Ground
- [x] T001 Mark it out
- [ ] T002 Dig
## Phase 2: Walls
- [ ] T003 Frame
## Out of scope
- [ ] Moat
"""


@pytest.fixture
def plan(owner):
    for title, parent in (("Ground", None), ("Mark", 1), ("Dig", 1), ("Walls", None), ("Frame", 4)):
        owner.todos.add(title, parent=parent)
    owner.todos.link(4, 1)
    owner.completion.complete(2)


async def test_a_card_shows_its_parent_and_a_parent_its_progress(board, plan, owner):
    async with board() as b:
        assert all(s in b.text for s in ("⊂ Ground", "▰▰▰▱▱▱ 1/2", "waits with #4"))
        await b.go_to(owner.views.todo(5))
        await b.press("enter")
        assert "Part of" in b.text and "#4 Walls" in b.text


async def test_the_board_filters_by_parent(board, plan, owner):
    async with board() as b:
        await b.go_to(owner.views.todo(3))
        await b.press("f")
        assert "parent:1" in b.text and "Dig" in b.text and "Frame" not in b.text
        await b.press("escape", "/")
        await b.type("parent:wal")
        await b.press("enter")
        assert "Frame" in b.text and "⊂ Ground" not in b.text


async def test_the_tree_shows_dependencies_folds_and_takes_card_keys(board, plan, owner):
    async with board(size=(80, 24)) as b:
        await b.press("7")
        assert "after #1" in b.text and "#2 Mark" in b.text
        await b.press("j", "h", "h")
        assert "▸ #1 Ground" in b.text and "#2 Mark" not in b.text
        await b.press("l", "j", "j", "e")
        await b.fill(parent="4")
    assert (owner.views.todo(3).parent, owner.views.todo(1).status) == (4, "done")


async def test_a_file_is_imported_only_after_its_preview_and_as_it_was_shown(board, owner, folder):
    (folder / "PLAN.md").write_text(PLAN)
    async with board(size=(80, 24)) as b:
        await b.press("P", "enter")
        await b.until("READY FIRST")
        assert "Would add 3 todos and 2 parents" in b.text and "Out of scope" in b.text
        assert owner.views.todos() == []
        (folder / "PLAN.md").write_text(PLAN + "More.\n")
        await b.press("y")
        await b.until("has changed since")
        await b.press("n", "P", "enter")
        await b.until("READY FIRST")
        await b.press("y")
        await b.until("Added 3 todos")
    assert [todo.title for todo in owner.views.todos("ready")] == ["T002 Dig"]


async def test_an_empty_board_names_the_key_that_imports_a_plan(board, owner):
    async with board() as b:
        assert "P import" in b.text


async def test_progress_counts_neither_parents_nor_gates(board, plan, owner):
    owner.gates.ask("Which timber?", todos=[5])
    async with board() as b:
        assert "1/3 done" in b.text
        owner.completion.complete(3)
        await b.sync()
        assert owner.views.todo(1).status == "done" and "2/3 done" in b.text
        assert all(
            words in b.text
            for words in ("DONE 2", "and 1 other closed", "WAITING 1 ", "and 1 parent")
        )
        words = owner.views.parents().beside(owner.views.decision().tally)
        assert words == "1 for you, 1 waiting, 2 done, 2 parents"
        found = owner.board.pages(parse_search("Walls"), {"waiting": Window()})
        assert (found["waiting"].tally, found["waiting"].apart) == ("0", 1)
        await b.press("5")
        assert b.text.count("2/3") == 2
