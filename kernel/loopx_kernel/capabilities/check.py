"""The check capability: a command's exit 0 proposes that a todo is done."""

from collections.abc import Callable

from loopx_kernel.capabilities.providers import read
from loopx_kernel.model.proposal import Proposal
from loopx_kernel.model.readback import Probe
from loopx_kernel.session import Session


def propose(
    session: Session, command: str, timeout: float, on_output: Callable[[str], None] | None
) -> Proposal:
    """Only exit 0 passes: a check that hangs or cannot start has failed."""
    probe = Probe(
        command,
        session.project.workdir,
        timeout,
        session.confined_to(session.project.workdir),
        on_output,
    )
    readback = read("command", probe)
    exit_code = readback.facts.get("exit_code")
    passed = readback.status == "seen" and exit_code == 0
    outcome = {
        "seen": "check passed" if passed else f"check failed with exit {exit_code}",
        "failed": "check could not start",
        "timed_out": f"check timed out after {timeout:g} s",
    }[readback.status]
    return Proposal(
        "check", "command", "check_passed" if passed else "check_failed", outcome, readback
    )
