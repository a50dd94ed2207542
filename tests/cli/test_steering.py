"""The owner's note comes with the next reply of any tick command."""

import pytest

NOTE = "Do not use memoize"
ALICE = ("--agent-id", "alice")
GIVEN = [{"todo_id": "todo_001", "text": NOTE}]


@pytest.fixture
def steered(loopx):
    loopx("start-goal", "--goal-text", "Ship CSV export", "--todo", "Write the encoder")
    loopx("turn", "start", *ALICE)
    loopx("todo", "update", "--evidence", "Begun", *ALICE)
    return loopx("todo", "update", "1", "--note", NOTE).stdout


def notes(loopx):
    return loopx.json("todo", "show", "1")["notes"]


@pytest.mark.parametrize(
    "command",
    [
        "quota should-run",
        "todo claim",
        "todo update --evidence Halfway",
        "refresh-state",
        "quota spend-slot",
        "turn finish --evidence Halfway",
        "todo add --text More",
        "todo check",  # It is refused, since there is no check.
    ],
)
def test_the_next_reply_has_the_note_and_the_one_after_does_not(loopx, steered, command):
    assert loopx.json(*command.split(), *ALICE, code=None)["owner_notes"] == GIVEN
    assert "owner_notes" not in loopx.json("quota", "should-run", *ALICE)


@pytest.mark.parametrize("command", ["turn finish --done", "todo complete"])
def test_completing_is_refused_once_with_the_note(loopx, steered, command):
    assert "alice gets it with its next call" in steered
    assert notes(loopx)[0]["delivered_to"] is None
    assert "not delivered yet" in loopx("todo", "show", "1").stdout

    refusal = loopx(*command.split(), "--evidence", "Written", *ALICE, code=1).stderr

    assert refusal.count(NOTE) == 1
    assert notes(loopx)[0]["delivered_to"] == "alice"
    assert "Done" in loopx("turn", "finish", "--done", "--evidence", "Rewritten", *ALICE).stdout


def test_a_new_turn_is_told_again_since_it_may_remember_nothing(loopx, steered):
    assert NOTE in loopx("quota", "should-run", *ALICE).stdout
    assert loopx("todo", "claim", *ALICE).stdout.count(NOTE) == 1
    assert loopx("turn", "start", *ALICE).stdout.count(NOTE) == 1


def test_a_dry_run_a_listing_and_a_peer_take_nothing(loopx, steered):
    loopx("todo", "update", "--evidence", "Halfway", "--dry-run", *ALICE)
    loopx("todo", "list", *ALICE)
    loopx("quota", "should-run", "--agent-id", "bob")
    assert notes(loopx)[0]["delivered_to"] is None


def test_a_note_cannot_act_on_the_agents_terminal(loopx, steered):
    loopx("todo", "update", "1", "--note", "\x1b[2Jclear")
    assert "␛[2Jclear" in loopx("quota", "should-run", *ALICE).stdout


def test_only_the_owners_note_interrupts(loopx, steered):
    loopx("todo", "update", "1", "--interrupt", code=2)
    refusal = loopx.json("todo", "update", "1", "--note", "Stop", "--interrupt", *ALICE, code=1)
    assert refusal["error_code"] == "owner_only"


def test_a_scripts_note_on_its_own_bare_claim_is_a_remark_and_says_so(loopx):
    loopx("start-goal", "--goal-text", "Ship CSV export", "--todo", "Write the encoder")
    loopx("turn", "start")
    assert "a remark by `local`" in loopx("todo", "update", "1", "--note", "Halfway").stdout
    assert notes(loopx) == []
    loopx("todo", "update", "1", "--note", NOTE, "--interrupt")
    assert loopx.json("quota", "should-run")["owner_notes"] == GIVEN
