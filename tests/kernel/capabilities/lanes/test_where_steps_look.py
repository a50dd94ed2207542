"""A step's files are read where its work is: once, and never under the write lock."""

import os
import subprocess

import pytest

from loopx_kernel import Gated, Project
from loopx_kernel.system.survey import Survey, fingerprint
from tests.support.git_repository import git
from tests.support.lanes import start_own, write
from tests.support.state import DAY, refused

SHIP = '[steps.ship]\ntodo = "Ship it"\nrisk = "publishing"\napproves = "tree"\n'
BUILD_AND_SHIP = f'[steps.build]\ntodo = "Build it"\n{SHIP}after = ["build"]'
NOTES = """
[steps.notes]
todo = "Write the notes"
evidence.file = { type = "file" }

[steps.send]
todo = "Send them"
after = ["notes"]
risk = "publishing"
approves = "notes.file"
unchanged = ["notes.file"]
"""


@pytest.fixture
def linked(project, folder):
    # A commit in the second of a claim would count as work done in the main checkout.
    long_ago = os.environ | {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
    subprocess.run(
        ["git", "commit", "--allow-empty", "-qm", "Begin"], cwd=folder, env=long_ago, check=True
    )
    git(folder, "worktree", "add", folder.parent / "linked")
    return folder.parent / "linked"


@pytest.fixture
def alice_there(linked, clock):
    with Project.open(linked, clock=clock) as there:
        yield there.as_agent("alice")


@pytest.fixture
def fingerprints(monkeypatch):
    taken, take = [], Survey.fingerprint

    def counted(survey, **options):
        taken.append(survey.workdir)
        return take(survey, **options)

    monkeypatch.setattr(Survey, "fingerprint", counted)
    return taken


@pytest.mark.parametrize("finisher", ["alice", "owner"])
def test_evidence_files_are_read_in_the_worktree_that_has_the_work(
    request, owner, alice_there, folder, linked, finisher
):
    steps, from_main = start_own(owner, NOTES), request.getfixturevalue(finisher)
    write(folder, "notes.md", "Someone else's notes")
    alice_there.leases.claim()
    write(linked, "notes.md", "Rows now stream")

    steps.do(from_main, "notes", "file: notes.md")

    assert "Rows now stream" in steps.approve().output
    alice_there.leases.claim()
    assert steps.do(from_main, "send", "Sent").todo.status == "done"


def test_a_file_that_only_the_callers_folder_has_is_no_evidence(
    project, owner, alice_there, folder
):
    steps = start_own(owner, NOTES)
    alice_there.leases.claim()
    write(folder, "notes.md", "Someone else's notes")
    with refused(project, "evidence_shape"):
        steps.do(owner, "notes", "file: notes.md")


@pytest.mark.parametrize("finisher", ["alice", "owner"])
def test_the_approved_tree_is_the_worktrees_and_an_edit_there_asks_again(
    request, owner, alice_there, linked, finisher
):
    steps, from_main = start_own(owner, BUILD_AND_SHIP), request.getfixturevalue(finisher)
    alice_there.leases.claim()
    write(linked, "app.txt", "built")
    steps.do(from_main, "build", "Built")
    assert fingerprint(str(linked))[:12] in steps.approve().question

    alice_there.leases.claim()
    write(linked, "app.txt", "nobody has read this")
    with pytest.raises(Gated):
        steps.do(from_main, "ship", "Shipped")
    assert fingerprint(str(linked))[:12] in steps.approve().question
    assert steps.do(from_main, "ship", "Shipped").todo.status == "done"


def test_an_agent_that_takes_over_needs_approval_for_its_own_tree(owner, bob, alice_there, linked):
    write(linked, "app.txt", "built")
    steps = start_own(alice_there, SHIP)
    steps.approve()
    alice_there.leases.release(alice_there.leases.claim().todo.number)
    with pytest.raises(Gated):
        bob.leases.claim(steps.ship.number)


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize(
    "claim", [lambda agent: agent.leases.claim(), lambda agent: agent.turns.start()]
)
def test_one_claim_fingerprints_the_tree_once(owner, alice, folder, fingerprints, claim, is_edited):
    first = start_own(owner, SHIP + SHIP.replace("ship", "mirror").replace("Ship", "Mirror")).ship
    other = owner.todos.add("Something else")
    for gate in owner.views.open_gates():
        owner.gates.approve(gate.number)
    if is_edited:
        write(folder, "app.txt", "nobody has read this")
    fingerprints.clear()

    claim(alice)

    assert fingerprints == [str(folder)]
    assert owner.views.todo((other if is_edited else first).number).holder == "alice"
    assert len(owner.views.open_gates()) == (2 if is_edited else 0)


def test_each_round_of_a_preset_asks_about_the_tree_as_it_is_then(owner, folder, clock):
    steps = start_own(owner, f'every = "1d"\n{SHIP}')
    steps.approve()
    steps.do(owner, "ship", None)
    write(folder, "app.txt", "new")
    clock.advance(DAY)
    owner.monitors.poll()
    assert fingerprint(str(folder))[:12] in steps.approve().question
