"""Runs `loopx`, and kills it at a chosen step: `python mortal.py JOURNAL STEP ARGUMENTS...`.

A step is a place in our code that writes, renames or removes a file or starts a process, with how
often it was reached before. Each is added to the journal, so a run that names no step lists them.
"""

import os
import signal
import sys
from collections import Counter
from contextlib import suppress

from loopx_tui.cli.main import run

_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.posix_spawn", "subprocess.Popen"}
_CALLERS_NAMED = 3


def _place(frame):
    """The innermost callers that are ours. One would often be a helper that many steps share."""
    names = []
    while frame and len(names) < _CALLERS_NAMED:
        if frame.f_globals["__name__"].startswith("loopx_"):
            names.append(f"{frame.f_code.co_qualname}:{frame.f_lineno}")
        frame = frame.f_back
    return "<".join(names)


def _is_a_step(event, facts, frame):
    if event == "open":  # An `opener` tells of the same file a second time.
        is_told_already = isinstance(facts[0], int) or frame.f_code.co_name == "opener"
        if is_told_already or not facts[2] & os.O_CREAT:
            return False
    return not any(part in str(facts[0]) for part in ("/dev/null", "__pycache__"))


def _hear(event, facts):
    if event not in _EVENTS or is_dying or not _is_a_step(event, facts, frame := sys._getframe(1)):
        return
    reached[place := f"{event}@{_place(frame)}"] += 1
    os.write(journal, f"{(step := f'{place}#{reached[place]}')}\n".encode())
    if step == fatal:
        is_dying.append(True)
        if event == "open":  # The worst moment: the file is there, and still empty.
            with suppress(IsADirectoryError):  # A temporary file with no name.
                os.open(facts[0], facts[2], 0o600)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    journal = os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    fatal, reached, is_dying = sys.argv.pop(1), Counter(), []
    sys.addaudithook(_hear)
    run()
