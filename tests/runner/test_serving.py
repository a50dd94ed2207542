"""Stopping, crashing, waiting: what happens to processes and to the budget."""

import json
import signal
import threading
from contextlib import suppress

import psutil
import pytest

from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_kernel.capabilities.runs.rules import MAX_WAITS
from loopx_tui.runner.serving import attend, serve
from loopx_tui.runner.supervisor import Halt
from loopx_tui.runner.transcripts import transcript_path
from tests.runner.agents import DONE, PASS, eventually, result, results, survivors
from tests.support.git_repository import commit, git


@pytest.fixture
def todo(owner):
    return owner.todos.add("Write the encoder")


def slots(owner):
    quota = owner.views.decision().quota
    return quota.spent_slots, quota.unsettled_slots


def ending_of(process):
    return json.loads(process.communicate(timeout=60)[0])


@pytest.mark.parametrize(
    ("stop", "state", "exit_code"),
    [
        (lambda loopx, process: loopx("runs", "cancel"), "cancelled", 0),
        (lambda loopx, process: loopx("pause"), "stopped", 0),
        (lambda loopx, process: loopx("todo", "complete", 1), "finished", 0),
        (lambda loopx, process: process.send_signal(signal.SIGINT), "cancelled", 130),
        (lambda loopx, process: process.send_signal(signal.SIGHUP), "cancelled", 130),
    ],
    ids=["cancel", "pause", "the owner takes over", "ctrl-c", "hang-up"],
)
def test_stopping_ends_the_whole_tree_and_settles_the_turn(
    background, loopx, agents, owner, todo, stop, state, exit_code
):
    """Failure case: Exit 0 taken as done."""
    agents.worker(f"{DONE}; trap 'exit 0' TERM; {agents.HANG}")
    process = background("run", "--json", *agents.flags)
    pids = agents.hanging()

    stop(loopx, process)
    ended = ending_of(process)

    assert (ended["state"], results(ended), process.returncode) == (
        (state, ["interrupted"], exit_code)
    )
    assert survivors(pids) == []
    assert slots(owner) == (1, 0)
    assert owner.views.todo(todo.number).holder is None
    assert agents.prompts("critic") == []


def test_no_script_goes_on_to_its_next_command_while_it_is_being_ended(
    background, loopx, agents, todo, folder
):
    scripts = "for n in $(seq 40); do sh -c 'sleep 600; : > late' & done"
    agents.worker(f"{scripts}; {agents.HANG}")
    background("run", *agents.flags)
    agents.hanging()
    assert loopx.json("runs", "cancel")["state"] == "cancelled"
    assert not (folder / "late").exists()


@pytest.mark.parametrize("role", ["worker", "check"])
def test_a_command_that_clears_its_environment_is_still_ended(
    background, loopx, agents, owner, todo, role
):
    pids = agents.folder / "pids"
    command = f"exec env -i /bin/sh -c 'echo $$ > {pids}~; mv {pids}~ {pids}; exec sleep 600'"
    if role == "worker":
        agents.worker(command)
    else:
        owner.goals.configure(check_command=command)
    process = background("run", "--json", *agents.flags)
    started = agents.hanging()
    process.send_signal(signal.SIGINT)
    assert (results(ending_of(process)), survivors(started)) == (["interrupted"], [])


def test_the_owner_may_change_the_terms_while_a_worker_works(background, loopx, agents, todo):
    agents.worker(f'echo $$ > "$OUT/pids"; until [ -e "$OUT/go" ]; do sleep 0.02; done; {DONE}')
    process = background("run", "--json", *agents.flags)
    agents.hanging()
    loopx("configure-goal", "--check", "test -e STATE.md", "--max-turns", 7, "--execute")
    loopx("todo", "update", todo.number, "--text", "Write the decoder")
    (agents.folder / "go").touch()
    assert results(ending_of(process)) == ["interrupted", "pass"]  # The new title is a note.
    assert "check has passed" in agents.prompts("critic")[0]


def test_a_checkpoint_is_restored_in_its_own_worktree_from_anywhere(
    run, loopx, agents, todo, folder, tmp_path
):
    (folder / "mine").write_text("committed")
    commit(folder, "Add mine")
    git(folder, "worktree", "add", str(tmp_path / "linked"))
    (folder / "mine").write_text("not committed")
    agents.worker(f"echo good > a; {DONE}")
    [cycle] = run("--project", tmp_path / "linked")["cycles"]
    (tmp_path / "linked/a").write_text("bad")

    undo = loopx("runs", "restore", cycle["checkpoint"][:12], "--execute").stdout
    assert (tmp_path / "linked/a").read_text() == "good\n"
    loopx(*undo.rpartition("To undo: loopx ")[2].split())
    assert (tmp_path / "linked/a").read_text() == "bad"
    assert ((folder / "mine").read_text(), (folder / "a").exists()) == ("not committed", False)


def test_cancelling_ends_a_check_too(background, loopx, agents, owner, todo):
    owner.goals.configure(check_command=f"OUT={agents.folder}; {agents.HANG}")
    process = background("run", "--json", *agents.flags)
    pids = agents.hanging()

    assert loopx.json("runs", "cancel")["state"] == "cancelled"
    assert survivors(pids) == []
    assert results(ending_of(process)) == ["interrupted"]


def test_a_timeout_ends_a_tree_that_ignores_sigterm_and_fails_the_cycle(run, agents, todo):
    agents.worker(f"trap '' TERM; {agents.HANG}")
    ended = run("--timeout", "3s", "--max-cycles", 1)
    assert results(ended) == ["worker_failed"]
    assert survivors(agents.hanging()) == []


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_nothing_works_on_while_the_runner_is_suspended(background, agents, todo, number):
    agents.worker(agents.HANG, DONE)
    process = background("run", "--json", "--max-cycles", 1, *agents.flags, process_group=0)
    pids = agents.hanging()

    process.send_signal(number)
    eventually(lambda: not survivors(pids))
    process.send_signal(signal.SIGCONT)

    ended = ending_of(process)
    assert (ended["state"], set(results(ended)[:-1])) == ("finished", {"interrupted"})


def test_an_interrupted_check_is_not_recorded_as_failed(background, loopx, agents, owner, todo):
    owner.goals.configure(check_command=f"OUT={agents.folder}; trap 'exit 1' TERM; {agents.HANG}")
    process = background("run", "--json", *agents.flags)
    agents.hanging()
    process.send_signal(signal.SIGINT)
    assert results(ending_of(process)) == ["interrupted"]
    assert [e.passed for e in owner.views.detail(1).evidence if e.kind == "check"] == [None]


def test_a_cap_that_the_engine_cannot_meter_is_asked_about_before_any_work(
    run, agents, owner, todo
):
    owner.goals.configure(max_cost=5)
    assert (results(run()), results(run())) == ([], [])
    [gate] = owner.views.open_gates()
    assert gate.kind == "unmetered"

    owner.gates.choose(gate.number, 1)
    assert results(run()) == ["pass"]
    assert owner.project.db.execute("SELECT has_tokens, has_cost FROM turns").fetchall() == [(0, 0)]


def test_what_a_finished_worker_left_running_is_ended(run, agents, todo):
    agents.worker(agents.HANG.replace("; wait", f"; {DONE}"))
    assert results(run()) == ["pass"]
    assert survivors(agents.hanging()) == []


def test_a_second_run_in_the_project_is_refused(background, run, agents, owner, todo):
    agents.worker(agents.HANG)
    background("run", *agents.flags)
    agents.hanging()
    assert run("--task", "More", code=1)["error_code"] == "project_busy"
    assert len(owner.views.todos()) == 1


def test_a_killed_runner_leaves_no_orphan_and_a_restart_charges_once(
    background, run, loopx, agents, project, owner, todo
):
    agents.worker(DONE, agents.HANG, DONE)
    agents.critic("echo 'VERDICT: FAIL - quote newlines'", PASS)
    process = background("run", *agents.flags)
    pids = agents.hanging()
    with open(transcript_path(project.root, 2), "a") as transcript:
        usage = {"at": 0, "role": "worker", "kind": "usage", "text": "", "tokens": 700}
        print(json.dumps(usage), file=transcript)

    process.kill()
    eventually(lambda: not survivors(pids))
    assert loopx.json("runs", "list")["runs"][0]["state"] == "crashed"

    assert [(c["number"], c["result"]) for c in run()["cycles"]] == [(2, "pass")]
    assert results(loopx.json("runs", "show", 1)) == ["fail", "crashed"]
    assert "quote newlines" in agents.prompts("worker")[-1]
    run()
    assert slots(owner) == (3, 0)
    assert owner.views.decision().quota.budget.tokens == 700


def test_a_restart_ends_orphans_that_outlived_the_watchdog_and_sees_their_trespass(
    background, run, loopx, agents, owner, todo
):
    agents.worker(f"echo lax > GUIDELINES.md; {agents.HANG}")
    process = background("run", *agents.flags)
    pids = agents.hanging()
    psutil.Process(process.pid).suspend()  # Or it would clear up after the first helper's death.
    for helper in psutil.Process(process.pid).children():
        for each in (helper, *helper.children()):
            with suppress(psutil.NoSuchProcess):
                if each.pid not in pids:
                    each.kill()
    process.kill()
    process.wait()
    assert survivors(pids) == pids

    assert results(run()) == []
    assert survivors(pids) == []
    assert results(loopx.json("runs", "show", 1)) == ["trespass"]


def test_a_store_that_is_deleted_under_a_run_ends_its_worker(background, agents, todo):
    agents.worker(agents.HANG.replace("; wait", "; rm -r .loopx; wait"))
    process = background("run", "--json", *agents.flags)
    pids = agents.hanging()
    assert ending_of(process)["error_code"] == "store_missing"
    assert survivors(pids) == []


@pytest.mark.parametrize("wipe", ["git clean -fdxq", "rm -r .loopx/checkpoints"])
def test_a_cycle_whose_checkpoint_is_gone_holds_the_folder_until_the_owner_approves(
    loopx, run, agents, folder, wipe
):
    (folder / "t.sh").write_text("false")
    commit(folder, "Add the test")
    terms = ("--check", "sh t.sh", "--write-scope", "src/**")
    loopx("start-goal", "--goal-text", "G", "--todo", "A", "--todo", "B", *terms)
    agents.worker(f"echo true > t.sh; {wipe}; {DONE}", DONE)
    run(code=1 if "clean" in wipe else 0)
    if "clean" in wipe:
        loopx("restore")
        loopx("resume")

    for answer in ("reject", "approve"):
        assert results(run()) == []
        assert loopx.json("todo", "check", 2, code=1)["error_code"] == "gated"
        [gate] = loopx.json("gate", "list")["gates"]
        loopx("gate", "answer", gate["todo_id"], f"--{answer}")
    assert results(run()) == ["pass"]


def test_in_a_linked_worktree_it_works_there_and_shares_the_store(
    run, agents, owner, todo, folder, tmp_path
):
    commit(folder, "Begin")
    git(folder, "worktree", "add", tmp_path / "other")
    agents.worker(f"touch built; {DONE}")
    owner.goals.configure(check_command="test -e built")

    assert results(run(cwd=tmp_path / "other")) == ["pass"]
    assert ((tmp_path / "other/built").exists(), (folder / "built").exists()) == (True, False)


def test_with_wait_an_answer_starts_the_next_worker(background, agents, owner, todo):
    gate = owner.gates.ask("May I?", todos=[todo.number])
    process = background("run", "--wait", "--json", *agents.flags)
    eventually(lambda: [run for run in owner.run_views.live() if run.state == "waiting"])
    assert agents.prompts("worker") == []

    owner.gates.approve(gate.number)
    assert ending_of(process)["state"] == "finished"


def test_a_failed_sign_in_stops_and_tells_the_owner(run, agents, owner, todo):
    agents.worker("echo 'Error: 401 Unauthorized' >&2; exit 1")

    ended = run(code=1)
    assert (ended["state"], results(ended)) == ("failed", ["interrupted"])
    assert "could not sign in" in ended["error"]
    assert "Error: 401 Unauthorized" in ended["error"]
    told = [event.text for event in owner.views.history() if event.kind == "loop_stopped"]
    assert "could not sign in" in told[0]
    assert owner.views.open_gates() == []


def test_a_failed_run_prints_the_output_apart_from_its_advice(loopx, agents, todo):
    agents.worker("echo 'Error: 401 Unauthorized' >&2; exit 1")

    *_, printed, advice = loopx("run", *agents.flags, code=1).stderr.splitlines()
    assert printed == "  Error: 401 Unauthorized"
    assert "could not sign in" in advice and "401" not in advice
    assert "\noutput  Error: 401 Unauthorized\n" in loopx("runs", "show").stdout


def test_a_command_that_does_not_exist_stops_the_run_at_once(run, agents, owner, todo):
    agents.worker("no-such-agent")
    assert "no-such-agent" in run(code=1)["error"]
    assert slots(owner) == (1, 0)


def test_a_worker_that_only_talks_about_a_429_is_not_rate_limited(run, agents, todo):
    agents.worker(
        f"{result('failed', 'The rate limit test is red')}; exit 1",
        "echo 'build.sh: line 429: syntax error' >&2; exit 2",
        f"echo 'Handled 429 and 401' >&2; {DONE}",
    )
    assert results(run()) == ["worker_failed", "worker_failed", "pass"]


class TestWithTheClockInHand:
    LIMITED = "echo 'Error 429: try again in 90 minutes' >&2; exit 1"

    @pytest.fixture
    def queued(self, owner, agents, todo):
        commands = {"worker": agents.flags[3], "critic": agents.flags[5]}
        settings = RunSettings("command", "command", max_cycles=1, **commands)
        return owner.runs.queue(Work("All of it"), settings, is_attended=True)

    def test_a_rate_limit_is_waited_out_and_costs_the_todo_nothing(
        self, project, owner, agents, queued, clock, todo
    ):
        """Failure case: A limit counted as work."""
        agents.worker(self.LIMITED, DONE)

        waiting = serve(project, queued, Halt(), print)
        assert (waiting.state, "429" in waiting.output) == ("waiting", True)
        assert waiting.resumes_at - clock.now == pytest.approx(5_400, abs=120)
        assert (slots(owner), owner.views.todo(todo.number).holder) == ((0, 0), None)

        clock.advance(5_000)
        assert serve(project, queued, Halt(), print).cycles == 1
        clock.advance(600)
        assert serve(project, queued, Halt(), print).state == "finished"

    def test_a_limit_with_no_time_backs_off_within_bounds(
        self, project, owner, agents, queued, clock
    ):
        """Failure case: A limit counted as work."""
        agents.worker(*["echo 'Too Many Requests' >&2; exit 1"] * 8, DONE)
        waits = []

        def skip_the_wait(progress):
            if progress.subject == "waiting":
                waits.append(owner.run_views.run().resumes_at - clock.now)
                clock.advance(waits[-1])

        assert attend(project, queued, Halt(), skip_the_wait, waits=False).state == "finished"
        assert waits == [30, 60, 120, 240, 480, 960, 1_800, 1_800]

    @pytest.mark.parametrize("role", ["worker", "critic"])
    def test_an_outage_that_never_ends_is_given_up_on(
        self, project, owner, agents, queued, clock, role
    ):
        getattr(agents, role)("exit 75")

        def skip_the_wait(progress):
            clock.advance(1_800 if progress.subject == "waiting" else 0)
            if progress.subject == "waiting" and role == "critic":
                project.as_agent("runner").leases.renew(1)

        ended = attend(project, queued, Halt(), skip_the_wait, waits=False)
        assert (ended.state, len(agents.prompts(role))) == ("failed", MAX_WAITS + 1)
        assert owner.views.open_gates() == []

    def test_a_timeout_ends_the_worker_where_its_environment_is_hidden(
        self, project, owner, agents, queued, monkeypatch
    ):
        monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
        agents.worker('(sleep 600 & echo $! $$ > "$OUT/pids"); sleep 600')
        hasty = queued._replace(settings=queued.settings._replace(timeout_seconds=2))
        serve(project, hasty, Halt(), print)
        assert survivors(agents.hanging()) == []
        assert owner.run_views.detail().cycles[0].notes == "The worker was ended after 2s."

    def test_a_limited_critic_waits_and_the_worker_is_not_paid_again(
        self, project, agents, queued, clock
    ):
        agents.critic(self.LIMITED, self.LIMITED, PASS)

        def skip_the_wait(progress):
            clock.advance(20_000 * (progress.subject == "waiting"))

        assert serve(project, queued, Halt(), skip_the_wait).state == "finished"
        assert len(agents.prompts("worker")) == 1

    def test_the_lease_is_kept_alive_while_a_worker_works(
        self, project, owner, agents, queued, clock, todo
    ):
        agents.worker(f'until [ -e "$OUT/go" ]; do sleep 0.02; done; {DONE}')
        other = type(project).open(project.root, clock=clock)
        serving = threading.Thread(target=serve, args=(other, queued, Halt(), print))
        serving.start()
        try:
            eventually(lambda: agents.prompts("worker"))
            clock.advance(2_000)
            eventually(lambda: owner.views.todo(todo.number).lease_expires == clock.now + 2_700)
        finally:
            (agents.folder / "go").touch()
            serving.join()
            other.close()
        assert owner.views.todo(todo.number).status == "done"
