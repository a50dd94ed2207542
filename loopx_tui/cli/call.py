"""One invocation: its arguments, its project and who is making it."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from loopx_kernel import Fence, NotAllowed, Project, Refusal, Session, remedies
from loopx_tui.cli import identity
from loopx_tui.cli.identity import LOCAL_AGENT
from loopx_tui.opening import open_project
from loopx_tui.runner.locks import has_any_runner

if TYPE_CHECKING:
    from argparse import Namespace

    from loopx_kernel.core.model.notes import Note

# The commands whose replies carry the owner's notes, since an agent reads them as it works. Other
# commands print data, which may be going to a file.
_CARRY_NOTES = {
    *("turn start", "turn finish", "quota should-run", "quota spend-slot", "refresh-state"),
    *("todo claim", "todo update", "todo complete", "todo check", "todo add", "gate ask"),
    *("task-lease acquire", "task-lease renew"),
}


class UsageError(Exception):
    """The command line itself is wrong: exit 2."""


class Call:
    def __init__(self, args: "Namespace") -> None:
        self.args = args
        self.words: list[str] = args.command_name.split()
        """The command's name, for a handler that serves several."""
        self.is_json: bool = args.json or args.format == "json"
        self.directory: str = _given(args.project, "LOOPX_PROJECT") or "."
        self.goal_id = _given(args.goal_id, "LOOPX_GOAL_ID")
        self.named_id: str | None = args.agent_id[-1] if args.agent_id else None
        """The agent that the command line itself names."""
        self.claimed_id = self.named_id if args.agent_id else identity.ambient_agent_id(os.environ)
        self.notes: list[Note] = []
        """The owner's notes that the handler has already received for its reply."""
        self._agent: Session | None = None

    @cached_property
    def agent_id(self) -> str | None:
        """The calling agent, or None for the owner."""
        if self._found is None or not has_any_runner(self._found.root):
            return self.claimed_id
        # A process that a run started must not pass as the owner, the runner or the critic.
        from loopx_kernel.capabilities.runs.records import CRITIC, RUNNER

        if self.claimed_id not in (None, RUNNER, CRITIC):
            return self.claimed_id
        from loopx_tui.runner.processes import is_inside_a_run

        return "run-worker" if is_inside_a_run(self._found.root) else self.claimed_id

    @cached_property
    def project(self) -> Project:
        return self._found or open_project(self.directory)

    @cached_property
    def _found(self) -> Project | None:
        """The project or None, since the caller's identity is needed even without one."""
        try:
            return open_project(self.directory, is_expected=False)
        except Refusal:
            return None

    def require_owner(self, action: str) -> None:
        """Refuse an agent where the kernel cannot: there is no operator for this, or no project
        yet.
        """
        if self.agent_id is not None:
            raise NotAllowed("owner_only", f"Only the owner may {action}.", remedies.ASK_OWNER)

    @property
    def is_owners_visit(self) -> bool:
        """Whether the owner opened the project as themselves, and not to take a turn."""
        return "project" in vars(self) and self._agent is None and self.agent_id is None

    @property
    def is_interactive(self) -> bool:
        """Whether a person is at the terminal. Otherwise nothing prompts or opens the board."""
        return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))

    @property
    def todo_ref(self) -> str | None:
        """The todo named by the `TODO_ID` options."""
        positional, flag = self.args.todo, self.args.todo_id
        if None not in (positional, flag) and positional != flag:
            raise UsageError(f"name only one todo, not both {positional} and {flag}")
        ref: str | None = flag if positional is None else positional
        return ref

    @property
    def required_todo_ref(self) -> str:
        if self.todo_ref is None:
            raise UsageError("name a todo, such as 12 or --todo-id todo_012")
        return self.todo_ref

    def session(self) -> Session:
        """The caller: an agent if anything says so, and otherwise the owner."""
        return self.project.as_owner(self.goal_id) if self.agent_id is None else self.agent()

    def agent(self, *, asks_for_work: bool = False) -> Session:
        """The caller as an agent. With no identity at all, that is `local`."""
        given = vars(self.args)
        fence = Fence(given.get("lease_key"), given.get("lease_version"))
        # Reporting evidence can open a turn too.
        may_open_turn = asks_for_work or given.get("evidence")
        awaited = identity.catch_up_meters(self.project) if may_open_turn else ()
        name = self.agent_id
        if name is not None and not self.args.agent_id:
            name = identity.name_in_conversation(self.project, name, asks_for_work)
        self._agent = self.project.as_agent(
            LOCAL_AGENT if name is None else name,
            self.goal_id,
            turn_instance_id=given.get("turn_instance_id"),
            fence=fence if fence != Fence() else None,
        ).awaiting(awaited)
        if identity.hears_through_hooks(self._agent):
            self._agent = self._agent.or_subagent()
        return self._agent

    def notes_for_reply(self) -> "list[Note]":
        """The owner's notes that go with the reply. Taking them marks them as delivered."""
        if self._agent and self.args.command_name in _CARRY_NOTES and not self.is_preview:
            with suppress(Refusal):  # The command has succeeded, so just leave the notes waiting.
                self.notes += self._agent.receive_notes()
        return self.notes

    def claimant(self) -> Session:
        """The caller, for commands about a claim.

        A claim made with no agent id belongs to `local`.
        """
        session = self.session()
        if self.todo_ref is None or (
            session.actor.is_owner and session.views.todo(self.todo_ref).holder == LOCAL_AGENT
        ):
            return self.agent()
        return session

    @property
    def is_preview(self) -> bool:
        """With `--dry-run`, or without `--execute`, operators run and nothing is kept."""
        given = vars(self.args)
        return bool(given.get("dry_run")) or not given.get("execute", True)

    def writing(self) -> AbstractContextManager[None]:
        """Several operators as one write. None of them may look at files or run a program."""
        return self.project.writing(preview=self.is_preview)

    def previewing(self) -> AbstractContextManager[None]:
        """Like `writing` in a preview.

        Otherwise it does nothing, and each operator commits alone.
        """
        return self.writing() if self.is_preview else nullcontext()


def _given(flag: str | None, variable: str) -> str | None:
    return (os.environ.get(variable) or None) if flag is None else flag
