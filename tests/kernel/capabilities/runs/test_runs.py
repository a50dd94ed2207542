import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import Project, Refusal, Session
from loopx_kernel.capabilities.runs.records import Outcome, RunSettings, Work
from loopx_kernel.capabilities.runs.rules import MAX_LIVE_RUNS, resume_time
from loopx_kernel.core.model.records import Successor
from loopx_tui.services.queueing import Order, request
from tests.support.state import DAY, refused

CODEX = RunSettings("codex", "claude", model="quick")
FORMAT_1 = Path(__file__).parents[3] / "formats/format-1.db.gz"
SANDBOXED = ("codex", "claude")
COMMAND = RunSettings("command", "command", worker="true", critic="true")


@pytest.fixture
def run(owner):
    owner.todos.add("Write the encoder")
    return owner.runs.move(owner.runs.queue(Work("All"), CODEX).id, "running")


def test_an_agent_queues_nothing_until_the_owner_opens_the_project(project, owner, alice):
    with refused(project, "runs_not_open"):
        request(alice, Order(task="Add a flag"))
    with refused(project, "owner_only"):
        alice.runs.open_to_agents(CODEX, SANDBOXED)

    owner.runs.open_to_agents(CODEX, SANDBOXED)
    queued = request(alice, Order(plan="# Flags\n- [ ] Add it\n- [ ] Document it"), max_cycles=5)
    assert (queued.title, queued.settings) == ("Flags", CODEX._replace(max_cycles=5))
    assert owner.runs.next_step(queued.id).todo.title == "Add it"
    assert owner.cycles.begin(queued, 1, "tree").plan_text.startswith("# Flags")
    with refused(project, "invalid_number"):
        request(alice, Order(task="Add a flag"), max_cycles=11)
    with refused(project, "owner_only"):
        alice.runs.queue(Work("Mine"), COMMAND)

    owner.runs.open_to_agents(None)
    assert owner.run_views.run(queued.id).state == "cancelled"
    with refused(project, "runs_not_open"):
        request(alice, Order(task="Add a flag"))


def test_two_plans_that_share_a_step_each_get_their_own(owner, alice):
    owner.runs.open_to_agents(CODEX, SANDBOXED)
    request(alice, Order(plan="# Export\n- [ ] Write the tests"))
    owner.completion.complete(1)
    second = request(alice, Order(plan="# Import\n- [ ] Write the tests"))
    assert owner.runs.next_step(second.id).todo.number == 2


@pytest.mark.parametrize("settings", [COMMAND, RunSettings("codex", "opencode")])
def test_a_project_opens_only_on_sandboxed_engines(project, owner, settings):
    with refused(project, "unsandboxed_engine"):
        owner.runs.open_to_agents(settings, SANDBOXED)


def test_an_engine_has_no_sandbox_unless_it_is_said_to(project, owner):
    with refused(project, "unsandboxed_engine"):
        owner.runs.open_to_agents(CODEX)


@pytest.mark.parametrize("engine", ["codex", "claude", "opencode", "command"])
def test_an_opening_from_format_1_lets_agents_use_only_a_sandboxed_engine(tmp_path, engine):
    store = tmp_path / "old/.loopx/state.db"
    store.parent.mkdir(parents=True)
    store.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    with closing(sqlite3.connect(store)) as db, db:
        settings = json.dumps(RunSettings("codex", engine)._asdict())
        db.execute("UPDATE run_opening SET settings = ?", [settings])

    with Project.open(tmp_path / "old") as project:
        agent = project.as_agent("alice", project.as_owner().goals.start("Anew").id)
        if engine in SANDBOXED:
            assert agent.runs.request(Work("All")).settings.critic_engine == engine
        else:
            with refused(project, "unsandboxed_engine"):
                agent.runs.request(Work("All"))


def test_an_agent_cancels_only_its_own_runs_and_serves_none(project, owner, alice, bob, run):
    owner.runs.open_to_agents(CODEX, SANDBOXED)
    own = request(alice, Order(task="Add a flag"))
    for forbidden in (
        lambda: alice.runs.cancel(run.id),
        lambda: bob.runs.cancel(own.id),
        lambda: alice.runs.move(own.id, "finished"),
        lambda: alice.cycles.begin(own, 1, "tree"),
        lambda: alice.cycles.critic(own),
    ):
        with refused(project, "owner_only"):
            forbidden()
    assert alice.runs.cancel(own.name).state == "cancelled"
    assert owner.runs.move(own.id, "running").state == "cancelled"


def test_a_project_runs_one_run_at_a_time_and_queues_a_bounded_number(project, owner, run):
    with project.writing():
        queued = [owner.runs.queue(Work("More"), CODEX) for _ in range(MAX_LIVE_RUNS - 1)]
    with refused(project, "project_busy"):
        owner.runs.move(queued[0].id, "running")
    with refused(project, "too_many_runs"):
        owner.runs.queue(Work("One too many"), CODEX)


def test_ending_a_cycle_twice_charges_once(owner, run):
    cycle = owner.cycles.begin(run, 1, "tree").cycle
    for _ in range(2):
        owner.cycles.end(run, cycle, Outcome("fail", "no", tokens=500, cost=0.25))
    budget, run = owner.views.decision().quota.budget, owner.run_views.run()
    assert (budget.turns, budget.tokens, budget.cost) == (1, 500, 0.25)
    assert (run.cycles, run.tokens, run.cost) == (1, 500, 0.25)


def test_a_pass_does_not_complete_code_that_has_changed_since(owner, run, folder):
    """Failure case: A verdict about other code."""
    cycle = owner.cycles.begin(run, 1, "tree").cycle
    Session(owner.project, owner.cycles.holder(run)).evidence.report(1, observation="Wrote it")
    Session(owner.project, owner.cycles.critic(run)).evidence.verdict(1, True, "PASS")
    (folder / "encoder.py").write_text("edited after the verdict")

    assert "changed since #1 was reviewed" in owner.cycles.end(run, cycle, Outcome("pass")).notes
    assert owner.views.todo(1).status == "open"


def test_a_pass_that_no_critic_gave_completes_nothing(owner, run):
    """Failure case: The author reviews itself."""
    cycle = owner.cycles.begin(run, 1, "tree").cycle
    holder = Session(owner.project, owner.cycles.holder(run))
    holder.evidence.report(1, observation="Wrote it")
    with pytest.raises(Refusal, match="cannot review"):
        holder.evidence.verdict(1, True, "PASS")

    assert owner.cycles.end(run, cycle, Outcome("pass")).result == "no_verdict"
    assert owner.views.todo(1).status == "open"


def test_a_cycle_whose_lease_went_to_a_peer_stops_and_still_settles(
    project, owner, bob, run, clock
):
    cycle = owner.cycles.begin(run, 1, "tree").cycle
    clock.advance(DAY / 3)
    bob.leases.claim(1)
    with refused(project, "todo_lease_conflict"):
        owner.cycles.keep_alive(run, cycle)
    owner.cycles.end(run, cycle, Outcome("interrupted", "Lost it", tokens=9))
    assert (owner.views.todo(1).holder, owner.views.decision().quota.budget.tokens) == ("bob", 9)


def end_cycles(owner, run, *results):
    for result in results:
        owner.cycles.end(run, owner.cycles.begin(run, 1, "tree").cycle, Outcome(result, "Ended"))
    return owner.runs.next_step(run.id).state


def test_a_runner_that_keeps_crashing_asks_the_owner_whose_answer_starts_the_count_again(
    owner, run
):
    assert end_cycles(owner, run, *["crashed"] * 3) == "waiting"
    [gate] = owner.views.open_gates()
    assert (gate.kind, "the runner died" in gate.question) == ("stuck", True)
    owner.gates.approve(gate.number)
    assert end_cycles(owner, run, *["crashed"] * 2) == "running"


def test_crashes_use_up_none_of_a_todos_cycles(owner, run):
    assert end_cycles(owner, run, *["crashed", "crashed", "worker_failed"] * 2) == "running"
    assert end_cycles(owner, run, "worker_failed") == "waiting"
    assert [gate.kind for gate in owner.views.open_gates()] == ["out_of_cycles"]


def test_a_rate_limit_after_real_work_is_charged_but_is_no_failure(owner, run):
    for _ in range(4):
        cycle = owner.cycles.begin(run, 1, "tree").cycle
        owner.cycles.end(run, cycle, Outcome("rate_limited", "429", checkpoint="tree", tokens=5))
    assert (cycle.number, owner.views.open_gates()) == (1, [])
    assert owner.views.decision().quota.spent_slots == 4


def test_a_reset_time_can_neither_spin_nor_stall_a_run():
    assert resume_time(0, 1, in_a_row=9) == 512
    assert resume_time(0, 365 * DAY, in_a_row=0) == 8 * DAY
    assert resume_time(100, 50, in_a_row=0) == 130


def test_the_latest_checkpoints_are_wanted_and_any_that_the_owner_may_go_back_to(
    owner, run, monkeypatch
):
    monkeypatch.setattr("loopx_kernel.capabilities.runs.rules.KEPT_CYCLES", 2)
    for title in ("Old", "Lately", "Strayed"):
        owner.todos.add(title)
    strayed = Outcome("trespass", trespasses=("a",))
    for number, outcome in enumerate(
        [Outcome("fail"), Outcome("fail"), Outcome("fail"), strayed], 1
    ):
        cycle = owner.cycles.begin(run, number, f"before {number}").cycle
        owner.cycles.end(run, cycle, outcome._replace(checkpoint=f"after {number}"))
    for number in (2, 3):
        owner.lifecycle.drop(number, "No longer needed")
    owner.cycles.record_restore(run, "before 1", "undo")

    kept = {f"{when} {number}" for when in ("before", "after") for number in (1, 3, 4)}
    assert owner.run_views.wanted_checkpoints() == {*kept, "undo"}


def test_a_review_of_one_workers_work_is_for_none_of_the_runners_workers(owner, run):
    cycle = owner.cycles.begin(run, 1, "tree", "runner/2").cycle
    owner.cycles.end(run, cycle, Outcome("interrupted", "Enough."))
    done = owner.completion.complete(
        1, "Finished it", successors=[Successor("Review", review=True)]
    )
    assert done.successors[0].excluded == ("runner",)
