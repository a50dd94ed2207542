"""The check capability: a command's exit 0 proposes that a todo is done."""

from collections.abc import Callable
from typing import NamedTuple

from loopx_kernel.capabilities.providers import read
from loopx_kernel.capabilities.worktree import fingerprint
from loopx_kernel.model.proposal import Proposal
from loopx_kernel.model.readback import Probe
from loopx_kernel.session import Session


class CheckResult(NamedTuple):
    passed: bool
    text: str
    """The outcome on the first line, then the end of the output."""
    tree: str


def run_check(
    session: Session, command: str, timeout: float, on_output: Callable[[str], None] | None
) -> CheckResult:
    workdir = session.project.workdir
    readback = read("command", Probe(command, workdir, timeout, session.confine, on_output))
    exit_code = readback.facts.get("exit_code")
    passed = readback.status == "seen" and exit_code == 0
    outcome = {
        "seen": "check passed" if passed else f"check failed with exit {exit_code}",
        "failed": "check could not start",
        "timed_out": f"check timed out after {timeout:g} s",
    }[readback.status]
    # Taken afterwards, so that what the check itself writes does not make it stale.
    return CheckResult(passed, f"{outcome}\n{readback.text}".strip(), fingerprint(workdir))


def propose(
    session: Session, command: str, timeout: float, on_output: Callable[[str], None] | None
) -> Proposal:
    """Only exit 0 passes: a check that hangs or cannot start has failed."""
    probe = Probe(command, session.project.workdir, timeout, session.confine, on_output)
    readback = read("command", probe)
    exit_code = readback.facts.get("exit_code")
    passed = readback.status == "seen" and exit_code == 0
    outcome = {
        "seen": "check passed" if passed else f"check failed with exit {exit_code}",
        "failed": "check could not start",
        "timed_out": f"check timed out after {timeout:g} s",
    }[readback.status]
    text = f"{outcome}\n{readback.text}".strip()
    return Proposal(
        "check", "command", "check_passed" if passed else "check_failed", text, readback
    )
