"""Changes that wait: what a note does to one, and what the inbox says of it."""

import pytest

from loopx_kernel import Conflict
from loopx_kernel.capabilities.changes import branches
from tests.support.changes import land, subjects

BRANCH = "loopx/ledger"
NOTE = "Do not use memoize"


@pytest.fixture(autouse=True)
def goal(owner, first_commit):
    owner.goals.configure(branch=BRANCH, check_command="! { test -e left && test -e right; }")


@pytest.mark.parametrize("state", ["review", "queued", "landing"])
def test_a_note_sends_a_waiting_change_back(owner, alice, folder, finish, bench, state):
    owner.goals.configure(review=state == "review")
    todo, before = finish("Write the encoder", {"encoder.py": "1\n"}), subjects(folder, BRANCH)

    def send():
        assert owner.changes.of(todo).state == state
        owner.evidence.report(todo, note=NOTE)

    bench.during = send
    if state != "landing":
        send()

    assert (land(owner, bench), subjects(folder, BRANCH)) == ([], before)
    assert (owner.views.todo(todo).stage, owner.changes.of(todo).state) == ("ready", "sent_back")
    assert owner.views.open_gates() == []
    assert alice.turns.start(todo).brief.count(NOTE) == 1

    (folder / "encoder.py").write_text("2\n")
    handed_on = alice.turns.finish("Followed it", done=True).todo
    assert handed_on.is_handed_on
    assert not owner.steering.notes(todo)[0].is_waiting_for(handed_on.holder)


def test_a_note_is_refused_in_the_instant_that_the_branch_moves(owner, finish, bench, monkeypatch):
    todo, move = finish("Write the encoder", {"encoder.py": "1\n"}), branches.move

    def send_and_move(*arguments):
        with pytest.raises(Conflict, match="landing at this moment"):
            owner.steering.send(todo, NOTE)
        return move(*arguments)

    monkeypatch.setattr(branches, "move", send_and_move)
    assert (land(owner, bench), owner.steering.notes(todo)) == ([("landed", 1)], [])


def test_the_inbox_follows_a_change_from_its_review_to_the_branch(owner, finish, bench, clock):
    def digest():
        found = owner.inbox.digest(0)
        needs = [(need.kind, need.unblocks, need.change.todo) for need in found.needs]
        return needs, sorted((news.kind, news.todo.number) for news in found.news)

    rival = finish("Left", {"left": "1\n"})
    owner.goals.configure(review=True)
    todo = finish("Right", {"right": "1\n"})
    owner.todos.add("Use it", after=[todo])
    assert digest() == ([("review", 2, todo.number)], [])

    owner.todos.add("Something else")
    clock.advance(120)
    assert ("unlanded", 1, rival.number) in digest()[0]
    assert len(owner.inbox.digest(0).idle) == 1

    owner.reviews.accept(todo)
    land(owner, bench)
    assert digest() == ([], [("failed", todo.number), ("landed", rival.number)])
