"""What differs on Windows. `make test-windows` runs these, beside the tests in `selection`."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from loopx_kernel import CheckFailed, InvalidInput
from loopx_kernel.system import locks, private, process, shell
from tests.runner.agents import eventually
from tests.support.cli import IS_WINDOWS

pytestmark = pytest.mark.skipif(not IS_WINDOWS, reason="It needs Windows, or Wine")

SH_FOLDER = Path(sys.prefix).parent / "bash/Library/usr/bin"
HOLDS_A_LOCK = (
    "import time; from loopx_kernel.system import locks; "
    "locks.wait_for((file := open('lock', 'w')).fileno()); "
    "print('held', flush=True); time.sleep(600)"
)


def finish(owner, alice, check):
    alice.turns.start(owner.todos.add("Work", check_command=check))
    return alice.turns.finish("Did it", done=True)


def test_a_check_runs_in_cmd_where_there_is_no_sh(owner, alice, folder):
    (folder / "a file.txt").write_text("ünï", encoding="utf-8")
    finish(owner, alice, 'type "a file.txt" && echo "a; b"')
    assert owner.views.todo(1).status == "done"
    with pytest.raises(CheckFailed, match="exit 3"):
        finish(owner, alice, "exit /b 3")


@pytest.mark.parametrize("check", ["echo Not yet; exit 1", "echo Not yet\nexit 1"])
def test_a_check_that_was_written_for_sh_never_passes_by_halves_in_cmd(owner, alice, check):
    with pytest.raises(CheckFailed) as refusal:
        finish(owner, alice, check)
    assert "install Git for Windows" in refusal.value.output
    assert owner.views.todo(1).status == "open"


def test_a_check_reaches_sh_with_its_quotes_intact(owner, alice, folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{SH_FOLDER};{os.environ['PATH']}")
    with pytest.raises(CheckFailed, match="exit 4"):
        finish(owner, alice, """printf '%s|' "a \\"b\\"" 'c\\d' '*' > said; exit 4""")
    assert (folder / "said").read_text() == 'a "b"|c\\d|*|'


def test_a_command_that_is_ended_takes_its_children_with_it(folder):
    class Enough(Exception):
        pass

    def on_output(text):
        if "held" in text:
            assert locks.is_held(str(folder / "lock"))
            raise Enough

    line = f'"{sys.executable}" -c "{HOLDS_A_LOCK}"'
    with pytest.raises(Enough):
        process.run(shell.argv(line), str(folder), 120, on_output=on_output)
    eventually(lambda: not locks.is_held(str(folder / "lock")))


def test_scopes_take_backslashes_and_ignore_case(owner, alice, project):
    first = owner.todos.add("One", write_scope=["Src\\CSV\\**"])
    second = owner.todos.add("Two", write_scope=["src/csv/encoder.py"])
    assert first.write_scope == ("Src/CSV/**",)
    alice.turns.start(first)
    assert not project.as_agent("bob").turns.should_run(second).should_run


@pytest.mark.parametrize("scope", ["C:\\src", "C:src", "\\src", "\\\\host\\share", "..\\src"])
def test_a_scope_cannot_leave_the_project(owner, scope):
    with pytest.raises(InvalidInput):
        owner.todos.add("One", write_scope=[scope])


def test_a_file_is_replaced_once_its_reader_lets_go(folder):
    private.write(path := str(folder / "note"), "old")
    with open(path) as reader:
        threading.Timer(0.1, reader.close).start()
        private.write(path, "new")
    assert private.read(path) == "new"


def test_text_goes_in_and_out_as_utf_8_whatever_the_code_page(loopx, owner):
    loopx("todo", "add", "导出 – ünï ✓")
    printed = subprocess.run(
        loopx.argv("todo", "list"), cwd=loopx.folder, env=loopx.environment, capture_output=True
    ).stdout
    assert "导出 – ünï ✓\n".encode() in printed


@pytest.mark.parametrize(
    "command",
    [("run",), ("daemon",), ("demo",), ("land",), ("configure-goal", "--branch", "b", "--execute")],
)
def test_what_needs_the_runner_points_to_wsl(loopx, owner, command):
    refusal = loopx.json(*command, code=1)
    assert refusal["error_code"] == "needs_wsl"
    assert "WSL" in json.dumps(refusal)


def test_an_installed_hook_runs_from_cmd_and_opens_a_turn(loopx, owner, home, folder):
    owner.todos.add("Schreibe den Kodierer – 导出")
    loopx("install", "claude-code", "--execute")
    (settings,) = (p for top in (home, folder) for p in top.glob(".claude/settings*.json"))
    hooks = json.loads(settings.read_text("utf-8"))["hooks"]
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "1", "cwd": str(folder)}

    fired = subprocess.run(
        hooks["UserPromptSubmit"][0]["hooks"][0]["command"],
        input=json.dumps(event | {"prompt": "/loopx"}).encode(),
        shell=True,
        cwd=folder,
        env=loopx.environment,
        capture_output=True,
        check=True,
    )

    assert "Kodierer – 导出" in json.loads(fired.stdout)["hookSpecificOutput"]["additionalContext"]
    assert owner.views.todo(1).holder
