"""The child process of `system.repository`, on Windows."""

import subprocess
import sys

from loopx_kernel.system.windows import programs

assert sys.platform == "win32"


class Child:
    """It is not given the `lock`, since a Windows lock ends with the process that took it."""

    def __init__(self, argv: list[str], env: dict[str, str], lock: int | None) -> None:
        pipe = subprocess.PIPE
        self._process = programs.start(argv, env, stdin=pipe, stdout=pipe, stderr=pipe)

    def finish(self, stdin: bytes, timeout: float) -> tuple[int, bytes, str]:
        try:
            output, errors = self._process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait(), b"", "it did not answer in time"
        return self._process.returncode, output, errors.decode(errors="replace").strip()

    def dismiss(self, timeout: float) -> None:
        if self._process.returncode is None:
            self.finish(b"", timeout)
