import subprocess

import pytest

from loopx_kernel import Project
from loopx_tui import projects
from tests.runner.agents import DONE, eventually, result, results, survivors


def state_of(owner, ref=None):
    return owner.run_views.run(ref).state


@pytest.fixture
def queue(run):
    return lambda *args, **settings: run("--queue", *args, **settings)


def test_a_queued_run_waits_for_its_answer_and_its_pause_and_then_goes_on(
    background, queue, agents, owner
):
    agents.worker(result("question", "Tabs?"), DONE)
    assert queue("--task", "Write the encoder")["daemon"] is False
    background("daemon")
    eventually(lambda: state_of(owner) == "waiting")

    owner.goals.pause()
    owner.gates.approve(owner.views.open_gates()[0].number, "Commas")
    assert "paused" in owner.run_views.detail().run.reason
    owner.goals.resume()
    eventually(lambda: state_of(owner) == "finished")
    assert len(agents.prompts("worker")) == 2
    assert "Commas" in agents.prompts("worker")[1]


def test_a_waiting_run_lets_the_next_one_by_and_a_rejection_ends_it(
    background, queue, agents, owner
):
    agents.worker(result("question", "May I?"), DONE)
    queue("--task", "First")
    queue("--task", "Second")
    background("daemon")
    eventually(lambda: state_of(owner, 2) == "finished")
    assert state_of(owner, 1) == "waiting"

    owner.gates.reject(owner.views.open_gates()[0].number)
    eventually(lambda: state_of(owner, 1) == "stopped")


def test_it_puts_back_a_rejected_trespass_even_with_no_run_left(loopx, run, agents, owner, folder):
    (folder / "GUIDELINES.md").write_text("strict")
    agents.worker(f"echo lax > GUIDELINES.md; {DONE}")
    run("--task", "Write the encoder")
    owner.gates.reject(owner.views.open_gates()[0].number)

    loopx("daemon", "--until-idle")
    assert (folder / "GUIDELINES.md").read_text() == "strict"


def test_two_projects_run_at_once_and_one_run_in_each(loopx, tmp_path):
    log = tmp_path / "log"
    both_started = f"until [ $(grep -c start {log}) -ge 2 ]; do sleep 0.02; done"
    worker = f"echo start $PWD >> {log}; {both_started}; sleep 0.1; echo end $PWD >> {log}; {DONE}"
    flags = ("--engine", "command", "--worker", worker, "--critic", "echo VERDICT: PASS")
    for name, task in (("a", "One"), ("a", "Two"), ("b", "One"), ("c", "One")):
        (tmp_path / name).mkdir(exist_ok=True)
        loopx("run", "--queue", "--task", task, *flags, cwd=tmp_path / name)

    loopx("daemon", "--until-idle")

    at_work, most = [], 0
    for edge, folder in map(str.split, log.read_text().splitlines()):
        assert (folder in at_work) == (edge == "end")
        at_work.append(folder) if edge == "start" else at_work.remove(folder)
        most = max(most, len(at_work))
    assert (most, log.read_text().count("end")) == (2, 4)


@pytest.mark.parametrize(("end", "first"), [("kill", "crashed"), ("terminate", "interrupted")])
def test_a_restarted_daemon_resumes_its_run(background, loopx, queue, agents, owner, end, first):
    agents.worker(agents.HANG, DONE)
    queue("--task", "Write the encoder")
    daemon = background("daemon")
    pids = agents.hanging()
    assert loopx.json("daemon", code=1)["error_code"] == "daemon_running"

    getattr(daemon, end)()
    daemon.wait()
    eventually(lambda: not survivors(pids))
    loopx("daemon", "--until-idle")

    shown = loopx.json("runs", "show")
    assert (shown["state"], results(shown)) == ("finished", [first, "pass"])
    quota = owner.views.decision().quota
    assert (quota.spent_slots, quota.unsettled_slots) == (2, 0)


def test_a_run_killed_in_a_terminal_is_cleared_up_but_not_resumed(background, loopx, agents, owner):
    agents.worker(agents.HANG, DONE)
    process = background("run", "--task", "Write the encoder", *agents.flags)
    agents.hanging()
    process.kill()
    process.wait()

    loopx("daemon", "--until-idle")
    assert (state_of(owner), len(agents.prompts("worker"))) == ("stopped", 1)


def test_a_cancelled_run_in_the_queue_never_starts(loopx, queue, agents, owner):
    queue("--task", "Write the encoder")
    assert loopx.json("runs", "cancel", "run_001")["state"] == "cancelled"
    loopx("daemon", "--until-idle")
    assert agents.prompts("worker") == []


def test_a_damaged_project_stops_no_other(loopx, queue, owner, tmp_path):
    (tmp_path / "broken").mkdir()
    with Project.connect(tmp_path / "broken") as broken:
        projects.remember(broken.root)
    (tmp_path / "broken/.loopx/state.db").write_text("not a database")
    queue("--task", "Write the encoder")

    assert "broken error" in loopx("daemon", "--until-idle").stdout
    assert state_of(owner) == "finished"


def test_a_failed_sign_in_holds_every_run_behind_one_gate_and_notifies(
    background, queue, agents, owner, tmp_path
):
    owner.goals.configure(notify_command=f"cat >> {tmp_path}/told")
    agents.worker("echo 'Invalid API key' >&2; exit 1", DONE)
    queue("--task", "First")
    queue("--task", "Second")
    background("daemon")
    eventually(lambda: state_of(owner, 1) == state_of(owner, 2) == "waiting")
    assert len(agents.prompts("worker")) == 1
    assert "could not sign in" in (tmp_path / "told").read_text()

    [gate] = owner.views.open_gates()
    owner.gates.approve(gate.number)
    eventually(lambda: state_of(owner, 1) == state_of(owner, 2) == "finished")


def test_it_polls_monitors_and_spends_nothing_on_them(background, project, owner, tmp_path):
    background("daemon", stderr=subprocess.DEVNULL)
    projects.remember(project.root)
    owner.monitors.add("Watch the build", "command", f"echo polled >> {tmp_path}/polls")
    eventually((tmp_path / "polls").exists)
    assert owner.views.decision().quota.spent_slots == 0


def test_install_previews_and_writes_only_with_execute(loopx):
    preview = loopx.json("daemon", "install", "--jobs", 3)
    with pytest.raises(FileNotFoundError):
        open(preview["path"]).close()
    loopx("daemon", "install", "--jobs", 3, "--execute")
    with open(preview["path"]) as written:
        assert written.read() == preview["text"]
    assert loopx.json("daemon", "install", "--jobs", 0, code=1)["error_code"] == "invalid_number"
