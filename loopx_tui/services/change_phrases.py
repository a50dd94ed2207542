"""Where a todo's work is, in words."""

from loopx_kernel.capabilities.changes.records import Change

SHARED = (
    "Other todos were worked on in the same folder meanwhile, so this may hold their edits too."
)


def where(change: Change) -> str:
    """To follow "It is"."""
    branch = change.branch or "no branch"
    commit = f" as {change.commit[:12]}" if change.commit else ""
    if change.state == "unlanded" and change.commit:
        return f"committed on {branch}{commit}"
    return {
        "working": f"being worked on in {change.workdir}",
        "unlanded": "kept aside" if change.is_aside else f"uncommitted in {change.workdir}",
        "review": "waiting for your review",
        "queued": f"waiting to land on {branch}",
        "landing": f"being checked on {branch}",
        "landed": f"landed on {branch}{commit}",
        "sent_back": "sent back",
    }[change.state]


def in_full(change: Change) -> list[str]:
    has_figures = change.tree and change.state != "working"
    lines = [f"{change.size}, {where(change)}" if has_figures else where(change)]
    lines += [f"⚠ {warning}" for warning in change.warnings]
    return [*lines, *filter(None, [change.reason]), *([SHARED] if change.is_shared else [])]
