"""A scratch repository on which scripted workers work through a real `loopx run --jobs`."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.backups import NO_BACKUPS_FILE
from loopx_tui import projects
from loopx_tui.demo import story
from loopx_tui.runner.locks import daemon_lock

_GIT_STEPS = (
    ("init", "--quiet", "--initial-branch=main"),
    ("config", "user.name", "LoopX demo"),
    ("config", "user.email", "demo@example.invalid"),
    ("add", "--all"),
    ("commit", "--quiet", "--message", "Write the CSV encoder"),
)


def _make_repository(folder: Path, environment: dict[str, str]) -> None:
    folder.mkdir()
    story.write_export(folder)
    story.write_flags(folder)
    (folder / "check.py").write_text(story.CHECK, encoding="utf-8")
    try:
        for step in _GIT_STEPS:
            subprocess.run(["git", *step], cwd=folder, env=environment, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Refusal("no_git", f"The demo needs git: {error}", "Install it.") from None


def _seed(folder: Path) -> None:
    check = f"{shlex.quote(sys.executable)} -B check.py"
    with Project.connect(folder) as project, project.writing():
        Path(project.state_folder, NO_BACKUPS_FILE).touch()
        owner = project.as_owner()
        owner.goals.start(story.OBJECTIVE, story.GOAL, check_command=check, slots=40)
        add = owner.todos.add
        for title in story.FLAGS:
            add(title, priority=0)
        add(story.QUOTING, priority=0, check_command=f"{check} quoting")
        add(story.DELIMITER, priority=1)
        benchmark = add("Benchmark a million-row export", priority=3)
        owner.lifecycle.block(benchmark.number, "No large fixture yet")


def _environment(scratch: str) -> dict[str, str]:
    """A clean environment, since the user's variables could lead to a real project or
    their home.
    """
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "PYTHONPATH") if name in os.environ}
    own = {"HOME": scratch, "TMPDIR": scratch, "GIT_CONFIG_NOSYSTEM": "1"}
    return kept | own | _user_folders(scratch)


def _user_folders(scratch: str) -> dict[str, str]:
    """Where the list of projects, the inbox's marks, paired devices and worktrees are kept."""
    return {"XDG_DATA_HOME": f"{scratch}/data", "XDG_STATE_HOME": f"{scratch}/state"}


@contextmanager
def moved_in(folder: str) -> Iterator[None]:
    """Keep this process apart from the user's real projects. Their settings still apply."""
    os.environ.update(_user_folders(os.path.dirname(folder)))
    projects.remember(folder)
    with daemon_lock():  # Or accepting a change would start a daemon, which outlives the demo.
        yield


@contextmanager
def running_demo(pace: float = 1.0) -> Iterator[str]:
    """The project's folder, while its workers work. `pace` scales their pauses."""
    with ExitStack() as stack:
        # Closing the terminal must clean up just as quitting does.
        for ending in (signal.SIGHUP, signal.SIGTERM):
            previous = signal.signal(ending, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, ending, previous)
        temporary = tempfile.TemporaryDirectory(prefix="loopx-demo-", ignore_cleanup_errors=True)
        scratch = stack.enter_context(temporary)
        folder, environment = Path(scratch, story.GOAL), _environment(scratch)
        _make_repository(folder, environment)
        _seed(folder)
        director = subprocess.Popen(
            [sys.executable, "-P", "-m", "loopx_tui.demo.director", str(pace)],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(director.communicate)
        yield str(folder)
