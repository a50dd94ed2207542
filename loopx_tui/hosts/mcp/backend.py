"""From a tool's arguments to a session. A caller names things; it never gives a path."""

import os
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from loopx_kernel import InvalidInput, NotAllowed, NotFound, Refusal, Session
from loopx_kernel.capabilities.runs.records import CRITIC, RUNNER
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.text import summary
from loopx_tui import projects
from loopx_tui.hosts import HOSTS, host_named
from loopx_tui.json_records import Json
from loopx_tui.opening import open_project
from loopx_tui.runner.sandbox import sandboxed

PLANNER = "planner"
REQUEST_META: ContextVar[Json] = ContextVar("REQUEST_META")
"""What the client sent beside the arguments of the call in progress."""
NOTES: ContextVar[list[Note]] = ContextVar("NOTES")
"""The owner's notes that the reply to that call will carry."""


def fresh_agent_id() -> str:
    return f"mcp-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Backend:
    directory: str
    goal_id: str | None
    """If set, the only goal of this project that callers may touch."""
    fixed_agent_id: str | None
    """If set, who every caller is."""
    default_agent_id: str | None
    """The agent for a caller that gives no name.

    None over HTTP, where callers would share a claim.
    """
    reaches_other_projects: bool = True

    @classmethod
    def serving(
        cls, directory: str, goal_id: str | None, agent_id: str | None, *, is_shared: bool
    ) -> "Backend":
        fixed = None if agent_id is None else inputs.agent_id(agent_id)
        default = fixed or (None if is_shared else fresh_agent_id())
        return cls(os.path.abspath(directory), goal_id, fixed, default)

    @contextmanager
    def worker(
        self, agent_id: str, goal_id: str = "", *, needs_name: bool = False
    ) -> Iterator[Session]:
        """A worker's session. A call that continues a turn `needs_name`; others get a fresh one."""
        if agent_id.strip() in (RUNNER, CRITIC):
            raise NotAllowed("reserved_agent", f"The name {agent_id} is reserved for `loopx run`.")
        if agent_id and self.fixed_agent_id not in (None, agent_id):
            raise NotAllowed("wrong_agent", f"This server acts only as {self.fixed_agent_id}.")
        name = agent_id or self.default_agent_id
        if needs_name and not name:
            raise InvalidInput("no_agent_id", "Pass the agent_id that start_turn returned.")
        with _agent_in(self.directory, name or fresh_agent_id(), self._goal(goal_id)) as session:
            try:
                yield session.in_goal(session.conversations.goal_id())
            except Refusal:
                _collect_notes(session)
                raise
            _collect_notes(session)

    @contextmanager
    def turn_taker(
        self, agent_id: str, goal_id: str = "", *, needs_name: bool = False
    ) -> Iterator[Session]:
        """Like `worker`, but first charges what the calling conversation has spent, if it has
        hooks.
        """
        with self.worker(agent_id, goal_id, needs_name=needs_name) as session:
            project, awaited = session.project, session.caller.awaited_figures
            for host in map(host_named, HOSTS):
                if conversation := host.calling_over_mcp(project, REQUEST_META.get({})):
                    awaited = host.meter.catch_up(project, conversation, session.actor.id)
            yield session.awaiting(awaited)

    @contextmanager
    def planner(self, project: str, goal_id: str = "") -> Iterator[Session]:
        """A planner's session, in the server's project or another that the owner has opened to
        runs.
        """
        agent_id = self.fixed_agent_id or PLANNER
        root = self._root_of(project) if project else None
        goal = goal_id or None if root else self._goal(goal_id)
        with _agent_in(root or self.directory, agent_id, goal) as session:
            yield session
            if root is None and self.default_agent_id:  # The same client may be a worker too.
                _collect_notes(session.project.as_agent(self.default_agent_id))

    def _goal(self, given: str) -> str | None:
        if given and self.goal_id not in (None, given):
            raise NotAllowed("wrong_goal", f"This server serves only goal {self.goal_id}.")
        return given or self.goal_id

    def open_projects(self) -> dict[str, str]:
        """The roots of the projects that are open to runs, by name."""
        if self.goal_id or not self.reaches_other_projects:
            return {}
        roots = list(filter(_is_open_to_runs, projects.connected()))
        uses = Counter(map(os.path.basename, roots))
        return {
            root if uses[os.path.basename(root)] > 1 else os.path.basename(root): root
            for root in roots
        }

    def _root_of(self, name: str) -> str:
        if root := self.open_projects().get(name):
            return root
        message = f"You cannot use a project called {summary(name, 80)!r}."
        raise NotFound("unknown_project", message, "`status` lists the projects that you can use.")


@contextmanager
def _agent_in(directory: str, agent_id: str, goal_id: str | None) -> Iterator[Session]:
    with open_project(directory) as project:
        # A host runs this server outside its sandbox, and a check runs what the agent wrote.
        yield project.as_agent(agent_id, goal_id, confine=sandboxed)


def _collect_notes(session: Session) -> None:
    with suppress(Refusal):  # The call has succeeded, so just leave the notes waiting.
        NOTES.get().extend(session.receive_notes())


def _is_open_to_runs(root: str) -> bool:
    with suppress(Refusal), _agent_in(root, PLANNER, None) as session:
        return session.run_views.opening() is not None
    return False
