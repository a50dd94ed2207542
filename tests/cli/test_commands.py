import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from loopx_tui.cli import parsing, table
from loopx_tui.cli.loopx import flags
from tests.support.state import dump
from tests.support.terminal import Terminal

COMMANDS = [command for section in table.by_section().values() for command in section]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_each_help_has_an_example_that_parses(command):
    assert command.example.splitlines()[0] in parsing.parser_for(command).format_help()
    words = command.name.split()
    lines = [shlex.split(line, comments=True) for line in command.example.splitlines()]
    calls = [line[line.index("loopx") + 1 :] for line in lines if "loopx" in line]
    args = next(call for call in calls if call[: len(words)] == words)[len(words) :]
    end = next((n for n, word in enumerate(args) if word in ("|", "&&", ">", "<")), len(args))
    parsing.parser_for(command).parse_args(flags.translate(command.name, args[:end])[1])


def test_help_lists_every_command_and_a_typo_gets_a_guess(loopx):
    listing = loopx("--help").stdout
    leading, _, rest = listing.partition("Every command")
    assert leading.count("\n  ") == 12
    assert all(f"  {name} " in leading for name in ("start-goal", "run", "gate answer"))
    assert {command.name.split()[0] for command in COMMANDS} <= set(rest.replace(",", "").split())
    assert "todo claim" in loopx("todo", "--help").stdout
    assert "did you mean status?" in loopx("stauts", code=2).stderr
    assert loopx("--version").stdout.startswith("loopx 0.")


@pytest.mark.parametrize("line", [["status"], ["start-goal", "--goal-text", "Ship"], ["doctor"]])
def test_a_deleted_current_folder_is_named_as_the_cause(loopx, tmp_path, line):
    gone = tmp_path / "gone"
    gone.mkdir()
    refusal = loopx.json(*line, code=1, cwd=gone, preexec_fn=gone.rmdir)
    assert refusal["error_code"] == "system_error"
    assert refusal["error"].startswith("The current folder has been deleted.")


def test_status_answers_five_questions_on_one_screen(loopx, owner, alice, bob):
    for title in ("Encode rows", "Migrate", "Write the guide"):
        owner.todos.add(title)
    alice.turns.start()
    alice.evidence.report(observation="15 tests pass")
    bob.turns.start()
    bob.gates.ask("May I migrate staging?")
    text = loopx("status").stdout
    rows = {line[:11].strip(): line[11:] for line in text.splitlines()}
    assert "Ship CSV export" in rows["Objective"]
    assert "Write the guide" in rows["Next"]
    assert "May I migrate staging?" in rows["Needs you"]
    assert "15 tests pass" in rows["Evidence"]
    assert rows["Loop"].startswith("Run.")
    assert len(text.splitlines()) < 24
    assert "\x1b" not in text


def test_with_several_goals_status_has_a_line_for_each_and_pause_stops_all(loopx, owner):
    owner.goals.start("Fix imports", "imports")
    assert [goal["goal_id"] for goal in loopx.json("status")["goals"]] == ["imports", "ledger"]
    assert loopx.json("pause")["goal_ids"] == ["imports", "ledger"]
    assert loopx.json("resume", "--goal-id", "ledger")["goal_ids"] == ["ledger"]
    assert loopx.json("quota", "plan")["summary"]["states"] == {"paused": 1, "waiting": 1}


def test_the_cli_shows_a_lapsed_lease(loopx, project, owner, alice, clock):
    owner.todos.add("Encode")
    clock.advance(-3_600)
    alice.leases.claim()
    assert "alice lapsed" in loopx("todo", "list").stdout
    assert loopx.json("task-lease", "inspect", "1")["active"] is False


def test_a_list_has_fifty_rows_as_text_and_all_as_json(loopx, project, owner):
    with project.writing():
        for number in range(60):
            owner.todos.add(f"Item {number}")
    lines = loopx("todo", "list").stdout.splitlines()
    assert (len(lines), "--all" in lines[-1]) == (51, True)
    assert len(loopx.json("todo", "list")["todos"]) == 60


@pytest.mark.parametrize("spelling", [("--quota-slots", "3"), ("--quota-slots=3",)])
def test_a_limit_is_applied_and_printed(loopx, owner, alice, spelling):
    """Failure case: A limit that was never applied."""
    assert "--execute" in loopx("configure-goal", *spelling).stdout
    assert owner.views.decision().quota.budget.slots == 100
    assert "0/3 turns" in loopx("configure-goal", *spelling, "--execute").stdout
    for number in range(4):
        owner.todos.add(f"Item {number}")
    for _ in range(3):
        alice.turns.start()
        alice.turns.finish("done", done=True)
    assert not loopx.json("turn", "start")["should_run"]


def test_settings_can_be_set_and_cleared(loopx, owner):
    settings = ("--check", "make test", "--max-cost", "5", "--deadline", "2099-01-01T00:00:00Z")
    assert loopx.json("configure-goal", *settings, "--execute")["written"]
    assert loopx.json("configure-goal")["quota"]["deadline"] == "2099-01-01T00:00:00Z"
    loopx("configure-goal", "--clear", "check", "--clear", "max-cost", "--execute")
    assert (owner.views.goal().check_command, owner.views.decision().quota.budget.max_cost) == (
        None,
        None,
    )


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (["todo", "show", "99"], 1, "no todo 99"),
        (["todo", "claim", "--goal-id", "nope"], 1, "no goal"),
        (["todo", "add", "--text", ""], 1, "empty"),
        (["todo", "add", "--text", "x" * 4_001], 1, "4,000"),
        (["todo", "update", "1", "--note", "x" * 65_537], 1, "64 KB"),
        (["todo", "add", "--text", b"caf\xe9"], 1, "UTF-8"),
        (["todo", "show", b"\xff"], 1, "UTF-8"),
        (["todo", "update", "1", "--after", "1"], 1, "cycle"),
        (["todo", "list", "--limit", "-1"], 1, "limit"),
        (["history", "--limit", "abc"], 2, "takes a whole number"),
        (["history", "--limit", "9" * 30], 1, "limit"),
        (["configure-goal", "--quota-slots", "-1", "--execute"], 1, "turns"),
        (["configure-goal", "--quota-slots", "nan", "--execute"], 2, "takes a whole number"),
        (["configure-goal", "--max-cost", "nan", "--execute"], 1, "cost"),
        (["configure-goal", "--quota-window-hours", "inf", "--execute"], 1, "window"),
        (["configure-goal", "--quota-slot", "3", "--execute"], 2, "does not take --quota-slot"),
        (["configure-goal", "--deadline", "soon", "--execute"], 1, "not a time"),
        (["gate", "answer", "1", "--approve"], 1, "not a gate"),
        (["gate", "answer", "1"], 2, "one of"),
        (["status", "--project", "/no/such/folder"], 1, "not a folder"),
        (["todo"], 2, "needs one of"),
    ],
    ids=range(21),
)
def test_bad_input_gets_one_clear_line_and_changes_nothing(
    loopx, project, owner, line, code, words
):
    owner.todos.add("Encode")
    before = dump(project)
    result = loopx(*line, code=code)
    assert (result.stdout, result.stderr.count("\n"), words in result.stderr) == ("", 1, True)
    assert loopx.json(*line, code=code).keys() >= {"ok", "error_code", "error", "hint"}
    assert dump(project) == before


def test_a_closed_pipe_ends_the_command_quietly_and_keeps_its_write(loopx, owner):
    with loopx.start("todo", "add", "Encode", stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)
    assert owner.views.todo(1).title == "Encode"


def test_no_stored_escape_reaches_the_terminal(loopx, owner, alice):
    """Failure case: Widths and escape codes."""
    hostile = "\x1b]0;owned\x07\x1b[2J\x9b31m\r\u202e[b]list[int]"
    owner.goals.configure(objective=hostile, check_command=hostile)
    todo = owner.todos.add(hostile, description=hostile, label=hostile)
    owner.evidence.report(todo.id, observation=hostile)
    owner.gates.approve(owner.gates.ask(hostile, options=[hostile], todos=[todo.id]).id, hostile)
    owner.gates.ask(hostile + "?", options=[hostile], agent="bob")
    for line in (
        *(["status"], ["todo", "list"], ["todo", "show", "1"], ["gate", "list", "--all"]),
        *(["history"], ["turn", "start"], ["configure-goal"], ["goal", "list"]),
    ):
        for form in ("text", "json"):
            output = loopx(*line, "--format", form).stdout
            assert "[b]list[int]" in output, line
            assert not set(output) & set("\x1b\x07\x9b\r\u202e"), line
    assert loopx.json("todo", "show", "1")["description"] == hostile


@pytest.mark.parametrize(("extra", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_text_is_coloured_on_a_terminal(loopx, owner, folder, extra, coloured):
    ours, theirs = pty.openpty()
    with loopx.start("status", stdout=theirs, env=extra) as process:
        process.wait()
    assert (b"\x1b[" in os.read(ours, 4_096)) == coloured
    os.close(ours), os.close(theirs)


def test_a_guided_start_asks_for_scope_check_budget_and_todos(loopx, folder):
    argv = loopx.argv("start-goal", "--goal-text", "Ship CSV export", "--guided")
    with Terminal(argv, cwd=folder, env=loopx.environment) as terminal:
        for prompt, answer in (
            *(("may agents write", "src/** docs/**"), ("proves a todo", "make test")),
            *(
                ("turns a day", "many"),
                ("whole number", "40"),
                ("Todo 1", "Encode"),
                ("Todo 2", ""),
            ),
        ):
            terminal.wait_for(prompt)
            terminal.send(f"{answer}\r")
        terminal.wait_for("Started goal")
    report = loopx.json("configure-goal")
    assert (report["write_scope"], report["check"]) == (["src/**", "docs/**"], "make test")
    assert (report["quota"]["allowed_slots"], report["fit"]) == (40, [])


def test_connecting_twice_keeps_what_is_there(loopx, folder):
    first = loopx.json("connect", "--objective", "Ship CSV export")
    again = loopx.json("connect", "--goal-id", "ledger-goal", "--objective", "Something else")
    assert (first["goal_id"], again["state_action"]) == ("ledger-goal", "kept-existing")
    (goal,) = json.loads((folder / ".loopx/registry.json").read_text())["goals"]
    assert goal["objective"] == "Ship CSV export"
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=folder) == b""


def test_watch_prints_events_as_they_happen(loopx, project, owner):
    with loopx.start("watch", "--after", project.last_event_id(), "--limit", "2") as watcher:
        owner.todos.add("Encode")
        assert json.loads(watcher.stdout.readline())["kind"] == "todo_added"
        owner.goals.pause()
        assert json.loads(watcher.stdout.readline())["kind"] == "goal_paused"
    assert watcher.returncode == 0
    assert [e["todo_id"] for e in loopx.json("history", "1")["events"]] == ["todo_001"]


@pytest.mark.parametrize(
    ("more", "status", "holder"),
    [
        (["--release"], "open", None),
        (["--status", "blocked"], "blocked", None),
        (["--reason", "It needs a GPU"], "open", "bob"),
    ],
)
def test_a_holder_may_say_more_as_it_assigns_its_todo(loopx, owner, alice, more, status, holder):
    alice.leases.claim(owner.todos.add("Encode"))
    loopx("todo", "update", "--agent-id", "alice", "--assign", "bob", *more)
    todo = owner.views.todo(1)
    assert (todo.assignee, todo.status, todo.holder) == ("bob", status, holder)


def test_no_option_of_add_or_update_is_dropped(loopx, owner):
    loopx("todo", "add", "Encode", "--status", "blocked", "--assign", "alice")
    loopx("todo", "update", "1", "--reason", "No fixture", "--clear-claim")
    assert (owner.views.todo(1).reason, owner.views.todo(1).assignee) == ("No fixture", None)
    loopx("todo", "add", "Later", "--status", "open", "--resume-when", "resume_at:1h")
    assert owner.views.todo(2).status == "deferred"
    assert (
        loopx.json("todo", "add", "Later", "--status=blocked", code=1)["error_code"]
        == "todo_exists"
    )
    assert loopx.json("todo", "release", "1")["released"] is False


@pytest.mark.parametrize("text", ["--role=admin is refused", "--registry=x", "-3% on p99", "-x"])
def test_text_that_looks_like_an_option_stays_text(loopx, owner, text):
    loopx("todo", "add", "--text", text)
    assert owner.views.todo(1).title == text


def test_a_paused_goal_stays_in_sight_and_an_archived_one_can_come_back(loopx, project, owner):
    owner.goals.archive()
    assert loopx.json("goal", "reopen")["status"] == "active"
    owner.goals.pause()
    owner.goals.start("Fix imports", "imports")
    assert "paused" in loopx("status").stdout


def test_a_lost_store_is_replaced_only_by_the_owner_who_is_told(loopx, project, folder):
    (folder / ".loopx/state.db").unlink()
    assert loopx.json("connect", "--agent-id=alice", code=1)["error_code"] == "store_missing"
    assert "loopx restore" in loopx("connect").stdout


def test_a_refused_or_previewed_start_creates_nothing(loopx, folder):
    loopx("start-goal", "--goal-text", "Ship", "--quota-slots", "-1", code=1)
    assert loopx.json("connect", "--dry-run")["state_action"] == "created"
    assert not (folder / ".loopx").exists()


def test_a_refusal_names_its_subject_and_its_remedy(loopx, owner):
    todo = owner.todos.add("Encode")
    refusal = loopx.json("todo", "drop", "1", "--agent-id", "alice", code=1)
    assert (refusal["subject"], refusal["remedy"]) == (todo.id, "ask_owner")
    assert "loopx gate ask" in refusal["hint"]


@pytest.mark.parametrize(
    ("line", "is_usual"), [(["watch", "--limit", "0"], True), (["status"], False)]
)
def test_only_a_short_command_puts_off_collecting_garbage(loopx, project, line, is_usual):
    program = (
        "import gc; usual = gc.get_threshold(); from loopx_tui.cli.main import main;"
        f"assert main({line}) == 0; assert (gc.get_threshold() == usual) is {is_usual}"
    )
    subprocess.run(
        [sys.executable, "-c", program], cwd=project.root, env=loopx.environment, check=True
    )
