"""The moves that the owner has made on this board, for undo."""

from collections import deque
from collections.abc import Callable, Collection
from typing import TypeVar

from loopx_kernel import OWNER, Conflict, Event, NotFound, Refusal, Session, StoreUnavailable

Result = TypeVar("Result")

_REMEMBERED = 100


class Moves:
    """It is used on the writing threads, so that a move is recorded as soon as it is made."""

    def __init__(self) -> None:
        self._made: deque[tuple[str, list[Event]]] = deque(maxlen=_REMEMBERED)
        self.events: set[int] = set()
        """The events of the latest move, which are not announced since the owner made them."""

    def recording(
        self, operate: Callable[[Session], Result], name: str
    ) -> Callable[[Session], Result]:
        """Wrap an operator as one write and one move.

        It must not read files, or agents would wait.
        """

        def run(session: Session) -> Result:
            with session.project.writing():
                start = session.project.last_event_id()
                result = operate(session)
                move = session.undo.move_since(start)
                self.events = {event.id for event in move}
            self._keep(name, move)
            return result

        return run

    def record_since(self, session: Session, start: int, todos: Collection[int], name: str) -> None:
        """For a move that took several transactions."""
        self._keep(name, session.undo.move_since(start, todos))

    def _keep(self, name: str, move: list[Event]) -> None:
        if move:
            self._made.append((name, move))

    def undo_last(self, session: Session) -> tuple[str, int | None]:
        """Undo the last move, and return its name and todo.

        A refused one is dropped from the history.
        """
        if not self._made:
            raise NotFound(
                "no_move", "There is nothing to undo: you have changed nothing on this board."
            )
        name, move = self._made.pop()
        try:
            session.undo.undo(move, name)
        except StoreUnavailable:
            self._made.append((name, move))
            raise
        except Refusal as refusal:
            raise Conflict(refusal.code, f"“{name}” cannot be undone. {refusal.message}") from None
        named = (event.todo for event in reversed(move) if event.actor == OWNER.id)
        return name, next(named, None)
