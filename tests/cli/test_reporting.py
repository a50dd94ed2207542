"""What the commands say of a goal is what is so."""

import time

import pytest

from loopx_kernel import doctor
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_kernel.core.model.decision import Tally
from loopx_kernel.core.model.text import money
from tests.support.state import HOUR, refused


def test_a_dropped_todo_and_an_answered_gate_are_not_done(loopx, owner, alice):
    owner.completion.complete(owner.todos.add("Easy").id)
    owner.gates.approve(alice.gates.ask("May I?").id)
    alice.lifecycle.drop(alice.todos.add("Hard").id, "too hard")
    reason = "No todo is open: 1 done, 1 dropped."
    assert "1 done, 1 dropped, 1 gate answered" in loopx("status").stdout
    assert "1 todo was completed." in loopx("review-packet").stdout
    status = loopx.json("status")
    closed = {name: n for name, n in status["counts"].items() if n}
    assert (status["reason"], closed) == (reason, {"done": 1, "dropped": 1, "answered": 1})
    assert loopx.json("quota", "should-run")["reason"] == reason
    dropped = loopx.json("todo", "show", 3)
    assert (dropped["status"], dropped["done"]) == ("dropped", False)
    assert "Hard" not in loopx("todo", "list", "--status", "done").stdout
    assert "Hard" in loopx("todo", "list", "--stage", "done").stdout


def test_an_answered_gate_alone_is_no_finished_work(owner):
    owner.gates.approve(owner.gates.ask("May I?").id)
    assert owner.views.decision().reason == "The goal has no todos yet."


def test_an_agent_cannot_finish_the_owners_goal_by_dropping_a_todo(project, alice):
    alice.lifecycle.drop(alice.todos.add("Hard").id, "too hard")
    with refused(project, "owner_only"):
        alice.goals.finish()


def test_the_tally_follows_each_change_and_doctor_recounts_it(project, owner):
    first = owner.todos.add("First")
    second = owner.lifecycle.supersede(first.id, "Second")
    owner.lifecycle.drop(second.id)
    assert owner.views.decision().tally == Tally(dropped=1, superseded=1)
    owner.completion.complete(owner.lifecycle.reopen(second.id).id)
    assert owner.views.decision().reason == "Every todo is done."
    with project.writing():
        project.db.execute("UPDATE ending_counts SET todos = 7")
    (counts,) = (each for each in doctor.examine(project) if each.id == "counts")
    assert "ending_counts" in counts.detail
    project.as_owner().health.repair()
    assert owner.views.decision().tally == Tally(done=1, superseded=1)


def test_a_lapsed_lease_is_not_running_and_the_owners_own_todo_is_not_ready(owner, alice, clock):
    mine = owner.todos.add("Sign the contract", kind="owner")
    owner.leases.claim(mine.id)
    clock.advance(HOUR)
    for session in (owner, alice):
        assert session.views.decision().state == "waiting"
    status = owner.views.status()
    assert (status.next, [todo.id for todo in status.needs_owner]) == (None, [mine.id])
    alice.turns.start(owner.todos.add("Work").id)
    clock.advance(HOUR)
    decision = owner.views.decision()
    assert (decision.state, decision.tally.in_words) == ("ready", "1 for you, 1 lapsed")


def test_a_run_says_that_its_todo_was_dropped(owner):
    todo = owner.todos.add("Hard")
    run = owner.runs.queue(Work("Hard", (todo.number,)), RunSettings("codex", "codex"))
    owner.lifecycle.drop(todo.id)
    assert owner.run_views.step(run.id)[:2] == ("finished", "Its todos are closed: 1 dropped.")


def test_a_run_whose_engine_reports_no_cost_was_not_free(loopx, owner):
    worker = """echo 'LOOP_RESULT {"status": "done", "summary": "Did it"}'"""
    engine = ("--engine", "command", "--worker", worker, "--critic", "echo VERDICT: PASS")
    loopx("run", "--task", "Work", *engine)
    run = loopx.json("runs", "show")
    assert (run["cost"], run["tokens"], run["cycles"][0]["cost"]) == (None, None, None)
    with owner.project.writing():
        owner.project.db.update("runs", {"id": 1}, {"cost": 0.5})
    assert "$0.50+" in loopx("runs", "list").stdout
    assert loopx.json("runs", "show")["cost_is_partial"] is True


@pytest.mark.parametrize(
    ("costs", "said", "figure", "is_partial"),
    [
        ([None], "unknown", None, False),
        ([0], "$0.00", 0, False),
        ([0.5, 0.25], "$0.75", 0.75, False),
        ([0.5, None], "$0.50+", 0.5, True),
    ],
)
def test_a_cost_is_as_far_as_it_is_known(
    loopx, owner, alice, clock, costs, said, figure, is_partial
):
    clock.now = time.time()
    for cost in costs:
        alice.turns.start(owner.todos.add("Work").id)
        alice.turns.finish("Did it", done=True, cost=cost)
    owner.goals.configure(max_cost=5)
    assert f" {said}/$5.00" in loopx("status").stdout
    packet = loopx.json("review-packet")
    assert packet["packet"].endswith("turn." if figure is None else f" ({said}).")
    assert (packet["spend"]["cost"], "cost_is_partial" in packet["spend"]) == (figure, is_partial)
    assert loopx.json("status")["quota"].get("cost_is_partial", False) == is_partial
    (agent,) = owner.views.agents()
    assert (money(agent.cost, agent.has_cost), agent.has_tokens) == (said, False)


def test_parents_are_counted_apart_in_words_and_included_in_json(loopx, owner):
    owner.todos.add("Walls")
    owner.todos.add("Frame", parent=1)
    assert "1 ready, 1 parent" in loopx("status").stdout
    assert loopx.json("status")["counts"]["waiting"] == 1
    owner.gates.ask("May we build at all?")
    assert [need.unblocks for need in owner.inbox.digest(0).needs] == [1]
