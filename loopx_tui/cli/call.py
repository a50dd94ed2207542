"""One invocation: its arguments, its project and who is making it."""

import os
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

from loopx_kernel import Fence, Project, Refusal, Session
from loopx_tui import backups
from loopx_tui.cli import output
from loopx_tui.cli.command import UsageError
from loopx_tui.cli.identity import LOCAL_AGENT, ambient_agent_id


class Call:
    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.is_json: bool = args.json or args.format == "json"
        self.directory: str = _given(args.project, "LOOPX_PROJECT") or "."
        self.goal_id = _given(args.goal_id, "LOOPX_GOAL_ID")
        self.agent_id: str | None = (
            args.agent_id[-1] if args.agent_id else ambient_agent_id(os.environ)
        )
        """None means the owner."""
        self._has_ticked = False

    @cached_property
    def project(self) -> Project:
        return Project.open(self.directory, backup_folder=backups.backup_folder)

    def back_up_if_due(self) -> None:
        """The daily backup, which comes with the owner's use and never fails their command."""
        if self.agent_id is not None or self._has_ticked or "project" not in vars(self):
            return
        try:
            backups.back_up_if_due(self.project)
        except (Refusal, OSError) as error:
            output.print_lines([f"loopx: Today's backup failed: {error}"], sys.stderr)

    @property
    def is_interactive(self) -> bool:
        """Nothing prompts, or opens the board, unless a person is there."""
        return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))

    @property
    def todo_ref(self) -> str | None:
        """The todo named by the `TODO_ID` options."""
        positional, flag = self.args.todo, self.args.todo_id
        if None not in (positional, flag) and positional != flag:
            raise UsageError(f"two todos are named: {positional} and {flag}")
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

    def agent(self) -> Session:
        """The caller as an agent. With no identity at all, that is `local`."""
        self._has_ticked, given = True, vars(self.args)
        fence = Fence(given.get("lease_key"), given.get("lease_version"))
        return self.project.as_agent(
            LOCAL_AGENT if self.agent_id is None else self.agent_id,
            self.goal_id,
            turn_instance_id=given.get("turn_instance_id"),
            fence=fence if fence != Fence() else None,
        )

    def claimant(self) -> Session:
        """For commands that default to the caller's claim: a bare tick's claim is `local`'s."""
        return self.session() if self.todo_ref is not None else self.agent()

    def previewing(self, is_preview: bool | None = None) -> AbstractContextManager[None]:
        """Under `--dry-run`, or when told to, operators run and nothing is kept."""
        if self.args.dry_run if is_preview is None else is_preview:
            return self.project.writing(preview=True)
        return nullcontext()


def _given(flag: str | None, variable: str) -> str | None:
    return (os.environ.get(variable) or None) if flag is None else flag
