import shutil
import subprocess


def git(folder, *args):
    subprocess.run(["git", *map(str, args)], cwd=folder, check=True, capture_output=True)


def test_every_way_into_a_repository_finds_one_store(loopx, project, owner, folder, tmp_path):
    """Failure case: A worktree sees another board."""
    owner.todos.add("Encode")
    loopx("todo", "claim", "--agent-id", "alice")
    (folder / "src").mkdir()
    (folder / "src/a.py").touch()
    git(folder, "add", "-f", "src", ".loopx/registry.json")
    git(folder, "commit", "-m", "Start")
    git(folder, "worktree", "add", folder / "trees/nested")
    git(folder, "worktree", "add", tmp_path / "sibling")
    (tmp_path / "link").symlink_to(folder / "src")
    for place in (
        folder / "src",
        tmp_path / "link",
        folder / "trees/nested",
        tmp_path / "sibling/src",
    ):
        status = loopx.json("status", cwd=place)
        assert (status["database"], status["leases"][0]["owner"]) == (project.db.path, "alice")
        assert loopx.json("connect", cwd=place)["database"] == project.db.path
    other = tmp_path / "we?ird #1 100%"
    other.mkdir()
    assert loopx.json("connect", "--project", other)["database"] == str(other / ".loopx/state.db")


def test_a_check_runs_in_the_callers_own_worktree(loopx, owner, folder, tmp_path):
    git(folder, "commit", "--allow-empty", "-m", "Start")
    git(folder, "worktree", "add", tmp_path / "sibling")
    (tmp_path / "sibling/built").touch()
    owner.todos.add("Build", check_command="test -f built")
    loopx("todo", "complete", "1", code=1)
    loopx("todo", "complete", "1", cwd=tmp_path / "sibling")


def test_a_repository_inside_a_project_is_a_project_of_its_own(loopx, project, folder):
    git(folder, "init", "vendor")
    assert loopx.json("status", cwd=folder / "vendor", code=1)["error_code"] == "not_connected"


def test_a_tick_never_recreates_a_missing_store(loopx, project, folder):
    (folder / ".loopx/state.db").unlink()
    reply = loopx.json("quota", "should-run", code=1)
    assert (reply["should_run"], reply["error_code"]) == (False, "store_missing")
    shutil.rmtree(folder / ".loopx")
    assert loopx.json("turn", "start", code=1)["error_code"] == "not_connected"
    assert not (folder / ".loopx").exists()
