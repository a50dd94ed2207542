import os
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings

from loopx_kernel import Project
from loopx_kernel.core.store.database import Database
from tests.support.backups import dismiss_copiers
from tests.support.cli import IS_WINDOWS, Cli, home_variables
from tests.support.fake_github import FakeGitHub
from tests.support.state import Clock
from tests.support.website import Website

_SEEDED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=60, **_SEEDED)
settings.register_profile("soak", max_examples=1_000, **_SEEDED)
settings.load_profile("soak" if os.environ.get("LOOPX_SOAK") else "quick")

_WINES_INTERNAL_ERROR = 1359  # Now and then, Wine fails to start a process.
LACKS_GIT = IS_WINDOWS and not shutil.which("git")
_IDENTITY_PREFIXES = ("LOOPX_", "CLAUDE", "CODEX_", "OPENCODE", "CURSOR_", "XDG_", "GIT_")


@pytest.fixture(autouse=True, scope="session")
def children_hear_signals():
    """`nohup` and `&` make us ignore signals. A child inherits that, but never a handler."""
    for number in () if IS_WINDOWS else (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a scratch home, and none of the variables that make a caller an agent."""
    for name in list(os.environ):
        if name.startswith(_IDENTITY_PREFIXES) and name != "LOOPX_SOAK":
            monkeypatch.delenv(name)
    path = tmp_path_factory.mktemp("home")
    for name, value in home_variables(path).items():
        monkeypatch.setenv(name, value)
    (path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    yield path
    dismiss_copiers(path)


@pytest.fixture(autouse=True)
def no_process_under_the_write_lock(monkeypatch):
    """Every other writer would wait for git, or for a check."""
    writers, started = [], []
    write, start, spawn = (
        Database.writing,
        subprocess.Popen.__init__,
        getattr(os, "posix_spawnp", None),
    )

    @contextmanager
    def writing(*args, **kwargs):
        with write(*args, **kwargs):
            writers.append(threading.get_ident())
            try:
                yield
            finally:
                writers.remove(threading.get_ident())

    def popen(process, argv, *args, **kwargs):
        if LACKS_GIT and argv[0] == "git":
            pytest.skip("There is no git for Windows's Python under Wine")
        # A test may hold the lock itself, to see what another process makes of that.
        is_ours = "start_new_session" in kwargs or "executable" in kwargs
        if is_ours and threading.get_ident() in writers:
            started.append(argv)
        try:
            start(process, argv, *args, **kwargs)
        except OSError as error:
            if getattr(error, "winerror", None) != _WINES_INTERNAL_ERROR:
                raise
            start(process, argv, *args, **kwargs)

    def posix_spawnp(program, argv, *args, **kwargs):
        if threading.get_ident() in writers:
            started.append(argv)
        return spawn(program, argv, *args, **kwargs)

    monkeypatch.setattr(os, "posix_spawnp", posix_spawnp, raising=False)
    monkeypatch.setattr(Database, "writing", writing)
    monkeypatch.setattr(subprocess.Popen, "__init__", popen)
    yield
    assert started == []


@pytest.fixture
def folder(tmp_path, home):
    """An empty git repository, or a plain folder on a Windows that has no git."""
    path = (tmp_path / "ledger").resolve()
    if LACKS_GIT:
        path.mkdir()
    else:
        subprocess.run(["git", "init", "-q", "-b", "main", path], check=True)
    return path


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def project(folder, clock):
    """A project with one goal, `ledger`, and no todos."""
    with Project.connect(folder, clock=clock) as project:
        project.as_owner().goals.start("Ship CSV export without breaking imports", "ledger")
        yield project


@pytest.fixture
def owner(project):
    return project.as_owner()


@pytest.fixture
def alice(project):
    return project.as_agent("alice")


@pytest.fixture
def bob(project):
    return project.as_agent("bob")


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The real `gh`, in this process and its children, talks to a server on loopback."""
    with FakeGitHub(tmp_path / "gh") as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield github


@pytest.fixture
def website(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Website() as website:
        yield website


@pytest.fixture
def loopx(folder, home):
    """The command line, in `folder`. Ask for `project` or `owner` too to have a goal there."""
    return Cli(folder, home)
