"""A host's side of the hooks, in the test's own process."""

from loopx_tui.hosts import hooks, host_named
from loopx_tui.hosts.event import Hook
from loopx_tui.hosts.status_line import status_line


class Conversation:
    """Fires hooks as one conversation of a host. `fields` go into each of its events."""

    def __init__(self, project, host, name="one", named_agent=None, **fields):
        self.host, self.root, self.named_agent = host_named(host), project.root, named_agent
        self.fields = {"conversation_id" if host == "cursor" else "session_id": name, **fields}
        self.agent = project.as_agent(named_agent or self.host.agent_id(name))

    def hook(self, **event):
        return Hook(self.host, self.fields | event, self.root, None, self.named_agent)

    def fire(self, name, **fields):
        return hooks.answer(self.hook(hook_event_name=name, **fields))

    def prompt(self, text="/loopx tick", **fields):
        name = "beforeSubmitPrompt" if self.host.name == "cursor" else "UserPromptSubmit"
        return self.fire(name, prompt=text, **fields)

    def stop(self, **fields):
        return self.fire("stop" if self.host.name == "cursor" else "Stop", **fields)

    def status_line(self, total_cost):
        return status_line(self.hook(cost={"total_cost_usd": total_cost}))


def context(reply):
    return reply["hookSpecificOutput"]["additionalContext"]
