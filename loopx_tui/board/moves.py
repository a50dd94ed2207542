"""The moves that the owner has made on this board, for undo."""

from collections import deque
from collections.abc import Callable, Collection
from typing import TypeVar

from loopx_kernel import OWNER, Conflict, Event, NotFound, Refusal, Session, StoreUnavailable

Result = TypeVar("Result")

_REMEMBERED = 100


class Moves:
    """Used on the threads that write, so that a move is known as soon as it is made."""

    def __init__(self) -> None:
        self._made: deque[tuple[str, list[Event]]] = deque(maxlen=_REMEMBERED)
        self.events: set[int] = set()
        """What the latest move wrote, which need not be announced to the one who made it."""

    def recording(
        self, operate: Callable[[Session], Result], name: str
    ) -> Callable[[Session], Result]:
        """As one write, so never for what looks at files: every agent would wait meanwhile."""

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
        """Returns the move's name and its todo. A refused one is forgotten, to reach the rest."""
        if not self._made:
            raise NotFound("no_move", "You have made no move on this board to undo.")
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
