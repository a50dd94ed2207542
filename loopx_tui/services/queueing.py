"""Queueing a run: a task or a plan becomes todos, in a goal that is started if need be."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from loopx_kernel import InvalidInput, Refusal, Session, Todo
from loopx_kernel.capabilities.runs import rules
from loopx_kernel.capabilities.runs.records import Run, RunSettings, Work
from loopx_kernel.capabilities.transfer.records import Document, Imported
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import TodoRef
from loopx_kernel.core.model.settings import Settings
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.system import location, require_runner
from loopx_tui import projects
from loopx_tui.exchange.reading import open_text
from loopx_tui.services.plans import PREVIEW_ROWS, Preview
from loopx_tui.services.repositories import repository_of

if TYPE_CHECKING:
    from loopx_kernel.capabilities.transfer.imports import Proofs

_TITLE_BYTES = 200
# JSON, front matter or an item of a list.
_NOT_PROSE = re.compile(r'[{\["]|---|([-*+]|\d+[.)])\s')
_TASKS_OBJECTIVE = "Finish each task that is dispatched here"


class Order(NamedTuple):
    """What a run is to do. With no task, plan or todos, that is all of the goal's todos."""

    task: str | None = None
    plan: str | None = None
    plan_path: str | None = None
    """The file or folder that the plan was read from, if any."""
    steps: Document | None = None
    """What `read_plan` parsed from `plan_path`, or None for prose. It can be used only once."""
    check: str | None = None
    """The check for the todos that the task or the plan makes."""
    todos: tuple[TodoRef, ...] = ()
    jobs: int | None = None
    """This and the next three are stored as the goal's settings. None leaves one as it is."""
    branch: str | None = None
    setup: str | None = None
    review: bool | None = None
    on_import: Callable[[Imported], object] | None = None
    """Called with the result of the plan's import, once the run is queued."""


def queue(
    owner: Session, order: Order, settings: RunSettings, attend: Callable[[Run], None] | None = None
) -> Run:
    """Queue a run with the owner's own choice of engines.

    A caller that will serve the run itself takes its lock in `attend`, before anyone else can see
    the run. If that refuses, nothing is left behind.
    """
    require_runner("A run")
    if order.jobs is not None or order.branch is not None:
        # Refuse now, or the goal would keep an unusable branch.
        repository_of(owner.project.workdir)
    with _adding_work(owner, order) as (owner, work, _):
        _configure(owner, order)
        run = owner.runs.queue(work, settings, is_attended=attend is not None)
        if attend:
            attend(run)
    projects.remember(owner.project.root)  # Or the daemon would not look here.
    return run


def _configure(owner: Session, order: Order) -> None:
    given = {"jobs": order.jobs, "branch": order.branch, "review": order.review}
    given |= {"setup_command": order.setup}
    if settings := {name: value for name, value in given.items() if value is not None}:
        owner.goals.configure(**cast(Settings, settings))
    if order.setup is not None and not owner.views.goal().branch:
        message = (
            "A set-up command prepares worktrees, but this run would work in your own checkout."
        )
        raise InvalidInput(
            "setup_in_place", message, "To use worktrees, give the number of workers too."
        )


def request(
    agent: Session, order: Order, max_cycles: int | None = None, polish: bool = False
) -> Run:
    """Queue a run for an agent, on the engines and within the limits that the owner allows."""
    with _adding_work(agent, order) as (agent, work, _):
        return agent.runs.request(work, max_cycles, polish)


def preview(session: Session, order: Order) -> Preview:
    """The todos that a run would have. Nothing is kept."""
    with _adding_work(session, order, is_preview=True) as (session, work, imported):
        return Preview(imported, session.views.tree(work.todos or None, limit=PREVIEW_ROWS))


class _Plan(NamedTuple):
    path: str
    has_file: bool
    title: str
    steps: Document | None
    """None if it is only prose."""
    proofs: "Proofs"


@contextmanager
def _adding_work(
    session: Session, order: Order, *, is_preview: bool = False
) -> Iterator[tuple[Session, Work, Imported | None]]:
    """One write, so that a run which is refused leaves no goal or todo behind."""
    with _plan_of(session, order) as plan, session.project.writing(preview=is_preview):
        session, imported = _in_its_goal(session, order, plan), None
        if plan and plan.steps:
            path, has_file, _, _, proofs = plan
            imported = session.imports.bring(plan.steps, path, has_file=has_file, proofs=proofs)
        yield session, _work(session, order, plan, imported), imported
    if imported and order.on_import:
        order.on_import(imported)


@contextmanager
def _plan_of(session: Session, order: Order) -> Iterator[_Plan | None]:
    def read(path: str, steps: Document | None, *, has_file: bool) -> _Plan:
        title = (steps and steps.title) or _title_of(order.plan or "", path if has_file else "")
        return _Plan(path, has_file, summary(title, _TITLE_BYTES), steps, session.imports.proofs())

    if order.plan is None:
        yield None
    elif order.plan_path and _can_be_read_again(order.plan_path):
        yield read(order.plan_path, order.steps, has_file=True)
    else:
        from loopx_tui.exchange.importing import scratch_file

        with scratch_file("a plan", called="The plan") as copy:
            Path(copy).write_text(inputs.body(order.plan, "plan", required=True), encoding="utf-8")
            yield read(copy, _steps_of(copy), has_file=False)


def _in_its_goal(session: Session, order: Order, plan: _Plan | None) -> Session:
    """The session for the work's goal.

    An open goal is preferred, so that its check and scope apply.
    """
    if order.todos:
        return session.in_goal(session.views.todo(order.todos[0]).goal_id)
    goals, named = session.views.goals(), session.goal_id
    if named is None:
        needs_goal = not any(goal.is_open for goal in goals)
    else:
        needs_goal = session.actor.is_owner and all(goal.id != named for goal in goals)
    if not needs_goal or (order.task, order.plan) == (None, None):
        return session
    objective = plan.title if plan else _TASKS_OBJECTIVE
    session = session.in_goal(session.goals.start(objective).id)
    # A plan's check also applies to todos added later. A single task's does not.
    if order.plan is not None and order.check is not None:
        session.goals.configure(check_command=order.check)
    return session


def _work(session: Session, order: Order, plan: _Plan | None, imported: Imported | None) -> Work:
    if plan:
        work = _plan_work(session, order.plan or "", plan, imported)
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


def _plan_work(session: Session, text: str, plan: _Plan, imported: Imported | None) -> Work:
    """The work for a plan. Each step is its own todo, so that one pass cannot finish them all."""
    if imported:
        numbers = tuple(imported.numbers)
    else:
        numbers = (session.todos.add(f"Carry out the whole plan: {plan.title}").number,)
    inside = location.relative(os.path.realpath(plan.path), session.project.workdir)
    # Checkpoints can guard the plan's file only inside the project.
    if plan.has_file and text and not inside.startswith(("../", ".loopx/")):
        return Work(plan.title, numbers, plan_path=inside)
    # A long plan can be cut, since its todos hold what matters.
    text = clip(text, inputs.MAX_BODY_BYTES - 4) if imported else text
    return Work(plan.title, numbers, plan_text=text or None)


def _can_be_read_again(path: str) -> bool:
    """False for a pipe."""
    return os.path.isfile(path) or os.path.isdir(path)


def read_plan(path: str) -> Order:
    """The order to run a plan's file or folder, with as much of its text as a run could keep."""
    if os.path.isdir(path):
        return Order(plan="", plan_path=path, steps=_steps_of(path))
    is_file = os.path.isfile(path)
    try:
        with (
            open_text(path, is_table=is_file)
            if is_file
            else open(path, encoding="utf-8-sig") as file
        ):
            text = file.read(inputs.MAX_BODY_BYTES + 1)
    except UnicodeDecodeError:
        raise InvalidInput("invalid_text", f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInput("unreadable_plan", f"Cannot read {path}: {error.strerror}.") from None
    # Reading its steps now means that a file which is refused leaves no project behind.
    steps = _steps_of(path) if is_file else None
    plan = text if steps else inputs.body(text, "plan", required=True)
    return Order(plan=plan, plan_path=path, steps=steps)


def _steps_of(path: str) -> Document | None:
    # The readers of plans take longer to load than all the rest of a run.
    from loopx_tui.exchange.importing import is_a_backlog, read_file

    try:
        return read_file(path)
    except InvalidInput as refusal:
        # A worker can follow a text in which we find no steps, such as a specification in YAML.
        is_text = refusal.code == "unknown_kind" and not is_a_backlog(path)
        if not (is_text or refusal.code == "nothing_to_import"):
            raise
    return None


def _title_of(text: str, path: str) -> str:
    """A title for a plan that has none: its first heading or line of prose, or its file's name."""
    from loopx_tui.exchange.importing import TABLES

    lines = text.strip().splitlines()[:200]
    first = next((line for line in lines if line.startswith("# ")), lines[0] if lines else "")
    is_prose = not _NOT_PROSE.match(first) and not path.lower().endswith(TABLES)
    return (is_prose and first.lstrip("# ")) or os.path.basename(
        os.path.abspath(path or "The plan")
    )
