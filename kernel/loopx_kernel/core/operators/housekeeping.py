"""Changes that the kernel makes by itself: waking deferred todos and gating stuck ones.

There is no daemon for this. The next caller that asks for work does it first, in a separate
transaction, so that it is kept even if the caller's own request is refused.
"""

from collections.abc import Iterator
from functools import partial

from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import Goal, Todo, TodoRef
from loopx_kernel.core.model.text import clip, plural, summary
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import goals, log, todos
from loopx_kernel.core.transaction import Operators, Step, Transaction


class Housekeeping(Operators):
    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._credits: dict[int, Step[None] | None] = {}

    def catch_up(self, ref: TodoRef | None = None, *, is_mid_turn: bool = False) -> None:
        """Do what has become due in the goal, or in this todo's goal. Usually there is nothing.

        Unless `is_mid_turn`, the caller is asking for another turn, so its last one counts as over.
        """
        tx = self.tx
        with self.db.reading():
            todo = None if ref is None else tx.todo(ref)
            goal = tx.goal(todo.goal_id if todo else None)
            if not (any(self._chores(goal, is_mid_turn)) and self.db.is_writable()):
                return
            stuck = self._stuck(goal, is_mid_turn)
        for todo in () if self.db.is_writing else stuck:
            self.look_at_files(todo.number)
        with tx.writing():
            for chore in list(self._chores(tx.goal(goal.id), is_mid_turn)):
                chore(tx.as_kernel(goal.id))

    def look_at_files(self, number: int) -> None:
        """Look for progress in the files. Call it before a write that may find the todo stuck."""
        from loopx_kernel.core.operators.workplace import credit_for_files

        self._credits[number] = credit_for_files(self.tx, number)

    def _judge(self, kernel: Transaction, number: int, is_mid_turn: bool) -> None:
        from loopx_kernel.core.operators.workplace import silent_turns

        if number not in self._credits and silent_turns(kernel, number):
            # The files may show progress, but cannot be read during the caller's write. Retry after
            # it.
            later = partial(self.catch_up, number, is_mid_turn=is_mid_turn)
            kernel.project.after_commit(f"stuck {number}", later)
            return
        if credit := self._credits.pop(number, None):
            credit(kernel)
        if (todo := todos.get(self.db, number)).stuck:
            _gate_stuck(kernel, todo)

    def _chores(self, goal: Goal, is_mid_turn: bool) -> Iterator[Step[object]]:
        tx = self.tx
        if not goal.is_open:
            return
        for todo in todos.due_to_wake(self.db, goal.id, tx.now):
            yield partial(_wake, number=todo.number)
        for chores in tx.joins.chores:
            yield from chores(tx, goal)
        for todo in self._stuck(goal, is_mid_turn):
            yield partial(self._judge, number=todo.number, is_mid_turn=is_mid_turn)
        limits = goals.budget(self.db, goal.budget_id)
        if limits.metered_after is not None and not is_mid_turn:
            from loopx_kernel.core.operators import metering

            yield from metering.chores(tx, goal)
        if limits.deadline is not None and limits.deadline <= tx.now:
            stopped = log.last_of_kind(self.db, goal.id, events.LOOP_STOPPED)
            if stopped is None or stopped.at < limits.deadline:
                yield lambda kernel: kernel.log_stop(goal, "The deadline has passed.")

    def _stuck(self, goal: Goal, is_mid_turn: bool) -> list[Todo]:
        return [t for t in todos.stuck(self.db, goal.id) if self._turn_is_over(t, is_mid_turn)]

    def _turn_is_over(self, todo: Todo, is_mid_turn: bool) -> bool:
        tx, turn = self.tx, self.tx.last_turn(todo)
        if turn is None or turn.settled_at is not None:
            return todo.live_holder(tx.now) != "owner"
        if todo.holder == tx.actor.id:
            is_replay = turn.instance_id and turn.instance_id == tx.caller.turn_instance_id
            return not (is_mid_turn or is_replay)
        return todo.live_holder(tx.now) is None


def _wake(kernel: Transaction, number: int) -> None:
    todo = todos.get(kernel.db, number)
    kernel.move(moves.WAKE, todo, todo.resume_when or "")


def _gate_stuck(kernel: Transaction, todo: Todo) -> None:
    fruitless, limit = kernel.judged_turns(todo)
    failed = sum(turn.failed for turn in fruitless)
    has_branch = kernel.goal(todo.goal_id).branch
    causes = {
        f"failed the check{', review or merge' if has_branch else ' or review'}": failed,
        "brought no new evidence": len(fruitless) - failed,
    }
    question = (
        f"Todo {todo.name} is stuck after {plural(len(fruitless), 'turn')} in a row "
        f"({', '.join(f'{count} {cause}' for cause, count in causes.items() if count)}). "
        f"May it be tried again? {summary(todo.title)}"
    )
    latest = log.evidence(kernel.db, min(2 * limit, 10), todo=todo.number)
    context = "\n\n".join(f"{e.kind} by {e.author}: {clip(e.text, 2_000)}" for e in latest)
    output = next((piece.output for piece in latest if piece.output and not piece.passed), None)
    kernel.open_gate("stuck", question, holds=[todo], context=context, output=output)
    kernel.release(todo, "stuck")
    todos.update(kernel.db, todo.number, stuck=False)
