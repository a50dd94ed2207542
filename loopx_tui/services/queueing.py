"""Queueing a run: a task or a plan becomes todos, in a goal that is started if need be."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loopx_kernel import InvalidInput, Refusal, Session, Todo
from loopx_kernel.capabilities.runs import rules
from loopx_kernel.capabilities.runs.records import Run, RunSettings, Work
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import TodoRef
from loopx_kernel.core.model.text import summary
from loopx_tui import projects
from loopx_tui.exchange.importing import read_file, scratch_file

if TYPE_CHECKING:
    from loopx_kernel.capabilities.transfer.imports import Proofs

_TITLE_BYTES = 200
_TASKS_OBJECTIVE = "Finish each task that is dispatched here"


class Order(NamedTuple):
    """What a run is to do. With no task, plan or todos, that is all of the goal's todos."""

    task: str | None = None
    plan: str | None = None
    plan_path: str | None = None
    """The file that the plan was read from, if any."""
    check: str | None = None
    """For the todos of the task or the plan."""
    todos: tuple[TodoRef, ...] = ()


def queue(
    owner: Session, order: Order, settings: RunSettings, attend: Callable[[Run], None] | None = None
) -> Run:
    """With the owner's own choice of engines.

    A caller that will serve the run itself takes its lock in `attend`, before anyone else can see
    the run. If that refuses, nothing is left behind.
    """
    with _adding_work(owner, order) as (owner, work):
        run = owner.runs.queue(work, settings, is_attended=attend is not None)
        if attend:
            attend(run)
    projects.remember(owner.project.root)  # Or the daemon would not look here.
    return run


def request(
    agent: Session, order: Order, max_cycles: int | None = None, polish: bool = False
) -> Run:
    """On the engines, and within the limits, that the owner has opened to agents."""
    with _adding_work(agent, order) as (agent, work):
        return agent.runs.request(work, max_cycles, polish)


@contextmanager
def _adding_work(session: Session, order: Order) -> Iterator[tuple[Session, Work]]:
    """One write, so that a run which is refused leaves no goal or todo behind."""
    proofs = {} if order.plan is None else session.imports.proofs()
    with session.project.writing():
        session = _in_its_goal(session, order)
        yield session, _work(session, order, proofs)


def _in_its_goal(session: Session, order: Order) -> Session:
    """Work joins an open goal wherever there is one, so that its check and scope bind."""
    if order.todos:
        return session.in_goal(session.views.todo(order.todos[0]).goal_id)
    goals, named = session.views.goals(), session.goal_id
    if named is None:
        needs_goal = not any(goal.is_open for goal in goals)
    else:
        needs_goal = session.actor.is_owner and all(goal.id != named for goal in goals)
    if not needs_goal or (order.task, order.plan) == (None, None):
        return session
    objective = _TASKS_OBJECTIVE if order.plan is None else _plan_title(order.plan)
    session = session.in_goal(session.goals.start(objective).id)
    # A plan's check goes on holding for todos added later; one task's is no other's.
    if order.plan is not None and order.check is not None:
        session.goals.configure(check_command=order.check)
    return session


def _work(session: Session, order: Order, proofs: "Proofs") -> Work:
    if order.plan is not None:
        work = _plan_work(session, order.plan, order.plan_path, proofs)
        if not work.todos:  # A run with none would take up all of the goal's.
            raise InvalidInput("nothing_to_run", "The plan has no step left to do.")
    elif order.task is not None:
        work = _task_work(session, order.task)
    elif order.todos:
        return _chosen_work(session, order.todos)
    else:
        return Work(session.views.goal().objective)
    for number in work.todos if order.check is not None else ():
        detail = session.views.detail(number, evidence_limit=0)
        if (
            not (detail.todo.is_closed or detail.todo.children)
            and detail.check_command != order.check
        ):
            session.todos.edit(number, check_command=order.check)
    return work


def is_runnable(todo: Todo) -> bool:
    """Whether to offer it for a run of its own."""
    try:
        rules.require_runnable(todo)
    except Refusal:
        return False
    return todo.stage != "running"


def _chosen_work(session: Session, refs: tuple[TodoRef, ...]) -> Work:
    first, *others = chosen = list(dict.fromkeys(map(session.views.todo, refs)))
    for todo in chosen:
        rules.require_runnable(todo)
    more = f" and {len(others):,} more" if others else ""
    title = f"{first.name} {summary(first.title, _TITLE_BYTES // 2)}{more}"
    return Work(title, tuple(todo.number for todo in chosen))


def _task_work(session: Session, task: str) -> Work:
    task = inputs.body(task, "task", required=True)
    title = summary(task.splitlines()[0], _TITLE_BYTES)
    todo = session.todos.add(title, description="" if title == task else task)
    return Work(title, (todo.number,))


def _plan_work(session: Session, text: str, path: str | None, proofs: "Proofs") -> Work:
    """A todo for each step of the plan, so that one pass cannot end it with steps left."""
    title = _plan_title(text)

    def steps(file: str) -> tuple[int, ...]:
        try:
            return tuple(session.imports.bring(read_file(file), file, proofs=proofs).numbers)
        except InvalidInput as refusal:
            if refusal.code != "nothing_to_import":
                raise
        return (session.todos.add(f"Carry out the whole plan: {title}").number,)

    if path is None or not os.path.isfile(path):  # A pipe can be read only once.
        with scratch_file("a plan", called="The plan") as copy:
            Path(copy).write_text(text, encoding="utf-8")
            return Work(title, steps(copy), plan_text=text)
    inside = os.path.relpath(os.path.realpath(path), session.project.workdir)
    if inside.startswith(("../", ".loopx/")):  # No checkpoint could guard it there.
        return Work(title, steps(path), plan_text=text)
    return Work(title, steps(path), plan_path=inside)


def read_plan(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(inputs.MAX_BODY_BYTES + 1)
    except UnicodeDecodeError:
        raise InvalidInput("invalid_text", f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInput("unreadable_plan", f"Cannot read {path}: {error.strerror}.") from None
    return inputs.body(text, "plan", required=True)


def _plan_title(text: str) -> str:
    """Its first heading, or else its first line."""
    lines = inputs.body(text, "plan", required=True).splitlines()
    first = next((line for line in lines if line.startswith("# ")), lines[0])
    return summary(first.lstrip("# "), _TITLE_BYTES) or "The plan"
