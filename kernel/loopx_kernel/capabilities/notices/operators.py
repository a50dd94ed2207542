"""Telling the owner, through their notify command, that a gate opened or the loop stopped.

A notice commits with its event, and whoever wrote that then sends it. One that could not be sent
stays until it is, or until it no longer matters.
"""

import os
import time
from typing import NamedTuple

from loopx_kernel.capabilities.notices import store as notices
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import OWNER, Event, Goal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import printable, summary
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.store import gates, log
from loopx_kernel.core.transaction import Operators, Transaction, operator

TIMEOUT_SECONDS = 10
_FIRST_RETRY_SECONDS = 60
_LAST_RETRY_SECONDS = 3_600
_STOPS = {"goal_paused": "is paused", "goal_finished": "is finished"}


def enqueue(tx: Transaction, event_id: int) -> None:
    """Inside the transaction that logs the event."""
    tx.db.insert("notices", {"event": event_id, "due_at": tx.now})
    tx.project.after_commit("notices", Notices(tx.acting_as(Caller(OWNER))).send)


class _Taken(NamedTuple):
    event: Event
    goal: Goal
    text: str


class _Failure(NamedTuple):
    reason: str
    output: str | None = None


class Notices(Operators):
    @view
    def next_send_at(self) -> float | None:
        """When `send` next has something to do. It may have passed."""
        return notices.next_due_at(self.db)

    def send(self) -> int:
        """Send what is due, in every goal, and say how many went. With none, it only reads."""
        sent, deadline = 0, time.monotonic() + TIMEOUT_SECONDS
        # What a slow command leaves unsent falls to the next caller.
        while time.monotonic() < deadline and self._any_due():
            if taken := self._take():
                failure = self._run(taken)
                self._settle(taken, failure)
                sent += failure is None
        return sent

    def _any_due(self) -> bool:
        due_at = self.next_send_at()
        return due_at is not None and due_at <= self.tx.now

    @operator
    def _take(self) -> _Taken | None:
        """Putting off the next attempt first is what keeps two senders from both sending."""
        notice = notices.first_due(self.db, self.tx.now)
        if notice is None:
            return None
        event = log.events(self.db, 1, after=notice.event - 1)[0]
        goal = self.tx.goal(event.goal_id)
        with self.db.publishing():
            text = self._text(event, goal)
        if goal.notify_command is None or text is None:
            notices.remove(self.db, event.id)
            return None
        wait = min(_FIRST_RETRY_SECONDS << min(notice.attempts, 10), _LAST_RETRY_SECONDS)
        notices.update(self.db, event.id, due_at=self.tx.now + wait, attempts=notice.attempts + 1)
        return _Taken(event, goal, printable(text))

    def _text(self, event: Event, goal: Goal) -> str | None:
        """None once the owner has dealt with it.

        It starts with the goal's id, so that no program takes it for an option.
        """
        if event.kind in _STOPS and goal.status == "active":
            return None
        if event.kind != "gate_asked" or event.todo is None:
            headline = f"{event.goal_id} {_STOPS.get(event.kind, 'has stopped')}"
            return f"{headline}: {event.text}" if event.text else headline
        gate = gates.get(self.db, event.todo)
        if gate.decision is not None:
            return None
        options = "".join(f"\n{number} {text}" for number, text in enumerate(gate.options, 1))
        return f"{gate.goal_id} needs you ({gate.id}): {gate.question}{options}"

    def _run(self, taken: _Taken) -> _Failure | None:
        """Why it failed, if it did. The text goes on stdin and in a variable, never in the line."""
        from loopx_kernel.system import process

        variables = {
            "LOOPX_NOTIFY_TEXT": os.fsdecode(taken.text.encode()),  # UTF-8 in any locale.
            "LOOPX_NOTIFY_KIND": taken.event.kind,
            "LOOPX_NOTIFY_EVENT": str(taken.event.id),
            "LOOPX_NOTIFY_GOAL": os.fsdecode(taken.goal.id.encode()),
            "LOOPX_NOTIFY_TODO": taken.event.todo_id or "",
        }
        try:
            finished = process.run(
                ["/bin/sh", "-c", taken.goal.notify_command or ""],
                self.tx.project.root,
                TIMEOUT_SECONDS,
                env=os.environ | variables,
                stdin=f"{taken.text}\n".encode(),
                merge_errors=True,
            )
        except OSError as error:
            return _Failure(f"could not start: {error}")
        output = summary(mask_output(finished.text)[-200:]) or None
        if finished.exit_code is None:
            return _Failure(f"timed out after {TIMEOUT_SECONDS} s", output)
        return _Failure(f"exit {finished.exit_code}", output) if finished.exit_code else None

    @operator
    def _settle(self, taken: _Taken, failure: _Failure | None) -> None:
        event, kernel = taken.event, self.tx.as_kernel(taken.goal.id)
        if failure is None:
            notices.remove(self.db, event.id)
            kernel.log(EventKind("notice_sent", quiet=True), taken.goal, taken.text, event=event.id)
        else:
            notices.update(self.db, event.id, failure=failure.reason, output=failure.output)
            kernel.log(
                EventKind("notice_failed", quiet=True), taken.goal, failure.reason, event=event.id
            )
