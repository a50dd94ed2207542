"""Runs a shell command. Any exit code is something seen; the capability says what it means."""

from loopx_kernel.model.readback import Probe, Readback
from loopx_kernel.system import process


def read(probe: Probe) -> Readback:
    argv = ["/bin/sh", "-c", probe.target]
    finished = process.run(
        probe.confine(argv) if probe.confine else argv,
        probe.workdir,
        probe.timeout_seconds,
        merge_errors=True,
        on_output=probe.on_output,
    )
    if finished.exit_code is None:
        return Readback.timed_out(finished.text)
    return Readback("seen", finished.text, finished.digest, {"exit_code": finished.exit_code})
