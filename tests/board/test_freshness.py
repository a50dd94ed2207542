"""The board follows the store, at a cost that does not grow, and survives the store's troubles."""

import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from loopx_kernel import Project, StoreUnavailable
from loopx_kernel.capabilities.board.views import BoardViews
from tests.support.state import MINUTE


def insert_cards(project, count):
    with closing(sqlite3.connect(project.db.path)) as db, db:
        db.executemany(
            "INSERT INTO todos (goal_id, title, rank, created_by, created_at) "
            "VALUES ('ledger', ?, ?, 'owner', 0)",
            ((f"Card {n}", n) for n in range(1, count + 1)),
        )


async def test_five_thousand_cards_take_no_more_widgets_or_rows_than_fifty(board, project):
    """Failure case: A widget per card."""
    costs = []
    for count in (50, 4_950):
        insert_cards(project, count)
        async with board() as b:
            costs.append((len(b.app.screen.query("*")), len(b.column("ready"))))
    assert costs[0] == costs[1]


async def test_an_outside_write_keeps_cursor_scroll_filter_and_typing(board, project, owner):
    """Failure case: Stale board, or endless refresh."""
    insert_cards(project, 200)
    async with board() as b:
        await b.press("/")
        await b.type("card")
        await b.press("enter")
        await b.type("j" * 40)
        rows = b.text.splitlines()[8:28]
        await b.press("n")
        await b.type("Half a tho")
        with project.writing():
            for number in range(70):
                owner.todos.add(f"Urgent card {number}", priority=0)
        await b.until(lambda: b.app.board.kanban.column.cards.total == 270)
        await b.type("ught")
        assert "Half a thought" in b.text
        await b.press("escape", "escape")
        assert (b.selected, b.app.filter) == (41, "card")
        assert b.text.splitlines()[8:28] == rows


async def test_an_idle_minute_reads_and_repaints_nothing(board, owner, alice, clock, monkeypatch):
    """Failure case: Stale board, or endless refresh."""
    owner.todos.add("Work")
    alice.leases.claim()
    async with board() as b:
        reads = []
        monkeypatch.setattr(BoardViews, "overview", lambda *_: reads.append(1))
        ready = b.app.board.kanban.columns["ready"]
        monkeypatch.setattr(ready, "refresh", lambda *_: reads.append("repaint"))
        for _ in range(MINUTE):
            clock.advance(1)
            b.app.tick()
        await b.settle()
        assert "● 1m quiet 1m" in b.text
        assert reads == []


async def test_a_locked_store_never_freezes_the_keys(board, project, owner):
    insert_cards(project, 5)
    async with board() as b:
        with closing(sqlite3.connect(project.db.path, isolation_level=None)) as rival:
            rival.execute("BEGIN EXCLUSIVE")
            b.app.reload()
            b.send("+", "j", "j")
            await b.until(lambda: b.selected == 3)
        await b.settle()
    assert owner.views.todo(1).priority == 1


def delete(store):
    shutil.rmtree(store.parent)


def damage(store):
    store.write_bytes(b"not a database" * 400)


def empty(store):
    store.write_bytes(b"")


@pytest.mark.parametrize(
    ("harm", "cause"), [(delete, "is missing"), (damage, "is damaged"), (empty, "is damaged")]
)
async def test_a_lost_store_is_named_and_the_board_recovers_with_it(
    board, project, folder, tmp_path, harm, cause
):
    insert_cards(project, 2)
    store = folder / ".loopx/state.db"
    shutil.copytree(store.parent, tmp_path / "copy")
    async with board(size=(250, 30)) as b:
        harm(store)
        left = store.read_bytes() if store.exists() else None
        await b.until(cause)
        assert "READY 2" in b.text
        assert "as last read" in b.text
        await b.press("+")
        assert cause in b.toasts[-1]
        assert (store.read_bytes() if store.exists() else None) == left
        shutil.rmtree(store.parent, ignore_errors=True)
        (tmp_path / "copy").rename(store.parent)
        await b.until(lambda: cause not in b.text)
        project.as_owner().todos.add("After the storm")
        await b.until("READY 3")


async def test_a_store_damaged_in_part_never_looks_like_an_empty_board(board, project):
    with closing(sqlite3.connect(project.db.path)) as db:
        db.execute("DROP TABLE spend")
    async with board(size=(250, 30)) as b:
        assert "is damaged" in b.text
        assert "READY" not in b.text
        assert "as last read" not in b.text


async def test_a_deleted_project_that_has_a_backup_is_not_taken_for_a_new_one(board, owner, folder):
    async with board():
        shutil.rmtree(folder / ".loopx")
    async with board(size=(200, 35)) as b:
        assert "The owner can restore a backup with `loopx restore`" in " ".join(b.text.split())
        assert not b.has_dialog


async def test_a_full_disk_is_named_and_the_typed_card_is_kept(board, project, owner):
    async with board(size=(200, 35)) as b:

        def limit_pages(pages):
            def limit(session):
                session.project.last_event_id()
                session.project.db.execute(f"PRAGMA max_page_count = {pages}")

            return b.app.link.write(limit)

        await limit_pages(1)
        await b.press("n")
        await b.fill(title="Keep me", description="x" * 60_000)
        assert "Free some space" in b.text
        await limit_pages(1_000_000)
        await b.press("ctrl+s")
    assert owner.views.todo(1).title == "Keep me"


async def test_a_read_only_store_can_be_looked_at_and_says_so(board, project, monkeypatch):
    insert_cards(project, 1)
    # Permissions would not bind the root user, whom containers often run tests as.
    monkeypatch.setattr("loopx_kernel.core.store.database.Database.is_writable", lambda _: False)
    async with board(size=(200, 35)) as b:
        assert "is read-only" in b.text
        await b.press("enter")
        assert "Card 1" in b.text


async def test_no_write_comes_between_the_header_and_the_columns(
    board, project, owner, monkeypatch
):
    owner.todos.add("Work")
    pages = BoardViews.pages

    def after_a_claim(*arguments):
        with suppress(StoreUnavailable), Project.open(project.root, clock=project.clock) as other:
            other.db.timeout = 0
            other.as_agent("alice", "ledger").leases.claim(1)
        return pages(*arguments)

    async with board() as b:
        monkeypatch.setattr(BoardViews, "pages", after_a_claim)
        await b.app.refresh_from_store()
        in_header = b.app.board.overview.decision.counts["running"]
        assert in_header == len(b.column("running"))
