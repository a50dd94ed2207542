"""Starting a lane or a preset: pick one, give its inputs, and read what it would make."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from textual.app import ComposeResult

from loopx_kernel import Refusal
from loopx_kernel.capabilities.lanes import catalog, records
from loopx_kernel.capabilities.lanes.records import Lane, Started, StepOutline
from loopx_kernel.core.model.text import plural
from loopx_tui import settings
from loopx_tui.board.actions import DIALOG, GATE, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.canvas import Document, RowList
from loopx_tui.board.dialogs.base import Dialog, Reader
from loopx_tui.board.dialogs.form import Answers, Field, FieldMistake, Form
from loopx_tui.board.live import Handler, Hint
from loopx_tui.services.drawing.lines import BLANK, Line, fit, hanging, heading, spread, wrap
from loopx_tui.services.drawing.markdown import markdown

_ROWS = 10
_ABOUT_LINES = 5
_NAME_WIDTH = 18
_LABEL_WIDTH = 11


async def start_lane(app: BaseApp) -> None:
    config_dir = str(settings.path().parent)
    lanes, mistakes = await app.link.apart(lambda s: catalog.survey(s.project.workdir, config_dir))
    await app.push_screen(LanePicker(sorted(lanes, key=lambda lane: lane.is_preset), mistakes))


class LanePicker(Dialog):
    GROUPS = (DIALOG, MOVING)

    def __init__(self, lanes: Sequence[Lane], mistakes: Sequence[str]) -> None:
        super().__init__("Start a lane")
        self._lanes, self._mistakes = lanes, mistakes
        self._rows: RowList[Lane] = RowList(_row, lambda lane: lane.name, id="body")
        self._rows.styles.height = min(len(lanes), _ROWS)
        self._about = Document(self._describe)
        self._about.styles.height = _ABOUT_LINES

    def body(self) -> ComposeResult:
        yield self._rows

    def foot(self) -> ComposeResult:
        yield self._about

    def on_mount(self) -> None:
        self._rows.show(self._lanes)
        self.complain("\n".join(f"Left out: {mistake}" for mistake in self._mistakes))

    def _describe(self, width: int) -> list[Line]:
        lane = self._rows.selected or self._lanes[0]
        return [BLANK, *wrap(lane.description, width, "muted", most=_ABOUT_LINES - 1)]

    def hints(self) -> Sequence[Hint]:
        return [Hint("down up", "choose"), Hint("open", "next", "enter"), Hint("close", "cancel")]

    def performers(self) -> Sequence[object]:
        return (self, self._rows)

    def special_key(self, key: str) -> Handler | None:
        return partial(self.attempt, self._choose) if key == "enter" else None

    def on_row_list_moved(self) -> None:
        self._about.rewrite()

    def on_row_list_chosen(self) -> None:
        self.app.start(partial(self.attempt, self._choose))

    async def _choose(self) -> None:
        app, lane = self.app, self._lanes[self._rows.cursor]
        following = _form(app, lane, {}) if lane.inputs else await _preview(app, lane, {})
        self.leave()
        await app.push_screen(following)


def _row(lane: Lane, width: int) -> Line:
    marks = [f"↻ {catalog.cadence(lane)}"] if lane.is_preset else []
    marks += [] if lane.origin == "built-in" else [lane.origin]
    name = fit(((lane.name, "bold"),), _NAME_WIDTH - 1)
    return spread((*name, (f" {lane.title}", "")), ((" · ".join(marks), "muted"),), width)


def _form(app: BaseApp, lane: Lane, typed: Mapping[str, str]) -> Form:
    async def save(answers: Answers) -> Dialog:
        for field in lane.inputs:
            given = answers[field.name]
            if not given and field.default is None:
                raise FieldMistake(field.name, f"{field.name} is required.")
            try:
                catalog.outline(lane, {field.name: given})
            except Refusal as refusal:
                raise FieldMistake(field.name, refusal) from None
        return await _preview(app, lane, answers)

    fields = [_field(each, typed.get(each.name)) for each in lane.inputs]
    return Form(lane.title, fields, save, about=lane.description, verb="preview")


def _field(each: records.Field, typed: str | None) -> Field:
    """An input's form field. Its default is a hint, so that typing does not append to it."""
    default = "" if "{{" in (each.default or "") else each.default or ""
    about = each.help[:1].lower() + each.help[1:] if each.help[1:2].islower() else each.help
    return Field(
        each.name,
        each.name.replace("_", " ").capitalize(),
        typed or (default if each.choices else ""),
        f"{default} · {about}" if default else about,
        choices=each.choices,
    )


async def _preview(app: BaseApp, lane: Lane, typed: Mapping[str, str]) -> Dialog:
    started = await app.link.apart(lambda session: session.lanes.start(lane, typed, preview=True))
    return LanePreview(lane, typed, started)


class LanePreview(Reader):
    """Approving it also allows the commands that it shows."""

    GROUPS = (DIALOG, MOVING, GATE)

    def __init__(self, lane: Lane, typed: Mapping[str, str], started: Started) -> None:
        classes = "wide attention" if started.allow_code else "wide"
        super().__init__(lane.title, lambda width: list(_lines(started, width)), classes=classes)
        self._lane, self._typed, self._code = lane, typed, started.allow_code

    def hints(self) -> Sequence[Hint]:
        back = [Hint("reject", "back")] if self._lane.inputs else []
        return [Hint("approve", "start"), *back, Hint("down up", "scroll"), Hint("close", "cancel")]

    async def do_approve(self) -> None:
        await self.attempt(self._start)

    async def _start(self) -> None:
        app = self.app
        # On its own connection, since it may wait for GitHub.
        start = app.link.apart(lambda s: s.lanes.start(self._lane, self._typed, allow=self._code))
        started = await app.written(start)
        self.leave()
        cards = plural(len(started.progress.open_todos), "card")
        app.say(f"{'Started' if started.is_new else 'Already started'} {self._lane.name}: {cards}")

    async def do_reject(self) -> None:
        app = self.app
        self.leave()
        if self._lane.inputs:
            await app.push_screen(_form(app, self._lane, self._typed))


def _lines(started: Started, width: int) -> Iterator[Line]:
    progress = started.progress
    if not started.is_new:
        yield from wrap("This is under way already, with the same inputs.\n", width, "gate")
    if started.read:
        yield from wrap(f"Read: {started.read}\n", width, "muted")
    if started.commands:
        yield heading("Commands that it runs", width)
        if started.allow_code:
            yield from wrap("An agent could have written this file. Read them.", width, "gate")
        for command in started.commands:
            yield from hanging((("$ ", "muted"),), wrap(command, width - 2))
        yield BLANK
    yield heading("Cards", width)
    for card in progress.cards:
        yield from _card_lines(card, width)
        if progress.schedule:
            yield from hanging((("  ", ""),), markdown(card.description, width - 2))
    if progress.schedule:
        yield from wrap(f"↻ A monitor repeats this every {progress.every}", width, "bold")


def _card_lines(card: StepOutline, width: int) -> Iterator[Line]:
    yield from hanging((("● ", "ready"),), wrap(card.title, width - 2, "bold"))
    for label, text in card.details:
        lead = fit(((f"  {label}", "muted"),), _LABEL_WIDTH + 2)
        tone = "gate" if label == "gate" else ""
        yield from hanging(lead, wrap(text, width - _LABEL_WIDTH - 2, tone, most=3))
