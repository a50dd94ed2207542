"""The gate on a todo that is out of cycles, and what follows when a shared check is the cause."""

from loopx_kernel.capabilities.runs import rules
from loopx_kernel.capabilities.runs import store as runs
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.core.model.records import OWNER, Gate, Todo
from loopx_kernel.core.model.text import clip, plural, summary
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.transaction import Operators

TRY_AGAIN, CHECK_LAST = "Try again", "Check only the last todo"
_PART_BYTES = 4_000
_CONTEXT_BYTES = 56_000


class Parking(Operators):
    """Part of a cycle's own transactions."""

    def park(self, run: Run, cycle: Cycle, outcome: Outcome, earlier: list[Cycle]) -> Gate:
        todo = todos.get(self.db, cycle.todo)
        parts = [
            f"{note.heading}\n{clip(note.text, _PART_BYTES)}" for note in rules.fix_notes(earlier)
        ]
        if (passed := rules.last_pass(earlier)) and passed.checkpoint:
            its_run = runs.get(self.db, passed.run)
            back = rules.restore_command(its_run, passed.checkpoint, self.tx.project.root)
            parts.insert(0, f"An earlier cycle passed. To go back: `{back}`")
        tried = plural(cycle.number, "cycle")
        is_broken = outcome.leaves_check_failing and self.is_shared(todo)
        can_wait = is_broken and self.is_shared(todo, within=run)
        if is_broken:
            question = (
                f"The check still fails after {tried} on {todo.id}. Other todos share it, so none "
                "is tried until you answer. How should the run go on?"
            )
            parts.insert(0, _advice(todo, can_wait=can_wait))
        else:
            question = (
                f"{todo.id} is not done after {tried}. May it be tried again? "
                f"Last note: {summary(outcome.notes, 300)}"
            )
        return self.tx.as_kernel(run.goal_id).open_gate(
            "broken_check" if is_broken else "out_of_cycles",
            question,
            options=(TRY_AGAIN, CHECK_LAST) if can_wait else (),
            holds=[todo],
            context=clip("\n\n".join([todo.title, *parts]), _CONTEXT_BYTES),
            output=outcome.output or None,
        )

    def waive_check_if_put_off(self, run: Run, todo: Todo) -> None:
        """The owner's answer waives the check of each todo that it was about, but for the last."""
        gate = runs.check_gate(self.db, todo, check_for(todo, self.tx.goal(todo.goal_id)))
        if gate and gates.get(self.db, gate).choice == CHECK_LAST and self.is_shared(todo, run):
            Todos(self.tx.acting_as(Caller(OWNER))).edit(todo.number, check_command="")

    def is_shared(self, todo: Todo, within: Run | None = None) -> bool:
        check = check_for(todo, self.tx.goal(todo.goal_id))
        limit = within.id if within and within.is_limited else None
        return runs.shares_check(self.db, todo, check, limit)


def _advice(todo: Todo, *, can_wait: bool) -> str:
    advice = (
        f"If the check should pass already, mend it or say how, and have {todo.id} tried again."
    )
    if can_wait:
        advice += (
            f' If it cannot pass until all the todos are done, choose "{CHECK_LAST}": the critic '
            "alone then grades the others, and the last must pass the check."
        )
    return f"{advice} Reject to block {todo.id} and try the next todo."
