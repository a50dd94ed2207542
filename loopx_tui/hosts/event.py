"""One firing of a hook: what the host said, and which agent it is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from loopx_kernel import Project, Refusal, Session
from loopx_tui.hosts import host_agent_id, meter
from loopx_tui.hosts.meter import Figures, Meter
from loopx_tui.opening import open_project

Json = dict[str, Any]

STORE_SECONDS = 5.0


class Hook(NamedTuple):
    host: str
    event: Json
    directory: str
    goal_id: str | None = None
    named_agent: str | None = None
    """The agent that the user named, which other conversations may share."""
    process: str = ""
    """The host's process id, where it gives one."""

    def text(self, key: str) -> str:
        value = self.event.get(key)
        return value if isinstance(value, str) else ""

    @property
    def conversation_id(self) -> str:
        return self.text("conversation_id" if self.host == "cursor" else "session_id")

    @property
    def conversation(self) -> str:
        """The agent id that this conversation has to itself."""
        if not self.conversation_id.strip():
            raise Refusal("no_conversation", f"{self.host} did not name the conversation.")
        return host_agent_id(self.host, self.conversation_id)

    @property
    def subagent(self) -> str | None:
        """In Codex and OpenCode a subagent's shell has an id of its own, and so it has a name."""
        is_own = self.text("agent_id") and self.host in ("codex", "opencode")
        return host_agent_id(self.host, self.text("agent_id")) if is_own else None

    @property
    def prompt_id(self) -> str:
        return self.text("prompt_id") or self.text("turn_id")

    @property
    def totals(self) -> Figures | None:
        """The conversation's spend so far, from Claude Code's status line or the goal bridge."""
        match self.event:
            case {"cost": {"total_cost_usd": cost}}:
                given = {"cost": cost}
            case {"usage": {"tokens": tokens, "cost": cost}} if self.host == "opencode":
                given = {"tokens": tokens, "cost": cost}
            case _:
                return None
        numbers = {name: each for name, each in given.items() if type(each) in (int, float)}
        return {name: each for name, each in numbers.items() if 0 <= each < 1e12} or None

    @property
    def running_jobs(self) -> list[str]:
        """The ids of what Claude Code has running in the background."""
        jobs = self.event.get("background_tasks")
        return [
            str(job.get("id"))
            for job in (jobs if isinstance(jobs, list) else ())
            if isinstance(job, dict) and job.get("status", "running") in ("running", "pending")
        ]

    @contextmanager
    def project(self, timeout: float | None = None) -> Iterator[Project]:
        with open_project(self.directory, is_expected=False) as project:
            project.db.timeout = timeout or STORE_SECONDS
            yield project

    def session(self, project: Project, *, joins: bool = False) -> Session:
        """A conversation acts as the named agent from when it `joins` until another does."""
        own = self.subagent or self.conversation
        named = project.as_agent(self.named_agent, self.goal_id) if self.named_agent else None
        if named and joins:
            named.conversations.hand_to(own)
        with project.reading():
            if named and named.conversations.speaker() == own:
                session = named
            else:
                session = project.as_agent(project.as_agent(own).conversations.name(), self.goal_id)
            session.goal_id = session.conversations.goal_id()
        return session

    @contextmanager
    def meter(self, session: Session) -> Iterator[Meter]:
        """The conversation's meter, told what this event says."""
        with meter.opened(session.project, self.conversation) as opened:
            opened.include(session.conversations.plain_name())
            if not self.subagent:
                self.describe(opened, session.project)
            if self.totals:
                opened.hear(self.totals)
            yield opened

    def describe(self, its: Meter, project: Project) -> None:
        """Note on the meter where the conversation is to be found."""
        its.host, its.conversation_id = self.host, self.conversation_id
        its.workdir, its.process = project.workdir, self.process or its.process
        if self.host in ("claude-code", "codex"):
            its.transcript = self.text("transcript_path") or its.transcript
