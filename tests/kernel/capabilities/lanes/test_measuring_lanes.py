"""value-connectors, ml-experiment and benchmark: a judge's outcome decides what comes next."""

import shutil
from pathlib import Path

import pytest

from tests.support.git_repository import commit
from tests.support.lanes import start, write
from tests.support.state import refused

TIMINGS = Path(__file__).parent / "timings"
RESULTS = "baseline: a.csv\ncandidate: b.csv"
CONNECTION = {"connector": "the newsletter", "value": "Demand", "metric": "sign-ups a week"}


@pytest.fixture
def connection(project, owner, alice):
    steps = start(owner, "value-connectors", **CONNECTION, success=">= 50", kill="< 10")
    steps.do(alice, "plan", "reads: the list\nwrites: one mail a week\ncost: $5 a month")
    with refused(project, "gated"):
        steps.do(alice, "connect", "written: a mail")
    question = steps.approve().question
    assert all(part in question for part in ("demand", ">= 50", "< 10", "one mail a week"))
    steps.do(alice, "connect", "written: a mail")
    return steps


@pytest.mark.parametrize(
    ("measured", "measure", "disconnect", "gates"),
    [(80, "done", "dropped", 0), (3, "done", "open", 1), (20, "open", "open", 0)],
)
def test_the_measured_result_keeps_or_kills_a_connection(
    connection, owner, alice, measured, measure, disconnect, gates
):
    connection.do(alice, "measure", f"measured: {measured}; source: https://example.com/stats")
    assert (connection.measure.status, connection.disconnect.status) == (measure, disconnect)
    assert len(owner.views.open_gates()) == gates


def test_a_connection_cannot_start_without_a_kill_condition(project, owner):
    with refused(project, "missing_input"):
        start(owner, "value-connectors", **CONNECTION, success=">= 50")
    with refused(project, "invalid_input"):
        start(owner, "value-connectors", **CONNECTION, success=">= 50", kill="if it flops")


def save_runs(folder, gains, ms=100):
    for name, runs in ("a.csv", [(0, 100)] * len(gains)), ("b.csv", [(g, ms) for g in gains]):
        rows = [f"{seed},{70 + seed + gain},{cost}" for seed, (gain, cost) in enumerate(runs)]
        write(folder, name, "\n".join(["seed,accuracy,ms", *rows]))


@pytest.fixture
def experiment(owner):
    return start(owner, "ml-experiment", metric="accuracy", better="higher", guardrails="ms <= +5%")


def test_each_replication_is_held_to_a_wider_interval(experiment, owner, alice, folder):
    for gains in ([1, -1, 2], [1, -1, 2, 3, 2, 2, 3, 2, 3]):
        save_runs(folder, gains)
        experiment.do(alice, "run", RESULTS)
    assert "98.33% paired t interval over 9 seeds" in owner.views.open_gates()[0].question


def test_promotion_is_a_gate_that_quotes_the_interval(experiment, project, alice, folder):
    save_runs(folder, [2, 3, 2, 1, 2])
    assert experiment.do(alice, "run", RESULTS).judgment.startswith("promote: ")
    with refused(project, "gated"):
        experiment.do(alice, "promote", "promoted: v2")
    assert "+2 (+1.122 to +2.878, 95% paired t interval" in experiment.approve().question
    experiment.do(alice, "promote", "promoted: v2")


def test_a_breached_guardrail_ends_the_lane_with_no_gate(experiment, owner, alice, folder):
    save_runs(folder, [2, 3, 2, 1, 2], ms=130)
    experiment.do(alice, "run", RESULTS)
    assert experiment.promote.status == "dropped"
    assert "guardrail ms <= +5% is breached" in experiment.brief("run")
    assert owner.views.open_gates() == []


def test_unmatched_runs_are_refused(experiment, project, alice, folder):
    save_runs(folder, [2, 3, 2])
    write(folder, "b.csv", "seed,accuracy,ms\n0,99,100\n1,99,100\n9,99,100")
    with refused(project, "evidence_shape") as caught:
        experiment.do(alice, "run", RESULTS)
    assert "unmatched runs" in caught.value.message


def test_replicating_reopens_the_run_and_the_third_time_asks_the_owner(
    experiment, owner, alice, folder
):
    save_runs(folder, [2, -3, 1, 0, 2])
    for _ in range(3):
        assert alice.turns.start().decision.todo.number == experiment.run.number
        alice.turns.finish(RESULTS, done=True)
    assert not alice.turns.should_run().should_run
    assert "sent back 3 times" in experiment.approve().question
    assert (experiment.run.stage, experiment.promote.stage) == ("ready", "waiting")


def test_a_dropped_promotion_comes_back_if_a_reopened_run_earns_it(
    experiment, owner, alice, folder
):
    save_runs(folder, [-2, -3, -2])
    experiment.do(alice, "run", RESULTS)
    owner.lifecycle.reopen(experiment.run.number)
    save_runs(folder, [2, 2.1, 2])
    alice.leases.claim()
    experiment.do(alice, "run", RESULTS)
    assert (experiment.promote.status, experiment.promote.open_gates) == ("open", 1)


@pytest.mark.parametrize("tool", ["hyperfine", "pytest"])
def test_a_regression_becomes_a_todo_that_only_good_timings_close(tool, owner, alice, folder):
    steps, commits = start(owner, "benchmark"), []

    def measure(step, name):
        write(folder, "app.txt", name)
        commits.append(commit(folder, f"Measure {name}")[:10])
        shutil.copyfile(TIMINGS / f"{tool}-{name}.json", folder / "r.json")
        alice.leases.claim()
        completed = steps.do(alice, step, "results: r.json")
        (folder / "r.json").unlink()
        return completed.judgment

    measure("baseline", "before")
    judgment = measure("candidate", "slower")
    assert judgment.startswith("regression: ") and "{} -> {}".format(*commits) in judgment
    assert measure("recover", "slower").endswith("is open again.")
    assert measure("recover", "again").startswith("noise: ")
    assert steps.progress.open_todos == []


def test_noise_makes_no_todo_and_only_a_summary_is_kept(owner, alice, folder):
    steps, head = start(owner, "benchmark"), commit(folder, "Start")
    for step, name in ("baseline", "before"), ("candidate", "again"):
        shutil.copyfile(TIMINGS / f"hyperfine-{name}.json", folder / "r.json")
        steps.do(alice, step, "results: r.json")
    assert steps.recover.status == "dropped"
    assert f"hyperfine at {head[:10]}: 'export' 21.53 ms (12 runs)" in steps.brief("baseline")


def test_a_replication_cannot_leave_out_the_seeds_that_went_badly(
    experiment, project, alice, folder
):
    save_runs(folder, [2, 2.1, 2, -3, -2])
    assert experiment.do(alice, "run", RESULTS).judgment.startswith("replicate: ")
    save_runs(folder, [2, 2.1, 2])
    alice.leases.claim()
    with refused(project, "evidence_shape") as caught:
        experiment.do(alice, "run", RESULTS)
    assert "seed 3 was in the last round" in caught.value.message


def test_the_baselines_timings_cannot_stand_in_for_the_changes(project, owner, alice, folder):
    steps = start(owner, "benchmark")
    commit(folder, "Start")
    for name in "a.json", "b.json":
        shutil.copyfile(TIMINGS / "hyperfine-before.json", folder / name)
    steps.do(alice, "baseline", "results: a.json")
    with refused(project, "evidence_shape") as caught:
        steps.do(alice, "candidate", "results: b.json")
    assert "the baseline's own timings" in caught.value.message
