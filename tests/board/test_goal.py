"""Acting on the goal, and the views other than the columns."""

import re

import pytest

from loopx_kernel import CheckFailed, NotFound, Project
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui import projects
from loopx_tui.board import last_look
from loopx_tui.runner.worktrees.pool import Pool
from tests.support.board import running_board
from tests.support.git_repository import commit, git
from tests.support.state import DAY, HOUR, MINUTE


def take_turn(agent, evidence, **spend):
    agent.turns.start()
    agent.turns.finish(evidence, **spend)


async def test_a_pause_shows_wherever_it_was_made_and_p_ends_it(board, owner, alice):
    """Failure case: Stop did not stop."""
    owner.todos.add("Work")
    async with board() as b:
        alice.goals.pause("The disk is filling")
        await b.until("PAUSED")
        assert "The disk is filling" in b.text
    async with board(size=(50, 20)) as b:
        assert "PAUSED" in b.text
        await b.press("p")
        assert alice.turns.should_run().should_run
        await b.press("p")
        assert alice.turns.should_run().state == "paused"


async def test_resume_frees_an_agent_that_a_rejection_stopped(board, owner, alice):
    owner.todos.add("Work")
    owner.gates.reject(owner.gates.ask("May alice go on?", agent="alice").number)
    async with board() as b:
        await b.perform("resume")
    assert alice.turns.should_run().should_run


async def test_objective_scope_and_check_are_edited(board, owner):
    async with board() as b:
        await b.press("O")
        await b.fill(objective="Ship TSV", write_scope="src/** docs/**", check_command="make test")
        assert "Ship TSV" in b.text
        goal = owner.views.goal()
        assert (goal.write_scope, goal.check_command) == (("src/**", "docs/**"), "make test")
        await b.press("u")
    assert (owner.views.goal().write_scope, owner.views.goal().check_command) == ((), None)


async def test_budget_and_caps_are_set_as_people_type_them(board, owner, clock):
    async with board() as b:
        await b.press("B")
        for wrong in ("abc", "-1", "nan", "1,5", "", "2.5"):
            await b.fill(slots=wrong)
            assert b.has_dialog
            assert "number" in b.text
        caps = {"max_cost": "$12.50", "max_tokens": "2,000,000", "deadline": "2d"}
        await b.fill(slots="0", window_seconds="8h", **caps)
        assert "CAPPED" in b.text
    budget = owner.views.decision().quota.budget
    assert (budget.slots, budget.window_seconds) == (0, 8 * HOUR)
    assert (budget.max_cost, budget.max_tokens) == (12.5, 2_000_000)
    assert budget.deadline == clock.now + 2 * DAY


async def test_the_goal_is_finished_reopened_and_archived_after_asking(board, owner):
    owner.todos.add("Left over")
    async with board(goal_id="ledger") as b:
        await b.perform("finish_goal")
        assert "1 card still open" in b.text
        await b.press("n")
        assert owner.views.goal().status == "active"
        await b.perform("finish_goal")
        await b.press("y")
        assert owner.views.goal().status == "finished"
        await b.perform("reopen_goal")
        assert owner.views.goal().status == "active"
        await b.perform("archive_goal")
        await b.press("y")
        assert "ARCHIVED" in b.text
    assert owner.views.goals()[0].status == "archived"


async def test_in_a_folder_with_no_project_it_offers_to_start_a_goal(board, folder):
    async with board() as b:
        assert "Start a goal" in b.text
        await b.press("enter")
        assert "objective is empty" in b.text
        await b.press("escape")
        assert "There is no goal" in b.text
        with pytest.raises(NotFound):
            Project.open(folder)
        await b.press("enter")
        await b.fill(objective="Ship it", check_command="make test", slots="7")
        assert "Nothing is ready." in b.text
        assert "0/7" in b.text
    with Project.open(folder) as project:
        assert project.as_owner().views.goal().check_command == "make test"
    assert projects.connected() == [str(folder)]


@pytest.mark.parametrize("place", ["ledger", "linked"])
async def test_a_first_goals_run_works_where_the_board_was_opened(
    folder, clock, monkeypatch, place
):
    commit(folder, "Begin")
    git(folder, "worktree", "add", "../linked")
    monkeypatch.chdir(folder.parent / place)
    async with running_board(".", clock) as b:
        await b.fill(objective="Ship it")
        run = await b.app.write(lambda s: s.runs.queue(Work("All"), RunSettings("codex", "codex")))
    assert run.workdir == str(folder.parent / place)


async def test_another_goal_is_started_and_shown(board, owner):
    async with board() as b:
        await b.press("N")
        await b.fill(objective="Write the manual")
        assert b.app.link.goal_id == "write-the-manual"
    assert len(owner.views.goals()) == 2


async def test_the_workers_view_says_who_holds_what_and_takes_it_back(board, owner, alice, clock):
    owner.todos.add("Write the encoder")
    take_turn(alice, "Started", tokens=1_200, cost=0.5)
    clock.advance(5 * MINUTE)
    async with board() as b:
        await b.press("2")
        row = next(
            line
            for line in b.text.splitlines()
            if "#1 Write the encoder  " in line and "alice" in line
        )
        assert all(part in row for part in ("quiet 5m", "Started", " 5m ", "$0.50"))
        assert "alice · 1 turn · 1200 tokens, $0.50" in b.text
        await b.press("t")
    assert owner.views.todo(1).holder is None


async def test_the_evidence_feed_is_live_and_can_be_filtered(board, owner, alice, bob):
    owner.todos.add("Encoder"), owner.todos.add("Decoder")
    take_turn(alice, "Quotes are doubled")
    async with board() as b:
        await b.press("3")
        take_turn(bob, "A BOM is skipped")
        await b.until(lambda: b.text.count("A BOM is skipped") >= 2)
        await b.press("/")
        await b.type("agent:al")
        await b.press("enter")
        assert [piece.text for piece, _ in b.app.board.view.rows.items] == ["Quotes are doubled"]
        await b.press("enter")
        assert "╭─ #1 ─" in b.text


async def test_the_budget_view_says_why_the_loop_stopped_and_gives_a_turn_back(
    board, owner, alice, clock
):
    owner.goals.configure(slots=2)
    owner.todos.add("Work")
    take_turn(alice, "One")
    clock.advance(HOUR)
    alice.turns.start()
    async with board() as b:
        await b.press("V")
        for part in (
            "2 of 2 turns are spent",
            "1 ended",
            "1 open",
            "enough to run in 23h",
        ):
            assert part in b.text
        await b.press("V", "y")
        assert "given back" in b.text
    assert owner.views.decision().quota[1:3] == (1, 0)


async def test_goals_that_need_the_owner_come_first_and_enter_switches(board, owner, tmp_path):
    for name in ("website", "broken"):
        (tmp_path / name).mkdir()
        with Project.connect(tmp_path / name) as other:
            other.as_owner().goals.start(f"Mend the {name}", name)
            other.as_agent("bob").gates.ask("Which font?")
        projects.remember(other.root)
    (tmp_path / "broken/.loopx/state.db").write_text("not a database")
    async with board() as b:
        await b.press("5")
        await b.until("unreadable")
        rows = b.text.split("OBJECTIVE")[1]
        assert rows.index("Mend the website") < rows.index("unreadable") < rows.index("Ship CSV")
        await b.press("enter")
        assert "Which font?" in b.text
        await b.press("a", "y")
    with Project.open(tmp_path / "website") as other:
        assert other.as_owner().views.open_gates() == []


async def test_a_goals_progress_counts_todos_and_not_gates(board, owner):
    owner.todos.add("Work")
    for question in ("Which font?", "Which size?"):
        owner.gates.ask(question)
    async with board() as b:
        await b.press("5")
        await b.until(" 0/1 ")


async def test_the_budget_view_says_how_each_turn_went(board, owner, alice):
    owner.todos.add("Work", check_command="false")
    take_turn(alice, "One")
    take_turn(alice, "One")
    alice.turns.start()
    with pytest.raises(CheckFailed):
        alice.completion.complete(evidence="Two")
    alice.turns.settle()
    async with board() as b:
        await b.press("4")
        assert re.findall("✗ failed|· nothing new|✓ progress", b.text) == [
            "✗ failed",
            "· nothing new",
            "✓ progress",
        ]


async def test_a_cap_of_less_than_a_cent_is_not_shown_as_nothing(board, owner):
    owner.goals.configure(max_cost=0.004)
    async with board() as b:
        await b.press("4")
        assert "$0.00/$0.004" in b.text


async def test_a_cost_that_nobody_reported_is_unknown(board, owner, alice):
    owner.todos.add("Work")
    take_turn(alice, "One")
    async with board() as b:
        for view in "24":
            await b.press(view)
            assert "unknown" in b.text
            assert "$" not in b.text
        take_turn(alice, "Two", cost=1.5)
        await b.sync()
        assert "$1.50+" in b.text.splitlines()[2]
        assert "cost $1.50+" in b.text


async def test_only_what_was_done_counts_as_done(board, owner):
    owner.completion.complete(owner.todos.add("Write the parser").number)
    owner.lifecycle.drop(owner.todos.add("Write the manual").number)
    owner.gates.approve(owner.gates.ask("May I?").id)
    owner.todos.add("Ship")
    async with board() as b:
        assert re.search(r"DONE 1\b", b.text) and "and 2 others closed" in b.text
        await b.press("/", *"write", "enter")
        assert re.search(r"DONE 1\b", b.text) and "and 1 other closed" in b.text
        await b.press("5")
        assert " 1/2 " in b.text


@pytest.fixture
def website(tmp_path, clock, project):
    """The owner of another project, whose goal comes after the open one in Goals."""
    projects.remember(project.root)
    (tmp_path / "website").mkdir()
    with Project.connect(tmp_path / "website", clock=clock) as other:
        other.as_owner().goals.start("Mend the website", "site")
        projects.remember(other.root)
        yield other.as_owner("site")


async def highlight_the_website(b):
    await b.press("5")
    await b.until("Mend the website")
    await b.press("j")


async def test_in_goals_p_pauses_and_resumes_the_highlighted_goal(board, owner, website):
    async with board() as b:
        await highlight_the_website(b)
        await b.press("p")
        assert (owner.views.goal().status, website.views.goal().status) == ("active", "paused")
        assert "p resume" in b.text
        await b.press("k")
        assert "p pause" in b.text
        await b.press("p", "p")  # The first moves the row down, and the cursor goes with it.
        assert (owner.views.goal().status, website.views.goal().status) == ("active", "paused")


async def test_in_goals_a_key_typed_ahead_waits_for_the_switch(board, owner, website, monkeypatch):
    monkeypatch.setattr("loopx_tui.board.app._WAIT_FOR_MOVE_SECONDS", 0)
    monkeypatch.setattr("loopx_tui.board.app._WAIT_FOR_SCREEN_SECONDS", 60)
    async with board() as b:
        await highlight_the_website(b)
        await b.type("pkp")
        await b.until(lambda: owner.views.goal().status == "paused")
    assert website.views.goal().status == "paused"


async def test_in_goals_a_answers_only_the_highlighted_goal(board, owner, website):
    ours = owner.gates.ask("Ours?")
    website.goals.pause()
    website.project.as_owner().goals.start("Another", "other")
    website.project.as_owner("other").gates.ask("The neighbour's?")
    async with board() as b:
        await highlight_the_website(b)
        await b.press("G", "a")
        assert "No gate is open in site." in b.text
        website.gates.ask("Which font?")
        await b.sync()
        await b.press("a", "y")
    assert (owner.views.open_gates(), website.views.open_gates()) == ([ours], [])


@pytest.mark.parametrize(
    ("key", "fields", "outcome"),
    [
        ("n", {"title": "Fonts"}, lambda session: session.views.counts()["ready"]),
        ("O", {"check_command": "true"}, lambda session: session.views.goal().check_command),
        ("B", {"max_turns": "5"}, lambda session: session.views.decision().quota.budget.max_turns),
    ],
)
async def test_in_goals_a_form_is_about_the_highlighted_goal(
    board, owner, website, key, fields, outcome
):
    async with board() as b:
        await highlight_the_website(b)
        await b.press(key)
        await b.fill(**fields)
    assert outcome(website)
    assert not outcome(owner)


async def test_tab_goes_round_the_views(board, owner):
    async with board() as b:
        await b.press("tab", "tab")
        assert "No evidence yet" in b.text
        await b.press("shift+tab", "1")
        assert "Nothing needs you" in b.text


async def test_on_opening_a_line_says_what_happened_since_the_last_look(board, owner, alice):
    owner.todos.add("One"), owner.todos.add("Two")
    async with board() as b:
        assert "last looked" not in b.text
    take_turn(alice, "It works", done=True)
    alice.gates.ask("What next?")
    async with board() as b:
        await b.until("1 done, 1 asked, 1 claimed")
    async with board() as b:
        await b.until("nothing happened")


async def test_the_review_packet_is_shown_and_copied(board, owner, alice, clock):
    owner.todos.add("Write the encoder")
    take_turn(alice, "41 tests pass", done=True)
    clock.advance(DAY)
    async with board() as b:
        await b.press("R")
        assert "41 tests pass" in b.text
        await b.press("y")
        assert b.app.clipboard == owner.reports.review_packet().markdown
        await b.press("R", "e")
        await b.fill(since="1h")
        await b.press("y")
        assert "41 tests pass" not in b.app.clipboard


async def test_the_ready_score_and_the_doctor_open(board, owner):
    async with board() as b:
        await b.perform("ready_score")
        assert f"Ready score {owner.reports.ready_score().score} of 100" in b.text
        await b.press("escape")
        await b.perform("doctor")
        assert "Doctor" in b.text
        assert "✓ " in b.text


def test_the_last_looks_at_projects_that_are_gone_do_not_pile_up(tmp_path):
    demo = tmp_path / "demo"
    demo.mkdir()
    last_look.record(str(demo), "ledger", 7, 1.5)
    assert last_look.recall(str(demo), "ledger") == (7, 1.5)
    demo.rmdir()
    last_look.record(str(tmp_path), "ledger", 9, 2.5)
    assert last_look.recall(str(demo), "ledger") is None
    assert last_look.recall(str(tmp_path), "ledger") == (9, 2.5)


async def test_finishing_the_goal_removes_its_idle_worktrees(board, project, folder):
    base = commit(folder, "Begin")
    with Pool(project.root, project.workdir).worktree() as tree:
        tree.move_to(base)
        tree.note_work_kept()
    async with board(goal_id="ledger") as b:
        await b.perform("finish_goal")
        await b.press("y")
        await b.until(lambda: "Worktrees: Removed 1 idle worktree." in b.toasts)
    assert len(git(folder, "worktree", "list").splitlines()) == 1


async def test_the_header_shows_the_limit_that_binds_first(board, owner, alice, clock):
    owner.todos.add("Work")
    owner.goals.configure(max_turns=4, slots=3)
    take_turn(alice, "One")
    take_turn(alice, "Two")
    async with board() as b:
        assert "2/3 turns" in b.text
    clock.now += 2 * DAY
    async with board() as b:
        assert "2/4 turns" in b.text


async def test_the_ready_column_says_what_holds_all_of_it(board, owner):
    first, _ = owner.todos.add("Parse"), owner.todos.add("Encode")
    owner.gates.ask("May I parse?", todos=[first.number])
    async with board() as b:
        assert "held" not in b.text
        gate = owner.gates.ask("May anything go on?", whole_goal=True)
        await b.until(f"held by {gate.name} ")
        owner.gates.approve(gate.id)
        owner.goals.pause()
        await b.until("held: paused")
