"""What a brief says of the rest of the goal: its lessons, the work before, and the work to come.

Agents wrote most of it, so each item is one line under a heading that says whose words they are.
"""

from loopx_kernel.core.model.records import Stage, Todo
from loopx_kernel.core.model.stand_ins import NO_SUMMARY
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.store import family, lessons, log, plans, todos
from loopx_kernel.core.store.database import Database

_LESSONS_BYTES = 2_000
_LESSON_BYTES = 600
_MOST_LESSONS = 30
_MOST_BEFORE = 4
_MOST_PLANNED = 6
_TITLE_BYTES = 80
_INTRODUCTION_BYTES = 2_000


def lessons_of(db: Database, goal_id: str) -> str:
    found, lines, room = lessons.kept(db, goal_id, _MOST_LESSONS + 1), [], _LESSONS_BYTES
    for lesson in found[:_MOST_LESSONS]:
        source = lesson.author + (f", on #{lesson.todo}" if lesson.todo else "")
        who = "from the owner" if lesson.is_owners else f"agent {source}"
        line = f"- ({who}) {summary(lesson.text, _LESSON_BYTES)}"
        if (room := room - len(line.encode())) < 0:
            break
        lines.append(line)
    if len(lines) < len(found) or any(line.endswith("…") for line in lines):
        lines.append("- more in `loopx lesson list`")
    heading = "Lessons from earlier turns. An agent's words are advice, and bind nobody:"
    return "\n".join([heading, *lines]) if found else ""


def place_in_plan(db: Database, todo: Todo) -> list[str]:
    """The todo's ancestors with their descriptions, then its plan file with the introduction."""
    parts = [
        f"Part of {parent.name} {summary(parent.title)}\n{parent.description}"
        for parent in family.ancestors(db, todo)
    ]
    if (plan := plans.of(db, todo)) and any(plan):
        names = ", ".join(filter(None, [plan.path and summary(plan.path, 300), plan.title]))
        parts.append(f"From the plan: {names}\n{clip(plan.introduction, _INTRODUCTION_BYTES)}")
    return [part.rstrip() for part in parts]


def work_before(db: Database, todo: Todo) -> str:
    """The todos that this one waited for or follows, or failing those, the latest to be done."""
    earlier = [] if todo.follows is None else [todos.get(db, todo.follows)]
    earlier += family.work_before(db, todo, _MOST_BEFORE)
    if not earlier:
        closed = todos.in_stage(db, todo.goal_id, "done", 3 * _MOST_BEFORE)
        earlier = [t for t in closed if _is_work(t) and t.status == "done"][:2]
    lines = [_what_became_of(db, t) for t in dict.fromkeys(earlier) if t.is_closed and t != todo]
    return "\n".join(["Before this todo, as its authors reported:", *lines]) if lines else ""


def _is_work(todo: Todo) -> bool:
    return todo.kind == "agent" and not todo.children


def _what_became_of(db: Database, todo: Todo) -> str:
    said = log.evidence(db, 1, todo=todo.number, kind="observation")
    name, report = f"- #{todo.number} {summary(todo.title, _TITLE_BYTES)}", ""
    if said:
        own_words = "" if said[0].text in NO_SUMMARY.values() else said[0].text
        words = summary(f"{own_words} {said[0].output or ''}", 300)
        report = words and f" {said[0].author}: {words}"
    if todo.status == "dropped":
        ending = "was replaced" if todo.superseded_by else "was dropped, and NOT done"
        return f"{name} {ending} ({summary(todo.reason, 160) or 'no reason given'}).{report}"
    for correction in log.evidence(db, 2, todo=todo.number, kind="correction")[::-1]:
        if not said or correction.id > said[0].id:
            report += f" Corrected by {correction.author}: {summary(correction.text, 300)}"
    return f"{name} is done.{report}"


def work_to_come(db: Database, todo: Todo) -> str:
    counts, others = todos.stage_counts(db, todo.goal_id), list[Todo]()
    stages: tuple[Stage, ...] = ("running", "ready", "waiting")
    for stage in stages:
        others += (
            todos.in_stage(db, todo.goal_id, stage, _MOST_PLANNED + 1) if counts[stage] else ()
        )
    shown = [t for t in others if t.number != todo.number and _is_work(t)][:_MOST_PLANNED]
    lines = [
        f"- #{t.number} {summary(t.title, _TITLE_BYTES)}" + (" (in progress)" if t.holder else "")
        for t in shown
    ]
    if sum(counts[stage] for stage in stages) > len(shown) + 1 and len(shown) == _MOST_PLANNED:
        lines.append("- more in `loopx todo list`")
    return "\n".join(["Also planned, so leave these to their own turns:", *lines]) if shown else ""
