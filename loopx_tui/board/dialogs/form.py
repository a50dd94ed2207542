"""A dialog of labelled fields. It closes only once the kernel has taken what was typed."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, Static, TextArea

from loopx_kernel import Conflict, InvalidInput, Refusal
from loopx_kernel.core.model.text import printable
from loopx_tui.board.actions import DIALOG, FORM
from loopx_tui.board.canvas import Buttons
from loopx_tui.board.content import content
from loopx_tui.board.dialogs.base import Dialog
from loopx_tui.board.editor import edit
from loopx_tui.board.line_input import LineInput
from loopx_tui.board.live import Handler, Hint
from loopx_tui.services.drawing.lines import Line, literal

_LINES_ROUND_FIELDS = 12


class Field(NamedTuple):
    name: str
    label: str
    value: str = ""
    hint: str = ""
    """Shown while the field is empty, or beside its choices."""
    choices: Sequence[str] = ()
    suggestions: Sequence[str] = ()
    long: bool = False
    when: Callable[["Answers"], bool] = lambda answers: True
    """Whether it is shown, given the other answers. One that is not shown reads as empty."""


class FieldMistake(Exception):
    """Raised by a form's `save` to keep the form open, with the cursor on one field."""

    def __init__(self, field: str, problem: str | Refusal) -> None:
        self.field, self.problem = field, problem


class Answers(dict[str, str]):
    """What each field holds, trimmed. `changed` names those that the user altered."""

    changed: frozenset[str] = frozenset()

    def parsed(
        self, parsers: Mapping[str, Callable[[str], object]], also: Collection[str] = ()
    ) -> dict[str, Any]:
        """Parse only the fields that the user altered, so that others' edits to the
        rest survive.
        """
        values = {}
        for name in (name for name in parsers if name in self.changed or name in also):
            try:
                values[name] = parsers[name](self[name])
            except InvalidInput as refusal:
                raise FieldMistake(name, refusal) from None
        return values


def changed_meanwhile(what: str) -> Conflict:
    hint = "Save again to overwrite just the fields that you edited."
    return Conflict("stale_edit", f"Someone else changed {what} while you were editing.", hint)


class Choice(Buttons, can_focus=True):
    """One of a few words, picked with the arrows, a click or its last digit or first letter."""

    class Changed(Message):
        """Another word was picked."""

    def __init__(self, choices: Sequence[str], value: str, hint: str = "") -> None:
        super().__init__()
        self._choices, self._hint = list(choices), hint
        self.value = value if value in choices else choices[0]

    def paint(self, width: int, height: int) -> list[Line]:
        first = 0
        while sum(len(word) + 4 for word in self._choices[first : self._index + 1]) > width + 2:
            first += 1
        shown = self._choices[min(first, self._index) :]
        buttons = self.side_by_side((word, self._button(word)) for word in shown)[:-1]
        return [(*buttons, (self._hint and f"   {self._hint}", "italic muted"))]

    def _button(self, word: str) -> Line:
        is_chosen = word == self.value
        return ((f"● {word}", "bold ready") if is_chosen else (f"○ {word}", "muted"), ("  ", ""))

    @property
    def _index(self) -> int:
        return self._choices.index(self.value)

    def pick(self, name: str) -> None:
        self.value = name
        self.redraw()
        self.post_message(self.Changed())

    def on_key(self, event: events.Key) -> None:
        step = {"left": -1, "h": -1, "right": 1, "l": 1, "space": 1}.get(event.key)
        typed = (word for word in self._choices if event.key in (word[0].lower(), word[-1]))
        if step:
            self.pick(self._choices[(self._index + step) % len(self._choices)])
        elif word := next(typed, None):
            self.pick(word)


Control = Input | TextArea | Choice


def _control(field: Field) -> Control:
    if field.choices:
        return Choice(field.choices, field.value, field.hint)
    if field.long:
        area = TextArea(printable(field.value), compact=True, highlight_cursor_line=False)
        area.placeholder = content(field.hint)
        return area
    suggester = SuggestFromList(map(literal, field.suggestions)) if field.suggestions else None
    return LineInput(
        literal(field.value),
        literal(field.hint),
        suggester=suggester,
        compact=True,
        select_on_focus=False,
    )


def _value(control: Control) -> str:
    return (control.text if isinstance(control, TextArea) else control.value).strip()


class Form(Dialog):
    """`save` may raise a kernel refusal or a `FieldMistake`: the form shows it and stays open.

    A dialog that `save` returns takes the form's place.
    """

    GROUPS = (DIALOG, FORM)

    def __init__(
        self,
        title: str | Callable[[Answers], str],
        fields: Sequence[Field],
        save: Callable[[Answers], Awaitable[object]],
        *,
        about: str | Callable[[Answers], str] = "",
        verb: str = "save",
    ) -> None:
        super().__init__("")
        self._heading = title
        self._fields, self._save, self._about, self._verb = fields, save, about, verb
        self._controls = {field.name: _control(field) for field in fields}
        self._initial = {name: _value(control) for name, control in self._controls.items()}
        self._rows = {field.name: Horizontal(classes="field") for field in fields}
        self._remark = Static(classes="about")
        self._warned_of: Answers | None = None

    def body(self) -> ComposeResult:
        self.set_class(2 * len(self._fields) + _LINES_ROUND_FIELDS <= self.app.size.height, "roomy")
        self._show_what_applies()
        label_width = max(len(field.label) for field in self._fields) + 2
        with VerticalScroll(id="body", can_focus=False):
            yield self._remark
            for field in self._fields:
                with self._rows[field.name]:
                    label = Label(content(field.label))
                    label.styles.width = label_width
                    yield label
                    yield self._controls[field.name]

    def _show_what_applies(self) -> None:
        answers = self.answers
        for field in self._fields:
            self._rows[field.name].display = field.when(answers)
        title, about = (
            words if isinstance(words, str) else words(answers)
            for words in (self._heading, self._about)
        )
        self.retitle(title)
        self._remark.update(content(about))
        self._remark.display = bool(about)

    on_choice_changed = on_input_changed = _show_what_applies

    def on_mount(self) -> None:
        for control in self._controls.values():
            if isinstance(control, Input):
                control.cursor_position = len(control.value)
        self.set_focus(next(iter(self._controls.values())))

    def hints(self) -> Sequence[Hint]:
        long = isinstance(self.focused, TextArea)
        return [
            Hint("save", "saving…" if self.is_busy else self._verb, "" if long else "enter"),
            *([Hint("next_field")] if len(self._fields) > 1 else []),
            *([Hint("editor")] if long else []),
            *([Hint("next_field", "choose", "←/→")] if isinstance(self.focused, Choice) else []),
            Hint("close", "cancel"),
        ]

    def special_key(self, key: str) -> Handler | None:
        if isinstance(self.focused, TextArea):
            return None
        keys = {"enter": self.do_save, "down": self.do_next_field, "up": self.do_previous_field}
        return keys.get(key)

    @property
    def answers(self) -> Answers:
        answers = Answers({name: _value(control) for name, control in self._controls.items()})
        shown = [field.name for field in self._fields if field.when(answers)]
        answers.changed = frozenset(name for name in shown if answers[name] != self._initial[name])
        answers.update(dict.fromkeys(answers.keys() - shown, ""))
        return answers

    def do_next_field(self) -> None:
        self.focus_next()

    def do_previous_field(self) -> None:
        self.focus_previous()

    def do_editor(self) -> None:
        try:
            if isinstance(self.focused, TextArea):
                self.focused.text = printable(edit(self.app, self.focused.text))
            elif isinstance(self.focused, Input):
                self.focused.value = literal(edit(self.app, self.focused.value))
        except Refusal as failure:
            self.complain(failure)

    async def do_save(self) -> None:
        await self.attempt(self._submit)

    async def _submit(self) -> None:
        try:
            following = await self._save(self.answers)
        except FieldMistake as mistake:
            self.complain(mistake.problem)
            self.set_focus(self._controls[mistake.field])
        else:
            self.leave()
            if isinstance(following, Dialog):
                await self.app.push_screen(following)

    def do_close(self) -> None:
        answers = self.answers
        if answers.changed and answers != self._warned_of:
            self._warned_of = answers
            self.complain(f"Not saved. {self.app.keymap.label('close')} again discards it.")
        else:
            self.leave()
