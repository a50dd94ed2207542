"""The goal's lessons: what every later brief is told, for the owner to edit or drop."""

from collections.abc import Sequence
from functools import partial

from loopx_kernel import Session
from loopx_kernel.core.model.summaries import Lesson
from loopx_tui.board.actions import CARD, DIALOG, MOVING
from loopx_tui.board.dialogs.base import Confirm, Reader
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.board.live import Hint, applicable
from loopx_tui.services.drawing.lines import BLANK, Line, hanging, wrap
from loopx_tui.services.lesson_phrases import source_of

_MOST_SHOWN = 200
_NONE_YET = (
    "There are none yet. Agents leave lessons as they finish turns, and later briefs have them."
)


class LessonsDialog(Reader):
    GROUPS = (DIALOG, MOVING, CARD)

    def __init__(self, lessons: list[Lesson]) -> None:
        super().__init__("Lessons for later turns", self._write)
        self._lessons, self._cursor = lessons, 0
        self._first_lines: list[int] = []

    @staticmethod
    def read(session: Session) -> list[Lesson]:
        return session.lessons.kept(_MOST_SHOWN)

    def show(self, lessons: list[Lesson]) -> None:
        chosen = [lesson.id for lesson in self._lessons[self._cursor :][:1]]
        places = (at for at, lesson in enumerate(lessons) if lesson.id in chosen)
        self._lessons, self._cursor = lessons, next(places, self._cursor)
        self._move(0)

    def _write(self, width: int) -> list[Line]:
        lines: list[Line] = []
        self._first_lines = []
        for at, lesson in enumerate(self._lessons):
            self._first_lines.append(len(lines))
            is_chosen = at == self._cursor
            text = wrap(lesson.text, width - 2, "bold" if is_chosen else "")
            source = wrap(source_of(lesson), width - 2, "muted")
            lines += [*hanging((("▌ " if is_chosen else "  ", "ready"),), text + source), BLANK]
        self._first_lines.append(len(lines))
        return lines[:-1] or wrap(_NONE_YET, width, "muted")

    def _move(self, steps: int) -> None:
        self._cursor = max(0, min(self._cursor + steps, len(self._lessons) - 1))
        self.rewrite()
        if self._cursor + 1 < len(self._first_lines):
            start, end = self._first_lines[self._cursor : self._cursor + 2]
            top, height = self.document.line_at(0), self.document.size.height
            self.document.move(min(start, max(top, end - 1 - height)) - top)

    def hints(self) -> Sequence[Hint]:
        return applicable(
            (Hint("down up", "choose"), self._lessons[1:]),
            (Hint("edit"), self._lessons),
            (Hint("drop"), self._lessons),
            (Hint("note", "add"), True),
            (Hint("close"), True),
        )

    def do_down(self) -> None:
        self._move(1)

    def do_up(self) -> None:
        self._move(-1)

    async def do_note(self) -> None:
        async def save(answers: Answers) -> None:
            await self.app.write(lambda session: session.lessons.add(answers["text"]))

        await self.app.push_screen(Form("New lesson", [Field("text", "Lesson", long=True)], save))

    async def do_edit(self) -> None:
        if not self._lessons:
            return
        lesson = self._lessons[self._cursor]

        async def save(answers: Answers) -> None:
            if answers.changed:
                await self.app.write(lambda s: s.lessons.edit(lesson.id, answers["text"]))

        fields = [Field("text", "Lesson", lesson.text, long=True)]
        about = "Once you have edited it, briefs give it as yours."
        await self.app.push_screen(Form("Edit the lesson", fields, save, about=about))

    async def do_drop(self) -> None:
        if self._lessons:
            lesson = self._lessons[self._cursor]
            drop = partial(self.app.write, lambda session: session.lessons.drop(lesson.id))
            await self.app.push_screen(Confirm("Drop this lesson?", lesson.text, "drop", drop))
