"""Who is calling. This stops mistakes and leaves a trail; it is no defence against a forger."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from loopx_kernel import Project, Session
from loopx_tui.hosts import hosts_in

if TYPE_CHECKING:
    from loopx_tui.hosts.host import Host

LOCAL_AGENT = "local"


def ambient_agent_id(environment: Mapping[str, str]) -> str | None:
    """The agent that the environment names or implies. None means the owner."""
    if named := environment.get("LOOPX_AGENT_ID"):
        return named
    for host in hosts_in(environment):
        given = next(filter(None, map(environment.get, host.conversation_variables)), None)
        if given or any(map(environment.get, host.shell_variables)):
            return host.agent_id(given)
    return None


def _conversations_around() -> dict[str, "Host"]:
    """The hosts' conversations that the caller's shell belongs to, as their hooks name them."""
    return {
        host.agent_id(given): host
        for host in hosts_in(os.environ)
        for given in filter(None, map(os.environ.get, host.conversation_variables))
    }


def name_in_conversation(project: Project, agent_id: str, asks_for_work: bool) -> str:
    """The agent's name in its conversation, which can outlive the id and differ between
    worktrees.
    """
    if not (host := _conversations_around().get(agent_id)):
        return agent_id
    conversations = project.as_agent(agent_id).conversations
    if not asks_for_work:
        return conversations.name()
    meter = None if host.subagents_have_ids else host.meter.peek(project, agent_id)
    return conversations.name_for_work(meter.workdir if meter and meter.workdir else None)


def hears_through_hooks(agent: Session) -> bool:
    """Whether notes must go through a hook, as only a hook can tell the agent from its
    subagents.
    """
    return any(
        not host.subagents_have_ids
        and "tool" in host.events.values()
        and agent.actor.id == agent.conversations.plain_name()
        and (name == agent.actor.id or name == agent.conversations.speaker())
        and host.meter.peek(agent.project, name)
        for name, host in _conversations_around().items()
    )


def catch_up_meters(project: Project) -> tuple[str, ...]:
    """Under a cap, charge what the conversation has spent. Returns the figures still awaited."""
    around = _conversations_around()
    if not around or project.is_previewing or not project.as_owner().conversation_figures.capped():
        return ()
    return tuple(f for name, host in around.items() for f in host.meter.catch_up(project, name))
