import pytest


def test_a_monitor_is_added_polled_and_listed(project, loopx, folder):
    added = loopx("monitor", "add", "--text", "The dump", "--file", "dump.sql", "--cadence", "5m")
    assert "first seen: dump.sql does not exist" in added.stdout
    (folder / "dump.sql").write_text("rows")
    (polled,) = loopx.json("monitor", "poll")["polled"]
    assert (polled["outcome"], polled["follow_up_todo_id"]) == ("changed", "todo_002")
    assert loopx("monitor", "poll").stdout.startswith("No monitor is due. The next is in ")
    assert "changed: dump.sql has 4 bytes" in loopx("monitor", "list").stdout
    assert loopx.json("monitor", "poll", "1")["polled"][0]["consecutive_no_change"] == 1


def test_a_failed_poll_exits_1_spares_the_others_and_prints_no_escape(owner, loopx):
    owner.monitors.add("Broken", "command", r"printf '\033[2Jno route'; exit 7")
    owner.monitors.add("Sound", "command", "true")
    output = loopx("monitor", "poll", code=1).stdout
    assert "poll failed with exit 7: ␛[2Jno route" in output
    assert "no change" in output


def test_loopxs_monitor_commands_work_unchanged(owner, loopx):
    ids = ["--goal-id", "ledger", "--agent-id", "alice"]
    added = loopx.json(
        *("todo", "add", *ids, "--role", "agent", "--text", "[P1] Watch the vendor"),
        *("--task-class", "continuous_monitor", "--target-key", "vendor", "--cadence", "30m"),
        *("--next-due-at", "2020-01-01T00:00:00Z", "--expires-at", "2999-01-01T00:00:00Z"),
        *("--claimed-by", "alice"),
    )
    assert added["todo_id"] in loopx.json("quota", "should-run", *ids)["reason"]
    assert loopx.json("monitor", "poll")["due_for_a_report"] == [added["todo_id"]]
    poll = ["quota", "monitor-poll", *ids, "--todo-id", added["todo_id"], "--result-hash"]
    assert loopx.json(*poll, "a")["dry_run"] is True
    assert loopx.json(*poll, "a", "--execute")["consecutive_no_change"] == 1
    change = ["--material-change", "--next-agent-todo", "Sign it", "--execute"]
    assert loopx.json(*poll, "b", *change)["consecutive_no_change"] == 0
    selected = loopx.json("quota", "should-run", *ids)["selected_todo"]
    assert "Sign it" in selected["text"]


def test_a_result_may_name_its_monitor_by_key(owner, loopx):
    owner.monitors.add("The vendor", target="vendor")
    report = ["quota", "monitor-poll", "--result-hash", "a", "--execute", "--target-key"]
    assert loopx.json(*report, "vendor")["todo_id"] == "todo_001"
    assert loopx.json(*report, "bank", code=1)["error_code"] == "not_a_monitor"


def test_a_first_look_that_fails_says_how_to_take_the_monitor_back(project, loopx):
    added = loopx("monitor", "add", "--text", "Main", "--git", "mian")
    assert "loopx todo drop todo_001" in added.stdout


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--file", "a", "--git", "main"], 2),
        (["--target", "a"], 2),
        (["--file", "a", "--watch-only", "--follow-up", "Act"], 2),
        (["--file", "a", "--cadence", "soon"], 1),
        (["--file", "a", "--resume-when", "tomorrow"], 1),
        (["--command", "touch ran", "--agent-id", "alice"], 1),
        (["--command", "touch ran", "--dry-run"], 0),
    ],
)
def test_a_refusal_or_a_dry_run_adds_and_runs_nothing(owner, loopx, folder, flags, code):
    loopx("monitor", "add", "--text", "Watch", *flags, code=code)
    assert (owner.monitors.every(), (folder / "ran").exists()) == ([], False)
