"""Any shell command: the prompt goes to its stdin, and its stdout is the final message."""

from loopx_tui.runner.engines.base import Engine
from loopx_tui.runner.processes import under_a_parent

_KEPT_CHARACTERS = 2**18


class Command(Engine):
    name = "command"
    sign_in = "Sign in to the program that the command runs."

    @classmethod
    def is_installed(cls) -> bool:
        return True

    @property
    def has_begun(self) -> bool:
        return True

    def argv(self) -> list[str]:
        return under_a_parent(["/bin/sh", "-c", self.job.command or ""])

    def read(self, lines: str) -> None:
        self.message = f"{self.message}{lines}\n"[-_KEPT_CHARACTERS:]
        self.say("message", lines)
