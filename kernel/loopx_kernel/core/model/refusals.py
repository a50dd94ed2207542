"""Why an operator said no. Catch `Refusal`, or one of its kinds."""

from loopx_kernel.model.refusal import Refusal as Refusal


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
    """The check ran and failed. Alone among refusals it leaves a record: the check's result."""

    output = ""


class StoreUnavailable(Refusal):
    """The store is missing, damaged, newer, busy, full or read-only."""
