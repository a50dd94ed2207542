"""Any program on a real pseudo-terminal, judged by what an emulated screen shows."""

import codecs
import contextlib
import os
import queue
import re
import signal
import struct
import subprocess
import threading
import time

import pyte
import pytest

from tests.support.cli import IS_WINDOWS

if not IS_WINDOWS:
    import fcntl
    import pty
    import termios

KEYS = {
    "enter": "\r",
    "escape": "\x1b",
    "tab": "\t",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
}
# Keyboard protocols and mode queries, which pyte would print or misread.
_UNEMULATED = re.compile(r"\x1b\[(?:[<>=][\d;]*[A-Za-z]|\?[\d;]*(?:\$p|u))")


class Terminal:
    """Runs a command until the `with` block ends. Times are `time.perf_counter()` values.

    A thread stamps output as it arrives, so the emulator's own slowness is in no measurement.
    """

    def __init__(self, command, *, size=(160, 45), cwd=None, env=None):
        self.screen = pyte.Screen(*size)
        self.output = ""
        self._stream = pyte.Stream(self.screen)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._arrivals = queue.SimpleQueue()
        if IS_WINDOWS:
            pytest.skip("Windows has no pseudo-terminals of this kind")
        self._fd, child_end = pty.openpty()
        self._set_size(*size)
        env = {**(os.environ if env is None else env), "TERM": "xterm-256color"}
        self.started = self._last_arrival = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env | {"COLORTERM": "truecolor"},
            stdin=child_end,
            stdout=child_end,
            stderr=child_end,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child_end)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._listener.join(5)
        os.close(self._fd)

    def _listen(self):
        with contextlib.suppress(OSError):
            while data := os.read(self._fd, 1 << 16):
                self._arrivals.put((time.perf_counter(), data))

    def _set_size(self, columns, rows):
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)

    def _take(self, timeout):
        try:
            self._last_arrival, data = self._arrivals.get(timeout=max(timeout, 0))
        except queue.Empty:
            return False
        text = self._decode(data)
        self.output += text
        self._stream.feed(_UNEMULATED.sub("", text))
        return True

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def cells(self):
        """Every cell with its colours, to tell whether anything changed."""
        return [dict(self.screen.buffer[y]) for y in range(self.screen.lines)]

    def send(self, *keys):
        """Type keys, or any text, in one burst. Returns when they were sent."""
        sent = time.perf_counter()
        os.write(self._fd, "".join(KEYS.get(key, key) for key in keys).encode())
        return sent

    def wait_until(self, holds, timeout=30):
        """When the output arrived that made `holds()` true."""
        deadline = time.perf_counter() + timeout
        while not holds():
            if not self._take(deadline - time.perf_counter()) or time.perf_counter() > deadline:
                raise TimeoutError(f"The screen still shows:\n{self.text}")
        return self._last_arrival

    def wait_for(self, pattern, timeout=30):
        return self.wait_until(lambda: re.search(pattern, self.text), timeout)

    def drain(self, seconds):
        """Keep the screen up to date for a while."""
        deadline = time.perf_counter() + seconds
        while self._take(deadline - time.perf_counter()):
            pass

    def exit_code(self, timeout=30):
        code = self.process.wait(timeout)
        self._listener.join(5)
        self.drain(0)
        return code
