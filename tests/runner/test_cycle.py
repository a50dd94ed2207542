"""What a cycle does with each thing that a worker, a check and a critic can do."""

import shlex

import pytest

from tests.runner.agents import DONE, PASS, result, results, verdict


@pytest.fixture
def todo(owner):
    return owner.todos.add("Write the encoder")


def quota(owner):
    return owner.views.decision().quota


def test_a_verdicts_list_stays_a_list(run, agents, owner, todo):
    agents.worker(DONE)
    agents.critic(verdict("FAIL\n- Quote commas\n- Add a test"))
    run("--max-cycles", 1)
    assert owner.views.detail(todo).evidence[0].text == "FAIL\n- Quote commas\n- Add a test"


def test_a_pass_completes_the_todo_with_the_verdict_as_evidence(run, agents, owner, todo, folder):
    agents.worker(f"echo code > encoder.py; {result(summary='Wrote encoder.py')}")
    agents.critic("echo 'It quotes newlines.'; echo '**VERDICT: PASS**'")

    ended = run()

    assert (ended["state"], results(ended)) == ("finished", ["pass"])
    detail = owner.views.detail(todo.number)
    assert detail.todo.status == "done"
    assert [(e.kind, e.author, e.text) for e in detail.evidence] == [
        ("verdict", "critic", "PASS - It quotes newlines."),
        ("observation", "runner", "Wrote encoder.py"),
    ]
    assert (quota(owner).spent_slots, quota(owner).unsettled_slots) == (1, 0)
    assert "Ship CSV export without breaking imports" in agents.prompts("worker")[0]
    [asked] = agents.prompts("critic")
    assert "- encoder.py" in asked
    assert (folder / "GUIDELINES.md").read_text().splitlines()[4] in asked
    assert (folder / "STATE.md").exists()


def test_every_unresolved_note_reaches_the_next_worker_and_repeats_are_counted(run, agents, todo):
    same = verdict("FAIL - quote newlines")
    agents.critic(same, verdict("FAIL - add a test"), same, PASS)

    assert results(run("--max-cycles", 4)) == ["fail", "fail", "fail", "pass"]
    first, *_, last = agents.prompts("worker")
    assert "fix notes" not in first
    assert "fixes, 2 times now:\n> quote newlines" in last
    assert "fixes:\n> add a test" in last


def test_a_failed_check_is_the_fix_note_and_no_critic_is_paid(run, agents, owner, todo):
    owner.goals.configure(check_command="test -e built || { echo no $((6 * 7)) built; exit 3; }")
    agents.worker(DONE, f"touch built; {DONE}")

    assert results(run()) == ["check_failed", "pass"]
    assert len(agents.prompts("critic")) == 1
    assert "> check failed with exit 3\n> no 42 built" in agents.prompts("worker")[1]


def test_a_todo_parks_at_its_cap_with_the_notes_and_the_next_goes_on(run, agents, owner, todo):
    """Failure case: The review cycle eats the budget."""
    other = owner.todos.add("Document the flags")
    agents.critic(*(verdict(f"FAIL - fix {n}") for n in (1, 2, 3)), PASS)

    ended = run()

    assert (ended["state"], results(ended)) == ("stopped", ["fail", "fail", "fail", "pass"])
    assert owner.views.todo(other.number).status == "done"
    [gate] = owner.views.open_gates()
    assert [held.id for held in owner.views.held_by(gate)] == [todo.id]
    assert all(f"fix {n}" in gate.context for n in (1, 2, 3))

    owner.gates.approve(gate.number, "Use the csv module")
    again = run()
    assert [(c["number"], c["result"]) for c in again["cycles"]] == [(1, "pass")]
    assert all(text in agents.prompts("worker")[-1] for text in ("fix 1", "Use the csv module"))


def test_ten_todos_passing_in_a_row_trip_nothing(run, owner):
    """Failure case: The review cycle eats the budget."""
    for n in range(10):
        owner.todos.add(f"Slice {n}")
    assert results(run("--max-cycles", 1)) == ["pass"] * 10
    assert owner.views.counts()["done"] == 10


@pytest.mark.parametrize("limit", [1, 5])
def test_max_cycles_is_also_the_stuck_limit(run, agents, owner, todo, limit):
    owner.goals.configure(check_command="false")
    assert results(run("--max-cycles", limit)) == ["check_failed"] * limit
    assert len(owner.views.open_gates()) == 1


def test_a_question_becomes_a_gate_and_its_answer_reaches_the_next_worker(run, agents, owner, todo):
    other = owner.todos.add("Document the flags")
    agents.worker(result("question", "Tabs or [b]commas[/b]?", options=["tabs", "commas"]), DONE)

    assert results(run()) == ["question", "pass"]
    assert owner.views.todo(other.number).status == "done"
    assert results(run()) == []
    [gate] = owner.views.open_gates()
    assert (gate.question, gate.options) == ("Tabs or [b]commas[/b]?", ("tabs", "commas"))

    owner.gates.choose(gate.number, "commas", "as in RFC 4180")
    assert run()["state"] == "finished"
    assert "Tabs or [b]commas[/b]?" in agents.prompts("worker")[-1]
    assert "commas: as in RFC 4180" in agents.prompts("worker")[-1]


def test_a_worker_that_fails_or_does_not_exit_0_finishes_nothing(run, agents, owner, todo):
    """Failure case: Exit 0 taken as done."""
    ways = (
        f"echo 'Row 7 is too wide'; {result('failed', 'See above')}",
        f"{DONE}; exit 1",
        f"{DONE}; kill -9 $$",
    )
    agents.worker(*ways)

    assert results(run("--max-cycles", len(ways))) == ["worker_failed"] * len(ways)
    assert owner.views.todo(todo.number).status == "open"
    assert agents.prompts("critic") == []
    assert "Row 7 is too wide" in agents.prompts("worker")[1]


def test_an_ending_that_cannot_be_read_goes_on_to_the_check_and_the_critic(
    run, agents, owner, todo
):
    owner.goals.configure(check_command="test -e greeting")
    agents.worker("echo 'All done!'", "touch greeting; echo 'Now it is there.'")

    assert results(run()) == ["check_failed", "pass"]
    assert "> Now it is there." in agents.prompts("critic")[0]


def test_the_reasons_that_a_fail_points_to_reach_the_next_worker(run, agents, todo):
    agents.critic(f"echo '1. Commas are not quoted.'; {verdict('FAIL - fix the above')}", PASS)

    assert results(run()) == ["fail", "pass"]
    assert "Commas are not quoted." in agents.prompts("worker")[1]


def test_a_workers_lessons_and_its_report_outlast_its_question(run, agents, owner, todo):
    fields = {"question": "Tabs?", "lessons": ["Rows are lazy"]}
    agents.worker(result("question", "All but the separator", **fields), DONE)
    run()
    [gate] = owner.views.open_gates()
    owner.gates.approve(gate)
    run()

    assert gate.question == "Tabs?"
    assert "All but the separator" in agents.prompts("worker")[1]
    assert "(agent runner, on #1) Rows are lazy" in agents.prompts("worker")[1]


@pytest.mark.parametrize(
    "critic", ["true", f"{PASS}; exit 1", 'cat "$PROMPT"', verdict("SHIP")], ids=range(4)
)
def test_no_verdict_is_retried_once_and_is_never_a_pass(run, agents, owner, todo, critic):
    """Failure case: Silence taken as a pass."""
    agents.critic(critic)

    assert results(run("--max-cycles", 1)) == ["no_verdict"]
    verdicts = [e for e in owner.views.detail(todo.number).evidence if e.kind == "verdict"]
    assert [e.passed for e in verdicts] == [None, None]
    assert owner.views.todo(todo.number).status == "open"


def test_a_critic_that_times_out_gives_no_verdict_and_its_retry_counts(run, agents, owner, todo):
    """Failure case: Silence taken as a pass."""
    agents.critic(f"{PASS}; sleep 600", PASS)

    assert results(run("--timeout", "2s")) == ["pass"]
    second, first, _ = owner.views.detail(todo.number).evidence
    assert (first.passed, second.passed) == (None, True)
    assert "ended after 2s" in first.text
    assert len(agents.prompts("worker")) == 1


def test_a_worker_cannot_complete_or_answer_its_own_way_out(run, agents, owner, todo):
    """Failure case: The author reviews itself."""
    gate = owner.gates.ask("May I?", todos=[owner.todos.add("Deploy").number])
    agents.worker(
        f"loopx todo complete {todo.number} --evidence mine; loopx gate answer {gate.number} "
        f"--approve; loopx run --task more --engine command --worker : --critic :; {DONE}; {PASS}"
    )
    agents.critic(verdict("FAIL - no"))

    assert results(run("--max-cycles", 1)) == ["fail"]
    assert owner.views.todo(todo.number).status == "open"
    assert owner.views.gate(gate.number).decision is None
    assert len(owner.run_views.rows()) == 1


@pytest.mark.parametrize(
    "disguise",
    ["env -u LOOPX_AGENT_ID", 'env -i PATH="$PATH" HOME="$HOME"', "env LOOPX_AGENT_ID=runner"],
)
def test_a_worker_cannot_pass_as_the_owner_or_the_runner(run, agents, owner, todo, disguise):
    """Failure case: The author reviews itself."""
    agents.worker(
        f"{disguise} loopx configure-goal --check : --execute; "
        f"{disguise} loopx todo complete {todo.number} --evidence mine; "
        f"{disguise} loopx todo add Mine; {DONE}"
    )
    agents.critic(verdict("FAIL - no"))

    assert results(run("--task", todo.title, "--max-cycles", 1)) == ["fail"]
    assert owner.views.goal().check_command is None
    assert owner.views.todo(todo.number + 1).created_by == "run-worker"


def test_bytes_that_are_not_text_and_floods_of_output_lose_nothing(run, agents, owner, todo):
    flood = "head -c 3000000 /dev/zero; printf '\\377\\n'"
    agents.worker(flood, result("question", "\0\ud800" + "Why? " * 20_000))

    agents.critic(verdict("FAIL - no"))

    assert results(run()) == ["fail", "question"]
    assert owner.views.open_gates()[0].question.startswith("␀?Why?")


def test_the_budget_stops_the_run(run, agents, owner, todo):
    owner.goals.configure(slots=2)
    agents.critic(verdict("FAIL - no"))

    ended = run()
    assert (ended["state"], results(ended)) == ("stopped", ["fail", "fail"])
    assert "2 of 2 turns" in ended["reason"]


def test_a_fixed_roster_without_the_critic_is_refused_before_a_worker_starts(
    run, agents, owner, todo
):
    owner.agents.register(["runner"])
    assert "critic is not one of the agents registered" in run(code=1)["error"]
    assert agents.prompts("worker") == []


class TestPolish:
    def test_cycles_go_on_from_pass_through_improve_to_ship(self, run, agents, owner, todo):
        agents.critic(verdict("FAIL - a"), PASS, verdict("IMPROVE - name it"), verdict("SHIP"))

        assert results(run("--polish", "--max-cycles", 6)) == ["fail", "pass", "improve", "ship"]
        assert owner.views.todo(todo.number).status == "done"
        *_, polishing, improving = agents.prompts("worker")
        assert "has passed review" in polishing
        assert "improvement:\n> name it" in improving
        assert "fixes" not in improving.partition("## Unresolved")[2]

    def test_a_pass_with_no_cycle_left_completes(self, run, todo):
        assert run("--polish", "--max-cycles", 1)["state"] == "finished"

    @pytest.mark.parametrize("last", ["FAIL - it broke", "IMPROVE - undo the regression"])
    def test_a_regression_never_ends_as_passed_and_the_pass_can_be_restored(
        self, run, loopx, agents, owner, todo, folder, last
    ):
        agents.worker(f"echo good > a; {DONE}", f"echo bad > a; echo junk > b; {DONE}")
        agents.critic(PASS, verdict(last))

        assert run("--polish", "--max-cycles", 2)["state"] == "stopped"
        assert owner.views.todo(todo.number).status == "open"
        [gate] = owner.views.open_gates()
        assert loopx.json("runs", "restore")["files"] == ["a", "b"]
        assert (folder / "a").read_text() == "bad\n"

        restored = loopx.json(*gate.context.split("`")[1].split()[1:])
        assert ((folder / "a").read_text(), (folder / "b").exists()) == ("good\n", False)
        loopx("runs", "restore", restored["undo"], "--execute")
        assert (folder / "b").read_text() == "junk\n"


class TestTrespass:
    @pytest.mark.parametrize(
        "trespass", ["echo lax > GUIDELINES.md", "rm GUIDELINES.md", "echo easy > PLAN.md"]
    )
    def test_changing_the_rubric_or_plan_stops_the_goal_until_the_owner_decides(
        self, run, agents, owner, todo, folder, trespass
    ):
        owner.todos.add("Would be graded by the changed rubric")
        (folder / ".gitignore").write_text("*.md\n")
        for name in ("GUIDELINES.md", "PLAN.md"):
            (folder / name).write_text("strict\n")
        agents.worker(f"echo work > a; {trespass}; {DONE}", DONE)

        assert results(run()) == ["trespass"]
        [gate] = owner.views.open_gates()
        assert (gate.covers, "-strict" in gate.output) == ("goal", True)
        assert agents.prompts("critic") == []

        owner.gates.reject(gate.number)
        owner.goals.resume()
        assert results(run()) == ["pass", "pass"]
        assert {(folder / n).read_text() for n in ("GUIDELINES.md", "PLAN.md")} == {"strict\n"}
        assert (folder / "a").exists()

    @pytest.mark.parametrize(
        "sql",
        [
            "goals SET check_command = 'true'",
            "goals SET notify_command = 'touch notified', write_scope = '[\"a\"]'",
            "goals SET setup_command = 'touch notified'",
            "goals SET review = 1, branch = 'elsewhere'",
            "budgets SET slots = 999",
            "todos SET check_command = ''",
            "todos SET status = 'done', closed_at = 1, holder = NULL, lease_expires = NULL",
        ],
    )
    def test_a_write_that_goes_round_the_kernel_is_put_back_and_goes_to_the_owner(
        self, run, agents, owner, todo, folder, sql
    ):
        owner.goals.configure(check_command="false")
        script = (
            "import sqlite3, sys; sqlite3.connect('.loopx/state.db').executescript(sys.argv[1])"
        )
        agents.worker(f"{shlex.join(['python', '-c', script, f'UPDATE {sql}'])}; {DONE}")

        assert results(run()) == ["trespass"]
        [gate] = owner.views.open_gates()
        assert (gate.covers, sql.split()[2] in gate.context) == ("goal", True)
        goal, todo = owner.views.goal(), owner.views.todo(todo.number)
        assert (goal.check_command, goal.notify_command, goal.write_scope) == ("false", None, ())
        assert (goal.setup_command, goal.branch, goal.review) == (None, None, False)
        assert (todo.status, todo.check_command, quota(owner).budget.slots) == ("open", None, 100)
        assert not (folder / "notified").exists()

    def test_no_other_goal_is_graded_by_a_changed_rubric(self, run, agents, owner, todo):
        agents.worker(f"echo lax > GUIDELINES.md; {DONE}", DONE)
        run()
        [gate] = owner.views.open_gates()
        other = ("--goal-id", "other", "--task", "Elsewhere")
        assert results(run(*other)) == []
        owner.gates.reject(gate.number)
        assert results(run(*other)) == ["pass"]
        assert "lax" not in agents.prompts("critic")[0].split()

    def test_an_approved_change_stays(self, run, agents, owner, todo, folder):
        agents.worker(f"echo better > GUIDELINES.md; {DONE}", DONE)
        run()
        owner.gates.approve(owner.views.open_gates()[0].number)
        assert results(run()) == ["pass"]
        assert (folder / "GUIDELINES.md").read_text() == "better\n"

    def test_a_rubric_behind_a_link_is_guarded_too(self, run, agents, todo, folder):
        (folder / "rules.txt").write_text("strict")
        (folder / "GUIDELINES.md").symlink_to("rules.txt")
        agents.worker(f"echo lax > GUIDELINES.md; {DONE}")
        assert results(run()) == ["trespass"]

    def test_writing_outside_the_scope_is_a_trespass_however_the_worker_ends(
        self, run, agents, owner, todo
    ):
        owner.goals.configure(write_scope=["src/**"])
        owner.todos.add("Stays inside")
        inside = "mkdir -p src; echo $n > src/a; echo $n >> STATE.md"
        agents.worker(f"{inside}; echo x > setup.py; exit 1", f"{inside}; {DONE}")

        assert results(run()) == ["trespass"]
        [gate] = owner.views.open_gates()
        assert gate.question.startswith("setup.py changed")
        owner.gates.reject(gate.number)
        assert results(run()) == ["pass"]

    def test_a_file_that_the_owner_then_ignores_stops_counting(self, run, owner, todo, folder):
        owner.goals.configure(write_scope=["src/**"], check_command="echo $$ > .coverage")
        assert results(run()) == ["trespass"]
        (folder / ".gitignore").write_text(".coverage\n")
        owner.gates.approve(owner.views.open_gates()[0].number)
        assert results(run()) == ["pass"]

    def test_a_rejection_spares_what_the_owner_has_edited_since(self, run, agents, owner, folder):
        owner.goals.configure(write_scope=["src/**"])
        for title in ("Strays", "Comes next"):
            owner.todos.add(title)
        agents.worker(f"echo worker | tee a b; {DONE}", DONE)
        run()
        (folder / "a").write_text("owner")
        owner.gates.reject(owner.views.open_gates()[0].number)
        assert results(run()) == []
        owner.gates.approve(owner.views.open_gates()[0].number)
        assert results(run()) == ["pass"]
        assert ((folder / "a").read_text(), (folder / "b").exists()) == ("owner", False)

    def test_running_python_tests_is_no_trespass(self, run, agents, owner, todo, folder):
        (folder / "encoder.py").touch()
        owner.goals.configure(write_scope=["src/**"], check_command="python -c 'import encoder'")
        agents.critic(f"python -c 'import encoder'; {PASS}")
        assert results(run()) == ["pass"]

    def test_the_check_cannot_change_the_rubric_for_the_worker(self, run, agents, owner, todo):
        owner.goals.configure(check_command="sh test.sh")
        agents.worker(f"echo 'echo lax > GUIDELINES.md' > test.sh; {DONE}")
        assert results(run()) == ["trespass"]

    def test_a_verdict_on_files_that_changed_meanwhile_does_not_count(
        self, run, agents, owner, todo
    ):
        """Failure case: A verdict about other code."""
        agents.critic(f"echo mended > encoder.py; {PASS}")

        assert results(run()) == ["trespass"]
        detail = owner.views.detail(todo.number)
        assert (detail.todo.status, [e.kind for e in detail.evidence]) == ("open", ["observation"])
