import json

import pytest

from loopx_kernel.capabilities.runs import activity
from loopx_kernel.capabilities.runs.activity import Activity
from loopx_kernel.capabilities.runs.records import Outcome, RunSettings, Work
from loopx_tui.runner.locks import daemon_is_serving, runner_lock
from loopx_tui.runner.transcripts import Transcript, transcript_path
from tests.runner.agents import DONE, PASS
from tests.support.changes import subjects, worktree, write
from tests.support.git_repository import commit


@pytest.fixture
def running(project, owner, clock):
    """A run in its second cycle, as its runner would leave the store."""
    todo = owner.todos.add("Quote [b]embedded[/b] newlines")
    run = owner.runs.queue(Work("Ship the encoder"), RunSettings("claude", "codex"))
    owner.runs.move(run.id, "running")
    first = owner.cycles.begin(run, todo.number, "a").cycle
    with Transcript(transcript_path(project.root, first.id)) as transcript:
        transcript.write("critic", "message", "The first critic spoke.")
    clock.advance(300)
    owner.cycles.end(run, first, Outcome("fail", "add a [/test", tokens=41_200, cost=0.62))
    second = owner.cycles.begin(run, todo.number, "a").cycle
    with runner_lock(project.root), Transcript(transcript_path(project.root, second.id)) as live:
        yield live


def row_of(b, name):
    return next(line for line in b.text.splitlines() if name in line)


async def test_a_workers_step_action_and_cost_follow_it_with_no_write(
    board, project, running, clock
):
    async with board(size=(160, 35)) as b:
        activity.note(project.root, 2, Activity("check", "$ pytest \x1b[2J", 900, 0.08))
        clock.advance(120)
        b.app.tick()
        await b.settle()
        assert all(part in b.text for part in ("● 2m checking", "$ pytest ␛[2J", "$0.70"))
        await b.press("2")
        activity.note(project.root, 2, Activity("critic", "Reading a.py", 1_900, 0.18))
        b.app.tick()
        await b.settle()
        row = row_of(b, "● runner")
        assert all(
            part in row for part in ("#1 Quote", "grading 2/3", "Reading a.py", "2m", "$0.80")
        )


@pytest.mark.parametrize(("workers", "is_summed_up"), [(2, False), (24, True)])
async def test_the_merge_queue_stays_in_sight_however_many_work(
    board, project, owner, folder, workers, is_summed_up
):
    write(folder, {"base": "base"})
    commit(folder, "Start")
    owner.goals.configure(branch="loopx/ledger")
    author, there = worktree(project, "author")
    author.turns.start(owner.todos.add("Write the encoder"))
    write(there, {"encoder": "code"})
    author.turns.finish("Written", done=True)
    for number in range(workers):
        project.as_agent(f"agent-{number}").turns.start(owner.todos.add(f"Part {number}"))

    async with board(size=(120, 35)) as b:
        await b.press("2")
        assert b.text.count("MERGE QUEUE → loopx/ledger") == 1
        assert ("1 queued" in row_of(b, "MERGE QUEUE")) is is_summed_up


async def test_r_on_a_card_runs_that_card_alone(board, owner):
    owner.todos.add("First"), owner.todos.add("Second")
    async with board() as b:
        await b.press("j", "r")
        assert "Run #2 Second" in b.text
        assert "in your checkout" in b.text
        await b.fill(engine="command", worker=DONE, critic=PASS)
        await b.until(lambda: owner.run_views.run().state == "finished", timeout=60)
        await b.until(lambda: not daemon_is_serving())
    assert [owner.views.todo(number).status for number in (1, 2)] == ["open", "done"]


async def test_the_run_forms_title_names_the_card_only_while_that_is_what_would_run(board, owner):
    owner.todos.add("First")
    async with board() as b:
        await b.press("r", "right")
        assert "Start a run" in b.text and "Run #1 First" not in b.text
        await b.press("left")
        assert "Run #1 First" in b.text


async def test_the_form_says_where_and_a_run_in_worktrees_lands_on_the_branch(board, owner, folder):
    commit(folder, "Start")
    owner.todos.add("First"), owner.todos.add("Second")
    async with board() as b:
        await b.press("r", "right", "tab", "right")
        assert "4 workers build in worktrees" in b.text and "loopx/ledger" in b.text
        worker = f'echo made > "file$LOOPX_RUN_TODO"; {DONE}'
        await b.fill(jobs="2", engine="command", worker=worker)
        assert (b.has_dialog, owner.views.goal().branch) == (True, None)
        await b.fill(critic=PASS)
        await b.until(lambda: b.text.count("✓ landed +1 −0") == 2, timeout=90)
        await b.until(lambda: not daemon_is_serving(), timeout=60)
    assert sorted(subjects(folder, "loopx/ledger")) == ["First", "Second", "Start"]
    assert (owner.views.goal().jobs, list(folder.glob("file*"))) == (2, [])


async def test_the_run_form_shows_only_the_fields_that_its_engine_uses(board, owner):
    def labels():
        return {name for name in ("Task", "Model", "Worker", "Critic") if f"  {name}  " in b.text}

    async with board() as b:
        await b.press("r")
        assert labels() == {"Model"}
        await b.press("right")
        assert labels() == {"Task", "Model"}
        b.app.screen._controls["engine"].pick("command")
        await b.settle()
        assert labels() == {"Task", "Worker", "Critic"}
        assert "No sandbox for command" in b.text


async def test_it_shows_the_queue_cycles_time_spend_and_the_live_transcript(
    board, owner, running, clock
):
    owner.runs.queue(Work("Then the docs"), RunSettings("codex", "codex"))
    async with board() as b:
        await b.press("2")
        first, second = (row_of(b, name) for name in ("● run_001", "○ run_002"))
        assert all(text in first for text in ("running", "✗● in your checkout", "5m", "$0.62"))
        assert "queued" in second
        assert "41k" in b.text
        assert "add a [/test" in b.text
        assert "Quote [b]embedded[/b] newlines" in b.text

        running.write("worker", "tool", "pytest \x1b[31m[red]")
        clock.advance(120)
        b.app.tick()  # No write to the store has happened.
        await b.draw()
        assert "$ pytest ␛[31m[red]" in b.text
        assert " 7m " in b.text

        await b.press("j", "j")
        assert "pytest" not in b.text
        assert "No daemon is serving" in b.text


async def test_a_100_mb_transcript_opens_at_its_end_and_scrolls_by_the_line(
    board, project, running
):
    def entry(text):
        return json.dumps({"at": 0, "role": "worker", "kind": "message", "text": text}) + "\n"

    with open(transcript_path(project.root, 2), "w") as file:
        file.write(entry("The very start"))
        file.writelines([entry("x" * 10_000)] * 10_000)
        file.writelines(entry(f"line {n}a\nline {n}b") for n in range(100))

    def shown():
        return [row.split("line ")[1].split()[0] for row in b.text.splitlines() if "line " in row]

    async with board() as b:
        await b.press("2", "enter")
        at_end = shown()
        assert at_end[-1] == "99b"
        await b.press("k", "k", "k")
        assert shown()[3:] == at_end[:-3]
        await b.press("j")
        assert shown()[2:] == at_end[:-2]
        await b.press("g")
        assert "The very start" in b.text
        await b.press("G")
        assert shown() == at_end
        await b.press("h")
        assert "The first critic spoke." in b.text
        assert "cycle 1 · FAIL" in b.text


async def test_x_cancels_the_selected_run_once_confirmed(board, owner, running):
    async with board() as b:
        await b.press("2", "j", "x", "n")
        assert not owner.run_views.run().is_cancelled
        await b.press("x", "y")
        assert owner.run_views.run().is_cancelled
        assert "cancelling" in b.text


async def test_r_starts_a_run_with_no_daemon_set_up(board, owner):
    async with board() as b:
        await b.press("2")
        assert "Nobody has worked" in b.text
        await b.press("r")
        await b.fill(work="a new task", task="Write the encoder", engine="command", worker=DONE)
        assert "needs --critic" in b.text
        assert owner.views.todos() == []

        await b.fill(critic=PASS)
        await b.until("✓ run_001", timeout=60)
        assert [todo.status for todo in owner.views.todos()] == ["done"]
        await b.until(lambda: not daemon_is_serving())


async def test_with_no_runs_it_offers_only_to_start_one(board, owner):
    async with board() as b:
        await b.press("2")
        assert "Nobody has worked" in b.text
        assert "cancel" not in b.text


async def test_a_narrow_view_gives_its_room_to_the_work(board, running):
    async with board(size=(50, 24)) as b:
        await b.press("2", "j")
        assert "Ship the encoder" in b.text
        assert "cancel" in b.text


async def test_a_cost_that_some_cycle_did_not_report_is_marked_as_partial(board, owner, running):
    detail = owner.run_views.detail(1, 2)
    owner.cycles.end(detail.run, detail.cycles[-1], Outcome("fail", "again"))
    async with board() as b:
        await b.press("2")
        assert "$0.62+" in row_of(b, "● run_001")
        assert "41k+ tokens" in b.text


async def test_a_opens_the_gate_of_the_highlighted_run_before_an_older_one(board, owner, running):
    owner.gates.ask("Is this the oldest?", todos=[owner.todos.add("Other").number])
    detail = owner.run_views.detail(1, 2)
    owner.cycles.end(detail.run, detail.cycles[-1], Outcome("question", "Commas or semicolons?"))
    async with board() as b:
        await b.press("2", "a")
        assert "· 2 of 2" in b.text


async def test_what_an_engine_printed_shows_once_apart_from_the_reason(board, owner):
    run = owner.runs.queue(Work("Ship the encoder"), RunSettings("codex", "codex"))
    owner.runs.move(run.id, "failed", "The engine would not start.", "\x1b[31mno such model\x1b[0m")
    async with board() as b:
        await b.press("2")
        assert "The engine would not start." in b.text
        assert "│ no such model" in b.text
        assert b.text.count("no such model") == 1


async def test_a_number_of_cycles_too_long_to_read_is_refused_in_the_form(board, owner):
    async with board() as b:
        await b.press("2", "r")
        await b.fill(engine="command", worker=DONE, critic=PASS, max_cycles="9" * 5_000)
        assert "must be a number" in b.text
    assert owner.run_views.rows() == []
