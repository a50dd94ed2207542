import os
import select
import subprocess
import sys
import tracemalloc

import pytest

from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.model.readback import READBACK_BYTES, Probe
from tests.support.git_repository import commit, git, init


@pytest.fixture
def look(tmp_path):
    def look(provider, target, timeout=60, **options):
        return providers.read(provider, Probe(target, str(tmp_path), timeout, **options))

    return look


class Straggler:
    """A command with a background child, which holds a pipe open for as long as it lives."""

    start = "exec 3>alive; sleep 600 & echo started >&3; echo started; "

    def __init__(self, folder):
        os.mkfifo(folder / "alive")
        self.pipe = os.open(folder / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def next_read(self):
        assert select.select([self.pipe], [], [], 30)[0], "the child is still alive"
        return os.read(self.pipe, 100)

    def has_started(self):
        return self.next_read() == b"started\n"

    def has_ended(self):
        return self.next_read() == b""


@pytest.fixture
def straggler(tmp_path):
    straggler = Straggler(tmp_path)
    yield straggler
    os.close(straggler.pipe)


def test_a_command_reports_its_merged_output_and_exit_code(look):
    pieces = []
    readback = look("command", "cat; echo out; echo err >&2; exit 3", on_output=pieces.append)
    assert (readback.status, readback.text) == ("seen", "out\nerr")
    assert readback.facts == {"exit_code": 3}
    assert "".join(pieces) == "out\nerr\n"


def test_a_command_is_started_through_its_confinement(look):
    readback = look("command", "echo $WALL", confine=lambda argv: ["env", "WALL=up", *argv])
    assert readback.text == "up"


def test_a_missing_sandbox_is_a_failure_and_the_command_does_not_run(look, tmp_path):
    readback = look("command", "touch ran", confine=lambda argv: ["no-such-sandbox", *argv])
    assert readback.status == "failed"
    assert not (tmp_path / "ran").exists()


def test_a_flood_of_output_is_kept_as_a_tail_but_digested_whole(look):
    flood = "yes | head -c 20000000; echo end"
    look("command", "true")
    tracemalloc.start()
    first = look("command", f"echo a; {flood}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    second = look("command", f"echo b; {flood}")
    assert peak < 2_000_000
    assert first.text == second.text
    assert first.text.endswith("end")
    assert first.digest != second.digest


def test_output_that_is_not_text_stays_within_the_limit(look):
    readback = look("command", r"head -c 20000 /dev/zero | tr '\0' '\377'; printf 'a\0b'")
    assert len(readback.text.encode()) <= READBACK_BYTES
    assert readback.text.endswith("ab")


def test_a_command_that_ends_takes_its_children_with_it(look, straggler):
    assert look("command", straggler.start).facts == {"exit_code": 0}
    assert straggler.has_started() and straggler.has_ended()


def test_a_command_that_hangs_times_out_with_its_children(look, straggler):
    readback = look("command", straggler.start + "wait", timeout=2)
    assert (readback.status, readback.text) == ("timed_out", "started")
    assert straggler.has_started() and straggler.has_ended()


def test_an_interruption_ends_the_command_and_is_not_swallowed(look, straggler):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        look("command", straggler.start + "wait", on_output=interrupt)
    assert straggler.has_started() and straggler.has_ended()


def test_a_command_does_not_outlive_a_caller_that_is_killed(straggler, tmp_path):
    program = (
        "import os, sys; from loopx_kernel.capabilities.monitors.providers import Probe, read;"
        "read('command', Probe(sys.argv[1], '.', 600, None, lambda _: os.kill(os.getpid(), 9)))"
    )
    caller = subprocess.run([sys.executable, "-c", program, straggler.start + "wait"], cwd=tmp_path)
    assert caller.returncode == -9
    assert straggler.has_started() and straggler.has_ended()


def test_a_file_changes_by_appearing_or_by_content_and_is_never_quoted(look, tmp_path):
    absent = look("file", "data")
    (tmp_path / "data").write_text("secret")
    present = look("file", "data")
    (tmp_path / "data").write_text("secret")
    assert look("file", "data") == present
    (tmp_path / "data").write_text("SECRET")
    assert len({absent.digest, present.digest, look("file", "data").digest}) == 3
    assert (absent.facts, present.facts) == ({"exists": False}, {"exists": True})
    assert "secret" not in present.text


def test_a_folder_behind_a_link_changes_with_what_it_holds(look, tmp_path):
    (tmp_path / "drop").mkdir()
    (tmp_path / "link").symlink_to("drop")
    before = look("file", "link")
    (tmp_path / "drop/new").write_text("")
    assert look("file", "link").digest != before.digest


def test_a_pipe_is_a_failure_rather_than_a_wait(look, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert look("file", "pipe").status == "failed"


def test_git_sees_a_branch_move(look, tmp_path):
    commit(init(tmp_path), "First")
    before = look("git", "main")
    second = commit(tmp_path, "Second")
    after = look("git", "main")
    assert after.text == f"main is at {second} Second"
    assert after.digest != before.digest


def test_git_sees_a_remote_branch_move_without_a_fetch(look, tmp_path):
    upstream = init(tmp_path / "upstream")
    commit(upstream, "First")
    git(init(tmp_path), "remote", "add", "--fetch", "origin", str(upstream))
    second = commit(upstream, "Second")
    assert look("git", "origin/main").facts == {"commit": second}
    assert look("git", "origin/mian").status == "failed"


@pytest.mark.parametrize("target", ["no-such-branch", "--output=written"])
def test_git_fails_on_what_is_no_revision(look, tmp_path, target):
    commit(init(tmp_path), "First")
    assert look("git", target).status == "failed"
    assert not (tmp_path / "written").exists()


@pytest.fixture
def install_provider(tmp_path, monkeypatch):
    def install(body):
        (tmp_path / "extra_provider.py").write_text(
            f"from loopx_kernel.model.readback import Readback\ndef read(probe):\n    {body}\n"
        )
        metadata = tmp_path / "extra-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text("[loopx.providers]\nextra = extra_provider:read")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("extra_provider", None)


def test_another_package_adds_a_provider(look, install_provider):
    assert "no provider named 'extra'" in look("extra", "x").text
    install_provider("return Readback('seen', probe.target, 'digest', {})")
    assert providers.names() == ["command", "file", "git", "github", "extra"]
    assert look("extra", "hello") == ("seen", "hello", "digest", {})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise RuntimeError('no route')", "RuntimeError: no route"),
        ("raise SystemExit(2)", "SystemExit"),
        ("return None", "well-formed"),
        ("return Readback('fine', '', 'digest', {})", "well-formed"),
        ("return Readback('seen', '', '', {})", "no digest"),
        ("return Readback('seen', '', 'digest', {'when': object()})", "JSON"),
    ],
)
def test_a_provider_that_misbehaves_has_failed(look, install_provider, body, cause):
    install_provider(body)
    readback = look("extra", "x")
    assert readback.status == "failed"
    assert cause in readback.text


def test_a_provider_that_hangs_has_timed_out(look, install_provider):
    install_provider("__import__('threading').Event().wait()")
    assert look("extra", "x", timeout=0.1).status == "timed_out"
