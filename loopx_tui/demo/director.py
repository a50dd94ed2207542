"""Plays the owner's part in the demo: starts the run, and later asks to review what lands."""

import os
import shlex
import subprocess
import sys
import threading

from loopx_kernel import Project
from loopx_tui.demo import story


def _second_act() -> None:
    """Turn on reviews once the first changes have landed by themselves and shown a conflict."""
    with Project.open(".") as project:
        owner = project.as_owner(story.GOAL)
        todos = {todo.title: todo.number for todo in owner.views.todos()}
        first = [todos[title] for title in (story.QUOTING, *story.FLAGS)]
        while True:
            seen = project.last_event_id()
            if all(owner.views.todo(number).is_closed for number in first):
                break
            project.wait_for_event(seen)
        with project.writing():
            owner.goals.configure(review=True)
            streaming = owner.todos.add(story.STREAMING, priority=1)
            guide = owner.todos.add(story.GUIDE, write_scope=["docs/**"])
            owner.todos.add(story.RELEASE_NOTES, after=[streaming.number, guide.number])


def main(pace: str) -> None:
    python = [sys.executable, "-P", "-m"]
    argv = [*python, "loopx_tui", "run", "--jobs", str(story.WORKERS), "--engine", "command"]
    for role in ("worker", "critic"):
        argv += [f"--{role}", shlex.join([*python, "loopx_tui.demo.agent", role, pace])]
    with subprocess.Popen([*argv, "--wait"], stdin=subprocess.DEVNULL) as run:
        threading.Thread(target=_second_act, daemon=True).start()
        os.read(0, 1)  # The pipe closes however the demo ends, even by kill -9.
        run.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
