"""Accepting a change on a goal with no branch, after its files have moved on."""

import os
import re
import subprocess

import pytest

from loopx_kernel import Refusal
from tests.support.changes import LINES, write
from tests.support.cli import BIN
from tests.support.state import refused

COMMIT = "git add -A; git -c user.name=O -c user.email=o@example.com commit -qm Mine"


def shell(folder, command):
    variables = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    subprocess.run(command, shell=True, cwd=folder, check=True, env=variables)


@pytest.fixture
def todo(owner, alice, folder):
    owner.goals.configure(review=True)
    todo = alice.turns.start(owner.todos.add("Write the encoder")).todo
    write(folder, {"a.txt": f"{LINES}more\n", "new [1].py": "1\n", "src/b.txt": None})
    alice.turns.finish("It is written", done=True)
    return todo


@pytest.mark.parametrize(
    "loss",
    ["git stash -uq", "git stash -q", "git clean -fq", "git stash -uq; sed -i 1d a.txt"],
)
def test_it_is_refused_until_its_advice_brings_the_work_back(project, owner, folder, todo, loss):
    shell(folder, loss)
    with refused(project, "change_missing"):
        owner.gates.approve(owner.changes.of(todo).gate)
    with pytest.raises(Refusal) as refusal:
        owner.reviews.accept(todo)

    shell(folder, re.search("`(loopx todo diff.*?)`", refusal.value.hint)[1])

    assert owner.reviews.accept(todo).status == "done"
    assert (folder / "a.txt").read_text().endswith("more\n")
    assert (folder / "new [1].py").exists()
    assert not (folder / "src/b.txt").exists()


@pytest.mark.parametrize(
    "since",
    [
        "sed -i s/more/better/ a.txt; echo 2 > new*.py; echo again > src/b.txt",
        "sed -i 1d a.txt; mv new*.py moved.py",
        f"git switch -qc mine; {COMMIT}; git switch -q main",
        f"{COMMIT}; rm new*.py",
    ],
)
def test_later_work_is_no_obstacle(owner, folder, todo, since):
    shell(folder, since)
    assert owner.reviews.accept(todo).status == "done"


def test_the_owner_can_close_it_without_the_work(owner, loopx, folder, todo):
    shell(folder, "git stash -uq")
    assert "git apply" in loopx("gate", "answer", "--approve", code=None).stderr
    owner.reviews.send_back(todo, "I took it out")
    owner.completion.complete(todo)
    assert owner.views.todo(todo).status == "done"
    assert not owner.views.open_gates()
