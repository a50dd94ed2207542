"""One firing of a hook: what the host said, and which agent it is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopx_kernel import Goal, Project, Refusal, Session
from loopx_tui.hosts.host import Host
from loopx_tui.hosts.meter import Meter
from loopx_tui.json_records import Json
from loopx_tui.opening import open_project

STORE_SECONDS = 5.0


class Hook:
    def __init__(
        self,
        host: Host,
        event: Json,
        directory: str,
        goal_id: str | None = None,
        named_agent: str | None = None,
    ) -> None:
        """`named_agent` is one that the user named, which other conversations may share."""
        self.host, self.event, self.directory = host, event, directory
        self.goal_id, self.named_agent = goal_id, named_agent
        self.conversation_id = self.text(host.conversation_key)
        self.prompt_id = self.text("prompt_id") or self.text("turn_id")
        is_subagent = host.subagents_have_ids and self.text("agent_id")
        self.subagent = host.agent_id(self.text("agent_id")) if is_subagent else None

    def text(self, key: str) -> str:
        value = self.event.get(key)
        return value if isinstance(value, str) else ""

    @property
    def conversation(self) -> str:
        """This conversation's own agent id."""
        if not self.conversation_id.strip():
            raise Refusal("no_conversation", f"{self.host.name} did not name the conversation.")
        return self.host.agent_id(self.conversation_id)

    def project(self, timeout: float | None = None) -> Project:
        project = open_project(self.directory, is_expected=False)
        project.db.timeout = timeout or STORE_SECONDS
        return project

    def session(self, project: Project, *, joins: bool = False) -> Session:
        """The conversation's session.

        It acts as the named agent from when it `joins` until another does.
        """
        own = self.subagent or self.conversation
        named = project.as_agent(self.named_agent, self.goal_id) if self.named_agent else None
        if named and joins:
            named.conversations.hand_to(own)
        with project.reading():
            if named and named.conversations.speaker() == own:
                session = named
            else:
                session = project.as_agent(project.as_agent(own).conversations.name(), self.goal_id)
            return session.in_goal(session.conversations.goal_id())

    @contextmanager
    def meter(self, session: Session) -> Iterator[Meter]:
        """The conversation's meter, updated with this event."""
        with self.host.meter.opened(session.project, self.conversation) as meter:
            meter.include(session.conversations.plain_name())
            if not self.subagent:
                self.describe(meter, session.project)
            meter.hear(self.event)
            yield meter

    def describe(self, meter: Meter, project: Project) -> None:
        """Record the conversation's id, folder, transcript and process on the meter."""
        meter.conversation_id, meter.workdir = self.conversation_id, project.workdir
        meter.transcript = self.text(self.host.transcript_key) or meter.transcript
        meter.process = self.host.process() or meter.process

    def take_reading(self, session: Session) -> None:
        with self.meter(session) as meter:
            meter.read(session.project)
            meter.report(session.project, is_urgent=False)


def open_goals(session: Session) -> list[Goal]:
    """The conversation's own goal, or all if it has none."""
    return [g for g in session.views.goals() if g.is_open and session.goal_id in (None, g.id)]
