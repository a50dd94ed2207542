"""Moves that run git do so outside any write. A fixture of every test fails those that do not."""

from loopx_kernel import Project
from tests.support.git_repository import git
from tests.support.lanes import start_own, write

APPROVED_TREE = '[steps.ship]\ntodo = "Ship"\ngate = "May it ship?"\napproves = "tree"'


async def test_claiming_a_step_whose_approval_is_of_the_files(board, folder, owner):
    write(folder, "export.py", "pass")
    steps = start_own(owner, APPROVED_TREE)
    steps.approve()
    async with board() as b:
        await b.go_to(steps.ship)
        await b.press("L")
        assert b.column("running") == [steps.ship.number]
        await b.press("u")
        assert b.column("ready") == [steps.ship.number]


async def test_completing_a_step_whose_approval_is_of_the_files(board, folder, owner):
    write(folder, "export.py", "pass")
    steps = start_own(owner, APPROVED_TREE)
    steps.approve()
    async with board() as b:
        await b.go_to(steps.ship)
        await b.press("c")
        await b.fill(evidence="Shipped")
    assert steps.ship.status == "done"


async def test_completing_work_that_may_be_in_either_of_two_worktrees(board, folder, owner, clock):
    todo = owner.todos.add("Work")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    git(folder, "worktree", "add", "../linked")
    for place in (folder, folder.parent / "linked"):
        with Project.open(place, clock=clock) as project:
            project.as_agent("alice").leases.claim(todo.number)
    async with board() as b:
        await b.press("L")
    assert owner.views.todo(todo.number).status == "done"


async def test_checked_cards_complete_together_though_one_comes_after_another(board, owner):
    first = owner.todos.add("First", check_command="true")
    second = owner.todos.add("Second", after=[first.number], check_command="true")
    async with board() as b:
        for todo in (first, second):
            await b.go_to(todo)
            await b.press("space")
        await b.press("c")
        await b.fill(evidence="Both")
    assert [todo.status for todo in owner.views.todos()] == ["done", "done"]
