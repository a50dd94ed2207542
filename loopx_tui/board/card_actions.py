"""What the owner can do to cards. Each act on several cards is one transaction and one undo."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from loopx_kernel import STAGES, Conflict, NotFound, Session, Stage, Successor, Todo
from loopx_tui.board.cards import is_message

if TYPE_CHECKING:
    from loopx_tui.board.app import BoardApp

Operate = Callable[[Session, Todo], object]
Acted = Callable[[int, bool], Awaitable[None]]


def named(numbers: Sequence[int]) -> str:
    listed = ", ".join(f"#{number}" for number in numbers)
    return listed if len(numbers) <= 4 else f"{len(numbers):,} cards"


def _neighbour(todo: Todo, direction: int) -> Stage:
    """Where H or L takes a card. Finished work goes back to Ready, not to whoever held it."""
    if (todo.stage, direction) == ("done", -1):
        return "ready"
    if (todo.stage, direction) == ("needs_you", 1):
        return "done" if is_message(todo) else "running"
    place = STAGES.index(todo.stage) + direction
    if not 0 <= place < len(STAGES):
        raise Conflict("no_column", f"#{todo.number} is at the edge of the board.")
    return STAGES[place]


def _move(session: Session, todo: Todo, target: Stage) -> None:
    """The operators that take a card to an open column. The kernel says if it may go there."""
    if target == todo.stage:
        return
    if target == "needs_you" and todo.kind != "owner":
        raise Conflict("no_move", "Needs You holds gates and your own todos. Ask a gate instead.")
    if todo.kind == "monitor" and todo.status == "open":
        raise Conflict("no_move", f"#{todo.number} is a monitor: it waits, and is polled.")
    if todo.is_closed:
        todo = session.lifecycle.reopen(todo.number)
    elif todo.stage == "waiting":
        todo = session.lifecycle.unblock(todo.number)
    if target == "waiting":
        session.lifecycle.block(todo.number)
    elif target == "running":
        session.leases.claim(todo.number)
    else:
        session.leases.release(todo.number)


class CardActions:
    def __init__(
        self, app: BoardApp, chosen: Callable[[], list[int]], acted: Acted | None = None
    ) -> None:
        self.app, self._chosen, self._acted = app, chosen, acted

    @property
    def numbers(self) -> list[int]:
        if numbers := self._chosen():
            return numbers
        raise NotFound("no_card", "There is no card under the cursor.")

    async def _todos(self, numbers: Sequence[int]) -> list[Todo]:
        def read(session: Session) -> list[Todo]:
            with session.project.reading():
                return [session.views.todo(number) for number in numbers]

        return await self.app.link.read(read)

    async def _one(self) -> Todo:
        if len(numbers := self.numbers) > 1:
            raise Conflict("one_card", f"That takes one card, and {len(numbers):,} are selected.")
        return (await self._todos(numbers))[0]

    async def apply(
        self, numbers: Sequence[int], verb: str, operate: Operate, *, keep_selection: bool = False
    ) -> None:
        def each(session: Session) -> None:
            for number in numbers:
                operate(session, session.views.todo(number))

        await self.app.write(each, f"{verb} {named(numbers)}")
        await self.finished(numbers[0], keep_selection)

    async def finished(self, number: int, keep_selection: bool = False) -> None:
        if self._acted:
            await self._acted(number, keep_selection)

    async def open(self, number: int) -> None:
        from loopx_tui.board.dialogs.detail import DetailDialog

        story = await self.app.link.read(lambda session: session.board.story(number))
        await self.app.push_screen(DetailDialog(story))

    async def do_open(self) -> None:
        await self.open(self.numbers[0])

    # Moves

    async def do_move_left(self, direction: int = -1) -> None:
        todos = await self._todos(self.numbers)
        targets = {_neighbour(todo, direction) for todo in todos}
        if len(targets) > 1:
            raise Conflict("mixed_columns", "The selected cards are in different columns.")
        await self.move_to([todo.number for todo in todos], targets.pop())

    async def do_move_right(self) -> None:
        await self.do_move_left(1)

    async def move_to(self, numbers: Sequence[int], target: Stage) -> None:
        todos = await self._todos(numbers)
        if target == "done":
            return await self.complete(numbers)
        verbs = {"waiting": "Unblocked", "running": "Released", "done": "Reopened"}
        verb = {"waiting": "Blocked", "running": "Claimed"}.get(target) or verbs.get(todos[0].stage)
        return await self.apply(
            numbers, verb or "Moved", lambda session, todo: _move(session, todo, target)
        )

    async def reorder(self, numbers: Sequence[int], direction: int) -> None:
        def operate(session: Session, todo: Todo) -> None:
            session.todos.reorder(todo.number, 1 if direction > 0 else -1)

        if numbers:
            await self.apply(numbers, "Reordered", operate, keep_selection=True)

    async def do_raise_priority(self, step: int = -1) -> None:
        def operate(session: Session, todo: Todo) -> None:
            session.todos.edit(todo.number, priority=max(0, min(todo.priority + step, 4)))

        verb = f"{'Raised' if step < 0 else 'Lowered'} the priority of"
        await self.apply(self.numbers, verb, operate, keep_selection=True)

    async def do_lower_priority(self) -> None:
        await self.do_raise_priority(1)

    async def do_reopen(self) -> None:
        def operate(session: Session, todo: Todo) -> None:
            if not todo.is_closed:
                raise Conflict("todo_open", f"#{todo.number} is open already.")
            session.lifecycle.reopen(todo.number)

        await self.apply(self.numbers, "Reopened", operate)

    async def do_take_back(self) -> None:
        def operate(session: Session, todo: Todo) -> None:
            if todo.holder is None:
                raise Conflict("not_held", f"Nobody holds #{todo.number}.")
            session.leases.release(todo.number)

        await self.apply(self.numbers, "Took back", operate)

    async def do_drop(self) -> None:
        numbers = self.numbers
        await self.apply(numbers, "Dropped", lambda s, todo: s.lifecycle.drop(todo.number))

    async def do_copy_id(self) -> None:
        todos = await self._todos(self.numbers)
        ids = " ".join(todo.id for todo in todos)
        self.app.copy_to_clipboard(ids)
        self.app.say(f"Copied {ids}")

    # Completing

    async def complete(
        self, numbers: Sequence[int], evidence: str | None = None, then: Sequence[Successor] = ()
    ) -> None:
        """At once if there is nothing to run; otherwise one by one, with the checks on show."""

        def is_slow(session: Session) -> bool:
            return any(map(session.completion.takes_time, numbers))

        def operate(session: Session, todo: Todo) -> None:
            session.completion.complete(todo.number, evidence, successors=then)

        if await self._show_running_check(numbers):
            return None
        if not await self.app.link.read(is_slow):
            return await self.apply(numbers, "Completed", operate)
        from loopx_tui.board.dialogs.check import Checking

        await self.app.link.write(lambda session: _rehearse(session, numbers, operate))
        self.app.start(Checking(self, numbers, evidence, then).run)
        return None

    async def _show_running_check(self, numbers: Sequence[int]) -> bool:
        """A card is never checked twice at once."""
        if show := next(filter(None, map(self.app.link.checks.get, numbers)), None):
            await show()
        return show is not None

    # Forms

    async def _form(self, name: str, subject: Todo | list[Todo]) -> None:
        from loopx_tui.board.dialogs.card_forms import CardForms

        agents = await self.app.link.read(lambda session: session.views.agents())
        forms = CardForms(self, [agent.id for agent in agents])
        await self.app.push_screen(await getattr(forms, name)(subject))

    async def do_edit(self) -> None:
        await self._form("edit", await self._one())

    async def do_link(self) -> None:
        await self._form("link", await self._todos(self.numbers))

    async def do_assign(self) -> None:
        await self._form("assign", await self._todos(self.numbers))

    async def do_block(self) -> None:
        await self._form("block", await self._todos(self.numbers))

    async def do_defer(self) -> None:
        await self._form("defer", await self._todos(self.numbers))

    async def do_note(self) -> None:
        await self._form("note", await self._todos(self.numbers))

    async def do_complete(self) -> None:
        if not await self._show_running_check(self.numbers):
            await self._form("complete", await self._todos(self.numbers))

    async def do_supersede(self) -> None:
        await self._form("supersede", await self._one())

    async def do_ask(self) -> None:
        await self._form("ask", await self._todos(self._chosen()))

    async def new_card(self) -> None:
        await self._form("add", [])

    async def do_edit_description(self) -> None:
        from loopx_tui.board.dialogs.card_forms import CardForms

        await CardForms(self, []).edit_in_editor(await self._one())


def _rehearse(session: Session, numbers: Sequence[int], operate: Operate) -> None:
    """Meet any refusal now, while the form that holds the owner's words is still open."""
    with session.project.writing(preview=True):
        for number in numbers:
            operate(session, session.views.todo(number))
