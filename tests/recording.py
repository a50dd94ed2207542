"""Regenerates screenshots/demo.svg: the real `loopx demo` on a terminal, with keys typed at it."""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.support.film import Film
from tests.support.terminal import Terminal

RECORDING = Path(__file__).parent.parent / "screenshots/demo.svg"
SIZE = (130, 32)
FRAMES_PER_SECOND = 4


class Camera:
    def __init__(self, terminal, film):
        self._terminal, self._film = terminal, film

    def _let_it_finish_drawing(self):
        drawn = None
        while drawn != len(self._terminal.output):
            drawn = len(self._terminal.output)
            self._terminal.drain(0.04)

    def shoot(self, caption, *, keys="", until="", hold=0, speed=1):
        """Type the keys, film until the screen matches, and then for `hold` seconds more."""

        def frame():
            self._terminal.drain(speed / FRAMES_PER_SECOND)
            self._let_it_finish_drawing()
            self._film.add(self._terminal.screen, caption)

        self._terminal.send(keys)
        deadline = time.monotonic() + 120
        while not re.search(until, self._terminal.text):
            assert time.monotonic() < deadline, f"No {until!r} in:\n{self._terminal.text}"
            frame()
        for _ in range(hold * FRAMES_PER_SECOND):
            frame()


def play(shoot):
    shoot("Three workers take todos, each in a git worktree of its own.", hold=3)
    shoot(
        "Each change is tested, graded and merged. Failures and conflicts go back to a worker.",
        until="DONE 3",
        speed=2,
    )
    shoot("One worker has a question. The others go on.", until="1 semicolons", hold=2)
    shoot("You press a to open the question, and 1 to answer it.", keys="a", hold=4)
    shoot("The answer goes to the next worker.", keys="1", hold=2)
    shoot("With review on, finished changes wait for you.", until="NEEDS YOU 3", hold=2)
    shoot("You press a to read a diff, and y to accept it.", keys="a", until="TO REVIEW", hold=4)
    for _ in range(2):
        shoot("The next diff opens by itself.", keys="y", hold=1)
        shoot("The next diff opens by itself.", until="TO REVIEW", hold=1)
    shoot(
        "Each accepted change lands on the branch as one commit.", keys="y", until="DONE 6", hold=3
    )


def main():
    film = Film(*SIZE)
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        command = [sys.executable, "-m", "loopx_tui", "demo"]
        with Terminal(command, size=SIZE, env=environment) as terminal:
            try:
                terminal.wait_for("RUNNING 3")
                play(Camera(terminal, film).shoot)
            finally:
                terminal.process.terminate()  # Lets the demo remove its scratch project.
                terminal.exit_code()
    RECORDING.write_text(film.svg(FRAMES_PER_SECOND), encoding="utf-8")


if __name__ == "__main__":
    main()
