"""A module is changed in the worktree alone. However the check finds it, it must see that."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.git_repository import commit
from tests.support.packages import write
from tests.support.sandbox import MACHINES, become

SHOW = "python -c 'import app; print(app.WHERE)'"
FINDER = """import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "app":
            return importlib.util.spec_from_file_location(name, {path!r})
sys.meta_path.append(Finder)
"""


def environment_at(path, monkeypatch):
    venv.create(path, symlinks=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(path))
    monkeypatch.setenv("PATH", str(path / "bin"), prepend=os.pathsep)
    return next(path.glob("lib/*/site-packages"))


def editable_by_path(folder, home, monkeypatch):
    write(environment_at(home / "env", monkeypatch), {"app.pth": str(folder / "src")})
    return SHOW


def editable_by_finder(folder, home, monkeypatch):
    finder = FINDER.format(path=str(folder / "src/app.py"))
    write(environment_at(home / "env", monkeypatch), {"app.pth": "import f", "f.py": finder})
    return SHOW


def editable_by_link(folder, home, monkeypatch):
    (environment_at(home / "env", monkeypatch) / "app.py").symlink_to(folder / "src/app.py")
    return SHOW


def copied_environment(folder, home, monkeypatch):
    write(environment_at(folder / ".venv", monkeypatch), {"app.pth": str(folder / "src")})
    write(folder, {".worktreeinclude": ".venv/", ".git/info/exclude": ".venv"})
    return SHOW


def variable(folder, home, monkeypatch):
    (home / "shortcut").symlink_to(folder)
    monkeypatch.setenv("PYTHONPATH", f"/nowhere:{home}/shortcut/src")
    return SHOW.replace("python", os.path.realpath(sys.executable))


def linked_program(folder, home, monkeypatch):
    write(folder, {"show": '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/src/app.py"\n'})
    (folder / "show").chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin/show").symlink_to(folder / "show")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    return "show"


def named_in_the_check(folder, home, monkeypatch):
    return f"cd {folder} && cat src/app.py"


ROUTES = [editable_by_path, editable_by_finder, editable_by_link, copied_environment, variable]
ROUTES += [linked_program, named_in_the_check]


def shown(tree, check, *, is_sandboxed=False):
    argv = tree.confine(["/bin/sh", "-c", check], is_sandboxed=is_sandboxed)
    ran = subprocess.run(argv, cwd=tree.folder, capture_output=True, text=True)
    return ran.stdout + ran.stderr


@pytest.mark.parametrize("is_sandboxed", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_check_sees_the_worktree(
    tmp_path, folder, home, base, pool_with, monkeypatch, route, is_sandboxed
):
    if is_sandboxed:
        become(MACHINES[0], tmp_path, monkeypatch)
    check = route(folder, home, monkeypatch)
    tip = commit(folder, "Ready")
    with pool_with().worktree() as tree:
        tree.move_to(tip)
        write(Path(tree.folder), {"src/app.py": "WHERE = 'the worktree'\n"})
        assert "the worktree" in shown(tree, check, is_sandboxed=is_sandboxed)
        Path(tree.folder, "src/app.py").unlink()
        assert "base" not in shown(tree, check, is_sandboxed=is_sandboxed)


@pytest.mark.skipif(
    Path(os.__file__).with_name("sitecustomize.py").exists(),
    reason="This Python has its own, as Debian's does, which hides an environment's everywhere",
)
def test_an_environments_own_customisation_still_runs(home, base, pool_with, monkeypatch):
    write(environment_at(home / "env", monkeypatch), {"sitecustomize.py": "print('its own')"})
    with pool_with().worktree() as tree:
        tree.move_to(base)
        assert shown(tree, "python -c 'import json, email.message'") == "its own\n"


@pytest.mark.skipif(sys.platform != "linux", reason="macOS only hides the checkout")
@pytest.mark.parametrize("machine", MACHINES)
def test_in_the_sandbox_no_path_reaches_the_checkout_and_git_can_only_be_read(
    tmp_path, folder, base, pool_with, monkeypatch, machine
):
    become(machine, tmp_path, monkeypatch)
    write(folder, {"path": str(folder)})
    tip = commit(folder, "Hide the way")
    check = """cat "$(cat path)/src/app.py"; echo x > "$(cat path)/mine"; git log -1 --format=%s
    git branch evil 2>/dev/null; (echo > .git) 2>/dev/null; echo made > made"""
    with pool_with().worktree() as tree:
        tree.move_to(tip)
        write(Path(tree.folder), {"src/app.py": "the worktree\n"})
        assert shown(tree, check, is_sandboxed=True) == "the worktree\nHide the way\n"
        assert Path(tree.folder, "made").exists()
        assert Path(tree.folder, ".git").read_text().startswith("gitdir")
    assert not any((folder / name).exists() for name in ("mine", ".git/refs/heads/evil"))
