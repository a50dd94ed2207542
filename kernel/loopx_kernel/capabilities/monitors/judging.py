"""The monitor capability: a readback that differs from the last proposes a change."""

from loopx_kernel.capabilities.monitors.proposal import Proposal, Transition
from loopx_kernel.capabilities.monitors.records import PRESET, Monitor
from loopx_kernel.core.model.times import span
from loopx_kernel.model.readback import Readback


def propose(monitor: Monitor, readback: Readback) -> Proposal:
    """A provider that did not see has failed. That is never "no change"."""

    def proposal(transition: Transition, text: str, calls_for_work: bool = False) -> Proposal:
        return Proposal("monitor", monitor.provider, transition, text, readback, calls_for_work)

    facts = readback.facts
    if readback.status == "timed_out":
        return proposal("timed_out", f"poll timed out after {span(monitor.timeout_seconds)}")
    if readback.status == "failed":
        return proposal("failed", "poll failed")
    if monitor.provider == "command" and facts["exit_code"] != 0:
        return proposal("failed", f"poll failed with exit {facts['exit_code']}")
    for fact in filter(None, (monitor.act_on, monitor.until)):
        if fact not in facts:
            known = ", ".join(sorted(facts)) or "none"
            return proposal("failed", f"poll failed: no fact is named {fact!r} (it has {known})")
    if monitor.provider == PRESET:
        return proposal("changed", "recurred")
    is_raised = not set(monitor.raised).issuperset(raised(monitor, readback))
    calls_for_work = is_raised or monitor.act_on is None
    if monitor.until and facts[monitor.until]:
        return proposal("ended", f"ended: {monitor.until}", calls_for_work)
    if is_raised or monitor.digest not in (None, readback.digest):
        return proposal("changed", "changed", calls_for_work)
    if monitor.digest is None:
        return proposal("baseline", "first seen")
    return proposal("unchanged", "no change")


def propose_reported(monitor: Monitor, readback: Readback, is_material: bool) -> Proposal:
    """Whoever looked may know of a change that no earlier result could show."""
    digest = "" if is_material else monitor.digest or readback.digest
    proposal = propose(monitor._replace(digest=digest), readback)
    # These are someone's own words, as any evidence is, and not a program's output.
    return proposal._replace(text=f"{proposal.text}\n{readback.text}".strip())


def raised(monitor: Monitor, readback: Readback) -> tuple[str, ...]:
    """The reasons to act that the readback holds: each entry of a list, or any other true value."""
    value = readback.facts.get(monitor.act_on or "")
    return tuple(map(str, value if isinstance(value, list) else [value] if value else []))
