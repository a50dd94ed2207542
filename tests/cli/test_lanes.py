import re
import time

from tests.runner.agents import eventually
from tests.support.lanes import write
from tests.support.state import HOUR, dump

GREET = """
title = "Greet \\u001b[31m[b]"
[inputs]
name = {}
[steps.greet]
todo = "Greet {{name}}"
check = "echo {{name}}"
"""


def test_lanes_and_presets_can_be_looked_at_with_no_project(loopx):
    assert [each["id"] for each in loopx.json("preset", "list")["presets"]] == [
        "changelog-draft",
        "daily-triage",
        "pr-watch",
    ]
    for lane in loopx.json("lane", "list")["lanes"]:
        shown = loopx("lane", "show", lane["id"]).stdout
        assert all(f"--set {field['name']}=" in shown for field in lane["inputs"])
    assert "github 42 every 10m" in loopx("preset", "show", "pr-watch", "--set", "pr=42").stdout


def test_start_previews_until_it_is_told_to_execute(loopx, project):
    start = ("lane", "start", "content-ops", "--set", "topic=a=b")
    before = dump(project)
    assert "Nothing was written" in loopx(*start).stdout
    assert dump(project) == before

    started = loopx.json(*start, "--execute")

    assert started["steps"][0]["text"] == "Gather sources on a=b"
    assert len(loopx.json("todo", "list")["todos"]) == 5
    assert loopx.json(*start, "--execute")["already_exists"]


def test_mistakes_get_one_line_and_the_right_exit_code(loopx, project, folder):
    write(folder, ".loopx-lanes/odd.toml", GREET + "chek = 1")
    for arguments, code, words in [
        (["isue-fix"], 1, "did you mean issue-fix?"),
        (["odd"], 1, "odd.toml: steps.greet.chek: unknown key"),
        (["ml-experiment"], 1, "--set metric=<text> --set better=<higher|lower>"),
        (["benchmark", "--set", "threshold"], 2, "KEY=VALUE"),
        (["benchmark", "--set", "change=a", "--set", "change=b"], 2, "two values"),
        (["benchmark", "--set", "threshold=-1"], 1, "threshold: '-1' is below zero"),
    ]:
        assert words in loopx("lane", "start", *arguments, code=code).stderr
    assert "Left out: " in loopx("lane", "list").stdout


def test_a_projects_commands_need_the_code_from_the_preview_and_a_users_do_not(
    loopx, project, folder, home
):
    write(folder, ".loopx-lanes/greet.toml", GREET)
    start = ("lane", "start", "greet", "--set", "name=Ada")
    assert loopx.json(*start, "--execute", code=1)["error_code"] == "commands_not_allowed"
    preview = loopx(*start).stdout
    assert "    echo Ada\n" in preview and "\x1b" not in preview
    loopx(*start, *re.search(r"--execute --allow \w+", preview)[0].split())

    config = {"XDG_CONFIG_HOME": str(home / "config")}
    for place in "config", "Library/Application Support":
        write(home / place, "loopx-tui/lanes/mine.toml", GREET)
    assert loopx.json("lane", "start", "mine", "--set", "name=Ada", "--execute", env=config)[
        "added"
    ]


def test_an_agent_is_told_the_shape_and_then_the_judgment(loopx, project, folder):
    settings = ("--set", "metric=loss", "--set", "better=lower")
    loopx("lane", "start", "ml-experiment", *settings, "--execute")
    write(folder, "a.csv", "seed,loss\n1,5\n2,6\n3,7")
    write(folder, "b.csv", "seed,loss\n1,4\n2,5.1\n3,6")
    agent = ("--agent-id", "alice")
    assert "baseline: <metrics" in loopx.json("turn", "start", *agent)["brief"]
    finish = ("turn", "finish", "--done", *agent, "--evidence")

    assert loopx.json(*finish, "It is better", code=1)["error_code"] == "evidence_shape"
    assert "promote: loss 6 -> 5.03333" in loopx(*finish, "baseline=a.csv; candidate=b.csv").stdout

    assert "#2 (gated) Promote" in loopx("lane", "status").stdout
    assert "95% paired t interval" in loopx("lane", "status", "ml-experiment").stdout
    assert loopx.json("lane", "stop", "1")["dropped"] == ["todo_002"]
    assert loopx.json("lane", "status", "9", code=1)["error_code"] == "unknown_lane"


def test_a_watched_pull_request_makes_a_todo_through_the_real_gh(loopx, project, github):
    github.pull_request(42, checks={"lint": "FAILURE"})
    loopx("preset", "apply", "pr-watch", "--set", "pr=42", "--execute", env=github.env)
    loopx("monitor", "poll", env=github.env)
    assert "Mend what holds up pull request 42" in loopx("quota", "should-run").stdout
    assert "dropped #1" in loopx("preset", "stop", "pr-watch").stdout


def test_claiming_a_step_with_no_gate_loads_none_of_the_lane_machinery(loopx, project):
    loopx("lane", "start", "benchmark", "--execute")
    imported = loopx("todo", "claim", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "loopx_kernel.capabilities.lanes.store" in imported
    assert "lanes.flow" not in imported and "tomllib" not in imported


def test_presets_are_listed_with_loopxs_keys_and_a_command_that_works(loopx, project):
    presets = {each["id"]: each for each in loopx.json("preset", "list")["presets"]}
    assert [(each["tier"], each["default_mode"]) for each in presets.values()] == [
        ("beginner_default", mode) for mode in ("draft_only", "report_only", "watch_only")
    ]
    assert "May this be pushed" in presets["pr-watch"]["safety_defaults"][-1]
    [shown] = loopx.json("preset", "show", "daily-triage")["presets"]
    assert shown["goal_text"].startswith("Lists open gates")
    assert loopx.json(*shown["commands"]["cli_start"].split()[1:])["added"]


def test_the_daemon_runs_a_preset_again_and_again(loopx, owner, folder):
    chore = 'title = "Chore"\nevery = "1s"\n[steps.sweep]\ntodo = "Sweep"'
    write(folder, ".loopx-lanes/chore.toml", chore)
    loopx("connect")
    loopx("preset", "apply", "chore", "--execute")
    with loopx.start("daemon") as daemon:
        try:
            for _ in range(3):
                [todo] = eventually(lambda: owner.views.todos("ready"))
                owner.completion.complete(todo.number)
        finally:
            daemon.terminate()
    assert [todo.title for todo in owner.views.todos("done")] == ["Sweep"] * 3


def test_a_step_whose_lease_has_lapsed_is_not_said_to_be_running(loopx, project, alice, clock):
    loopx("lane", "start", "content-ops", "--set", "topic=CSV", "--execute")
    clock.now = time.time() - 2 * HOUR
    alice.leases.claim()

    assert "(lapsed)" in loopx("lane", "status").stdout
    assert "(lapsed)" in loopx("lane", "status", "1").stdout
