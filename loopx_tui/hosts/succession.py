"""Finds a conversation's old id after compaction gives it a new one, which no host reports."""

import time

from loopx_kernel import Project
from loopx_tui.hosts import meter
from loopx_tui.hosts.event import Hook
from loopx_tui.json_records import backwards, size

_ALIVE_SECONDS = 86_400
_MENTION_BYTES = 4 << 20


def carry_on(hook: Hook, project: Project) -> None:
    """If compaction has changed the conversation's id, it keeps its name, claim and meter."""
    known = hook.host.meter.peek(project, hook.conversation)
    if (known and known.since) or project.as_agent(hook.session(project).actor.id).views.turn():
        return
    if old := _predecessor(hook, project):
        project.as_agent(hook.conversation).conversations.succeed(old, hook.named_agent)
        with hook.host.meter.opened(project, old) as its:
            its.read(project)
            its.since, its.has_past = time.time(), True  # Its transcript may begin with a copy.
        meter.rename(project, old, hook.conversation)


def _predecessor(hook: Hook, project: Project) -> str | None:
    """The conversation that this one continues. None if in doubt, so that no claim is stolen."""
    newcomer, prefix = hook.host.meter(prompt_id=hook.prompt_id), f"{hook.host.agent_id(None)}-"
    hook.describe(newcomer, project)
    others = {
        name: other
        for name, age in meter.ages(project).items()
        if name.startswith(prefix) and age < _ALIVE_SECONDS
        if (other := newcomer.peek(project, name))
        and other.conversation_id not in ("", newcomer.conversation_id)
    }
    for sign in ("prompt_id", "transcript", "process"):
        value = getattr(newcomer, sign)
        if value and len(same := [n for n in others if getattr(others[n], sign) == value]) == 1:
            return same[0]
    if end := size(newcomer.transcript):
        # A copied or summarised transcript mentions the one that it came from.
        start = max(end - _MENTION_BYTES, 0)
        candidates = {
            name
            for name, other in others.items()
            if any(backwards(newcomer.transcript, other.conversation_id.encode(), start))
        }
    else:
        candidates = {name for name in others if others[name].workdir == project.workdir}
        metered = {agent for other in others.values() for agent in other.agents}
        candidates |= set(project.as_owner().conversations.at_work_here(prefix)) - metered
    return candidates.pop() if len(candidates) == 1 else None
