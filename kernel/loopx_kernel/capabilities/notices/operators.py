"""Telling the owner, through their notify command, that a gate opened or the loop stopped.

A notice is committed with its event, and the process that wrote it then sends it. One that fails is
retried until it is sent or no longer matters.
"""

import os
import time
from math import inf
from typing import NamedTuple

from loopx_kernel.capabilities.notices import links, store
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import OWNER, Event, Gate, Goal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.settings import ntfy_topic
from loopx_kernel.core.model.text import printable, summary
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.store import gates, log
from loopx_kernel.core.transaction import Operators, Transaction, operator

NOTICE_SENT = events.EventKind("notice_sent", quiet=True)
NOTICE_FAILED = events.EventKind("notice_failed", quiet=True)

TIMEOUT_SECONDS = 10
_FIRST_RETRY_SECONDS = 60
_LAST_RETRY_SECONDS = 3_600
_STOPS: dict[str, str] = {events.GOAL_PAUSED: "is paused", events.GOAL_FINISHED: "is finished"}


class _Notice(NamedTuple):
    event: Event
    text: str
    command: str
    """The command that answers it, if it is about a gate."""
    link: str

    @property
    def ending(self) -> str:
        return "".join(f"\n{line}" for line in (self.command, self.link) if line)


def enqueue(tx: Transaction, event_id: int) -> None:
    """Queue a notice. Call it inside the transaction that logs the event."""
    store.insert(tx.db, event_id, tx.now)
    tx.project.after_commit("notices", Notices(tx.acting_as(Caller(OWNER))).send)


class Notices(Operators):
    @view
    def next_send_at(self) -> float | None:
        """When `send` next has something to do. The time may be in the past."""
        return store.next_due_at(self.db)

    def send(self) -> int:
        """Send the notices that are due, in every goal, and count them.

        With none, it only reads.
        """
        sent, deadline = 0, time.monotonic() + TIMEOUT_SECONDS
        # What a slow command leaves unsent falls to the next caller.
        while time.monotonic() < deadline and (self.next_send_at() or inf) <= self.tx.now:
            if taken := self._take():
                sent += self._deliver(*taken)
        return sent

    @operator
    def _take(self) -> tuple[Event, Goal, Gate | None, str] | None:
        """Take a due notice.

        Its next attempt is postponed first, so that no other sender takes it.
        """
        if (notice := store.first_due(self.db, self.tx.now)) is None:
            return None
        event_id, attempts = notice
        event = log.events(self.db, 1, after=event_id - 1)[0]
        goal = self.tx.goal(event.goal_id)
        with self.db.publishing():
            is_gate = event.kind == events.GATE_ASKED
            gate = gates.get(self.db, event.todo) if is_gate and event.todo else None
            text = self._text(event, goal, gate)
        if goal.notify_command is None or text is None:
            store.remove(self.db, event.id)
            return None
        wait = min(_FIRST_RETRY_SECONDS << min(attempts, 10), _LAST_RETRY_SECONDS)
        store.update(self.db, event.id, due_at=self.tx.now + wait, attempts=attempts + 1)
        return event, goal, gate, printable(text)

    def _text(self, event: Event, goal: Goal, gate: Gate | None) -> str | None:
        """The notice's text, or None if the owner has already dealt with it.

        It starts with the goal's id, so that no program takes it for an option.
        """
        if event.kind in _STOPS and goal.status == "active":
            return None
        if gate is None:
            headline = f"{event.goal_id} {_STOPS.get(event.kind, 'has stopped')}"
            return f"{headline}: {event.text}" if event.text else headline
        if gate.decision is not None:
            return None
        options = "".join(f"\n{number} {text}" for number, text in enumerate(gate.options, 1))
        return f"{gate.goal_id} needs you ({gate.name}): {gate.question}{options}"

    def _deliver(self, event: Event, goal: Goal, gate: Gate | None, text: str) -> bool:
        root = self.tx.project.root
        command = links.answering_command(root, gate) if gate else ""
        shown = printable(command.encode(errors="replace").decode())
        notice = _Notice(event, text, shown, links.link(root, goal.id, gate))
        if topic := ntfy_topic(goal.notify_command or ""):
            from loopx_kernel.capabilities.notices.ntfy import publish

            failure, output = publish(*topic, text, notice.ending, notice.link, TIMEOUT_SECONDS)
            output = output and summary(mask_output(output))
        else:
            failure, output = _run(root, goal, notice)
        kernel = self.tx.as_kernel(goal.id)
        with kernel.writing():
            if failure:
                store.update(self.db, event.id, failure=failure, output=output)
                kernel.log(NOTICE_FAILED, goal, failure, event=event.id)
            else:
                store.remove(self.db, event.id)
                kernel.log(NOTICE_SENT, goal, text, event=event.id)
        return not failure


def _run(root: str, goal: Goal, notice: _Notice) -> tuple[str, str | None]:
    """Run the notify command. Returns why it failed ("" on success) and what it printed.

    The text is never put in the shell line.
    """
    from loopx_kernel.system import process, shell

    event, text = notice.event, notice.text + notice.ending
    env = os.environ | {
        "LOOPX_NOTIFY_TEXT": os.fsdecode(text.encode()),  # UTF-8 in any locale.
        "LOOPX_NOTIFY_KIND": event.kind,
        "LOOPX_NOTIFY_EVENT": str(event.id),
        "LOOPX_NOTIFY_GOAL": os.fsdecode(goal.id.encode()),
        "LOOPX_NOTIFY_TODO": event.todo_id or "",
        "LOOPX_NOTIFY_URL": notice.link,
        "LOOPX_NOTIFY_ANSWER": os.fsdecode(notice.command.encode()),
    }
    argv, stdin = shell.argv(goal.notify_command or ""), f"{text}\n".encode()
    try:
        finished = process.run(argv, root, TIMEOUT_SECONDS, env=env, stdin=stdin, merge_errors=True)
    except OSError as error:
        return f"could not start: {error}", None
    output = summary(mask_output(finished.text)[-200:]) or None
    if finished.exit_code is None:
        return f"timed out after {TIMEOUT_SECONDS} s", output
    return f"exit {finished.exit_code}" if finished.exit_code else "", output
