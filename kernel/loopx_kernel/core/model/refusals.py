"""Why an operator said no. Catch `Refusal`, or one of its kinds."""

from loopx_kernel.core.model.remedies import Remedy


class Refusal(Exception):
    """A stable code, a plain sentence and a safe next step. State is unchanged."""

    def __init__(
        self, code: str, message: str, remedy: Remedy | str = "", subject: str | None = None
    ) -> None:
        super().__init__(code, message, remedy, subject)
        self.code = code
        self.message = message
        self.remedy = (
            (Remedy("", remedy) if isinstance(remedy, str) else remedy) if remedy else None
        )
        self.subject = subject
        """The id of the goal, todo or gate that it is about."""

    @property
    def hint(self) -> str:
        return self.remedy.advice if self.remedy else ""

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".rstrip()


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
