"""The Inbox view, and the bell for other projects."""

from pathlib import Path

import pytest

from loopx_kernel import Project
from loopx_tui import projects
from loopx_tui.board.actions import BY_NAME
from tests.support.edits import committed, numbered, work
from tests.support.git_repository import init

INBOX = BY_NAME["show_inbox"].keys[0]


@pytest.fixture
def site(tmp_path, clock, owner):
    """The owner of another connected project."""
    committed(init(tmp_path / "site"), {"a.txt": numbered(30)})
    with Project.connect(tmp_path / "site", clock=clock) as project:
        project.as_owner().goals.start("Ship the site", "site")
        projects.remember(project.root)
        yield project.as_owner()


def lines_with(b, *parts):
    return [n for n, line in enumerate(b.text.splitlines()) if all(p in line for p in parts)]


async def test_gates_of_any_project_are_answered_in_order_of_what_they_unblock(
    board, owner, alice, site
):
    alice.completion.complete(owner.todos.add("Write the encoder"), "41 tests pass")
    own = owner.gates.ask("May I migrate?", todos=[owner.todos.add("Migrate")])
    deploy = site.todos.add("Deploy")
    site.todos.add("Verify", after=[deploy])
    other = site.gates.ask("May I deploy?", todos=[deploy])
    async with board() as b:
        await b.press(INBOX)
        (first,) = lines_with(b, "site", "May I deploy?", "unblocks 2")
        assert lines_with(b, "ledger", "May I migrate?", "unblocks 1") == [first + 1]
        await b.press("a", "y")
        assert (site.views.gate(other).decision, owner.views.gate(own).decision) == (
            "approve",
            None,
        )
        # It is still the same look, though the open goal is another.
        assert lines_with(b, "done", "ledger", "Write the encoder")
        await b.press("a", "n")
        assert owner.views.gate(own).decision == "reject"
        assert "NOTHING NEEDS YOU" in b.text

        await b.press("1", INBOX)
        assert "nothing happened" in b.text


@pytest.mark.parametrize("key", ["a", "enter"])
async def test_a_review_in_another_project_opens_its_diff(board, site, tmp_path, key):
    site.goals.configure(review=True)
    todo = site.todos.add("Restyle the page")
    work(site.project.as_agent("alice"), todo, tmp_path / "site", {"a.txt": numbered(30, {5})})
    async with board() as b:
        await b.press(INBOX)
        assert lines_with(b, "review", "site", "Restyle the page")
        await b.press(key)
        assert "line 5 changed" in b.text
        await b.press("y")
        assert site.views.todo(todo).status == "done"
        assert "NOTHING NEEDS YOU" in b.text


async def test_a_cards_keys_act_on_the_highlighted_row(board, owner, site):
    owner.todos.add("Read the paper", kind="owner")
    key = site.todos.add("Get the key", kind="owner")
    site.todos.add("Call the API", after=[key])
    async with board() as b:
        await b.press(INBOX, "c", "enter")
    assert (site.views.todo(1).status, owner.views.todo(1).status) == ("done", "open")


async def test_a_stopped_goal_is_resumed(board, site):
    site.todos.add("Deploy")
    site.project.as_agent("alice").goals.pause("The disk is full")
    async with board() as b:
        await b.press(INBOX)
        assert lines_with(b, "stopped", "site")
        await b.press("p")
    assert site.views.goal().status == "active"


async def test_it_offers_to_start_where_work_is_ready(board, owner, site, monkeypatch):
    monkeypatch.setattr("loopx_tui.runner.daemon.start_in_background", lambda: None)
    site.todos.add("Deploy")
    async with board() as b:
        await b.press(INBOX)
        assert lines_with(b, "site", "1 todo is ready, and nothing is running")
        await b.press("r")
        await b.fill(engine="command", worker="true", critic="true")
    assert ([run.goal_id for run in site.run_views.live()], owner.run_views.live()) == (
        ["site"],
        [],
    )


async def test_a_damaged_project_is_listed_and_leads_to_the_doctor(board, site):
    Path(site.project.db.path).write_bytes(b"not a database" * 100)
    async with board() as b:
        await b.press(INBOX)
        assert lines_with(b, "trouble", "site")
        await b.press("enter")
        assert b.has_dialog and "damaged" in b.text


async def test_a_gate_in_another_project_rings_once_and_opens_nothing(board, site, monkeypatch):
    monkeypatch.setattr("loopx_tui.board.doorbell.LISTENING_SECONDS", 0.05)
    async with board() as b:
        rings = []
        b.app.bell = lambda: rings.append(True)
        site.project.as_agent("alice").gates.ask("May I [b]deploy?")
        await b.until(lambda: rings)
        assert "from alice in site: May I [b]deploy?" in b.toasts[0]
        assert (len(rings), b.has_dialog) == (1, False)
