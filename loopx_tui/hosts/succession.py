"""Finding who a conversation was, when compaction has given it a new id. No host says."""

from loopx_kernel import Project
from loopx_tui.hosts import host_agent_id, meter, transcripts
from loopx_tui.hosts.meter import Meter

_ALIVE_SECONDS = 86_400


def predecessor(project: Project, newcomer: Meter) -> str | None:
    """The conversation that the newcomer continues. In doubt none, so that no claim is stolen."""
    prefix = f"{host_agent_id(newcomer.host, None)}-"
    others = {
        name: other
        for name, age in meter.ages(project).items()
        if name.startswith(prefix) and age < _ALIVE_SECONDS
        if (other := meter.peek(project, name))
        and other.conversation_id not in ("", newcomer.conversation_id)
    }
    for sign in ("prompt_id", "transcript", "process"):
        value = getattr(newcomer, sign)
        if value and len(same := [n for n in others if getattr(others[n], sign) == value]) == 1:
            return same[0]
    if transcripts.size(newcomer.transcript):
        # A transcript that was copied or summed up names the one that it came from.
        candidates = {
            name
            for name, other in others.items()
            if transcripts.mentions(newcomer.transcript, other.conversation_id)
        }
    else:
        candidates = {name for name in others if others[name].workdir == project.workdir}
        metered = {agent for other in others.values() for agent in other.agents}
        candidates |= set(project.as_owner().conversations.at_work_here(prefix)) - metered
    return candidates.pop() if len(candidates) == 1 else None
