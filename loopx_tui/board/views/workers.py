"""Who is at work on what, and under the list what the selected one is doing now."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from loopx_kernel import Agent, Session
from loopx_kernel.capabilities.board.views import Story
from loopx_kernel.capabilities.runs.records import Cycle, Run
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.model.times import span
from loopx_tui.board.actions import CARD, MOVING, RUNS
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.dialogs.base import Confirm
from loopx_tui.board.live import Hint, applicable
from loopx_tui.board.preview import brief_story
from loopx_tui.board.transcript import TranscriptPane
from loopx_tui.board.views import worker_rows
from loopx_tui.board.views.table import NAMES, Cell, TableView
from loopx_tui.board.views.worker_rows import Row
from loopx_tui.runner.engines import no_sandbox
from loopx_tui.runner.locks import daemon_is_serving, runner_state
from loopx_tui.runner.transcripts import transcript_path
from loopx_tui.services import run_phrases
from loopx_tui.services.drawing.evidence_lines import printed
from loopx_tui.services.drawing.lines import BLANK, Line, fit, heading, spread, wrap
from loopx_tui.services.drawing.story_lines import story_lines
from loopx_tui.services.spending import spend_text

_CYCLES_SHOWN = 4
_CYCLES_READ = 100
_WIDE = 96
_SHARE_OF_LIST = 0.6  # As in the stylesheet.
_HEADING_ROWS = 3
_DELAY_SECONDS = 0.04
_UNSERVED = "No daemon is serving this run. Start one with: loopx daemon"
_EMPTY = (
    "Nobody has worked on this goal yet.\n\n"
    "In a run, a fresh worker builds each todo and a fresh critic grades it. Start one with the "
    "key below. To govern the agent that you use, run: loopx install claude-code (or codex, "
    "opencode, cursor)"
)


class Snapshot(NamedTuple):
    rows: list[Row]
    about: Row | None = None
    """The row that the rest was read for."""
    cycles: Sequence[Cycle] = ()
    story: Story | None = None
    is_unserved: bool = False


def _snapshot(key: object, session: Session) -> Snapshot:
    rows = list(worker_rows.rows(session))
    row = next((row for row in rows if row.key == key), rows[0] if rows else None)
    if row is None or row.run is None:
        return Snapshot(rows, row, story=brief_story(row and row.todo, session))
    run = row.run
    cycles = session.run_views.detail(run.id, _CYCLES_READ if row.todo else _CYCLES_SHOWN).cycles
    cycles = [cycle for cycle in cycles if row.todo in (None, cycle.todo)][-_CYCLES_SHOWN:]
    runner = runner_state(session.project.root, run)
    return Snapshot(
        rows, row, cycles, None, run_phrases.is_unserved(run, runner, daemon_is_serving())
    )


def _agent_heading(agent: Agent) -> str:
    can = f"can {', '.join(agent.capabilities)}" if agent.capabilities else ""
    return " · ".join(filter(None, (agent.id, plural(agent.turns, "turn"), spend_text(agent), can)))


class WorkersView(TableView[Row]):
    def __init__(self) -> None:
        cells: list[Cell[Row]] = [
            Cell("WORKER", NAMES, lambda row: row.name),
            Cell("CARD", 0, lambda row: row.work),
            Cell("STEP", NAMES, lambda row: row.step, shown_from=56),
            Cell("LAST ACTION", 0, lambda row: row.action, shown_from=72),
            Cell("TIME", 7, self._elapsed, right=True, shown_from=60),
            Cell("COST", 7, lambda row: row.cost, right=True, shown_from=66),
        ]
        super().__init__(cells, lambda row: row.key, _EMPTY)
        self.rows.section = lambda row: row.section
        self._snapshot = Snapshot([])
        self._about = Canvas(self._paint_about, id="about")
        self._queue = Canvas(self._paint_queue, id="queue")
        self.pane = TranscriptPane(brief=True, id="transcript")

    def compose(self) -> ComposeResult:
        yield from (self.rows, self._queue, self._about, self.pane)

    def _elapsed(self, row: Row) -> Line:
        if row.since is None:
            return BLANK
        return ((span((row.until or self.app.now()) - row.since), "muted" if row.until else ""),)

    # Under the list

    def _paint_queue(self, width: int, height: int) -> list[Line]:
        return [fit(worker_rows.queue_in_brief(self._snapshot.rows), width)]

    def _show_queue(self) -> None:
        """A large fleet pushes the queue's rows out of sight, so a line sums them up."""
        places = [place for place, row in enumerate(self._snapshot.rows) if row.is_in_queue]
        room = self.size.height * _SHARE_OF_LIST - _HEADING_ROWS
        self._queue.display = bool(places) and places[-1] + 1 > room
        self._queue.redraw()

    def _paint_about(self, width: int, height: int) -> list[Line]:
        row, story = self._snapshot.about, self._snapshot.story
        if row and row.run:
            return self._about_run(row.run, width)
        if row and row.branch:
            why = wrap(row.branch.reason, width) + printed(row.branch.output, width, most=12)
            return [heading(row.branch.name, width), *why]
        lines = [heading(_agent_heading(row.agent), width)] if row and row.agent else []
        if story:
            lines = lines or [heading(story.detail.todo.name, width)]
            about, history = story_lines(story, self.app.now(), width, is_brief=True)
            lines += filter(None, (about[:1] if row and row.agent else about) + history)
        return lines

    def _about_run(self, run: Run, width: int) -> list[Line]:
        place, engines = run_phrases.place(run), run_phrases.engines(run.settings)
        lines = [
            heading(" · ".join(filter(None, (run.name, place, engines, spend_text(run)))), width)
        ]
        for text, tone in (
            (_UNSERVED if self._snapshot.is_unserved else "", "gate"),
            (run.reason, "bad" if run.state == "failed" else ""),
            (no_sandbox(run.settings), "muted"),
        ):
            lines += wrap(text, width, tone, most=2)
        lines += printed(run.output, width, most=2)
        # The cycle in progress already has a row in the list.
        ended = [cycle for cycle in self._snapshot.cycles if cycle.ended_at]
        shown = ended[-max(1, self.size.height // 8) :]
        return [*lines, *(self._cycle_line(run, cycle, width) for cycle in shown)]

    def _cycle_line(self, run: Run, cycle: Cycle, width: int) -> Line:
        look = run_phrases.RESULTS[cycle.result]
        left = (
            *fit([(f"{look.mark} {look.label}", look.tone)], 16),
            (f"#{cycle.todo} {cycle.number}/{run.settings.max_cycles}  ", "muted"),
            (summary(run_phrases.gist(cycle) or cycle.title, 400), ""),
        )
        took = span((cycle.ended_at or self.app.now()) - cycle.started_at)
        spent = f"{spend_text(cycle)}  " if width >= _WIDE else ""
        return spread(left, [(f" {spent}{took}", "muted")], width)

    # Following the store and the clock

    def reader(self) -> Callable[[Session], Snapshot]:
        row = self.rows.selected
        return partial(_snapshot, row.key if row and self.rows.cursor else None)

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.rows.show(snapshot.rows, follow_top=True)
        self._show_selected()
        self.redraw_hints()

    def _show_selected(self) -> None:
        row, cycles = self._snapshot.about, self._snapshot.cycles
        cycle = (row and row.cycle) or (cycles[-1].id if cycles else None)
        self.rows.set_class(bool(row), "previewed")
        self._show_queue()
        self.pane.display = cycle is not None
        about = len(self._paint_about(max(self.size.width - 4, 20), 0))
        self._about.styles.height = about if self.pane.display or not row else "1fr"
        self._about.redraw()
        self.pane.open(transcript_path(self.app.link.root, cycle) if cycle else None)

    def on_resize(self) -> None:
        self._show_selected()

    def on_row_list_moved(self) -> None:
        self.redraw_hints()
        self.app.start(self._follow_cursor)

    async def _follow_cursor(self) -> None:
        """Read after a short delay, so that the read does not slow the key's own frame."""
        cursor = self.rows.cursor
        await asyncio.sleep(_DELAY_SECONDS)
        if cursor == self.rows.cursor:
            self.app.reload()

    def tick(self) -> None:
        # Poll, since workers act, runners die and daemons start without a store write.
        if any(row.until is None and (row.run or row.todo) for row in self._snapshot.rows):
            self.app.reload()
        for part in (self.rows, self._about, self.pane):
            part.redraw()

    # Keys

    def groups(self) -> Sequence[str]:
        return (MOVING, CARD if self.chosen() else RUNS)

    @property
    def _run(self) -> Run | None:
        return self.rows.selected.run if self.rows.selected else None

    def chosen(self) -> list[int]:
        row = self.rows.selected
        return [row.todo] if row and row.todo else []

    async def do_open(self) -> None:
        from loopx_tui.board.dialogs.run import RunReader

        if (row := self.rows.selected) and row.run and row.run.cycles:
            await self.app.push_screen(RunReader(row.run, row.todo))
        elif row and row.todo:
            await self.open(row.todo)

    async def do_answer(self) -> None:
        from loopx_tui.board.dialogs.gate import open_gate

        row = self.rows.selected
        worked_on = self.chosen() or [cycle.todo for cycle in self._snapshot.cycles[-1:]]
        await open_gate(self.app, worked_on, row.agent.id if row and row.agent else None)

    async def do_start_run(self) -> None:
        from loopx_tui.board.dialogs.run_form import start_run

        await start_run(self.app)

    async def do_cancel_run(self) -> None:
        run = self._run
        if run is None or run.ended_at is not None:
            self.app.say("Only a run that has not ended can be cancelled.")
            return

        def cancel(session: Session) -> None:
            from loopx_tui.runner.serving import recover_if_unserved

            session.runs.cancel(run.id)
            recover_if_unserved(session.project, [run.fleet])

        async def go_ahead() -> None:
            await self.app.write(cancel)
            self.app.say(f"Cancelled {run.name}")

        question = "Its processes end at once, and its work is kept."
        await self.app.push_screen(
            Confirm(f"Cancel {run.name}?", question, "cancel the run", go_ahead)
        )

    def hints(self) -> Sequence[Hint]:
        row, run, has_card = self.rows.selected, self._run, self.chosen()
        return applicable(
            (Hint("start_run", "start a run"), not has_card),
            (Hint("cancel_run"), run and run.ended_at is None and not has_card),
            (Hint("open", "transcript"), run and run.cycles),
            (Hint("open", "open its card"), has_card and not run),
            (Hint("diff"), has_card),
            (Hint("complete", "land"), row and row.is_queued),
            (Hint("note"), has_card),
            (Hint("take_back"), has_card),
        )
