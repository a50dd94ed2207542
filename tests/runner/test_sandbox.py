import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from loopx_tui.runner import seatbelt
from loopx_tui.runner.bubblewrap import SandboxMissing
from loopx_tui.runner.sandbox import sandboxed
from tests.support.packages import write
from tests.support.sandbox import MACHINES, become, inside

# Not the virtual environment's link, which may lie in a /tmp that the sandbox has to empty.
PYTHON = str(Path(sys.executable).resolve())
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt has no private view")
with_overlays = pytest.mark.parametrize("workspace", MACHINES[:2], indirect=True)


@pytest.fixture(params=MACHINES)
def workspace(request, tmp_path, monkeypatch):
    become(request.param, tmp_path, monkeypatch)
    folder = tmp_path / "a project"
    for name in (".loopx/state", ".git/config", "PLAN.md", "GUIDELINES.md", "docs/plan.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("original")
    return folder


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


@on_linux
def test_nothing_is_written_beside_the_workspace(workspace):
    assert "ran" in inside(workspace, "sh", "-c", "echo x > ../outside; echo ran").stdout
    assert not (workspace.parent / "outside").exists()


def test_the_owners_caches_are_seen_and_never_changed(workspace, home):
    write(home, {".cache/tool/installed": "original"})
    script = "cd ~/.cache/tool; cat installed; echo x > installed; rm installed; touch new"
    assert inside(workspace, "sh", "-c", script).stdout == "original"
    assert [each.read_text() for each in (home / ".cache/tool").iterdir()] == ["original"]


@on_linux
@with_overlays
def test_any_tool_may_write_its_cache_until_the_check_ends(workspace, home, monkeypatch):
    elsewhere = workspace.parent / "a cache, moved: here"
    write(elsewhere, {"entry": "old "})
    write(home, {".tool/entry": "old "})
    monkeypatch.setenv("TOOL_CACHE_DIR", str(elsewhere))
    script = 'for f in ~/.tool/entry "$TOOL_CACHE_DIR/entry"; do echo new >> "$f"; cat "$f"; done'
    for _ in range(2):
        assert inside(workspace, "sh", "-c", script).stdout == "old new\nold new\n"


@on_linux
def test_a_mount_inside_the_home_leaves_the_rest_of_it_usable(tmp_path, home, monkeypatch):
    become("as installed", tmp_path, monkeypatch)
    write(home, {".cache/tool/entry": "old ", "a disk/file": ""})
    program = """import subprocess, sys
from loopx_tui.runner.sandbox import sandboxed
subprocess.run(sandboxed(["sh", "-c", "cd ~/.cache/tool; echo new >> entry; cat entry"], "."))"""
    mounted = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", home / "a disk"]
    ran = subprocess.run(
        [*mounted, sys.executable, "-c", program], cwd=tmp_path, capture_output=True
    )
    assert ran.stdout == b"old new\n"
    assert (home / ".cache/tool/entry").read_text() == "old "


def test_a_program_reached_by_a_temporary_link_is_found(workspace, home, monkeypatch):
    """As fnm puts Node.js on the PATH."""
    write(home, {"v1/bin/greet": '#!/bin/sh\ncat "${0%/*}/../word"', "v1/word": "hello"})
    (home / "v1/bin/greet").chmod(0o755)
    with tempfile.TemporaryDirectory(dir="/tmp") as links:
        Path(links, "shell").symlink_to(home / "v1")
        monkeypatch.setenv("PATH", f"{links}/shell/bin", prepend=os.pathsep)
        assert inside(workspace, "greet").stdout == "hello"


@pytest.mark.parametrize(
    ("family", "address"),
    [
        ("AF_INET", "('127.0.0.1', 0)"),
        ("AF_UNIX", "'own.sock'"),
        ("AF_UNIX", "os.environ['TMPDIR'] + '/own.sock'"),
    ],
)
def test_a_check_reaches_its_own_server(workspace, family, address):
    program = f"""import os, socket
server = socket.create_server({address}, family=socket.{family})
socket.socket(socket.{family}).connect(server.getsockname())"""
    assert inside(workspace, PYTHON, "-c", program).returncode == 0


@on_linux
def test_a_server_on_this_machine_cannot_be_reached(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        assert subprocess.run([PYTHON, "-c", connect]).returncode == 0
        assert "Errno" in inside(workspace, PYTHON, "-c", connect).stderr


@on_linux
@pytest.mark.parametrize("place", ["home", "workspace", "elsewhere"])
def test_a_unix_socket_on_this_machine_cannot_be_reached(workspace, monkeypatch, place):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as short:  # A socket's path is 107 at most.
        for name in ("home", "workspace", "elsewhere"):
            Path(short, name).mkdir()
        monkeypatch.setenv("HOME", f"{short}/home")
        path = f"{short}/{place}/a server"
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        with socket.create_server(path, family=socket.AF_UNIX):
            assert subprocess.run([PYTHON, "-c", connect]).returncode == 0
            refusal = inside(f"{short}/workspace", PYTHON, "-c", connect).stderr
    assert re.search("ConnectionRefusedError|PermissionError", refusal)


def test_no_path_can_change_the_macos_profile():
    workspace = '/work") (allow network*'
    _, _, profile, *rest = seatbelt.command(workspace, [f"{workspace}/.git"])
    given = dict(word.split("=", 1) for word in rest if re.match(r"PATH\d+=", word))
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == set(given)
    assert workspace not in profile
    writes = re.findall(r'\((\w+) file-write\* \(subpath \(param "(\w+)"', profile)
    last = [(verdict, given[name]) for verdict, name in writes[-2:]]
    assert last == [("allow", workspace), ("deny", f"{workspace}/.git")]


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
