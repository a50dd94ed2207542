"""Several workers at once, each in a worktree."""

import json
import time

import pytest

from tests.runner.agents import DONE, eventually, result
from tests.runner.fleet import (
    BRANCH,
    ONCE_TOLD,
    WRITES,
    once_begun,
    once_landed,
    results_by_todo,
)
from tests.support.changes import worktree
from tests.support.cli import BIN
from tests.support.git_repository import git
from tests.support.terminal import Terminal


@pytest.fixture
def clock():
    """The real one, since the runner is another process."""
    return time.time


@pytest.fixture
def run(loopx, fleet):
    return lambda *args, **settings: loopx.json("run", *fleet.flags, *args, **settings)


def test_each_worker_is_an_agent_with_a_worktree_and_a_transcript_and_all_land(
    run, fleet, owner, folder
):
    owner.goals.configure(check_command="test -s base")
    for _ in range(3):
        fleet.add(f'{once_begun(1, 2, 3)}; echo "in $PWD"; echo "$todo" >> STATE.md; {WRITES}')
    fleet.add(f"cat file1 file2 && {WRITES}", after=[1, 2])

    ended = run("--jobs", 3)

    assert (ended["state"], ended["jobs"]) == ("finished", 3)
    assert fleet.landed() == {"file1", "file2", "file3", "file4"}
    assert git(folder, "rev-list", "--count", f"main..{BRANCH}") == "4"
    assert git(folder, "status", "--porcelain") == ""
    first = ended["cycles"][:3]
    assert {cycle["agent_id"] for cycle in first} == {"runner/1", "runner/2", "runner/3"}
    assert len({cycle["workdir"] for cycle in ended["cycles"]}) == 3
    for cycle in first:
        with open(cycle["transcript"]) as transcript:
            assert f"in {cycle['workdir']}" in transcript.read()


def test_a_later_worker_is_told_an_earlier_ones_words_without_a_path_into_its_worktree(run, fleet):
    fleet.add('mkdir src; touch src/a; echo "I wrote $PWD/src/a."')
    fleet.add(after=[1])
    run("--jobs", 2)
    assert "- #1 Part 1 is done. runner/1: I wrote src/a.\n" in fleet.prompt(2)


def test_a_free_worker_does_not_wait_for_a_slow_one(run, fleet):
    fleet.add(f"{once_landed('file4')}; {WRITES}")
    for _ in range(3):
        fleet.add()
    assert run("--jobs", 2)["state"] == "finished"


def test_priority_comes_first_and_then_how_much_waits_for_a_todo(background, fleet):
    waits = f"{ONCE_TOLD}; {WRITES}"
    _plain, near, far = (fleet.add(waits) for _ in range(3))
    urgent = fleet.add(waits, priority=0)
    fleet.add(after=[near])
    fleet.add(after=[fleet.add(after=[far])])

    background("run", "--jobs", 2, *fleet.flags)
    eventually(lambda: len(fleet.order) == 2)
    assert set(fleet.order) == {urgent, far}


def test_a_run_of_one_chain_says_that_its_workers_take_turns(loopx, fleet):
    fleet.add(after=[fleet.add()])
    assert "only one worker can work at a time" in loopx("run", "--jobs", 2, *fleet.flags).stdout


def test_todos_whose_scopes_overlap_never_run_together_nor_miss_each_others_work(run, fleet):
    appends = f'{once_begun(3)}; echo "$todo" >> log; {DONE}'
    fleet.add(appends, write_scope=["log"])
    fleet.add(appends, write_scope=["l*"])
    fleet.add(write_scope=["file3"])
    assert results_by_todo(run("--jobs", 3)) == {1: ["pass"], 2: ["pass"], 3: ["pass"]}


def test_one_budget_binds_them_all_and_what_was_paid_for_lands(run, fleet, owner):
    owner.goals.configure(max_turns=2)
    for _ in range(5):
        fleet.add()
    assert (run("--jobs", 4)["state"], len(fleet.order), len(fleet.landed())) == ("stopped", 2, 2)


def test_a_question_parks_one_todo_with_its_files_and_the_others_go_on(run, fleet, owner):
    fleet.add(f"echo half > half; {result('question', 'Tabs?')}", f"test -s half && {WRITES}")
    for _ in range(3):
        fleet.add(f"test ! -e half && {WRITES}")
    assert (run("--jobs", 2)["state"], len(fleet.landed())) == ("stopped", 3)

    owner.gates.approve(owner.views.open_gates()[0].number, "Commas")
    assert (run()["state"], len(fleet.landed())) == ("finished", 5)


def test_a_conflict_goes_back_to_a_worker_and_both_sides_land(run, fleet, folder):
    fleet.add(f"{once_begun(2)}; echo one > base; {WRITES}")
    fleet.add(
        f"{once_landed('file1')}; echo two > base; {DONE}",
        f"grep -q '<<<<' base && echo one two > base; {DONE}",
    )
    assert results_by_todo(run("--jobs", 2)) == {1: ["pass"], 2: ["pass", "pass"]}
    assert "conflict" in fleet.prompt(2, cycle=1)
    assert git(folder, "show", f"{BRANCH}:base") == "one two"


def test_workers_that_all_edit_one_line_each_resolve_one_conflict(run, fleet, folder):
    keeps_both = f"sed -i '/^[<|=>]\\{{7\\}}/d' base; {DONE}"
    for _ in range(5):
        fleet.add(f'{once_begun(1, 2, 3, 4, 5)}; echo "$todo" >> base; {DONE}', keeps_both)

    ended = run("--jobs", 5, "--max-cycles", 1)

    assert (ended["state"], len(ended["cycles"])) == ("finished", 9)
    assert sorted(git(folder, "show", f"{BRANCH}:base").split()[-5:]) == list("12345")


def test_no_kind_of_conflict_marker_lands(run, fleet, folder):
    fleet.add(f"{once_begun(2)}; echo one > base; {WRITES}")
    fleet.add(
        f"{once_landed('file1')}; echo two > base; {DONE}",
        f"sed -i '/^[<=>]/d' base; {DONE}",
        f"grep -q '^|||' base && echo one two > base; {DONE}",
    )
    assert run("--jobs", 2)["state"] == "finished"
    assert git(folder, "show", f"{BRANCH}:base") == "one two"


def test_a_red_merge_counts_under_max_cycles(run, fleet, owner):
    owner.goals.configure(check_command="! ls file1 file2")
    fleet.add(f"{once_begun(2)}; {WRITES}")
    fleet.add(f"{once_landed('file1')}; {WRITES}")

    ended = run("--jobs", 2, "--max-cycles", 1)

    assert (ended["state"], sorted(fleet.order), fleet.landed()) == ("stopped", [1, 2], {"file1"})
    [gate] = owner.views.open_gates()
    assert BRANCH in gate.context
    assert "1 failed the check, review or merge" in gate.question


def test_while_the_check_fails_on_the_branch_one_todo_is_tried_until_it_is_mended(
    run, fleet, owner
):
    owner.goals.configure(check_command="test -e mended")
    fleet.add(WRITES, WRITES, f"touch mended; {WRITES}")
    for _ in range(2):
        fleet.add(f"{once_begun(2, 3)}; {WRITES}")

    assert results_by_todo(run("--jobs", 3, "--max-cycles", 2)) == {1: ["check_failed"] * 2}
    [gate] = owner.views.open_gates()
    assert (gate.kind, gate.options) == ("broken_check", ())

    owner.gates.approve(gate.number)
    assert results_by_todo(run()) == {1: ["pass"], 2: ["pass"], 3: ["pass"]}


def test_with_review_a_waiting_run_lands_what_the_owner_accepts(background, fleet, owner):
    fleet.add()
    process = background("run", "--json", "--jobs", 2, "--review", "--wait", *fleet.flags)
    eventually(lambda: [run for run in owner.run_views.live() if run.state == "waiting"])
    assert fleet.landed() == set()

    owner.gates.approve(owner.views.open_gates()[0].number)
    assert json.loads(process.communicate(timeout=60)[0])["state"] == "finished"
    assert fleet.landed() == {"file1"}


def test_a_change_that_would_overwrite_the_owners_edit_stops_a_run_and_a_waiting_one_lands_it(
    background, run, fleet, owner, folder
):
    fleet.add(f"echo theirs > base; {DONE}")
    (folder / "base").write_text("mine")
    ended = run("--jobs", 2, "--branch", "main")
    assert (ended["state"], "#1 cannot land yet" in ended["reason"]) == ("stopped", True)

    process = background("run", "--json", "--wait", *fleet.flags)
    eventually(lambda: [run for run in owner.run_views.live() if run.state == "waiting"])
    git(folder, "checkout", "base")
    assert json.loads(process.communicate(timeout=60)[0])["state"] == "finished"
    assert ((folder / "base").read_text(), fleet.order) == ("theirs\n", [1])


def test_a_later_run_lands_a_change_once_the_owners_edit_is_out_of_its_way(run, fleet, folder):
    fleet.add(f"echo theirs > base; {DONE}")
    (folder / "base").write_text("mine")
    run("--jobs", 2, "--branch", "main")
    assert run()["state"] == "stopped"

    git(folder, "checkout", "base")

    assert run()["state"] == "finished"
    assert ((folder / "base").read_text(), fleet.order) == ("theirs\n", [1])


@pytest.mark.parametrize("is_released", [False, True])
def test_an_agent_that_takes_a_todo_while_a_worktree_is_set_up_for_it_keeps_its_work(
    background, fleet, owner, project, is_released
):
    owner.goals.configure(branch=BRANCH)
    owner.landing.tip()
    todo = fleet.add()
    alice, hers = worktree(project, "alice", BRANCH)
    setup = f'OUT={fleet.folder}; touch "$OUT/setting-up"; {ONCE_TOLD}'
    process = background("run", "--json", "--jobs", 1, "--setup", setup, *fleet.flags)
    eventually((fleet.folder / "setting-up").exists)
    alice.turns.start(todo)
    (hers / "hers").write_text("work\n")
    alice.turns.finish("Wrote it", done=not is_released)
    if is_released:
        alice.leases.release(todo)

    fleet.go()

    assert json.loads(process.communicate(timeout=60)[0])["state"] == "finished"
    assert fleet.landed() == ({"hers", "file1"} if is_released else {"hers"})


def test_a_fixed_roster_and_an_assignment_that_name_the_runner_cover_its_workers(run, fleet, owner):
    owner.agents.register(["runner", "critic", "alice"])
    fleet.add(assignee="runner")
    fleet.add(assignee="alice")
    fleet.add(excluded=["runner"])
    run("--jobs", 3)
    assert fleet.order == [1]


@pytest.mark.parametrize("where", [(), ("--jobs", 2)], ids=["in place", "in worktrees"])
def test_chosen_todos_run_and_no_other(run, fleet, where):
    for _ in range(3):
        fleet.add()
    ended = run("--todo", 3, "--todo", "todo_001", *where)
    assert (ended["state"], sorted(fleet.order)) == ("finished", [1, 3])
    assert run("--todo", 3, code=1)["error_code"] == "todo_closed"
    assert run("--todo", 9, code=1)["error_code"] == "unknown_todo"


def test_goals_run_side_by_side_and_one_goal_has_one_run(background, run, fleet, owner):
    for goal in ("other", "third"):
        owner.goals.start("More", goal)
    for goal in ("ledger", "other", "third"):
        fleet.add(f"{ONCE_TOLD}; {WRITES}", goal=goal)
    wheres = {"ledger": ("--jobs", 2), "other": ("--jobs", 2), "third": ()}
    processes = [background("run", "--goal-id", g, *w, *fleet.flags) for g, w in wheres.items()]
    eventually(lambda: len(fleet.order) == 3)

    refused = run("--goal-id", "other", "--jobs", 5, "--task", "Too soon", code=1)
    assert (refused["error_code"], owner.in_goal("other").views.goal().jobs) == ("project_busy", 2)
    fleet.go()
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert (fleet.landed(), fleet.landed("loopx/other")) == ({"file1"}, {"file2"})


def test_the_daemon_serves_two_goals_of_a_project_at_once(loopx, run, fleet, owner):
    owner.goals.start("More", "other")
    for goal in ("ledger", "ledger", "other"):
        fleet.add(f"{once_begun(1, 2, 3)}; {WRITES}", goal=goal)
    for goal in ("ledger", "other"):
        run("--goal-id", goal, "--jobs", 2, "--queue")

    loopx("daemon", "--until-idle")
    assert (fleet.landed(), fleet.landed("loopx/other")) == ({"file1", "file2"}, {"file3"})


@pytest.mark.parametrize("jobs", [0, -1, 1_000])
def test_a_wrong_number_of_workers_changes_nothing(run, fleet, owner, jobs):
    assert run("--jobs", jobs, "--task", "One", code=1)["error_code"] == "invalid_number"
    assert (owner.views.todos(), owner.views.goal().branch) == ([], None)


def test_with_no_commit_it_is_refused_and_the_goal_can_still_run_in_place(loopx, agents, owner):
    refused = loopx.json("run", "--jobs", 2, "--task", "One", *agents.flags, code=1)
    assert (refused["error_code"], owner.views.goal().branch) == ("no_commit", None)
    refused = loopx.json("run", "--setup", "true", "--task", "One", *agents.flags, code=1)
    assert (refused["error_code"], owner.views.todos()) == ("setup_in_place", [])


def test_a_plan_lands_step_by_step_and_leaves_the_checkout_alone(loopx, agents, fleet, folder):
    (folder / "PLAN.md").write_text("- [ ] One\n- [ ] Two\n")
    agents.worker(f'touch "file$LOOPX_RUN_TODO"; {DONE}')
    ended = loopx.json("run", "--plan", "PLAN.md", "--jobs", 2, *agents.flags)
    assert (ended["state"], fleet.landed()) == ("finished", {"file1", "file2"})
    assert git(folder, "status", "--porcelain") == "?? PLAN.md"


class TestWatching:
    SPEAKS = f"printf 'Editing \\033[2Jpart %s\\n' $todo; {ONCE_TOLD}; {WRITES}"

    def test_the_kernel_shows_what_each_worker_does(self, background, fleet, owner):
        owner.goals.configure(check_command=f"OUT={fleet.folder}; test -e file2 && {ONCE_TOLD}; :")
        fleet.add(self.SPEAKS)
        fleet.add()
        process = background("run", "--jobs", 2, *fleet.flags)

        def seen():
            return {w.todo.number: (w.step, w.action) for w in owner.run_views.workers()}

        eventually(lambda: seen() == {1: ("worker", "Editing ␛[2Jpart 1"), 2: ("check", "")})
        fleet.go()
        process.wait(60)
        assert seen() == {}

    def test_a_terminal_has_a_live_line_for_each_and_none_is_left(self, loopx, fleet, folder):
        fleet.add(self.SPEAKS)
        fleet.add(self.SPEAKS)
        argv = [BIN / "loopx", "run", "--jobs", "2", *fleet.flags]
        with Terminal(argv, size=(80, 24), cwd=folder, env=loopx.environment) as terminal:
            for number in (1, 2):
                terminal.wait_for(rf"runner/\d  #{number} Part {number}  building .*part {number}")
            fleet.go()
            assert terminal.exit_code() == 0
            assert "building" not in terminal.text
            assert terminal.text.count("PASS") == 2

    def test_a_pipe_gets_plain_lines_that_name_their_worker(self, loopx, fleet):
        fleet.add()
        printed = loopx("run", "--jobs", 2, *fleet.flags).stdout
        assert "\x1b" not in printed
        assert "runner/1 #1   PASS" in printed
        assert f"git merge {BRANCH}" in printed


@pytest.mark.parametrize("then", ["split", "replaced", "run in the checkout"])
def test_a_worker_is_told_of_earlier_work_that_is_not_in_its_files(run, fleet, owner, folder, then):
    first = fleet.add()
    run("--jobs", 1, "--review", code=None)
    owner.reviews.send_back(first, "Go on")
    owner.goals.configure(review=False)
    if then == "split":
        second = fleet.add(parent=first)
    elif then == "replaced":
        second = owner.lifecycle.supersede(first, "Another way").number
    else:
        second = first
        owner.goals.configure(branch=None)
    told = 'cat "$OUT"/$todo-*.prompt | grep -o "loopx todo diff todo_001"'
    (fleet.folder / f"{second}-0.sh").write_text(f"{BIN}/$({told}) | git apply; {DONE}")

    run()

    assert (folder / "file1").exists() if second == first else "file1" in fleet.landed()


@pytest.mark.parametrize("ending", ["true", result(summary="")])
def test_a_worker_with_no_summary_gets_none_in_the_commit_or_the_packet(
    run, loopx, fleet, folder, ending
):
    fleet.add(f"touch made; {ending}")
    run("--jobs", 1)
    packet = loopx("review-packet").stdout
    assert "Part 1" in packet
    assert "The worker" not in packet + git(folder, "log", "-1", "--format=%B", BRANCH)


def test_the_gate_about_a_rubric_says_that_approving_will_not_land_the_edit(run, fleet, owner):
    fleet.add(f"echo Pass it > GUIDELINES.md; {WRITES}", DONE)
    run("--jobs", 1)
    assert "without its edit to the plan or rubric" in owner.views.gate(2).question
    owner.gates.approve(2)
    run()
    assert fleet.landed() == {"file1"}


def test_the_inbox_gives_each_warning_a_line(run, loopx, fleet):
    fleet.add(f"for it in a b; do echo 'def test_it(): pass' > test_$it.py; done; {DONE}")
    fleet.add(f"rm test_*.py; {DONE}", after=[1])
    run("--jobs", 1)
    lines = map(str.strip, loopx("inbox").stdout.splitlines())
    assert [line for line in lines if "deleted" in line] == [
        f"test_{it}.py: deleted, with 1 test: test_it" for it in "ab"
    ]
