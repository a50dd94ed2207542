"""The review of a whole plan, after its last todo.

It is itself a todo of the run, so it takes a turn under the budget. It closes after one cycle
whatever the critic says. A run that includes a review, or the gaps that one found, gets no other.
"""

from collections import Counter
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.runs import rules, store
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.core.model.records import KERNEL, Todo
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.completion import close
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import log, todos
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Transaction

MOST_GAPS = 5
_MOST_STEPS = 200
_STEPS = "WHERE number IN (SELECT todo FROM run_todos WHERE run = ?) AND NOT children"


class StepDone(NamedTuple):
    todo: Todo
    report: str
    size: str
    """How much it changed, if that is known."""
    warnings: tuple[str, ...]


class PlanReview(NamedTuple):
    plan_path: str | None
    plan_text: str | None
    steps: list[StepDone]


def has_plan(db: Database, run: Run) -> bool:
    return bool(run.plan_path or store.plan_text(db, run.id))


def is_due(read: Reading, run: Run) -> bool:
    """Whether all the plan's todos are closed. A plan of one step needs no second review."""
    db = read.db
    if not (run.cycles and has_plan(db, run)):
        return False
    reviewed = "SELECT 1 FROM run_todos t JOIN review_todos USING (todo) WHERE t.run = ?"
    if db.value(reviewed, run.id) or store.open_todos(db, run.id, 1):
        return False
    ended = store.endings_in_run(db, run.id)
    return ended.done > 0 and ended.done + ended.dropped > 1 and read.goal(run.goal_id).is_open


def add(tx: Transaction, run: Run) -> None:
    plan = run.plan_path or run.title
    about = f"Compare the work as it now stands with the plan ({plan}). Each gap becomes a todo."
    fields = {"description": about, "check_command": ""}
    _add(tx, run, "Review the whole against the plan", is_review=True, **fields)


def _add(tx: Transaction, run: Run, title: str, *, is_review: bool, **fields: object) -> Todo:
    kernel = tx.as_kernel(run.goal_id)
    todo = kernel.insert_todo(kernel.goal(), "agent", title, None, **fields)
    tx.db.insert("review_todos", {"todo": todo.number, "run": run.id, "is_review": is_review})
    store.limit_to(tx.db, run.id, [todo.number])
    return todo


def left_open(db: Database, run: Run) -> list[int]:
    """The review and gap todos that earlier runs of the same plan left open."""
    sql = (
        "SELECT todo FROM review_todos JOIN runs r ON r.id = run JOIN todos ON number = todo "
        "WHERE closed_at IS NULL AND r.goal_id = ? AND r.title = ? AND plan_path IS ?"
    )
    return db.values(sql, run.goal_id, run.title, run.plan_path)


def _reviewed_run(db: Database, number: int) -> int | None:
    run_id: int | None = db.value(
        "SELECT run FROM review_todos WHERE todo = ? AND is_review", number
    )
    return run_id


def _steps(db: Database, run_id: int) -> list[Todo]:
    own = "AND number NOT IN (SELECT todo FROM review_todos)"
    return todos.select(db, f"{_STEPS} {own} ORDER BY number LIMIT ?", run_id, _MOST_STEPS)


def of(read: Reading, number: int) -> PlanReview | None:
    """What the critic needs for the review, or None if this todo is not a plan's review."""
    if (run_id := _reviewed_run(read.db, number)) is None:
        return None
    steps = []
    for todo in _steps(read.db, run_id):
        said, change = (
            log.latest(read.db, [todo.number], "observation"),
            changes.find(read, todo.number),
        )
        report = said.text if said and todo.status == "done" else todo.reason
        size, warnings = (change.own_size, change.warnings) if change else ("", ())
        steps.append(StepDone(todo, summary(report, 300), size, warnings))
    plan_path = store.get(read.db, run_id).plan_path
    return PlanReview(plan_path, store.plan_text(read.db, run_id), steps)


def is_review(db: Database, number: int) -> bool:
    return _reviewed_run(db, number) is not None


def conclude(tx: Transaction, run: Run, cycle: Cycle, outcome: Outcome) -> None:
    """Close the review and add a todo for each gap. Call it in the write that ends the cycle."""
    kernel, todo = tx.as_kernel(run.goal_id), todos.get(tx.db, cycle.todo)
    if todo.holder != cycle.agent or todo.open_gates:
        return
    if outcome.result == "no_verdict":
        kernel.move(moves.DROP, todo, "The critic gave no clear verdict, twice.")
    elif outcome.result in ("pass", "fail"):
        # A run's own check is on each of its todos, and not on the goal.
        steps = _steps(tx.db, _reviewed_run(tx.db, todo.number) or run.id)
        checks = Counter(step.check_command for step in steps if step.check_command != "")
        check = next((command for command, _ in checks.most_common(1)), None)
        found = f"The review of the whole plan ({todo.name}) found this gap. The critic said:"
        about = f"{found}\n\n{outcome.notes}"
        titles = [summary(rules.storable(gap), 300) for gap in outcome.gaps]
        if titles[MOST_GAPS:]:
            titles[MOST_GAPS - 1 :] = [
                f"Close the last {len(titles) - MOST_GAPS + 1} gaps that {todo.name} lists"
            ]
        for title in titles:
            _add(tx, run, title, is_review=False, description=about, check_command=check)
        close(kernel, todo, KERNEL.id)
