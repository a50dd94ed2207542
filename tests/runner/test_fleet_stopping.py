"""With several workers: stopping, crashing, suspending and rate limits."""

import json
import os
import signal
import time

import pytest

from tests.runner.agents import eventually, results, survivors
from tests.runner.fleet import HANGS, ONCE_TOLD, WRITES, once_begun, results_by_todo

THREE = (1, 2, 3)
GOES_ON = f'test -s "begun$todo" && {WRITES}'
LIMITED = "echo 'Error 429: try again in 90 minutes' >&2; exit 1"


@pytest.fixture
def clock():
    """The real one, since the runner is another process."""
    return time.time


@pytest.fixture
def at_work(background, fleet):
    """Three workers in mid-cycle. Returns their runner and their processes."""
    for _ in THREE:
        fleet.add(HANGS, GOES_ON)
    process = background("run", "--json", "--jobs", 3, *fleet.flags, process_group=0)
    return process, fleet.hanging(*THREE)


def ending_of(process):
    return json.loads(process.communicate(timeout=60)[0])


def turns(owner):
    quota = owner.views.decision().quota
    return quota.spent_slots, quota.unsettled_slots


@pytest.mark.parametrize(
    ("stop", "state"),
    [
        (lambda loopx, process: loopx("runs", "cancel"), "cancelled"),
        (lambda loopx, process: loopx("pause"), "stopped"),
        (lambda loopx, process: loopx("gate", "ask", "--text", "All stop?"), "stopped"),
        (lambda loopx, process: process.send_signal(signal.SIGINT), "cancelled"),
    ],
    ids=["cancel", "pause", "a gate over the goal", "ctrl-c"],
)
def test_stopping_ends_every_worker_and_keeps_its_work(loopx, owner, at_work, stop, state):
    process, pids = at_work
    stop(loopx, process)
    ended = ending_of(process)
    assert (ended["state"], results(ended)) == (state, ["interrupted"] * 3)
    assert (survivors(pids), turns(owner)) == ([], (3, 0))
    for number in THREE:
        assert f"begun{number}" in loopx("todo", "diff", number).stdout


def test_stopping_one_todo_ends_its_worker_alone(owner, fleet, at_work):
    owner.lifecycle.block(2, "Not now")
    eventually(lambda: len(owner.run_views.workers()) == 2)
    assert survivors(at_work[1]) == fleet.hanging(1, 3)


def test_a_killed_runner_leaves_no_process_and_the_next_goes_on_from_every_workers_files(
    loopx, owner, fleet, at_work
):
    process, pids = at_work
    process.kill()
    eventually(lambda: not survivors(pids))
    assert loopx.json("runs", "show")["state"] == "crashed"

    ended = loopx.json("run", *fleet.flags)
    assert (ended["state"], results(ended)) == ("finished", ["pass"] * 3)
    assert results(loopx.json("runs", "show", 1)) == ["crashed"] * 3
    assert (turns(owner), len(fleet.landed())) == ((6, 0), 6)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_no_worker_works_on_while_the_runner_is_suspended(loopx, owner, fleet, at_work, number):
    process, pids = at_work
    process.send_signal(number)
    os.waitpid(process.pid, os.WUNTRACED)
    eventually(lambda: not survivors(pids))
    if number == signal.SIGTSTP:  # It has let go of the store and of its todos.
        assert loopx.json("runs", "show")["state"] == "suspended"
        assert turns(owner) == (3, 0)
        owner.goals.configure(max_turns=10)
    process.send_signal(signal.SIGCONT)

    ended = ending_of(process)
    assert results_by_todo(ended) == {number: ["interrupted", "pass"] for number in THREE}
    assert len(fleet.landed()) == 6


def test_ctrl_c_ends_a_set_up_and_no_turn_is_paid_for(background, owner, fleet):
    fleet.add()
    setup = f"OUT={fleet.folder}; todo=0; {HANGS}"
    process = background("run", "--json", "--jobs", 2, "--setup", setup, *fleet.flags)
    pids = fleet.hanging(0)
    process.send_signal(signal.SIGINT)
    assert (ending_of(process)["state"], survivors(pids), turns(owner)) == ("cancelled", [], (0, 0))


def test_a_failed_sign_in_lets_paid_work_finish_and_land_and_starts_no_more(
    background, owner, fleet
):
    fleet.add(f"{once_begun(2)}; echo 'Error: 401 Unauthorized' >&2; exit 1")
    fleet.add(f"{ONCE_TOLD}; {WRITES}")
    fleet.add()
    process = background("run", "--json", "--jobs", 2, *fleet.flags)
    eventually(lambda: len(fleet.order) == 2 and len(owner.run_views.workers()) == 1)
    fleet.go()
    assert (ending_of(process)["state"], fleet.landed()) == ("failed", {"file2"})
    assert sorted(fleet.order) == [1, 2]


def test_a_rate_limit_holds_every_worker_of_that_engine_and_counts_once(background, owner, fleet):
    owner.goals.start("More", "other")
    for _ in THREE:
        fleet.add(f"{once_begun(*THREE)}; {LIMITED}")
    fleet.add()
    fleet.add(goal="other")

    def is_held(number):
        runs = [run for run in owner.run_views.live() if run.id == number]
        return runs and runs[0].state == "waiting"

    for number, goal in enumerate(("ledger", "other"), 1):
        background("run", "--goal-id", goal, "--jobs", 3, *fleet.flags)
        eventually(lambda number=number: is_held(number))
        assert "Rate limited" in owner.run_views.run(number).reason
    assert (sorted(fleet.order), owner.run_views.run(1).rate_limits) == ([*THREE], 1)


@pytest.mark.parametrize(("end", "first"), [("kill", "crashed"), ("terminate", "interrupted")])
def test_a_restarted_daemon_goes_on_with_every_workers_files(background, loopx, fleet, end, first):
    for _ in range(2):
        fleet.add(HANGS, GOES_ON)
    loopx("run", "--queue", "--jobs", 2, *fleet.flags)
    daemon = background("daemon")
    pids = fleet.hanging(1, 2)

    getattr(daemon, end)()
    daemon.wait()
    eventually(lambda: not survivors(pids))
    loopx("daemon", "--until-idle")

    shown = loopx.json("runs", "show")
    assert (shown["state"], results(shown)) == ("finished", [first, first, "pass", "pass"])


def test_ctrl_c_ends_the_check_of_a_merge_and_the_next_run_lands_it_with_no_turn(
    background, loopx, owner, fleet
):
    hangs = f'OUT={fleet.folder}; todo=0; [ -e "$OUT/go" ] && exit; {HANGS}'
    owner.goals.configure(check_command=f"if [ -e file1 -a -e file2 ]; then {hangs}; fi")
    for _ in range(2):
        fleet.add(f"{once_begun(1, 2)}; {WRITES}")
    process = background("run", "--json", "--jobs", 2, *fleet.flags)
    pids = fleet.hanging(0)
    process.send_signal(signal.SIGINT)
    assert (ending_of(process)["state"], survivors(pids)) == ("cancelled", [])

    fleet.go()
    ended = loopx.json("run", *fleet.flags)
    assert (ended["state"], results(ended), fleet.landed()) == ("finished", [], {"file1", "file2"})
