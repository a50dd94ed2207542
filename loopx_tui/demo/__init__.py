"""A scratch project on which scripted agents work through the real command line."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from loopx_kernel import Project
from loopx_kernel.capabilities.backups import NO_BACKUPS_FILE
from loopx_tui.demo import story


def _seed(folder: Path) -> None:
    story.write_export(folder)
    (folder / "check.py").write_text(story.CHECK, encoding="utf-8")
    check = f"{shlex.quote(sys.executable)} -B check.py"
    with Project.connect(folder) as project, project.writing():
        Path(project.state_folder, NO_BACKUPS_FILE).touch()
        owner = project.as_owner()
        owner.goals.start(story.OBJECTIVE, "ledger", lease_seconds=40, slots=40)
        add = owner.todos.add
        encoder = add("Write the CSV encoder", priority=0)
        owner.completion.complete(encoder.number, "export.py writes one line for each row")
        quoting = add(story.QUOTING, priority=0, check_command=f"{check} quoting")
        add(story.DELIMITER, priority=1, assignee=story.WRITER)
        guide = add(story.GUIDE, priority=1, write_scope=["docs/**"])
        streaming = add(story.STREAMING, after=[quoting.number], check_command=f"{check} streaming")
        add(story.ROUND_TRIP, after=[streaming.number], check_command=f"{check} round_trip")
        add(story.RELEASE_NOTES, priority=3, after=[guide.number, streaming.number])
        benchmark = add("Benchmark a million-row export", priority=3)
        owner.lifecycle.block(benchmark.number, "No large fixture yet")


def _end(agent: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(agent.pid, signal.SIGKILL)
    agent.communicate()


@contextmanager
def running_demo(pace: float = 1.0) -> Iterator[str]:
    """The project's folder, while its agents work. `pace` scales their pauses."""
    with ExitStack() as stack:
        # Closing the terminal must clean up just as quitting does.
        for ending in (signal.SIGHUP, signal.SIGTERM):
            previous = signal.signal(ending, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, ending, previous)
        scratch = tempfile.TemporaryDirectory(prefix="loopx-demo-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch), "ledger")
        (folder / "docs").mkdir(parents=True)
        (folder / ".git").mkdir()  # So that a project above the temporary folder is never found.
        _seed(folder)
        # The user's own LOOPX_PROJECT would send the agents into a real project.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("LOOPX_")}
        for name in story.AGENTS:
            agent = subprocess.Popen(
                [sys.executable, "-m", "loopx_tui.demo.agent", name, str(pace)],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.callback(_end, agent)
        yield str(folder)
