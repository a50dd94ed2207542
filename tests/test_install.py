"""The product as users get it: installed outside the checkout, with only what it declares."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[1]
# Taken before any test gets its scratch home, since pip needs this machine's own settings.
PIP_ENVIRONMENT = dict(os.environ)


def run(*argv, **settings):
    result = subprocess.run(argv, capture_output=True, text=True, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_the_repository(target):
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Copy"]):
        run("git", *args, cwd=target)
    return target


def wheel(source):
    run(sys.executable, "-m", "build", "-o", source / "dist", source, env=PIP_ENVIRONMENT)
    return next(source.glob("dist/*.whl"))


@pytest.mark.parametrize(
    "package", [wheel, lambda source: f"git+file://{source}"], ids=["wheel", "git"]
)
def test_the_installed_board_follows_a_tick_and_answers_its_gate(package, tmp_path, folder, loopx):
    source, venv = copy_of_the_repository(tmp_path / "source"), tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "-q", "--no-compile", package(source), env=PIP_ENVIRONMENT)
    shutil.rmtree(source)
    (tmp_path / "tmp").mkdir()
    env = loopx.environment | {"PATH": f"{venv}/bin:/usr/bin:/bin", "TMPDIR": str(tmp_path / "tmp")}

    def installed(*args):
        return run(venv / "bin/loopx", *args, cwd=folder, env=env)

    installed("start-goal", "--goal-text", "Ship CSV export", "--todo", "Write the encoder")
    assert "issue-fix" in installed("lane", "list")
    assert "SKILL.md" in installed("install", "claude-code")
    assert "lark-kanban" in installed("--help")
    with Terminal([venv / "bin/loopx"], size=(80, 24), cwd=folder, env=env) as board:
        board.wait_for("Write the", 120)
        installed("turn", "start", "--agent-id", "alice")
        board.wait_for("alice")
        installed("gate", "ask", "--agent-id", "alice", "--text", "Semicolons?")
        board.wait_for("Semicolons")
        board.send("a")
        board.wait_for("(?i)approve")
        board.drain(1)
        board.send("y")
        board.wait_until(lambda: "No gate is open" in installed("gate", "list"))
        board.send("q")
        assert board.exit_code() == 0
    with Terminal([venv / "bin/loopx", "demo"], cwd=folder, env=env) as demo:
        demo.wait_for("runner/1", 120)
        demo.send("q")
        assert demo.exit_code() == 0
    assert os.listdir(tmp_path / "tmp") == []
