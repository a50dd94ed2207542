"""What the main screen, its views and the dialogs have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from loopx_kernel import Session
from loopx_tui.board.actions import LEAD_TO_TYPING

Handler = Callable[[], object]


class Hint(NamedTuple):
    """One or more actions under one word. `word` and `keys` default to the table's."""

    actions: str
    word: str = ""
    keys: str = ""


def applicable(*hints: tuple[Hint, object]) -> list[Hint]:
    """The hints whose condition is true."""
    return [hint for hint, applies in hints if applies]


class Live:
    """A part of the board that follows the store and the clock, and answers to keys."""

    GROUPS: tuple[str, ...] = ()
    """The groups of the action table that it listens to."""

    def parts(self) -> Sequence["Live"]:
        """For a screen: itself, and whatever in it follows the store by itself."""
        return (self,)

    def reader(self) -> Callable[[Session], Any]:
        """Override this instead of `read` if what is fetched depends on the widgets."""
        return self.read

    def read(self, session: Session) -> Any:
        """Fetch what it shows. This runs off the screen's thread, so it must not touch widgets."""

    def show(self, data: Any) -> None:
        """Take what was fetched: on opening, and after every write by anyone."""

    def tick(self) -> None:
        """Called once a second, for whatever changes with the time alone."""

    def hints(self) -> Sequence[Hint]:
        return ()

    def performers(self) -> Iterable[object]:
        """The objects on which to look for an action's `do_` method, in order."""
        return (self,)

    def groups(self) -> Sequence[str]:
        return self.GROUPS

    def handler(self, action: str) -> Handler | None:
        methods = (getattr(performer, f"do_{action}", None) for performer in self.performers())
        return next(filter(None, methods), None)

    def redirects_keys(self, action: str) -> bool:
        """Whether the keys typed straight after the action are meant for what it opens."""
        return action in LEAD_TO_TYPING

    def special_key(self, key: str) -> Handler | None:
        """The handler for a key that is not in the action table, if any."""
        return None
