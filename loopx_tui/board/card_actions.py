"""The cards that an action is about, and what can be done to them without a dialog."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from loopx_kernel import Conflict, NotFound, Session, Todo
from loopx_tui.board.base_app import BaseApp

Operate = Callable[[Session, Todo], object]
Acted = Callable[[int, bool], Awaitable[None]]


def named(numbers: Sequence[int]) -> str:
    listed = ", ".join(f"#{number}" for number in numbers)
    return listed if len(numbers) <= 4 else f"{len(numbers):,} cards"


class CardActions:
    def __init__(
        self, app: BaseApp, chosen: Callable[[], list[int]], acted: Acted | None = None
    ) -> None:
        self.app, self.chosen, self._acted = app, chosen, acted

    @property
    def numbers(self) -> list[int]:
        if numbers := self.chosen():
            return numbers
        raise NotFound("no_card", "There is no card under the cursor.")

    async def todos(self, numbers: Sequence[int] | None = None) -> list[Todo]:
        wanted = self.numbers if numbers is None else numbers

        def read(session: Session) -> list[Todo]:
            with session.project.reading():
                return [session.views.todo(number) for number in wanted]

        return await self.app.link.read(read)

    async def one(self) -> Todo:
        if len(numbers := self.numbers) > 1:
            raise Conflict(
                "one_card", f"That works on one card at a time, and {len(numbers):,} are selected."
            )
        return (await self.todos(numbers))[0]

    async def apply(
        self, numbers: Sequence[int], verb: str, operate: Operate, *, keep_selection: bool = False
    ) -> None:
        """Apply an operator to all the cards in one transaction, which one undo takes back."""

        def each(session: Session) -> None:
            for number in numbers:
                operate(session, session.views.todo(number))

        await self.app.write(each, f"{verb} {named(numbers)}")
        await self.finished(numbers[0], keep_selection)

    async def apply_in_turn(self, numbers: Sequence[int], verb: str, operate: Operate) -> None:
        """Apply an operator card by card, for one that reads files and so cannot run inside a
        write.
        """
        link = self.app.link

        def one(number: int, name: str, session: Session) -> None:
            start = session.project.last_event_id()
            operate(session, session.views.todo(number))
            link.moves.record_since(session, start, [number], name)

        for number in numbers:
            name = f"{verb} #{number}"
            await self.app.written(link.write(partial(one, number, name)), name)
        await self.finished(numbers[0])

    async def finished(self, number: int, keep_selection: bool = False) -> None:
        if self._acted:
            await self._acted(number, keep_selection)

    async def do_raise_priority(self, step: int = -1) -> None:
        def operate(session: Session, todo: Todo) -> None:
            session.todos.edit(todo.number, priority=max(0, min(todo.priority + step, 4)))

        verb = f"{'Raised' if step < 0 else 'Lowered'} the priority of"
        await self.apply(self.numbers, verb, operate, keep_selection=True)

    async def do_lower_priority(self) -> None:
        await self.do_raise_priority(1)

    async def do_take_back(self) -> None:
        def operate(session: Session, todo: Todo) -> None:
            if todo.holder is None:
                raise Conflict(
                    "not_held",
                    f"Nobody has claimed #{todo.number}, so there is nothing to release.",
                )
            session.leases.release(todo.number)

        await self.apply(self.numbers, "Took back", operate)

    async def do_drop(self) -> None:
        await self.apply(self.numbers, "Dropped", lambda s, todo: s.lifecycle.drop(todo.number))

    async def do_copy_id(self) -> None:
        todos = await self.todos()
        ids = " ".join(todo.id for todo in todos)
        self.app.copy_to_clipboard(ids)
        self.app.say(f"Copied {ids}")
