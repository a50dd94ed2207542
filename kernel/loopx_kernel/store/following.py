"""Keeping a project's backups level with its store, at next to no cost to whoever writes.

A hard link on the shelf has every write at once, should the store be deleted. Against damage, and
where no link can be made, one process in the background makes copies until it has caught up.
"""

import _thread
import os
import sys
from contextlib import suppress

from loopx_kernel import private
from loopx_kernel.store import lock, shelf

LOCK_DESCRIPTOR, STORE_DESCRIPTOR = 0, 3
"""What the copier is given."""
_ATTEMPT_FILE = "last-attempt"
_COPIER = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from loopx_kernel.store.copier import main; main(*sys.argv[2:])"
)


def follow(shelves: shelf.Shelves, now: float) -> str:
    """Returns the shelf. In a sandbox this fails early, and a hook outside it catches up."""
    folder, store = shelves.claim(now), shelves.store
    with suppress(OSError):  # It is there already, or the shelf is on another disk.
        os.link(os.path.realpath(store), os.path.join(folder, shelf.LINK_FILE))
    if is_behind(folder, os.stat(store)):
        turn = private.opener(os.path.join(folder, shelf.COPIER_LOCK), os.O_CREAT | os.O_WRONLY)
        try:
            if lock.is_won(turn):  # Or else a copier is at work, and will see this write too.
                _start_copier(store, folder, turn)
        finally:
            os.close(turn)
    return folder


def _start_copier(store: str, folder: str, turn: int) -> None:
    library = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    # -I keeps the project's own files off the module path.
    argv = [sys.executable, "-I", "-S", "-c", _COPIER, library, store, folder]
    actions = [
        (os.POSIX_SPAWN_DUP2, turn, LOCK_DESCRIPTOR),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
        # Opened there and not here, where closing it would drop SQLite's locks.
        (os.POSIX_SPAWN_OPEN, STORE_DESCRIPTOR, store, os.O_RDONLY, 0),
    ]
    child = os.posix_spawn(argv[0], argv, os.environ, file_actions=actions, setpgroup=0)
    _thread.start_new_thread(_reap, (child,))  # Importing `threading` would slow a tick.


def _reap(child: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(child, 0)


def _version(store: os.stat_result) -> str:
    return f"{store.st_ino} {store.st_size} {store.st_mtime_ns}"


def is_behind(folder: str, store: os.stat_result) -> bool:
    """Whether the store has changed since a copy was last made, or tried."""
    return shelf.read(os.path.join(folder, _ATTEMPT_FILE)).partition("\n")[0] != _version(store)


def note_attempt(folder: str, store: os.stat_result, failure: str = "") -> None:
    with suppress(OSError):
        shelf.write(os.path.join(folder, _ATTEMPT_FILE), f"{_version(store)}\n{failure}")


def last_failure(folder: str) -> str:
    """Empty if the last copy was made."""
    return shelf.read(os.path.join(folder, _ATTEMPT_FILE)).partition("\n")[2]
