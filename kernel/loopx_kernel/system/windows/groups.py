"""`system.groups` on Windows, where a job object takes the place of a process group."""

import ctypes
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from loopx_kernel.system.windows import api, programs

assert sys.platform == "win32"

_SUSPENDED = 0x0004
_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_POLL_SECONDS = 0.05
_QUEUED_CHUNKS = 16
api.kernel32.CreateJobObjectW.restype = api.Handle


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = [
        ("times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    ]


@contextmanager
def started(
    argv: list[str], env: Mapping[str, str] | None, **options: Any
) -> Iterator[tuple["subprocess.Popen[bytes]", Callable[[], None]]]:
    with ExitStack() as held:
        job, limits = api.Handle(api.checked(api.kernel32.CreateJobObjectW(None, None))), _Limits()
        held.callback(api.kernel32.CloseHandle, job)
        limits.flags = _KILL_ON_CLOSE  # So the job also ends if we are killed outright.
        sized = ctypes.byref(limits), ctypes.sizeof(limits)
        api.checked(api.kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, *sized))

        def end_job() -> None:
            api.kernel32.TerminateJobObject(job, 1)

        # It starts suspended, so that it has no child before it is in the job.
        process = held.enter_context(programs.start(argv, env, _SUSPENDED, **options))
        held.callback(process.kill)
        held.callback(end_job)
        handle = api.Handle(vars(process)["_handle"])
        api.checked(api.kernel32.AssignProcessToJobObject(job, handle))
        if ctypes.WinDLL("ntdll").NtResumeProcess(handle):
            raise OSError(f"{argv[0]} could not be resumed")
        yield process, end_job


def chunks(
    process: "subprocess.Popen[bytes]", deadline: float, end_group: Callable[[], None]
) -> Iterator[tuple[bool, bytes]]:
    """Windows cannot wait on several pipes at once, so a thread reads each."""
    arrived: Queue[tuple[bool, bytes]] = Queue(_QUEUED_CHUNKS)
    is_wanted = True

    def read(pipe: IO[bytes], is_output: bool) -> None:
        with pipe:
            while is_wanted and (chunk := pipe.read(65536)):
                arrived.put((is_output, chunk))
        arrived.put((is_output, b""))

    # The threads take the pipes over, since closing one would wait for its reader.
    pipes = [(pipe, pipe is process.stdout) for pipe in (process.stdout, process.stderr) if pipe]
    process.stdout = process.stderr = None
    for each in pipes:
        Thread(target=read, args=each, daemon=True).start()
    still_open = len(pipes)
    try:
        while still_open and time.monotonic() < deadline:
            if process.poll() is not None:  # A background child may hold the pipes open.
                end_group()
            try:
                is_output, chunk = arrived.get(timeout=_POLL_SECONDS)
                still_open -= not chunk
            except Empty:
                is_output, chunk = True, b""
            yield is_output, chunk
    finally:
        is_wanted = False
        while not arrived.empty():  # Make room, or a thread would wait for ever.
            arrived.get()
