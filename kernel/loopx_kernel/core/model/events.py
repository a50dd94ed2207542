"""The kinds of event that the core logs. A capability declares its own beside its records."""

from typing import Self


class EventKind(str):
    """A kind of event. It is stored and compared as its name."""

    is_quiet: bool
    """A quiet event does not count as a change to the goal, so the scheduler keeps backing off."""

    def __new__(cls, name: str, *, quiet: bool = False) -> Self:
        kind = super().__new__(cls, name)
        kind.is_quiet = quiet
        return kind


GOAL_STARTED = EventKind("goal_started")
GOAL_CONFIGURED = EventKind("goal_configured")
GOAL_PAUSED = EventKind("goal_paused")
GOAL_RESUMED = EventKind("goal_resumed")
GOAL_FINISHED = EventKind("goal_finished")
GOAL_ARCHIVED = EventKind("goal_archived")
GOAL_REOPENED = EventKind("goal_reopened")
GOAL_RESTORED = EventKind("goal_restored")
LOOP_STOPPED = EventKind("loop_stopped")

AGENT_REGISTERED = EventKind("agent_registered")
AGENT_UNREGISTERED = EventKind("agent_unregistered")
AGENT_DECLARED = EventKind("agent_declared")
AGENT_RESUMED = EventKind("agent_resumed")
SCHEDULE_ACKNOWLEDGED = EventKind("schedule_acknowledged", quiet=True)

TODO_ADDED = EventKind("todo_added")
TODO_EDITED = EventKind("todo_edited")
TODO_REORDERED = EventKind("todo_reordered")
TODO_LINKED = EventKind("todo_linked")
TODO_UNLINKED = EventKind("todo_unlinked")
TODO_BLOCKED = EventKind("todo_blocked")
TODO_DEFERRED = EventKind("todo_deferred")
TODO_UNBLOCKED = EventKind("todo_unblocked")
TODO_WOKE = EventKind("todo_woke")
TODO_COMPLETED = EventKind("todo_completed")
TODO_DROPPED = EventKind("todo_dropped")
TODO_SUPERSEDED = EventKind("todo_superseded")
TODO_REOPENED = EventKind("todo_reopened")

GATE_ASKED = EventKind("gate_asked")
GATE_ANSWERED = EventKind("gate_answered")
MESSAGE_SENT = EventKind("message_sent")

LEASE_CLAIMED = EventKind("lease_claimed")
LEASE_WIDENED = EventKind("lease_widened")
LEASE_RENEWED = EventKind("lease_renewed", quiet=True)
LEASE_TRANSFERRED = EventKind("lease_transferred")
LEASE_RELEASED = EventKind("lease_released")
LEASE_TAKEN_BACK = EventKind("lease_taken_back")
LEASE_SUPERSEDED = EventKind("lease_superseded")

EVIDENCE_ADDED = EventKind("evidence_added")
VERDICT_REFUSED = EventKind("verdict_refused", quiet=True)
PROPOSAL_ACCEPTED = EventKind("proposal_accepted", quiet=True)
PROPOSAL_REFUSED = EventKind("proposal_refused", quiet=True)
FILES_CHANGED = EventKind("files_changed", quiet=True)

LESSON_ADDED = EventKind("lesson_added")
LESSON_EDITED = EventKind("lesson_edited")
LESSON_DROPPED = EventKind("lesson_dropped")

TURN_REPORTED = EventKind("turn_reported", quiet=True)
TURN_RECORDED = EventKind("turn_recorded")
TURN_SETTLED = EventKind("turn_settled")
TURN_METERED = EventKind("turn_metered", quiet=True)
TURN_VOIDED = EventKind("turn_voided")
TURN_EXCUSED = EventKind("turn_excused")
STATE_REFRESHED = EventKind("state_refreshed", quiet=True)
