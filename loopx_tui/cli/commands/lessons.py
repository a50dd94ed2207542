"""Lessons: what earlier turns learnt, for every later brief."""

from loopx_kernel.core.model.summaries import Lesson
from loopx_kernel.core.model.text import summary
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import DRY_RUN, Reply, command, option
from loopx_tui.cli.layout import Line, styled
from loopx_tui.services.json_shapes import Json, when
from loopx_tui.services.lesson_phrases import source_of

NUMBER = option("lesson", "N", "the lesson's number, from `loopx lesson list`", type=int)
TEXT = option("--text", "TEXT", "the lesson, in a sentence or two", required=True)


def _keys(lesson: Lesson) -> Json:
    return {
        "lesson_id": lesson.id,
        "text": lesson.text,
        "author": lesson.author,
        "is_owners": lesson.is_owners,
        "todo": lesson.todo,
        "at": when(lesson.at),
    }


def _changed(call: Call, verb: str, lesson: Lesson) -> Reply:
    note = styled(" (dry run)" if call.args.dry_run else "", "dim")
    line = [f"{verb} lesson {lesson.id}: {summary(lesson.text)}", note]
    return Reply(_keys(lesson) | {"dry_run": call.args.dry_run}, [line])


@command(
    "lesson list",
    "List the lessons: facts that are passed on to every later turn",
    "loopx lesson list",
)
def list_lessons(call: Call) -> Reply:
    found, lines = call.session().lessons.kept(), list[Line]()
    for lesson in found:
        lines.append([styled(str(lesson.id), "bold"), styled(f" {source_of(lesson)}", "dim")])
        lines.append("  " + lesson.text.replace("\n", "\n  "))
    return Reply({"lessons": list(map(_keys, found))}, lines or ["The goal has no lessons."])


@command(
    "lesson add",
    "Add a lesson: a fact that every later turn of the goal is told",
    "loopx lesson add --text 'The fixtures are Latin-1'",
    *(TEXT, DRY_RUN),
)
def add(call: Call) -> Reply:
    session = call.session()
    with call.writing():
        lesson = session.lessons.add(call.args.text)
    return _changed(call, "The owner has dropped" if lesson.dropped_at else "Kept", lesson)


@command(
    "lesson edit",
    "Reword a lesson; agents then see it as coming from you (owner only)",
    "loopx lesson edit 2 --text 'Only the bank fixtures are Latin-1'",
    *(NUMBER, TEXT, DRY_RUN),
)
def edit(call: Call) -> Reply:
    session = call.session()
    with call.writing():
        return _changed(call, "Edited", session.lessons.edit(call.args.lesson, call.args.text))


@command(
    "lesson drop",
    "Remove a lesson, so that later turns are not told it (owner only)",
    "loopx lesson drop 2",
    *(NUMBER, DRY_RUN),
)
def drop(call: Call) -> Reply:
    session = call.session()
    with call.writing():
        return _changed(call, "Dropped", session.lessons.drop(call.args.lesson))
