"""The base class of every refusal. Its subclasses and remedies are in `core/model`."""

from loopx_kernel.model.record import Record


class Remedy(Record):
    code: str
    """Empty for advice that reads the same in every front end."""
    advice: str
    """In words that name no command, flag or key."""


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
