"""Reviews on the board, against git and the runner: landing, reopening and trespasses."""

import shutil
import signal

import pytest

from tests.runner.agents import DONE, Agents, eventually
from tests.support.changes import Bench, land, subjects, worktree
from tests.support.edits import committed, numbered, work
from tests.support.git_repository import git
from tests.support.terminal import Terminal

BRANCH = "loopx/ledger"


@pytest.fixture
def landers(monkeypatch):
    """Each time that the board starts a daemon. The tests serve the queue themselves."""
    started = []
    monkeypatch.setattr("loopx_tui.runner.daemon.start_in_background", lambda: started.append(1))
    return started


@pytest.fixture
def bench(owner, folder, tmp_path, landers):
    committed(folder, {"a.txt": numbered(30), "b.txt": numbered(30)})
    owner.goals.configure(branch=BRANCH)
    owner.landing.tip()
    return Bench(folder, tmp_path / "bench")


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "agents").mkdir()
    return Agents(tmp_path / "agents")


def hand_in(project, name, todo, files):
    agent, there = worktree(project, name, BRANCH)
    with agent.project:
        agent.project.as_owner().changes.resume(todo.number)
        work(agent, todo, there, files, evidence=f"Done by {name}.")


async def test_an_accepted_change_lands_as_it_was_shown(
    board, project, owner, folder, bench, landers
):
    owner.goals.configure(review=True)
    todo = owner.todos.add("Write the encoder")
    hand_in(project, "alice", todo, {"a.txt": numbered(30, {5})})
    assert land(owner, bench) == []
    async with board() as b:
        await b.press("a")
        shown = b.app.screen.review.diff.after
        await b.press("y")
        assert landers == [1]
        assert land(owner, bench) == [("landed", todo.number)]
        await b.sync()
        assert "not looked at" not in b.text
    assert git(folder, "rev-parse", f"{BRANCH}^{{tree}}") == shown
    assert git(folder, "status", "--porcelain") == ""


async def test_a_second_look_leaves_out_what_others_landed_meanwhile(board, project, owner, bench):
    owner.goals.configure(review=True)
    todo, other = owner.todos.add("Write the encoder"), owner.todos.add("Write the decoder")
    hand_in(project, "alice", todo, {"a.txt": numbered(30, {5})})
    async with board() as b:
        await b.press("a", "o", *"More", "enter")
        hand_in(project, "bob", other, {"a.txt": numbered(30, {25}), "b.txt": "theirs\n"})
        owner.reviews.accept(other.number)
        land(owner, bench)
        hand_in(project, "carol", todo, {"a.txt": numbered(30, {5, 15, 25})})
        await b.sync()
        await b.press("a")
        assert "1 file +1 −1" in b.text
        assert "line 15 changed" in b.text
        await b.press("w")
        assert "1 file +2 −2" in b.text


@pytest.mark.parametrize("to_its_place", [(), ("]", "j")], ids=["file", "line"])
async def test_a_card_that_was_sent_back_shows_the_words_of_the_comment(
    board, project, owner, bench, to_its_place
):
    owner.goals.configure(review=True)
    todo = owner.todos.add("Write the encoder")
    hand_in(project, "alice", todo, {"a.txt": numbered(30, {5})})
    async with board() as b:
        await b.press("a", *to_its_place, "c", *"Misspelt", "enter", "o", "enter")
        await b.go_to(todo)
        assert "Misspelt" in b.text and "a.txt" not in b.text
    assert owner.changes.of(todo).reason.startswith("a.txt")


@pytest.mark.parametrize(
    ("kept", "shown"), [("both", "+ line 5 both"), ("bob", "− line 5 changed")]
)
async def test_a_second_look_after_a_conflict_shows_only_this_todos_work(
    board, project, owner, bench, kept, shown
):
    owner.goals.configure(review=True)
    todo, other = owner.todos.add("Write the encoder"), owner.todos.add("Write the decoder")
    hand_in(project, "alice", todo, {"a.txt": numbered(30, {5}), "seen.txt": "1\n"})
    hand_in(project, "bob", other, {"a.txt": numbered(30, {5}, "bob"), "b.txt": "theirs\n"})
    owner.reviews.accept(other.number)
    land(owner, bench)
    async with board() as b:
        await b.press("a", "G", "y")
        assert land(owner, bench) == [("sent_back", todo.number)]
        hand_in(project, "carol", todo, {"a.txt": numbered(30, {5}, kept)})
        await b.sync()
        await b.press("a")
        assert "last look · 1 file" in b.text and shown in b.text and "b.txt" not in b.text


async def test_a_landed_change_is_sent_back_and_its_correction_is_a_new_commit(
    board, project, owner, alice, folder, bench
):
    todo, first = owner.todos.add("Write the encoder"), owner.todos.add("Write the decoder")
    hand_in(project, "bob", first, {"b.txt": "theirs\n"})
    hand_in(project, "alice", todo, {"a.txt": numbered(30, {5})})
    async with board() as b:
        await b.go_to(todo)
        await b.press("v")
        land(owner, bench)
        await b.until("LANDED")
        await b.press("q")
        assert b.text.count("not looked at") == 1
        tip = git(folder, "rev-parse", BRANCH)
        await b.go_to(todo)
        await b.press("v", "]", "j", "c", *"Wrong", "enter", "o", "enter")
        assert (owner.views.todo(todo.number).stage, git(folder, "rev-parse", BRANCH)) == (
            "ready",
            tip,
        )
        assert "a.txt:5" in alice.views.brief(todo.number)

        hand_in(project, "carol", todo, {"a.txt": numbered(30, {5}, "mended")})
        land(owner, bench)
        await b.sync()
        assert b.text.count("not looked at") == 2
        await b.go_to(todo)
        await b.press("v")
        assert "− line 5 changed" in b.text
    assert git(folder, "rev-parse", f"{BRANCH}^") == tip
    assert len(subjects(folder, BRANCH)) == 4


@pytest.mark.parametrize("place", ["checkout", "no repository", "worktree"])
async def test_a_trespass_gate_shows_its_diff_and_can_be_rejected(
    board, loopx, owner, folder, agents, place
):
    committed(folder, {"setup.py": "version = 1\n"})
    if place == "no repository":
        shutil.rmtree(folder / ".git")
    owner.goals.configure(write_scope=["src/**"])
    owner.todos.add("Write the encoder")
    agents.worker(f"mkdir -p src; echo fine > src/a; echo 'version = 2' > setup.py; {DONE}")
    loopx("run", *agents.flags, *(("--jobs", 1) if place == "worktree" else ()), code=None)
    (gate,) = owner.views.open_gates()
    async with board() as b:
        await b.press("a")
        for part in ("TRESPASS", "outside the write scope", "− version = 1", "+ version = 2"):
            assert part in b.text
        assert "fine" not in b.text
        await b.press("]", "j", "c", *"No", "enter", "o", "enter")
    assert owner.views.gate(gate.number).answer == "rejected: setup.py:1\n> +version = 2\nNo"


async def test_without_git_a_review_is_an_ordinary_gate(board, owner, alice, folder):
    shutil.rmtree(folder / ".git")
    owner.goals.configure(review=True)
    todo = owner.todos.add("Write the encoder")
    work(alice, todo, folder, {"a.txt": "a\n"})
    async with board() as b:
        await b.press("a")
        assert "Accept #1 Write the encoder?" in b.text
        await b.press("y")
    assert owner.views.todo(todo.number).status == "done"


def test_on_a_terminal_typing_ahead_works_and_a_killed_board_keeps_a_comment(
    loopx, owner, alice, folder
):
    committed(folder, {"a.txt": numbered(30)})
    todo = owner.todos.add("Write the encoder")
    work(alice, todo, folder, {"a.txt": "\x1b]52;c;aGk=\x07\x9b2J\u202e\n" + numbered(30)})
    with Terminal(loopx.argv(), size=(80, 24), cwd=folder, env=loopx.environment) as screen:
        screen.wait_for("DONE 1")
        screen.send("v")
        screen.wait_for("␛]52;c;aGk=␇")
        screen.send("]cyes, but why")
        eventually(lambda: [c.text for c in owner.looks.notes(1).comments] == ["yes, but why"])
        screen.process.send_signal(signal.SIGKILL)
    assert owner.looks.notes(1).comments[0].spot.last == 1
    assert not any(text in screen.output for text in ("\x1b]52", "\x9b", "\u202e"))


async def test_a_trespass_whose_checkpoints_are_gone_can_still_be_answered(
    board, loopx, owner, folder, agents
):
    owner.goals.configure(write_scope=["src/**"])
    owner.todos.add("Write the encoder")
    agents.worker(f"echo stray > setup.py; {DONE}")
    loopx("run", *agents.flags, code=None)
    shutil.rmtree(folder / ".loopx/checkpoints")
    async with board() as b:
        await b.press("a", "y")
    assert owner.views.open_gates() == []


async def test_every_comment_of_a_long_review_reaches_the_next_worker(
    board, loopx, owner, folder, agents
):
    committed(folder, {"a.txt": "a\n"})
    owner.goals.configure(review=True)
    todo = owner.todos.add("Write the encoder")
    agents.worker(f"echo $n >> a.txt; {DONE}")
    loopx("run", *agents.flags, code=None)
    remarks = [f"Remark {n}: {'mind the edge case. ' * 20}End." for n in range(100)]
    for remark in remarks:
        owner.looks.comment(todo.number, remark)
    async with board() as b:
        await b.press("a", "o", "enter")
    shown = loopx("todo", "show", todo.number).stdout
    assert [remark for remark in remarks if remark not in shown] == []
    loopx("run", *agents.flags, code=None)
    prompt = agents.prompts("worker")[1]
    assert [remark for remark in remarks if remark not in prompt] == []
    assert "unblocked" not in prompt
    assert (folder / "a.txt").read_text() == "a\n0\n1\n"
    assert owner.changes.of(todo.number).state == "review"
