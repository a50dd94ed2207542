"""Why an operator said no. Catch `Refusal`, or one of its kinds."""

from typing import TYPE_CHECKING

from loopx_kernel.model.refusal import Refusal as Refusal

if TYPE_CHECKING:
    from collections.abc import Sequence

    from loopx_kernel.core.model.notes import Note


class InvalidInput(Refusal):
    """A value is empty, malformed or past a limit."""


class NotFound(Refusal):
    """No such project, goal, todo or turn."""


class NotAllowed(Refusal):
    """This caller may not do that."""


class Conflict(Refusal):
    """Someone else holds it, it changed meanwhile, or its state does not permit the move."""


class Gated(Refusal):
    """The work waits for the owner's answer."""


class Stopped(Refusal):
    """The goal is paused or closed, or has nothing to run."""


class OverBudget(Refusal):
    """No slot is left, or a cap has been reached."""


class Unproven(Refusal):
    """Evidence is missing, stale or negative."""


class CheckFailed(Unproven):
    """The check ran and failed. This refusal does leave a record: the check's result."""

    output = ""


class Steered(CheckFailed):
    """The owner sent notes that the agent had not seen.

    The agent should follow them, and then finish again in the same turn.
    """

    notes: "Sequence[Note]" = ()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *(note.words for note in self.notes)])


class StoreUnavailable(Refusal):
    """The store is missing, damaged, newer, busy, full or read-only."""
