"""Lessons: what one todo taught, for every later turn of its goal."""

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import Goal, Todo, TodoRef
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.summaries import Lesson
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules.authority import ANYONE, Act
from loopx_kernel.core.store import lessons
from loopx_kernel.core.transaction import Operators, Transaction, operator

LEAVE = Act("leave a lesson", ANYONE)
REVISE = Act("edit or drop a lesson")


def record(tx: Transaction, subject: Goal | Todo, text: str) -> Lesson:
    """Store a lesson once. An agent cannot bring back a lesson that the owner dropped."""
    text = inputs.sentence(text, "lesson")
    goal_id, todo = (
        (subject.goal_id, subject.number) if isinstance(subject, Todo) else (subject.id, None)
    )
    known = lessons.with_text(tx.db, goal_id, text)
    if known and not (known.dropped_at and tx.actor.is_owner):
        return known
    row = (goal_id, todo, tx.actor.id, tx.now, tx.actor.is_owner, None, text)
    lesson_id = tx.db.insert("lessons", dict(zip(Lesson._fields[1:], row, strict=True)))
    tx.log(events.LESSON_ADDED, subject, text, lesson=lesson_id)
    return Lesson._make((lesson_id, *row))


class Lessons(Operators):
    @view
    def kept(self, limit: int | None = None) -> list[Lesson]:
        """The goal's lessons as a brief has them: the owner's first, then the latest first."""
        most = -1 if limit is None else inputs.count(limit, "limit")
        return lessons.kept(self.db, self.tx.goal().id, most)

    @operator
    def add(self, text: str, ref: TodoRef | None = None) -> Lesson:
        """Leave a lesson for the goal. `ref` is the todo on which it was learnt."""
        subject = self.tx.goal() if ref is None else self.tx.todo(ref)
        self.tx.require(LEAVE, subject)
        return record(self.tx, subject, text)

    @operator
    def edit(self, lesson_id: int, text: str) -> Lesson:
        """Reword a lesson. Later briefs attribute it to the owner."""
        old, text = self._revisable(lesson_id), inputs.sentence(text, "lesson")
        self.db.update("lessons", {"id": old.id}, {"text": text, "is_owners": True})
        facts = {"lesson": old.id, "before": {"text": old.text}}
        self.tx.log(events.LESSON_EDITED, self.tx.goal(old.goal_id), text, **facts)
        return old._replace(text=text, is_owners=True)

    @operator
    def drop(self, lesson_id: int) -> Lesson:
        """Take a lesson out of every later brief."""
        old = self._revisable(lesson_id)
        self.db.update("lessons", {"id": old.id}, {"dropped_at": self.tx.now})
        self.tx.log(events.LESSON_DROPPED, self.tx.goal(old.goal_id), old.text, lesson=old.id)
        return old._replace(dropped_at=self.tx.now)

    def _revisable(self, lesson_id: int) -> Lesson:
        self.tx.require(REVISE)
        found = lessons.find(self.db, inputs.count(lesson_id, "lesson's number"))
        if found and not found.dropped_at and self.tx.caller.goal_id in (None, found.goal_id):
            return found
        remedy = Remedy("list_lessons", "See the list of lessons.")
        raise NotFound("unknown_lesson", f"There is no lesson {lesson_id}.", remedy)
