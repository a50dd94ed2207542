"""Where each card's work is, as the board follows a change from a worktree to the branch."""

import pytest

from loopx_tui.runner.locks import daemon_is_serving
from tests.runner.agents import PASS, result
from tests.support.changes import Bench, land, subjects, worktree, write
from tests.support.git_repository import commit

BRANCH = "loopx/ledger"


@pytest.fixture(autouse=True)
def first_commit(folder):
    write(folder, {"a.txt": "old\n"})
    commit(folder, "Start")


@pytest.fixture
def finish(project, owner):
    def finish(title, files):
        todo = owner.todos.add(title)
        agent, there = worktree(project, f"agent{todo.number}")
        with agent.project:
            agent.turns.start(todo)
            write(there, files)
            agent.turns.finish(f"Did {title}.", done=True)

    return finish


def face(b, stage):
    return "\n".join(
        "".join(t for t, _ in line) for line in b.app.board.kanban.columns[stage].lines
    )


async def test_a_card_follows_its_change_through_review_and_the_queue_to_the_branch(
    board, owner, folder, finish, tmp_path
):
    owner.goals.configure(branch=BRANCH, review=True)
    finish("Encoder", {"a.txt": "new\nnewer\n"})
    async with board() as b:
        assert all(part in face(b, "needs_you") for part in ("review", "1 file +2 −1", "agent1"))
        assert "◆ in review +2 −1" in face(b, "waiting")
        owner.gates.approve(2)
        await b.sync()
        assert "↑ queued +2 −1" in face(b, "running")
        assert not any(word in face(b, "running") for word in ("LoopX", "●  ", "quiet"))
        await b.press("2")
        queue = b.text.partition(f"MERGE QUEUE → {BRANCH}")[2].splitlines()[1]
        assert all(part in queue for part in ("agent1", "#1 Encoder", "queued", "1 file +2 −1"))
        assert "kernel" not in b.text
        land(owner, Bench(folder, tmp_path / "bench"))
        await b.press("1")
        assert "✓ landed +2 −1" in face(b, "done")
        await b.go_to(owner.views.todo(1))
        await b.press("enter")
        assert f"landed on {BRANCH} as {owner.changes.of(1).commit[:12]}" in b.text
    assert subjects(folder, BRANCH) == ["Start", "Encoder"]


async def test_the_plan_tells_a_review_from_a_question_and_from_the_queue(board, owner, finish):
    owner.goals.configure(branch=BRANCH, review=True)
    finish("Encoder", {"a.txt": "new\n"})
    async with board() as b:
        await b.press("7")
        assert "in review" in b.text and "gated" not in b.text
        owner.gates.approve(2)
        await b.sync()
        assert "waits to land" in b.text
        owner.gates.ask("Is the format agreed?", todos=[1])
        await b.sync()
        assert "gated" in b.text and "in review" not in b.text


@pytest.mark.parametrize("check", [None, "true"])
async def test_l_lands_a_queued_change_and_the_owners_own_work(board, owner, folder, finish, check):
    owner.goals.configure(branch=BRANCH, check_command=check)
    finish("Theirs", {"b.txt": "b\n"})
    async with board() as b:
        assert "L land" in b.text.splitlines()[-1]
        await b.press("L")
        await b.until(lambda: b.column("done") == [1] and not daemon_is_serving(), timeout=60)
        await b.go_to(owner.todos.add("Mine"))
        await b.press("L")
        write(folder, {"c.txt": "c\n"})
        await b.press("L")
        await b.until(lambda: len(b.column("done")) == 2 and not daemon_is_serving(), timeout=60)
    assert subjects(folder, BRANCH) == ["Start", "Theirs", "Mine"]


async def test_a_conflict_shows_on_the_card_that_went_back(board, owner, folder, finish, tmp_path):
    owner.goals.configure(branch=BRANCH)
    finish("Left", {"a.txt": "left\n"}), finish("Right", {"a.txt": "right\n"})
    land(owner, Bench(folder, tmp_path / "bench"))
    async with board() as b:
        assert "↩ sent back" in face(b, "ready")
        await b.press("enter")
        assert "a.txt" in b.text.partition("Change")[2]


async def test_done_work_that_is_only_in_another_worktree_says_so(
    board, owner, alice, folder, finish
):
    finish("Elsewhere", {"b.txt": "b\n"})
    alice.turns.start(owner.todos.add("Here"))
    write(folder, {"c.txt": "c\nc\n"})
    alice.turns.finish("Written", done=True)
    async with board() as b:
        assert f"in {folder.name}-agent1 +1 −0" in face(b, "done")
        assert "in checkout +2 −0" in face(b, "done")


async def test_a_done_card_points_out_removed_tests_and_a_change_of_nothing(
    board, owner, folder, finish
):
    write(folder, {"tests/test_a.py": "def test_one():\n    pass\n"})
    commit(folder, "Test")
    finish("Weakens", {"tests/test_a.py": ""}), finish("Does nothing", {})
    owner.completion.complete(owner.todos.add("Phone the bank"))
    async with board() as b:
        assert face(b, "done").count("▲ check its tests") == 1
        assert face(b, "done").count("no file changed") == 1
        await b.go_to(owner.views.todo(1))
        await b.press("enter")
        assert "test_one" in b.text.partition("Change")[2]


async def test_a_worker_that_only_asked_a_question_is_not_marked_as_idle(board, owner, loopx):
    owner.todos.add("Encoder")
    scripts = ("--worker", result("question", "Which delimiter?"), "--critic", PASS)
    loopx("run", "--jobs", 1, "--engine", "command", *scripts, code=None)
    async with board() as b:
        assert "Encoder" in face(b, "waiting")
        assert "no file changed" not in face(b, "waiting")


async def test_reviews_that_come_one_after_another_share_one_toast(board, owner, finish):
    owner.goals.configure(branch=BRANCH, review=True)
    async with board(toasts=True) as b:
        for name in "abc":
            finish(f"Write `{name}`", {name: "x\n"})
            await b.sync()
        await b.until(lambda: "(and 2 more)" in b.text and b.text.count("Press a to answer") == 1)


async def test_the_goals_form_sets_and_clears_where_its_work_is_done(board, owner):
    def place():
        goal = owner.views.goal()
        return goal.jobs, goal.branch, goal.setup_command, goal.review

    async with board() as b:
        await b.press("O")
        assert "Land on" not in b.text
        await b.fill(where="worktrees", setup_command="npm ci", review="yes")
        assert place() == (4, BRANCH, "npm ci", True)
        await b.press("O")
        await b.fill(jobs="2", branch="two..dots")
        assert "Git does not allow" in b.text
        await b.fill(branch="next")
        assert place() == (2, "next", "npm ci", True)
        await b.press("O")
        await b.fill(where="your checkout")
        assert place() == (None, None, "npm ci", True)
        await b.press("u")
        assert place() == (2, "next", "npm ci", True)
