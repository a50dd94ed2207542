import socket
import subprocess
import sys
from pathlib import Path

import pytest

from loopx_tui.runner.sandbox import SandboxMissing, require_sandbox, sandboxed


@pytest.fixture
def workspace(tmp_path):
    try:
        require_sandbox()
    except SandboxMissing as missing:
        pytest.skip(missing.message)
    folder = tmp_path / "a project"
    for name in (".loopx/state", ".git/config", "PLAN.md", "GUIDELINES.md", "docs/plan.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("original")
    return folder


def inside(workspace, *argv):
    wrapped = sandboxed(argv, str(workspace), ["docs/plan.md"])
    return subprocess.run(wrapped, cwd=workspace, capture_output=True, text=True)


def test_a_command_writes_the_workspace_and_temporary_files(workspace):
    script = 'cat PLAN.md > "$(mktemp)" && cat PLAN.md > built'
    assert inside(workspace, "sh", "-c", script).returncode == 0
    assert (workspace / "built").read_text() == "original"


@pytest.mark.parametrize(
    "name", [".loopx/state", ".git/config", "PLAN.md", "GUIDELINES.md", "docs/plan.md"]
)
def test_the_store_the_plan_and_the_rubric_are_read_only(workspace, name):
    assert inside(workspace, "sh", "-c", f"echo x > {name} || rm {name}").returncode != 0
    assert (workspace / name).read_text() == "original"


@pytest.mark.skipif(sys.platform == "darwin", reason="Seatbelt shares the temporary folder")
def test_nothing_is_written_beside_the_workspace(workspace):
    assert "ran" in inside(workspace, "sh", "-c", "echo x > ../outside; echo ran").stdout
    assert not (workspace.parent / "outside").exists()


def test_a_server_on_this_machine_cannot_be_reached(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        assert subprocess.run([sys.executable, "-c", connect]).returncode == 0
        # Not the virtual environment's link, which may lie in the /tmp that the sandbox hides.
        python = Path(sys.executable).resolve()
        assert "Errno" in inside(workspace, str(python), "-c", connect).stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS always has its sandbox")
def test_a_missing_or_forbidden_sandbox_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxMissing, match="not installed") as refusal:
        sandboxed(["true"], str(tmp_path))
    assert "apt install bubblewrap" in refusal.value.hint

    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(SandboxMissing, match="No permissions") as refusal:
        sandboxed(["true"], str(tmp_path))
    assert "user namespaces" in refusal.value.hint
