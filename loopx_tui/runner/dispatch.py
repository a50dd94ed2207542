"""Turns a task or a plan into the todos of a run. Call it within the write that queues the run."""

import hashlib
import os
import tempfile

from loopx_kernel import InvalidInput, Session
from loopx_kernel.capabilities.runs.records import Run, Work
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import summary
from loopx_tui.exchange.importing import import_file

_TITLE_BYTES = 200


def dispatch(
    session: Session,
    *,
    task: str | None = None,
    plan: str | None = None,
    max_cycles: int | None = None,
    polish: bool = False,
) -> Run:
    """Queue a task, or a plan given as text, on the terms that the owner has set for agents."""
    with session.project.writing():
        work = task_work(session, task or "") if plan is None else plan_work(session, plan)
        return session.runs.request(work, max_cycles, polish)


def goal_work(session: Session) -> Work:
    return Work(session.views.goal().objective)


def task_work(session: Session, task: str) -> Work:
    task = inputs.body(task, "task", required=True)
    title = summary(task.splitlines()[0], _TITLE_BYTES)
    todo = session.todos.add(title, description="" if title == task else task)
    return Work(title, (todo.number,))


def plan_work(session: Session, text: str, path: str | None = None) -> Work:
    """A todo for each step of the plan, so that one pass cannot end it with steps left."""
    title = plan_title(text)
    if path is None:
        with tempfile.TemporaryDirectory() as folder:
            # Named for its text, so that the same plan finds its todos again and no other does.
            name = hashlib.sha256(inputs.body(text, "plan").encode()).hexdigest()[:12]
            copy = os.path.join(folder, f"plan-{name}.md")
            with open(copy, "w", encoding="utf-8") as file:
                file.write(text)
            return Work(title, _steps(session, copy, title), plan_text=text)
    inside = os.path.relpath(os.path.realpath(path), session.project.workdir)
    if inside.startswith(("../", ".loopx/")):  # No checkpoint could guard it there.
        return Work(title, _steps(session, path, title), plan_text=text)
    return Work(title, _steps(session, path, title), plan_path=inside)


def read_plan(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(inputs.MAX_BODY_BYTES + 1)
    except UnicodeDecodeError:
        raise InvalidInput("invalid_text", f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidInput("unreadable_plan", f"Cannot read {path}: {error.strerror}.") from None
    return inputs.body(text, "plan", required=True)


def plan_title(text: str) -> str:
    """Its first heading, or else its first line."""
    lines = inputs.body(text, "plan", required=True).splitlines()
    first = next((line for line in lines if line.startswith("# ")), lines[0])
    return summary(first.lstrip("# "), _TITLE_BYTES) or "The plan"


def _steps(session: Session, path: str, title: str) -> tuple[int, ...]:
    try:
        return tuple(import_file(session, path).numbers)
    except InvalidInput as refusal:
        if refusal.code != "nothing_to_import":
            raise
    return (session.todos.add(f"Carry out the whole plan: {title}").number,)
