import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from loopx_kernel import Refusal
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui.runner.worktrees.setting_up import implied
from loopx_tui.runner.worktrees.trial import try_out
from tests.support.git_repository import commit, git
from tests.support.packages import TARBALL, serving, write
from tests.support.sandbox import MACHINES, become

# A build backend of its own, so that pip needs no index.
BACKEND = """import os, zipfile
def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    name, info = "calc-1-py3-none-any.whl", "calc-1.dist-info"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("src"))
        wheel.writestr(info + "/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr(info + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(info + "/RECORD", "")
    return name
"""
PYPROJECT = """[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


@pytest.fixture
def trial(project, owner, pool_with):
    def trial(check, setup=None, engine="codex"):
        owner.goals.configure(jobs=2, check_command=check, setup_command=setup)
        run = owner.runs.queue(Work("All"), RunSettings(engine, engine))
        try:
            try_out(project, run, pool := pool_with(setup), lambda line: told.append(line.text))
        finally:
            owner.runs.cancel(run.id)
        return pool

    told = trial.told = []
    return trial


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    become(MACHINES[0], tmp_path, monkeypatch)


def refusal_of(trial, *arguments):
    with pytest.raises(Refusal) as refusal:
        trial(*arguments)
    assert refusal.value.code == "fails_in_worktree"
    return refusal.value


def proposed(refusal):
    return shlex.split(refusal.hint.split("`")[1])[1]


def is_red_once_broken(pool, tip, check, files):
    with pool.worktree() as tree:
        tree.move_to(tip)
        argv = tree.confine(["/bin/sh", "-c", check], is_sandboxed=True)
        assert subprocess.run(argv, cwd=tree.folder).returncode == 0
        write(Path(tree.folder), files)
        return subprocess.run(argv, cwd=tree.folder).returncode != 0


def test_a_python_project_with_an_activated_editable_install(folder, trial, sandbox, monkeypatch):
    write(folder, {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, ".gitignore": ".venv"})
    write(folder, {"src/calc/__init__.py": "TWO = 2\n"})
    tip, check = commit(folder, "Begin"), "python -c 'import calc; assert calc.TWO == 2'"
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    subprocess.run("python3 -m venv --without-pip .venv", shell=True, cwd=folder, check=True)
    write(next(folder.glob(".venv/lib/*/site-packages")), {"calc.pth": str(folder / "src")})
    monkeypatch.setenv("VIRTUAL_ENV", str(folder / ".venv"))
    monkeypatch.setenv("PATH", str(folder / ".venv/bin"), prepend=os.pathsep)

    setup = proposed(refusal_of(trial, check))
    assert setup == "python3 -m venv .venv && .venv/bin/pip install -e ."
    assert is_red_once_broken(trial(check, setup), tip, check, {"src/calc/__init__.py": "TWO = 30"})
    assert git(folder, "status", "--short") == ""


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_an_npm_project_with_a_workspace(tmp_path, folder, trial, sandbox, monkeypatch):
    for name in ("update_notifier", "audit", "fund"):
        monkeypatch.setenv(f"npm_config_{name}", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    with serving(tmp_path / "served") as url:
        test = """node -r greeting -e 'process.exit(require("calc") - 2)'"""
        manifest = {"workspaces": ["calc"], "dependencies": {"greeting": f"{url}/{TARBALL}"}}
        write(folder, {"package.json": json.dumps(manifest | {"scripts": {"test": test}})})
        write(folder, {"calc/package.json": '{"name": "calc"}', ".gitignore": "node_modules/"})
        write(folder, {"calc/index.js": "module.exports = 2"})
        subprocess.run(["npm", "install"], cwd=folder, check=True)
        tip, refusal = commit(folder, "Begin"), refusal_of(trial, "npm test")
        assert (proposed(refusal), "Cannot find module" in refusal.output) == ("npm ci", True)
        pool = trial("npm test", "npm ci")
        assert is_red_once_broken(pool, tip, "npm test", {"calc/index.js": "module.exports = 3"})


def test_the_owners_checkout_is_tried_without_being_written(folder, base, trial, sandbox):
    write(folder, {".env": "KEY=1"})
    refusal = refusal_of(trial, check := "touch report && grep KEY .env")
    assert "passes in your checkout" in refusal.message
    assert ".worktreeinclude" in refusal.hint
    assert not (folder / "report").exists()
    write(folder, {".worktreeinclude": ".env"})
    trial(check)


def test_a_check_that_fails_everywhere_is_left_to_the_work(base, trial):
    trial("false")
    assert "fails already" in trial.told[-1]


def test_it_says_which_uncommitted_files_are_left_out(folder, base, trial):
    write(folder, dict.fromkeys(["PLAN.md", "src/app.py", "new/a", ".env", ".DS_Store"], "x"))
    trial("test -s PLAN.md", engine="opencode")
    assert trial.told[0].endswith("2 uncommitted files: src/app.py, new")


def test_a_check_that_passed_is_not_tried_again(tmp_path, base, trial):
    for _ in range(2):
        trial(f"echo tried >> {tmp_path}/log", engine="opencode")
    assert (tmp_path / "log").read_text() == "tried\n"


def test_a_committed_link_to_the_checkout_is_refused(folder, base, trial):
    (folder / "lib").symlink_to(folder / "src")
    commit(folder, "Link")
    with pytest.raises(Refusal, match="lib is a link"):
        trial("true")


@pytest.mark.parametrize(
    ("prefix", "names", "command"),
    [
        ("", "uv.lock pyproject.toml", "uv sync --frozen"),
        (
            "",
            "poetry.lock web/yarn.lock",
            "poetry install && (cd web && yarn install --frozen-lockfile)",
        ),
        (
            "apps/a/",
            "pnpm-lock.yaml apps/a/package.json",
            "(cd ../.. && pnpm install --frozen-lockfile)",
        ),
        ("a/", "a/package-lock.json b/go.sum", "npm ci"),
        (
            "",
            "requirements.txt",
            "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
        ),
        ("", "README.md", ""),
    ],
)
def test_lock_files_imply_a_set_up(tmp_path, prefix, names, command):
    write(tmp_path, dict.fromkeys(names.split(), ""))
    assert implied(str(tmp_path), prefix, names.split()) == command


@pytest.mark.parametrize("remedy", [("commit", "-qm", "Encode"), ("reset", "-q", "--hard")])
def test_no_worker_starts_without_uncommitted_work_that_its_todo_comes_after(
    owner, alice, folder, base, trial, remedy
):
    for title in ("Draft", "Encode"):
        alice.turns.start(last := owner.todos.add(title))
        write(folder, {"encoder.py": title})
        alice.turns.finish("Wrote it", done=True)
    owner.todos.add("Use it", after=[last])
    with pytest.raises(Refusal, match="lacks the work of #2 Encode") as refusal:
        trial("true", engine="command")
    assert "Commit it there" in refusal.value.hint
    git(folder, "add", "encoder.py")
    git(folder, *remedy)
    trial("true", engine="command")
