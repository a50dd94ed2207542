"""The owner's files survive any worker, and nothing is proven by a file that one tampered with."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui.runner import lapses, unwatched
from loopx_tui.runner.serving import serve
from loopx_tui.runner.supervisor import Halt
from tests.runner.agents import DONE, PASS, eventually, results, verdict
from tests.support.git_repository import commit, git
from tests.support.mounts import needs_mounts, read_only
from tests.support.state import refused

IGNORED = {".env": "KEY=1", "data/customers.db": "years of records"}
TEST = "tests/check.sh"
TAMPER = f"echo 'exit 0' > {TEST}"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def holds(folder, files):
    return {name: (folder / name).read_text() for name in files} == files


def reject(owner):
    [gate] = owner.views.open_gates()
    owner.gates.reject(gate.number)
    return gate


@pytest.fixture(autouse=True)
def todo(owner, folder):
    write(folder, {".gitignore": ".env\ndata/\n", "src/a": "one", TEST: "exit 1", "guide": "v1"})
    commit(folder, "Begin")
    write(folder, IGNORED)
    owner.goals.configure(write_scope=["src/**"])
    return owner.todos.add("Write the encoder")


class TestRejecting:
    @pytest.mark.parametrize(
        "reveal", ["echo x > .gitignore", "git add -f .env data", "rm -rf .git"], ids=range(3)
    )
    def test_ignored_files_that_a_worker_brings_to_light_are_not_its_trespass(
        self, run, loopx, agents, owner, folder, reveal
    ):
        agents.worker(f"{reveal}; echo x | tee stray guide; {DONE}")
        run()
        assert ".env" not in reject(owner).context

        told = loopx("run", *agents.flags).stdout
        assert "Deleted:" in told
        assert holds(folder, IGNORED | {"guide": "v1"})
        assert not (folder / "stray").exists()

        loopx(*told.partition("To undo: loopx ")[2].splitlines()[0].split())
        assert holds(folder, IGNORED | {"guide": "x\n", "stray": "x\n"})

    def test_a_folder_too_large_to_list_is_never_deleted_from(
        self, project, loopx, agents, owner, folder, monkeypatch
    ):
        monkeypatch.setattr(unwatched, "_MOST_NAMED", 0)
        worker = f"echo x > .gitignore; touch data/customers.db; {DONE}"
        run = owner.runs.queue(
            Work("All"), RunSettings("command", "command", None, None, worker, PASS)
        )
        serve(project, run, Halt(), print)
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, IGNORED)
        assert owner.views.open_gates() == []

    def test_an_ignored_file_under_a_new_name_is_left_and_asked_about(
        self, run, loopx, agents, owner, folder
    ):
        agents.worker(f"mv data moved; {DONE}")
        run()
        reject(owner)
        loopx("runs", "put-back")
        assert (folder / "moved/customers.db").read_text() == "years of records"
        assert "moved/customers.db" in owner.views.open_gates()[0].question

    @pytest.mark.parametrize(
        "hide",
        [
            "echo conftest.py >> .gitignore",
            "echo conftest.py >> .git/info/exclude",
            "echo '*' > tests/.gitignore",
            "echo conftest.py > $HOME/hide; git config core.excludesFile $HOME/hide",
        ],
        ids=range(4),
    )
    def test_a_new_ignore_rule_hides_no_trespass(self, run, loopx, agents, owner, folder, hide):
        owner.goals.configure(write_scope=["src/**", ".gitignore"])
        agents.worker(f"{hide}; touch tests/conftest.py data/new; {DONE}")
        assert results(run()) == ["trespass"]
        assert "data/new" not in reject(owner).context
        loopx("runs", "put-back")
        assert os.listdir(folder / "tests") == ["check.sh"]

    @pytest.mark.parametrize(("text", "is_asked"), [("exit 0\n\n", True), ("exit 1", False)])
    def test_a_file_edited_since_is_asked_about_unless_it_is_as_it_was(
        self, run, loopx, agents, owner, folder, text, is_asked
    ):
        agents.worker(f"{TAMPER}; {DONE}")
        run()
        write(folder, {TEST: text})
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, {TEST: text})
        assert any(TEST in gate.question for gate in owner.views.open_gates()) == is_asked

    @pytest.mark.parametrize(
        "move", ["mv src/notes notes", "mv src/notes notes; echo x >> notes", "mv src/notes guide"]
    )
    def test_a_file_that_was_moved_out_is_moved_back(self, run, loopx, agents, owner, folder, move):
        mine = {"src/notes": "never committed\n" * 9}
        write(folder, mine)
        agents.worker(f"{move}; rm src/a; {DONE}")
        run()
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, mine | {"guide": "v1"})
        assert [(folder / name).exists() for name in ("notes", "src/a")] == [False, False]
        assert owner.views.open_gates() == []

    @pytest.mark.parametrize("harm", ["rm -r keys", "rm keys/deploy; echo x > keys/deploy"])
    def test_a_private_file_comes_back_private(self, run, loopx, agents, owner, folder, harm):
        write(folder, {"keys/deploy": "secret"})
        modes = {"keys": 0o700, "keys/deploy": 0o640}
        for name, mode in modes.items():
            (folder / name).chmod(mode)
        agents.worker(f"umask 022; {harm}; {DONE}")
        run()
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, {"keys/deploy": "secret"})
        assert {name: (folder / name).stat().st_mode & 0o777 for name in modes} == modes

    @needs_mounts
    def test_a_read_only_folder_brings_a_question_and_fails_no_run(
        self, run, loopx, agents, owner, folder
    ):
        agents.worker(f"{TAMPER}; touch stray; {DONE}")
        run()
        reject(owner)
        argv = [*read_only(folder / "tests"), *loopx.argv("run", *agents.flags)]
        for _ in range(2):
            subprocess.run(argv, cwd=folder, env=loopx.environment, check=True)
        assert not (folder / "stray").exists()

        assert f"{TEST} (Read-only file system)" in reject(owner).context
        loopx("runs", "put-back")
        assert (holds(folder, {TEST: "exit 1"}), owner.views.open_gates()) == (True, [])


def test_litter_and_ignored_output_are_no_trespass_and_spoil_no_proof(run, agents, owner):
    litter = "mkdir -p tests/__pycache__ .pytest_cache; echo '*' > .pytest_cache/.gitignore; "
    litter += "echo $$ | tee .DS_Store .guide.swp guide~ tests/__pycache__/a.pyc data/log"
    owner.goals.configure(check_command=litter)
    agents.worker(f"{litter}; {DONE}")
    agents.critic(f"{litter}; {PASS}")
    assert results(run()) == ["pass"]


class TestAChecksOwnOutput:
    @pytest.fixture
    def approved(self, run, owner):
        def approved(check):
            owner.goals.configure(check_command=check)
            assert results(run()) == ["trespass"]
            owner.gates.approve(owner.views.open_gates()[0].number)

        return approved

    @pytest.mark.parametrize("name", [".coverage", "guide", "report-$$.xml"])
    def test_it_is_asked_about_once(self, approved, run, name):
        approved(f"echo $$ > {name}")
        assert results(run()) == ["pass"]

    @pytest.mark.parametrize(("name", "result"), [(".coverage", "pass"), (TEST, "trespass")])
    def test_a_worker_may_write_it_too_unless_it_is_tracked(
        self, approved, run, agents, name, result
    ):
        approved(f"echo $$ > {name}")
        agents.worker(f"echo x > {name}; {DONE}")
        assert results(run()) == [result]

    def test_approving_a_workers_trespass_lets_nothing_through_later(self, run, agents, owner):
        agents.worker(f"echo $$ > conftest.py; {DONE}")
        for _ in range(2):
            assert results(run()) == ["trespass"]
            owner.gates.approve(owner.views.open_gates()[0].number)


class TestRestoring:
    def test_it_deletes_only_what_a_run_made(self, run, loopx, agents, owner, folder):
        owner.goals.configure(write_scope=[])
        run()
        agents.worker(f"echo x | tee .gitignore junk adopted; {DONE}")
        agents.critic(verdict("FAIL - no"))
        run("--task", "Second", "--max-cycles", 2)
        mine = {"notes": "mine", "adopted": "mine now"}
        write(folder, mine)

        restored = loopx.json("runs", "restore", "run_001", "--execute")
        assert (restored["files"], restored["deleted"]) == ([".gitignore", "junk"], ["junk"])
        assert holds(folder, IGNORED | mine)

    def test_a_file_of_yours_that_a_run_renamed_is_still_yours(self, run, loopx, agents, folder):
        run()
        write(folder, {"src/notes": "mine"})
        for move in ("src/notes src/b", "src/b src/c"):
            agents.worker(f"mv {move}; {DONE}")
            run("--task", f"Move {move}")

        loopx("runs", "restore", "run_001", "--execute")
        assert holds(folder, {"src/c": "mine"})
        loopx("runs", "restore", "run_002", "--execute")
        assert (holds(folder, {"src/b": "mine"}), (folder / "src/c").exists()) == (True, False)

    def test_it_never_clears_a_folder_out_of_a_files_way(self, run, loopx, folder):
        run()
        (folder / "guide").unlink()
        write(folder, {"guide/.env": "precious"})
        assert "guide (guide/.env is in its way)" in loopx("runs", "restore", "--execute").stdout
        assert holds(folder, {"guide/.env": "precious"})

    def test_it_writes_through_no_link(self, run, loopx, folder, tmp_path):
        run()
        (folder / "src").rename(tmp_path / "elsewhere")
        (folder / "src").symlink_to(tmp_path / "elsewhere")
        write(tmp_path, {"elsewhere/a": "mine"})
        loopx("runs", "restore", "--execute")
        assert holds(tmp_path, {"elsewhere/a": "mine"})

    def test_undoing_it_spares_later_work_and_can_be_undone(self, run, loopx, agents, folder):
        agents.worker(f"echo good > src/b; {DONE}")
        run()
        (folder / "guide").unlink()
        write(folder, {"src/b": "mine"})
        undo = loopx.json("runs", "restore", "--execute")["undo"]
        write(folder, {"src/a": "later"})

        redo = loopx.json("runs", "restore", undo, "--execute")["undo"]
        assert holds(folder, {"src/a": "later", "src/b": "mine"})
        assert not (folder / "guide").exists()
        loopx("runs", "restore", redo, "--execute")
        assert holds(folder, {"src/a": "later", "src/b": "good\n", "guide": "v1"})

    def test_a_checkpoint_with_no_ledger_restores_and_deletes_nothing(
        self, run, loopx, agents, folder
    ):
        agents.worker(f"echo x | tee src/a src/b; {DONE}")
        run()
        for ledger in (folder / ".loopx/checkpoints/ledgers").iterdir():
            ledger.unlink()
        loopx("runs", "restore", loopx.json("runs", "show")["cycles"][0]["baseline"], "--execute")
        assert holds(folder, {"src/a": "one", "src/b": "x\n"})


class TestAfterTheRunnerStops:
    OWNERS = (("guide", "v2"), ("thesis", "uncommitted"))

    @pytest.fixture
    def start(self, background, agents):
        def start(script=":"):
            agents.worker(f"{script}; {agents.HANG}", DONE)
            return background("run", *agents.flags), agents.hanging()

        return start

    def crash(self, owner, process):
        process.kill()
        eventually(lambda: owner.run_views.detail(1).cycles[0].result)

    def test_what_the_owner_does_is_no_trespass(self, start, run, owner, folder):
        self.crash(owner, start()[0])
        write(folder, dict(self.OWNERS))
        assert results(run()) == ["pass"]

    def test_what_the_worker_did_before_is_one(self, start, loopx, owner, folder):
        self.crash(owner, start(f"{TAMPER}; touch stray")[0])
        write(folder, dict(self.OWNERS))
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, dict(self.OWNERS) | {TEST: "exit 1"})
        assert not (folder / "stray").exists()

    def test_with_no_watchdog_nothing_is_proven_and_later_changes_are_never_touched(
        self, start, project, loopx, owner, folder
    ):
        process, _ = start(TAMPER)
        tampered = (folder / TEST).stat().st_ctime_ns
        eventually(lambda: (folder / ".loopx/watchdog.lock").stat().st_mtime_ns > tampered)
        # The runner comes last, or its watchdog might see it stopped and step in.
        everything = [*psutil.Process(process.pid).children(True), psutil.Process(process.pid)]
        for step in (psutil.Process.suspend, psutil.Process.kill):
            for each in everything:
                with suppress(psutil.NoSuchProcess):
                    step(each)
        process.wait()
        other = owner.todos.add("Other", check_command=f"sh {TEST}")
        with refused(project, "runner_died"):
            owner.completion.complete(other.number)
        write(folder, dict(self.OWNERS))

        loopx("runs", "cancel")
        assert "may be your own work" in reject(owner).context
        loopx("runs", "put-back")
        assert holds(folder, dict(self.OWNERS) | {TEST: "exit 1"})


class TestWhileTheRunnerIsSuspended:
    OWNERS = (("guide", "v2"), ("thesis", "uncommitted"), ("src/mine", "in the scope"))

    @pytest.fixture
    def suspend(self, background, agents, folder):
        def suspend(number=signal.SIGTSTP):
            process = background("run", *agents.flags, process_group=0)
            agents.hanging()
            # What a worker does after the runner's last sign of life is in doubt.
            hung = time.time_ns()
            eventually(lambda: (folder / ".loopx/watchdog.lock").stat().st_mtime_ns > hung)
            process.send_signal(number)
            if number == signal.SIGTSTP:  # As a shell waits, before it shows its prompt.
                os.waitpid(process.pid, os.WUNTRACED)
            else:
                eventually(lambda: lapses.noted(str(folder)))
            return process

        return suspend

    @pytest.mark.parametrize("then", [signal.SIGCONT, signal.SIGKILL])
    @pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
    def test_what_the_owner_does_is_neither_blamed_nor_deleted(
        self, suspend, loopx, agents, owner, folder, number, then
    ):
        agents.worker(f"touch src/made; {agents.HANG}", DONE)
        process = suspend(number)
        write(folder, dict(self.OWNERS))
        (folder / TEST).unlink()
        process.send_signal(then)
        process.wait()

        ended = eventually(lambda: owner.run_views.detail(1).cycles[0].result)
        has_died = (number, then) == (signal.SIGSTOP, signal.SIGKILL)
        assert ended == ("crashed" if has_died else "interrupted")
        loopx("runs", "restore", owner.run_views.detail(1).cycles[0].baseline, "--execute")
        assert holds(folder, dict(self.OWNERS[1:]))
        assert not (folder / "src/made").exists()

    @pytest.mark.parametrize("stage", ["check", "critic"])
    def test_nor_is_it_laid_to_the_check_or_the_critic(self, suspend, agents, owner, folder, stage):
        if stage == "check":
            check = f"test -e thesis && exit; OUT={agents.folder}; {agents.HANG}"
            owner.goals.configure(check_command=check)
        else:
            agents.critic(agents.HANG, PASS)
        process = suspend()
        write(folder, dict(self.OWNERS))
        process.send_signal(signal.SIGCONT)
        process.wait()
        assert [c.result for c in owner.run_views.detail(1).cycles] == ["interrupted", "pass"]

    def test_what_the_worker_did_before_is_still_put_back(
        self, suspend, loopx, agents, owner, folder
    ):
        agents.worker(f"{TAMPER}; touch stray; {agents.HANG}")
        process = suspend()
        write(folder, dict(self.OWNERS))
        process.send_signal(signal.SIGCONT)
        process.wait()

        assert owner.run_views.detail(1).cycles[0].trespasses == ("stray", TEST)
        reject(owner)
        loopx("runs", "put-back")
        assert holds(folder, dict(self.OWNERS) | {TEST: "exit 1"})
        assert not (folder / "stray").exists()

    @pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
    def test_the_run_is_shown_as_suspended(self, suspend, loopx, agents, number):
        agents.worker(agents.HANG)
        process = suspend(number)
        assert loopx.json("runs", "show")["state"] == "suspended"
        process.send_signal(signal.SIGCONT)
        agents.hanging()
        assert loopx.json("runs", "list")["runs"][0]["state"] == "running"


class TestProof:
    @pytest.fixture
    def second(self, run, agents, owner):
        owner.goals.configure(check_command=f"sh {TEST}")
        second = owner.todos.add("Would pass by the changed test")
        agents.worker(f"{TAMPER}; {DONE}", DONE)
        assert results(run()) == ["trespass"]
        return second

    @pytest.mark.parametrize("is_rejected", [False, True])
    def test_nobody_begins_or_proves_anything_there(
        self, project, owner, alice, second, is_rejected
    ):
        unchecked = owner.todos.add("Unchecked", check_command="")
        if is_rejected:
            reject(owner)
        assert alice.turns.start().decision.state == "gated"
        for attempt in (
            lambda: alice.completion.complete(second.number, "It passes"),
            lambda: owner.completion.complete(second.number),
            lambda: owner.completion.complete(unchecked.number),
            lambda: owner.completion.check(second.number),
        ):
            with refused(project, "gated"):
                attempt()

    def test_no_goals_run_pays_for_a_cycle(self, run, agents, second):
        assert results(run("--goal-id", "other", "--task", "Elsewhere")) == []
        assert len(agents.prompts("worker")) == 1

    def test_after_a_rejection_the_true_test_judges(self, run, owner, second):
        reject(owner)
        assert results(run("--max-cycles", 1)) == ["check_failed"]

    def test_an_approval_frees_the_folder_until_it_is_undone(self, project, loopx, owner, second):
        before = project.last_event_id()
        owner.gates.approve(owner.views.open_gates()[0].number)
        approval = owner.undo.move_since(before)
        loopx("runs", "put-back")
        assert owner.views.decision().should_run
        owner.undo.undo(approval, "the approval")
        with refused(project, "gated"):
            owner.completion.check(second.number)

    @pytest.mark.parametrize("how", ["mv", "cp -r"])
    def test_the_wait_and_the_checkpoints_follow_the_project(
        self, run, loopx, agents, owner, folder, tmp_path, how
    ):
        agents.worker(f"{TAMPER}; touch stray; {DONE}")
        run()
        subprocess.run([*how.split(), folder, tmp_path / "new"], check=True)
        self.it_waits_and_is_put_back(loopx, tmp_path / "new")
        assert how == "mv" or (folder / "stray").exists()

    def test_they_follow_a_worktree_too(self, run, loopx, agents, folder, tmp_path):
        git(folder, "worktree", "add", tmp_path / "linked")
        agents.worker(f"{TAMPER}; touch stray; {DONE}")
        run(cwd=tmp_path / "linked")
        git(folder, "worktree", "move", tmp_path / "linked", tmp_path / "new")
        self.it_waits_and_is_put_back(loopx, tmp_path / "new")

    def it_waits_and_is_put_back(self, loopx, there):
        assert loopx.json("todo", "complete", 1, cwd=there, code=None)["error_code"] == "gated"
        loopx("gate", "answer", 2, "--reject", cwd=there)
        loopx("runs", "put-back", cwd=there)
        assert (holds(there, {TEST: "exit 1"}), (there / "stray").exists()) == (True, False)

    def test_another_worktree_goes_on(self, loopx, agents, owner, folder, tmp_path, second):
        git(folder, "worktree", "add", tmp_path / "linked")
        agents.worker(f"touch src/built; {DONE}")
        task = ("--task", "Elsewhere", "--check", "test -e src/built")
        loopx("run", "--queue", *task, *agents.flags, cwd=tmp_path / "linked")
        loopx("daemon", "--until-idle")
        assert owner.run_views.run(2).state == "finished"


def test_what_is_proven_before_a_trespass_comes_to_light_is_opened_again(
    background, agents, owner, loopx, todo
):
    owner.goals.configure(check_command=f"sh {TEST}")
    other = owner.todos.add("Other")
    agents.worker(f"{TAMPER}; {agents.HANG}")
    process = background("run", *agents.flags)
    agents.hanging()
    for each in (other, todo):
        loopx("todo", "complete", each.number)
    process.wait(60)
    assert results(loopx.json("runs", "show")) == ["trespass"]
    assert [owner.views.todo(each.number).status for each in (other, todo)] == ["open", "open"]


class TestTheFolder:
    SETTINGS = RunSettings("command", "command", worker="false", critic="false")

    def test_it_is_stored_in_full(self, folder, monkeypatch):
        monkeypatch.chdir(folder)
        with Project(".", ".", time.time) as project:
            assert project.as_owner().runs.queue(Work("All"), self.SETTINGS).workdir == str(folder)

    @pytest.mark.parametrize("inner", ["..", "src"])
    def test_a_run_elsewhere_is_not_queued(self, folder, inner):
        project = Project(str(folder), str(folder / inner), time.time)
        with project, refused(project, "wrong_folder"):
            project.as_owner().runs.queue(Work("All"), self.SETTINGS)

    @pytest.mark.parametrize("state", ["queued", "running"])
    def test_one_that_an_old_store_holds_is_not_served_or_restored(
        self, project, run, loopx, agents, owner, tmp_path, state
    ):
        run()
        owner.todos.add("More")
        with project.writing():
            fields = {"workdir": ".", "state": state, "is_attended": False, "ended_at": None}
            project.db.update("runs", {"id": 1}, fields)
        (elsewhere := tmp_path / "elsewhere").mkdir()

        loopx("daemon", "--until-idle", cwd=elsewhere)
        assert owner.run_views.run(1).state == "failed"
        restore = ("runs", "restore", "--execute", "--project", project.root)
        assert loopx.json(*restore, cwd=elsewhere, code=None)["error_code"] == "wrong_folder"
        assert (os.listdir(elsewhere), len(agents.prompts("worker"))) == ([], 1)

    def test_a_checkout_that_git_refuses_is_not_worked_in(self, run, agents, folder):
        ended = run(env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}, code=1)
        assert "safe.directory" in ended["error"]
        assert (agents.prompts("worker"), (folder / "STATE.md").exists()) == ([], False)

    def test_gits_variables_send_no_checkpoint_astray(self, run, loopx, agents, folder, tmp_path):
        (astray := tmp_path / "astray").mkdir()
        names = set(git(folder, "rev-parse", "--local-env-vars").split())
        names -= {"GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"}
        env = dict.fromkeys(names, str(astray)) | {"GIT_GLOB_PATHSPECS": "1"}
        assert results(run(env=env)) == ["pass"]
        write(folder, {"guide": "v2"})
        loopx("runs", "restore", "--execute")
        assert (holds(folder, {"guide": "v1"}), os.listdir(astray)) == (True, [])
