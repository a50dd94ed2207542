import pytest

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui import projects
from loopx_tui.runner.locks import runner_lock
from tests.support.state import dump, refused

CODEX = RunSettings("codex", "codex")
PLAN = "# CSV export\n\n- [ ] Write the encoder\n- [ ] Stream rows\n"


@pytest.mark.parametrize(
    ("tool", "arguments"), [("dispatch_task", {"title": "Fix it"}), ("start_loop", {"plan": PLAN})]
)
async def test_no_run_starts_in_a_project_that_is_not_open(call, project, tool, arguments):
    before = dump(project)

    refusal = await call(tool, **arguments)

    assert refusal["error_code"] == "runs_not_open"
    assert "`loopx runs open" in refusal["hint"]
    assert dump(project) == before


async def test_a_plan_becomes_todos_and_a_run_on_the_owners_engine(call, owner):
    owner.runs.open_to_agents(CODEX, ("codex",))

    queued = await call("start_loop", plan=PLAN, max_cycles=5, polish=True)

    assert "loopx daemon" in queued["note"]
    assert [todo.title for todo in owner.views.todos()] == ["Write the encoder", "Stream rows"]
    assert owner.run_views.run().settings == CODEX._replace(max_cycles=5, polish=True)
    assert (await call("read_run", run_id=queued["run_id"]))["state"] == "queued"
    assert (await call("status"))["runs"][0]["run_id"] == queued["run_id"]


async def test_a_dry_run_shows_the_todos_and_what_was_left_out(call, project):
    before = dump(project)

    seen = await call("start_loop", plan=f"{PLAN}## Out of scope\n- [ ] Excel\n", dry_run=True)

    assert [row["text"] for row in seen["tree"]] == ["Write the encoder", "Stream rows"]
    assert "Out of scope" in seen["remarks"][0] and dump(project) == before


async def test_a_run_whose_runner_has_died_is_not_running(call, project, owner):
    run = owner.runs.queue(Work("The owner's"), CODEX)
    owner.runs.move(run.id, "running")

    async def states():
        listed = (await call("status"))["runs"][0]
        return {listed["state"], (await call("read_run", run_id=run.name))["state"]}

    with runner_lock(project.root):
        assert await states() == {"running"}
    assert await states() == {"crashed"}


async def test_status_counts_no_dropped_todo_as_done(call, owner):
    owner.lifecycle.drop(owner.todos.add("Hard").id)

    (goal,) = (await call("status"))["goals"]

    assert (goal["counts"]["done"], goal["counts"]["dropped"]) == (0, 1)


async def test_a_planner_cancels_its_own_runs_and_not_the_owners(call, owner):
    owner.runs.open_to_agents(CODEX, ("codex",))
    owners = owner.runs.queue(Work("The owner's"), CODEX)
    own = await call("dispatch_task", title="Fix it", prompt="The encoder drops a row.")

    assert "drops a row" in owner.views.todo(1).description
    assert (await call("cancel_run", run_id=owners.name))["error_code"] == "owner_only"
    assert (await call("cancel_run", run_id=own["run_id"]))["state"] == "cancelled"


async def test_a_planner_that_was_told_no_queues_nothing(call, owner):
    """Failure case: The agent answers its own question."""
    owner.runs.open_to_agents(CODEX, ("codex",))
    asked = await call("send_message", text="May I start the migration?", kind="question")

    assert (await call("dispatch_task", title="Migrate"))["error_code"] == "gated"
    owner.gates.reject(asked["gate_id"])
    assert "error_code" in await call("start_loop", plan=PLAN)
    assert owner.views.todos("ready") == []

    owner.goals.resume()
    assert (await call("dispatch_task", title="Migrate"))["state"] == "queued"


@pytest.mark.parametrize("argument", ["cwd", "engine", "worker"])
async def test_a_planner_cannot_choose_where_or_what_runs(call, owner, argument):
    owner.runs.open_to_agents(CODEX, ("codex",))

    reply = await call("dispatch_task", title="Fix it", **{argument: "anything"})

    assert reply["error_code"] == "unknown_argument"


async def test_other_projects_are_reached_by_name_and_only_once_opened(call, project, tmp_path):
    (root := tmp_path / "website").mkdir()
    with Project.connect(root) as website:
        projects.remember(website.root)
        assert (await call("status"))["projects"] == []
        assert (await call("status", project="website"))["error_code"] == "unknown_project"

        website.as_owner().runs.open_to_agents(CODEX, ("codex",))
        assert (await call("status"))["projects"] == ["website"]
        assert (await call("status", project=str(root)))["error_code"] == "unknown_project"
        await call("start_loop", plan=PLAN, project="website")

        assert website.as_owner().views.goal().objective == "CSV export"
    assert project.as_owner().views.todos() == []


async def test_status_shows_each_goal_and_what_needs_the_owner(call, owner):
    owner.gates.ask("May I migrate?", todos=[owner.todos.add("Migrate").id])

    (goal,) = (await call("status"))["goals"]

    assert (goal["objective"], goal["state"]) == (owner.views.goal().objective, "gated")
    assert goal["needs_owner"][0]["text"] == "May I migrate?"
    assert (await call("status", goal_id="nope"))["error_code"] == "unknown_goal"


async def test_messages_wait_on_the_board_and_hold_no_work(call, owner, alice):
    owner.todos.add("Write the encoder")

    for _ in range(2):
        await call("send_message", text="The plan is in.\nIt has two steps.", kind="results")
    question = await call("send_message", text="Which database?", kind="question")

    gate, news = owner.views.todos("needs_you")
    assert (news.title, news.label) == ("The plan is in.", "results")
    assert news.description.endswith("It has two steps.")
    assert alice.turns.should_run().should_run

    owner.goals.configure(check_command="false")
    assert owner.completion.complete(news.id) and owner.views.todo(news.id).is_closed
    owner.gates.approve(gate.id, "Postgres, please")
    assert (await call("read_answer", gate_id=question["gate_id"]))["note"] == "Postgres, please"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"text": " "}, "empty_text"),
        ({"text": "x" * 65_537}, "too_long"),
        ({"text": "Done", "options": ["ok"]}, "invalid_message"),
    ],
    ids=range(3),
)
async def test_a_bad_message_is_refused(call, project, arguments, code):
    assert (await call("send_message", **arguments))["error_code"] == code


async def test_unread_news_does_not_keep_a_finished_goal_open(call, owner, alice):
    alice.completion.complete(owner.todos.add("Write the encoder").id, "15 tests pass")
    await call("send_message", text="The encoder is in.", kind="results")

    assert alice.turns.should_run().state == "idle"
    assert alice.goals.finish().status == "finished"
    assert [card.title for card in owner.views.todos("needs_you")] == ["The encoder is in."]


async def test_a_todo_of_the_owners_cannot_pass_for_news(call, owner, alice):
    alice.completion.complete(owner.todos.add("Write the encoder").id, "15 tests pass")
    owner.todos.add("Read the report", kind="owner", label="info", priority=4)
    await call("send_message", text="Read the report")

    assert alice.turns.should_run().state == "waiting"
    with refused(owner.project, "owner_only"):
        alice.goals.finish()


async def test_status_puts_open_goals_first_and_stays_small(call, project, clock):
    for number in range(40):
        project.as_owner(project.as_owner().goals.start(f"Old {number}").id).goals.finish()
    clock.advance(60)
    project.as_owner().goals.start("Add dark mode", "zest")

    reply = await call("status")

    assert {goal["goal_id"] for goal in reply["goals"][:2]} == {"ledger", "zest"}
    assert (reply["other_goals"], len(reply["other_goal_ids"])) == (37, 20)


async def test_a_server_for_workers_reads_no_other_project(call, server_in, project, tmp_path):
    (root := tmp_path / "website").mkdir()
    with Project.connect(root) as website:
        projects.remember(website.root)
        website.as_owner().goals.start("Launch")
        website.as_owner().runs.open_to_agents(CODEX, ("codex",))
        asked = {"gate_id": website.as_owner().gates.ask("When?").id, "project": "website"}

    assert (await call("read_answer", **asked))["question"] == "When?"
    reply = await call("read_answer", server=server_in(tools=["worker"]), **asked)
    assert reply["error_code"] == "unknown_project"


async def test_a_server_for_one_goal_reaches_no_run_of_another(call, server_in, project, owner):
    owner.runs.open_to_agents(CODEX, ("codex",))
    run_id = (await call("dispatch_task", title="Fix it"))["run_id"]
    owner.goals.start("Write the manual", "manual")

    for tool in ("read_run", "cancel_run"):
        reply = await call(tool, server=server_in(goal_id="manual"), run_id=run_id)
        assert reply["error_code"] == "unknown_run"

    project.as_owner("manual").runs.open_to_agents(None)  # Closing is for the whole project.
    assert owner.run_views.run(run_id).state == "cancelled"
