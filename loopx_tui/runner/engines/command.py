"""Any shell command: the prompt goes to its stdin, and its stdout is the final message."""

import re

from loopx_tui.json_records import dig, parse
from loopx_tui.runner.engines.base import Engine, last_line
from loopx_tui.runner.engines.troubles import Ending, diagnose, is_providers
from loopx_tui.runner.replies import read_report
from loopx_tui.runner.verdicts import read_grade

_KEPT_CHARACTERS = 2**18
_BY_EXIT_CODE: dict[int | None, Ending] = {
    75: Ending.UNAVAILABLE,  # EX_TEMPFAIL
    126: Ending.UNUSABLE,  # 126 and 127 mean that the shell could not run it.
    127: Ending.UNUSABLE,
}
# Output of tests and compilers is about the work, even if it quotes a provider's error.
_ABOUT_THE_WORK = re.compile(
    r"^\W*(?:FAIL|not ok\b|E {3})|[✕✗×●]|\w\.[a-z]{1,4}(?:::|:\d+:)"
    r"|(?i:\bassert|\bexpected\b|\btests?(?:\b|_)|_test\b|\d (?:passed|failed|passing|failing))"
)


class Command(Engine):
    name = "command"
    speaks_apart = False
    sign_in = "Sign in to the program that the command runs."
    takes_command, takes_model = True, False

    @classmethod
    def is_installed(cls) -> bool:
        return True

    @property
    def has_begun(self) -> bool:
        return True

    def argv(self) -> list[str]:
        return ["/bin/sh", "-c", self.job.command or ""]

    def read(self, lines: str) -> None:
        self.message = f"{self.message}{self.mask(lines)}\n"[-_KEPT_CHARACTERS:]
        self.say("message", lines)

    def failure(self, exit_code: int | None) -> tuple[Ending, str]:
        """The output mixes the program's errors with the work's, so in doubt the todo
        has failed.
        """
        said = (self.stderr.strip() or self.message).strip()
        if how := _BY_EXIT_CODE.get(exit_code):
            return how, said
        if not (read_report(self.message).is_stated or read_grade(self.message)):
            for line in map(last_line, (self.stderr, self.message)):
                if how := _diagnose(line):
                    return how, line
        return Ending.FAILED, said


def _diagnose(line: str) -> Ending | None:
    envelope = parse(line)  # As `claude -p --output-format json` prints.
    if envelope.get("is_error"):
        status = dig(envelope, int, "api_error_status")
        return diagnose(str(envelope.get("result")), status) or Ending.UNAVAILABLE
    return diagnose(line) if is_providers(line) and not _ABOUT_THE_WORK.search(line) else None
