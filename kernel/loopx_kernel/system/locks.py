"""File locks. The system frees a lock when its file is closed, or its holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel.system import private
from loopx_kernel.system.location import STATE_FOLDER

if sys.platform == "win32":
    from loopx_kernel.system.windows import locks as fcntl
else:
    import fcntl

POLL_SECONDS = 0.002
_WAIT_SLICE_SECONDS = 0.25
_HANDED_LOCK, _HANDED_FILE = 0, 3
# The pause lets the command exit first, so that the two do not compete for the CPU.
_SOON = ["/bin/sh", "-c", 'command -p sleep 0.2; exec "$@"', "sh"]
_children: set[int] = set()


def fleets_folder(root: str) -> str:
    return os.path.join(root, STATE_FOLDER, "fleets")


def runner_file(root: str, fleet: str | None = None) -> str:
    """The runner's lock: for this goal's runs in worktrees, or with no `fleet` for runs
    in place.
    """
    folder = os.path.join(fleets_folder(root), fleet) if fleet else os.path.join(root, STATE_FOLDER)
    return os.path.join(folder, "runner.lock")


def open_folder(folder: str) -> int:
    """A descriptor by which to lock the folder. Windows can lock only a file in it."""
    if sys.platform == "win32":
        return private.opener(os.path.join(folder, "writers.lock"), os.O_RDONLY | os.O_CREAT)
    return os.open(folder, os.O_RDONLY)


def take(descriptor: int, patience: float = 0, *, shared: bool = False) -> bool:
    """Try for this many seconds. False if someone else still holds the lock."""
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)


def wait_for(descriptor: int, *, shared: bool = False) -> None:
    """Take the lock, however long that takes."""
    if sys.platform == "win32":  # An alarm could not interrupt a wait in the system's queue.
        take(descriptor, float("inf"), shared=shared)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)


def queue_for(descriptor: int, timeout: float) -> bool:
    """Like `take`, but wait in the system's queue, so that other takers cannot starve us."""
    if take(descriptor):
        return True
    import threading

    # flock has no timeout, so a thread waits on a duplicate. The lock belongs to both descriptors:
    # if the caller has given up and closed its own, a lock that arrives late ends at once.
    duplicate, is_locked = os.dup(descriptor), threading.Event()

    def wait_in_queue() -> None:
        try:
            fcntl.flock(duplicate, fcntl.LOCK_EX)
        finally:
            os.close(duplicate)
        is_locked.set()

    threading.Thread(target=wait_in_queue, daemon=True).start()
    deadline = time.monotonic() + timeout
    # In slices, because on Windows neither Ctrl+C nor an alarm interrupts this wait.
    while not is_locked.wait(min(deadline - time.monotonic(), _WAIT_SLICE_SECONDS)):
        if time.monotonic() >= deadline:
            return False
    return True


def release(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def share_bytes(descriptor: int, start: int, length: int) -> None:
    """Wait for a shared lock on part of a file, the kind of lock that SQLite respects."""
    if sys.platform == "win32":
        raise NotImplementedError("This is for a deleted file, which Windows does not keep open.")
    fcntl.lockf(descriptor, fcntl.LOCK_SH, length, start)


@contextmanager
def holding(path: str, patience: float = 0) -> Iterator[bool]:
    """Yields whether the lock was won. The file is made if need be."""
    with open(path, "ab", opener=private.opener) as file:
        yield take(file.fileno(), patience)


def is_held(path: str, patience: float = 0) -> bool:
    """Whether someone holds the lock, and goes on holding it for this many seconds."""
    with suppress(OSError), open(path, "rb") as file:
        return not take(file.fileno(), patience, shared=True)
    return False


def hand_on(arguments: list[str], lock_path: str, lock: int, file: str) -> None:
    """Start Python in the background with these arguments, to hold our lock and read `file`."""
    if sys.platform == "win32":
        from loopx_kernel.system.windows import background

        background.start(arguments, lock_path)
    else:
        for child in list(_children):  # Or a long-running program would pile up zombies.
            with suppress(ChildProcessError):
                if not os.waitpid(child, os.WNOHANG)[0]:
                    continue
            _children.discard(child)
        argv = [*_SOON, sys.executable, *arguments]
        actions = [
            (os.POSIX_SPAWN_DUP2, lock, _HANDED_LOCK),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
            # Opened in the child, because closing it in this process would drop SQLite's locks.
            (os.POSIX_SPAWN_OPEN, _HANDED_FILE, file, os.O_RDONLY, 0),
        ]
        _children.add(os.posix_spawn(argv[0], argv, os.environ, file_actions=actions, setpgroup=0))


def take_over(lock_path: str, file: str) -> tuple[int, int | str] | None:
    """For the process that `hand_on` started: the lock and the file. None if another has the lock.

    The file is a descriptor, but on Windows a path, since an open file could not be deleted there.
    """
    if sys.platform == "win32":
        lock = private.opener(lock_path, os.O_CREAT | os.O_WRONLY)
        is_won = take(lock, 1)
        os.close(0)  # This tells callers that we are no longer on our way.
        return (lock, file) if is_won else None
    os.closerange(_HANDED_FILE + 1, 1024)  # Whoever started us may be waiting on a pipe.
    os.chdir("/")
    return _HANDED_LOCK, _HANDED_FILE
