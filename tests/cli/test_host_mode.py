"""What an agent in its own host does, by the commands of its skill."""

import re

import pytest

AGENT = {"LOOPX_AGENT_ID": "ann"}


@pytest.fixture
def agent(loopx):
    return lambda *words, **settings: loopx(*words, env=AGENT, **settings).stdout


def test_a_proposed_check_holds_the_goal_until_the_owner_approves_and_then_binds(loopx, agent):
    start = ("start-goal", "--goal-text", "Ship it", "--propose-check", "echo no rows; false")
    agent(*start, "--todo", "Encode")
    agent(*start)
    [gate] = loopx.json("gate", "list")["gates"]
    assert "echo no rows; false" in agent("turn", "start", "--exit-code", code=1)
    agent("gate", "answer", gate["todo_id"], "--approve", code=1)

    loopx("gate", "answer", gate["todo_id"], "--approve")

    assert "Check (must exit 0): echo no rows; false" in agent("turn", "start")
    assert "│ no rows" in agent("todo", "check", code=1)
    agent("turn", "finish", "--evidence", "Encoded", "--done", code=1)


def test_a_rejected_proposal_sets_nothing(owner, loopx, agent):
    agent("goal", "propose-check", "true")
    loopx("gate", "answer", 1, "--reject")
    assert owner.views.goal().check_command is None


def test_undoing_the_approval_takes_the_check_back(project, owner, alice):
    gate, mark = alice.goals.propose_check("make test"), project.last_event_id()
    owner.gates.approve(gate)
    owner.undo.undo(project.events_after(mark), "approve")
    assert (owner.views.goal().check_command, owner.views.gate(gate).decision) == (None, None)


def test_a_proposal_never_replaces_the_owners_check(owner, agent):
    owner.goals.configure(check_command="make test")
    agent("goal", "propose-check", "true", code=1)
    said = agent("start-goal", "--goal-text", "Another", "--propose-check", "true")
    assert "The owner's check stays: make test" in said
    assert [goal.check_command for goal in owner.views.goals()] == ["make test"] * 2


@pytest.mark.parametrize(
    "command", ["make\nrm x", f"make{' ' * 99}; rm x", "make\x1b[8m x", "x" * 201]
)
def test_a_proposal_that_the_owner_could_misread_is_refused(owner, agent, command):
    agent("goal", "propose-check", command, code=1)
    assert owner.views.open_gates() == []


@pytest.mark.parametrize("done", [(), ("--done",)])
@pytest.mark.parametrize("meanwhile", ["nothing", "its turn is ended", "a peer takes the todo"])
def test_the_report_that_follows_a_question_is_kept(owner, bob, agent, meanwhile, done):
    owner.todos.add("Encode")
    agent("turn", "start")
    agent("gate", "ask", "--text", "Tabs or commas?")
    if meanwhile == "its turn is ended":
        agent("quota", "spend-slot")
    elif meanwhile == "a peer takes the todo":
        owner.gates.approve(2, "Commas")
        bob.turns.start()

    report = ("--evidence", "All but the separator", "--lesson", "Rows are lazy")
    agent("turn", "finish", "--todo-id", 1, *report, *done, code=len(done))

    assert owner.views.todo(1).status == "open"
    assert all(words in owner.views.brief(1) for words in report[1::2])
    assert owner.project.as_agent("ann").views.turn().settled_at is not None


def test_an_agent_that_only_asked_is_reminded_once_to_report(owner, alice):
    owner.todos.add("Encode")
    alice.turns.start()
    alice.gates.ask("Tabs or commas?")
    going = alice.conversation_loop.stop(may_continue=True)
    assert going.is_reminder
    assert "loopx turn finish --goal-id ledger --agent-id alice --todo-id todo_001" in going.brief
    assert alice.conversation_loop.stop(may_continue=True) is None


def test_evidence_on_a_finished_todo_is_corrected_by_adding_to_it(owner, loopx, agent):
    owner.todos.add("Encode")
    agent("turn", "start")
    agent("turn", "finish", "--evidence", "15 tests pass", "--done")
    again = loopx("turn", "finish", "--evidence", "14", "--done", env=AGENT, code=1)
    assert "loopx todo update todo_001 --evidence" in again.stderr

    agent("todo", "update", 1, "--evidence", "It is 14 tests")
    loopx("todo", "update", 1, "--evidence", "It is 0", "--agent-id", "eve", code=1)

    detail = owner.views.detail(1)
    said = [(piece.kind, piece.text) for piece in detail.evidence]
    assert said == [("correction", "It is 14 tests"), ("observation", "15 tests pass")]
    assert (detail.todo.status, owner.views.decision().quota.spent_slots) == ("done", 1)
    assert "It is 14 tests" in loopx("review-packet").stdout


def test_a_wrong_todo_is_replaced_as_the_skill_says(owner, agent):
    owner.todos.add("Encode as XML")
    agent("turn", "start")
    agent("todo", "supersede", "--text", "Encode as CSV", "--reason", "The goal says CSV")
    agent("turn", "finish", "--evidence", "Replaced it")
    assert "#1 Encode as XML was replaced (The goal says CSV)" in agent("turn", "start")


def test_the_owner_edits_and_drops_lessons(owner, loopx, agent):
    owner.todos.add("Encode")
    agent("turn", "start")
    agent("turn", "finish", "--evidence", "Began", "--lesson", "Use tabs", "--lesson", "Be \x1b[2J")
    loopx("lesson", "edit", 1, "--text", "Use commas")
    listed = loopx("lesson", "list").stdout
    assert "1 from ann, on #1, edited by you\n  Use commas" in listed
    assert "\x1b" not in listed
    loopx("lesson", "drop", 2)
    assert [each["text"] for each in loopx.json("lesson", "list")["lessons"]] == ["Use commas"]


def test_claude_code_is_allowed_every_command_that_its_skill_and_a_brief_name(
    owner, loopx, agent, folder
):
    loopx("install", "claude-code", "--execute")
    head, body = (folder / ".claude/skills/loopx/SKILL.md").read_text().split("\n---\n")
    owner.todos.add("Encode", check_command="true", description="x" * 9_000)
    words = body.partition("<!--")[0] + agent("turn", "start")
    named = re.findall(r"(?:^ +|`|: )loopx ([a-z-]+(?: [a-z][a-z-]*)?)", words, re.MULTILINE)
    assert len(set(named)) > 10
    assert {name for name in named if f"Bash(loopx {name}:*)" not in head} == set()
