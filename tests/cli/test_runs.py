import shutil
from pathlib import Path

import pytest

from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui.runner.locks import runner_lock
from tests.runner.agents import DONE, PASS, results

SCRIPTED = ("--engine", "command", "--worker", DONE, "--critic", PASS)
EXAMPLE = Path(__file__).parents[2] / "examples/slug"


def test_the_example_runs_from_its_plan_with_no_other_set_up(loopx, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "slug")
    command = ("run", "--plan", "PLAN.md", "--check", "python3 -m unittest", "--engine", "command")
    command += ("--worker", "python3 scripted.py worker", "--critic", "python3 scripted.py critic")

    progress = loopx(*command, cwd=folder)
    assert "No sandbox for command" in progress.stderr
    assert "FAIL hello-world- ends with a hyphen — Reasons given above: slug" in progress.stdout
    assert "finished after 4 cycles" in progress.stdout
    assert "✗✓✓✓" in loopx("runs", "list", cwd=folder).stdout
    assert "VERDICT: PASS" in loopx("runs", "show", cwd=folder).stdout
    assert "finished after 0 cycles" in loopx(*command, cwd=folder).stdout


@pytest.mark.parametrize(
    ("plan", "cycles"),
    [
        (b"\xef\xbb\xbf# Plan\r\n\r\n* [ ] One\r\n* [X] Done\r\n* [ ] Two\r\n", 3),
        (b"# Plan\n1. One\n2. Two\n3. Three\n", 4),
        (b"Make it faster, and keep the tests green.", 1),
    ],
)
def test_a_plan_is_run_to_its_last_step_and_reviewed_if_it_has_several(loopx, folder, plan, cycles):
    (folder / "PLAN.md").write_bytes(plan)
    ended = loopx.json("run", "--plan", "PLAN.md", *SCRIPTED)
    assert (ended["state"], results(ended)) == ("finished", ["pass"] * cycles)


@pytest.mark.parametrize(
    ("plan", "title"),
    [("- [ ] One\n", "next.md"), ("1. One\n", "next.md"), ("Be brief.\n- [ ] One\n", "Be brief.")],
)
def test_a_plan_with_no_heading_is_not_named_after_its_first_step(loopx, folder, plan, title):
    (folder / "next.md").write_text(plan)
    loopx("run", "--plan", "next.md", *SCRIPTED)
    assert f"Objective   {title} (" in loopx("status").stdout


@pytest.mark.parametrize("name", ["spec.rst", "openapi.yaml"])
def test_a_plan_of_a_kind_that_import_refuses_is_one_todo(loopx, folder, name):
    (folder / name).write_text("Make it faster.\n\n- Keep the API\n* Todo lists stay as they are\n")
    assert results(loopx.json("run", "--plan", name, *SCRIPTED)) == ["pass"]
    titles = [todo["text"] for todo in loopx.json("todo", "list")["todos"]]
    assert titles == ["Carry out the whole plan: Make it faster."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("work.csv", "What,Who\nDig,Ann\nPour,Bo\n"),
        ("work.yaml", "project: shed\ntasks:\n  - name: Dig\n  - name: Pour\n"),
        ("work.yml", "- name: Dig\n- name: Pour\n"),
        ("work.json", '[{"name": "Dig"}, {"name": "Pour"}]'),
        ("work.json", '{"backlog": ["Dig", "Pour"]}'),
        ("work.toml", '[[task]]\nname = "Dig"\n'),
        ("work.yaml", "# The shed\n---\n- Dig\n- Pour\n"),
        ("work.xml", '<?xml version="1.0"?>\n<tasks><task>Dig</task><task>Pour</task></tasks>'),
        ("work.txt", "What,Who,When\nDig,Ann,May\nPour,Bo,June\n"),
        ("todo.txt", "(A) Dig +shed\nPour +shed @garden\n"),
        ("TODO.org", "#+TITLE: Shed\n* TODO Dig\n* TODO Pour\n"),
        ("TODO.rst", "Shed\n====\n\n- [ ] Dig\n- [x] Pour\n"),
        ("TODO.adoc", "= Shed\n\n** [ ] Dig\n** [*] Pour\n"),
    ],
)
def test_a_backlog_of_an_unknown_kind_costs_no_turn(loopx, owner, folder, name, content):
    (folder / name).write_text(content)
    told = loopx("run", "--plan", name, *SCRIPTED, code=1).stderr
    assert "is not a kind of file that can be imported" in " ".join(told.split())
    assert (owner.run_views.rows(), loopx.json("todo", "list")["todos"]) == ([], [])


def test_a_plan_outside_the_project_is_quoted_to_the_worker(loopx, tmp_path):
    (tmp_path / "plan.md").write_text("Keep it in one file.\n- [ ] One\n")
    flags = ("--engine", "command", "--critic", PASS, "--worker")
    worker = f"grep -q 'in one file' && {DONE}"
    assert results(loopx.json("run", "--plan", "../plan.md", *flags, worker)) == ["pass"]


def test_a_plan_under_another_name_is_guarded(loopx, folder):
    (folder / "roadmap.md").write_text("- [ ] One\n")
    flags = ("--engine", "command", "--critic", PASS, "--worker", f": > roadmap.md; {DONE}")
    assert results(loopx.json("run", "--plan", "roadmap.md", *flags)) == ["trespass"]


def test_a_task_runs_alone_and_reaches_the_worker_whole(loopx, owner):
    other = owner.todos.add("More urgent", priority=0)
    task = "Rename the flag\n" + "Mind the docs. " * 1_000 + "THE-END"
    flags = ("--engine", "command", "--critic", PASS, "--worker", f"grep -q THE-END && {DONE}")
    assert results(loopx.json("run", "--task", task, *flags)) == ["pass"]
    assert owner.views.todo(other.number).status == "open"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (("--max-cycles", 0), "invalid_number"),
        (("--max-cycles", 101), "invalid_number"),
        (("--timeout", "0"), "invalid_number"),
        (("--timeout", "25h"), "invalid_number"),
        (("--timeout", "soon"), "invalid_time"),
        (("--engine", "gpt"), "invalid_choice"),
        (("--engine", "codex"), "unused_command"),
        (("--worker", " "), "empty_text"),
        (("--model", "big"), "unused_model"),
        (("--task", " "), "empty_text"),
        (("--task", "x" * 65_537), "too_long"),
        (("--agent-id", "codex"), "owner_only"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_before_anything_is_made(loopx, folder, args, code):
    assert loopx.json("run", "--task", "One", *SCRIPTED, *args, code=1)["error_code"] == code
    assert [path.name for path in folder.iterdir()] == [".git"]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "unreadable_plan"),
        (b"", "empty_text"),
        (b"\xff", "unreadable_file"),
        (b"x" * 65_537, "too_long"),
    ],
    ids=range(4),
)
def test_a_plan_that_cannot_be_read_is_named(loopx, folder, content, code):
    if content is not None:
        (folder / "PLAN.md").write_bytes(content)
    assert loopx.json("run", "--plan", "PLAN.md", *SCRIPTED, code=1)["error_code"] == code


def test_with_no_engine_or_no_sandbox_it_refuses_and_names_the_remedy(loopx, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))

    def refusal(*programs_too):
        for name in programs_too:
            (programs / name).symlink_to(shutil.which("true"))
        return loopx.json("run", "--task", "One", env={"PATH": str(programs)}, code=1)

    assert "npm install" in refusal("opencode")["hint"]  # Never chosen for you.
    if shutil.which("sandbox-exec") is None:
        assert "install bubblewrap" in refusal("claude")["hint"]
        assert "install socat" in refusal("bwrap")["hint"]


def test_unknown_runs_and_checkpoints_are_refused(loopx, owner):
    assert loopx.json("runs", "list")["runs"] == []
    assert loopx.json("runs", "show", code=1)["error_code"] == "no_run"
    assert loopx.json("runs", "cancel", "run_9", code=1)["error_code"] == "unknown_run"
    assert loopx.json("runs", "restore", "a" * 12, code=1)["error_code"] == "unknown_checkpoint"
    loopx("run", *SCRIPTED)
    assert loopx.json("runs", "restore", 1, code=1)["error_code"] == "no_pass"
    assert loopx.json("runs", "cancel", 1, code=1)["error_code"] == "run_ended"


def test_what_an_agent_prints_cannot_act_on_the_terminal(loopx):
    critic = r"printf '\033]0;x\007\nVERDICT: FAIL - \033]0;x\007'"
    flags = ("--engine", "command", "--worker", DONE, "--critic", critic, "--max-cycles", 1)
    shown = loopx("run", "--task", "One", *flags).stdout + loopx("runs", "show").stdout
    assert "]0;x" in shown
    assert "\x1b" not in shown


def test_a_run_that_is_at_work_is_not_said_to_lack_a_daemon(loopx, project, owner):
    run = owner.runs.queue(Work("Ship the encoder"), RunSettings("codex", "codex"))
    assert "Queued runs wait" in loopx("runs", "list").stdout
    owner.runs.move(run.id, "running")
    with runner_lock(project.root):
        assert "Queued runs wait" not in loopx("runs", "list").stdout
    assert "Queued runs wait" in loopx("runs", "list").stdout
