import pytest

from tests.support.changes import LINES, Bench, worktree, write
from tests.support.git_repository import commit


@pytest.fixture(autouse=True)
def first_commit(folder):
    write(folder, {"a.txt": LINES, "src/b.txt": "b\n", ".gitignore": ".env\n"})
    return commit(folder, "Start")


@pytest.fixture
def bench(folder, tmp_path):
    return Bench(folder, tmp_path / "bench")


@pytest.fixture
def finish(project, owner):
    """A new agent does a new todo in a new worktree. Returns the todo."""

    def finish(title, files, **fields):
        todo = owner.todos.add(title, **fields)
        agent, folder = worktree(project, f"agent{todo.number}", "loopx/ledger")
        with agent.project:
            agent.turns.start(todo)
            write(folder, files)
            return agent.turns.finish(f"Did {title}.", done=True).todo

    return finish
