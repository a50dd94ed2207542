import pytest

from loopx_kernel.capabilities.notices import links
from loopx_tui import projects
from tests.support.edits import committed, numbered, work
from tests.support.page import Visitor, served


@pytest.fixture
def port(project, clock):
    projects.remember(project.root)
    with served(clock, ["box.example.test"]) as port:
        yield port


@pytest.fixture
def stranger(port):
    return Visitor(port)


@pytest.fixture
def phone(port):
    return Visitor(port).pair()


@pytest.fixture
def card(project):
    return lambda todo, more="": links.card_path(project.root, todo.number) + more


@pytest.fixture
def board(project):
    return lambda view="board": links.goal_path(project.root, "ledger", view)


@pytest.fixture
def reviewed(owner, alice, folder):
    """A todo whose change to line 5 waits for its review."""
    committed(folder, {"export.py": numbered(9), "uv.lock": "one\n"})
    owner.goals.configure(review=True)
    todo = owner.todos.add("Write the encoder")
    work(alice, todo, folder, {"export.py": numbered(9, [5])})
    return todo
