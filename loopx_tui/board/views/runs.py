"""The queue of runs, how each cycle went, and what the worker or critic is doing now."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from loopx_kernel import Session
from loopx_kernel.capabilities.runs.records import Cycle, Run
from loopx_kernel.capabilities.runs.views import RunRow
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import span
from loopx_tui.board.actions import MOVING, RUNS
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.dialogs.base import Confirm
from loopx_tui.board.evidence_lines import printed
from loopx_tui.board.lines import BLANK, Line, fit, heading, spread, wrap
from loopx_tui.board.live import Hint
from loopx_tui.board.transcript import TranscriptPane
from loopx_tui.board.views.table import Cell, TableView, cost_of, symbol, tokens_of
from loopx_tui.runner.engines import no_sandbox
from loopx_tui.runner.locks import daemon_is_serving, runner_state
from loopx_tui.runner.transcripts import transcript_path
from loopx_tui.services import run_phrases
from loopx_tui.services.spending import spend_text

_BAR_WIDTH = 14
_NARROW_BAR_WIDTH = 6
_CYCLES_SHOWN = 4
_ROOMY_HEIGHT = 18
_STATES = {
    "running": ("●", "running"),
    "queued": ("○", "ready"),
    "waiting": ("◌", "waiting"),
    "finished": ("✓", "good"),
    "stopped": ("‖", "gate"),
    "failed": ("✗", "bad"),
    "suspended": ("‖", "waiting"),
    "crashed": ("!", "bad"),
}
_UNSERVED = "No daemon is serving this run. Start one with: loopx daemon"
_EMPTY = (
    "No runs yet.\n\n"
    "In a run, a fresh worker builds each todo and a fresh critic grades it, under the goal's "
    "budget. Start one with the key below, or with: loopx run"
)


class Snapshot(NamedTuple):
    rows: list[RunRow]
    cycles: list[Cycle]
    """The latest ones of the selected run."""
    servers: tuple[dict[int, str], bool]
    """The state of each run's runner, and whether a daemon is serving."""


def _servers(root: str, rows: list[RunRow]) -> tuple[dict[int, str], bool]:
    return {run.id: runner_state(root, run) for run, _ in rows}, daemon_is_serving()


def _snapshot(chosen: Run | None, session: Session) -> Snapshot:
    rows = session.run_views.rows()
    run = chosen or (rows[0].run if rows else None)
    cycles = session.run_views.detail(run.id, _CYCLES_SHOWN).cycles if run else []
    return Snapshot(rows, cycles, _servers(session.project.root, rows))


def _bar(width: int, row: RunRow) -> Line:
    looks = [run_phrases.RESULTS[result] for result in row.results[-width:]]
    return tuple((look.mark, f"bold reverse {look.tone}") for look in looks)


def _engines(row: RunRow) -> Line:
    names = dict.fromkeys((row.run.settings.engine, row.run.settings.critic_engine))
    return ((", ".join(names), "muted"),)


class RunsView(TableView[RunRow]):
    GROUPS = (MOVING, RUNS)

    def __init__(self) -> None:
        cells: list[Cell[RunRow]] = [
            Cell("RUN", 7, lambda row: ((row.run.name, "bold"),), shown_from=56),
            Cell("STATE", 12, self._state, shown_from=60),
            Cell("", 1, lambda row: symbol(self._state(row)[0]), shown_below=60),
            Cell("WORK", 0, lambda row: ((row.run.title, ""),)),
            Cell("ENGINE", 14, _engines, shown_from=110),
            Cell("CYCLES", _BAR_WIDTH, partial(_bar, _BAR_WIDTH), shown_from=90),
            Cell("CYCLES", _NARROW_BAR_WIDTH, partial(_bar, _NARROW_BAR_WIDTH), shown_below=90),
            Cell("TIME", 7, self._elapsed, right=True, shown_from=64),
            Cell("TOKENS", 10, lambda row: tokens_of(row.run), right=True, shown_from=90),
            Cell("COST", 7, lambda row: cost_of(row.run), True, 72),
        ]
        super().__init__(cells, lambda row: row.run.id, _EMPTY)
        self._snapshot = Snapshot([], [], ({}, False))
        self._about = Canvas(self._paint_about)
        self.pane = TranscriptPane(brief=True)
        self.rows.styles.max_height = "35%"
        self._about.styles.padding = self.pane.styles.padding = (0, 2)
        self.pane.styles.height = "1fr"

    def compose(self) -> ComposeResult:
        yield from (self.rows, self._about, self.pane)

    @property
    def _selected(self) -> Run | None:
        return self.rows.selected.run if self.rows.selected else None

    def _state(self, row: RunRow) -> Line:
        state = run_phrases.state_of(row.run, self._snapshot.servers[0].get(row.run.id, "running"))
        mark, tone = _STATES.get(state, ("–", "muted"))
        return ((f"{mark} {state}", tone),)

    def _elapsed(self, row: RunRow) -> Line:
        return ((span(row.run.elapsed(self.app.now())), ""),) if row.run.started_at else BLANK

    def _remarks(self, run: Run) -> list[tuple[str, str]]:
        runners, has_daemon = self._snapshot.servers
        is_unserved = run_phrases.is_unserved(run, runners.get(run.id, "running"), has_daemon)
        remarks = [
            (_UNSERVED if is_unserved else "", "gate"),
            (run.reason, "bad" if run.state == "failed" else ""),
            (no_sandbox(run.settings), "muted"),
        ]
        return [(text, tone) for text, tone in remarks if text]

    def _cycles(self, run: Run) -> list[Cycle]:
        return [cycle for cycle in self._snapshot.cycles if cycle.run == run.id]

    def _paint_about(self, width: int, height: int) -> list[Line]:
        run = self._selected
        if run is None:
            return []
        lines = [heading(f"{run.name} · {run_phrases.engines(run.settings)}", width)]
        for text, tone in self._remarks(run):
            lines += wrap(text, width, tone, most=2)
        lines += printed(run.output, width, most=2)
        cycles = [self._cycle_line(run, cycle, width) for cycle in self._cycles(run)]
        gap = [BLANK] if self.size.height >= _ROOMY_HEIGHT else []
        return [*lines, *cycles, *gap, heading("TRANSCRIPT", width)] if cycles else lines

    def _cycle_line(self, run: Run, cycle: Cycle, width: int) -> Line:
        look = run_phrases.RESULTS[cycle.result]
        left = (
            *fit([(f"{look.mark} {look.label}", look.tone)], 16),
            (f"#{cycle.todo} {cycle.number}/{run.settings.max_cycles}  ", "muted"),
            (summary(run_phrases.gist(cycle) or cycle.title, 400), ""),
        )
        took = span((cycle.ended_at or self.app.now()) - cycle.started_at)
        spent = f"{spend_text(cycle)}  " if width >= 90 else ""
        return spread(left, [(f" {spent}{took}", "muted")], width)

    def reader(self) -> Callable[[Session], Snapshot]:
        return partial(_snapshot, self._selected if self.rows.cursor else None)

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.rows.show(snapshot.rows, follow_top=True)
        self._show_selected()
        self.redraw_hints()

    def _show_selected(self) -> None:
        run, rows = self._selected, len(self._snapshot.rows)
        cycles = self._cycles(run) if run else []
        self.rows.styles.height = rows + 2 if rows else "1fr"
        self._about.styles.height = len(self._paint_about(max(self.size.width - 4, 20), 0))
        self._about.redraw()
        self.pane.open(transcript_path(self.app.link.root, cycles[-1].id) if cycles else None)

    def on_resize(self) -> None:
        self._show_selected()

    def on_row_list_moved(self) -> None:
        self.app.reload()

    def tick(self) -> None:
        # A runner can die, and a daemon start, with no write to show it.
        if (rows := self._snapshot.rows) and self._snapshot.servers != _servers(
            self.app.link.root, rows
        ):
            self.app.reload()
        for part in (self.rows, self._about, self.pane):
            part.redraw()

    async def do_open(self) -> None:
        from loopx_tui.board.dialogs.run import RunReader

        if self._selected and self._selected.cycles:
            await self.app.push_screen(RunReader(self._selected))

    async def do_start_run(self) -> None:
        from loopx_tui.board.dialogs.run import start_form

        latest = max((row.run for row in self._snapshot.rows), default=None)
        await self.app.push_screen(start_form(self.app, latest and latest.settings))

    async def do_cancel_run(self) -> None:
        run = self._selected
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

        question = f"Cancel {run.name}? Its processes end at once, and its files stay as they are."
        await self.app.push_screen(Confirm("Cancel the run", question, "cancel it", go_ahead))

    def chosen(self) -> list[int]:
        cycles = self._cycles(self._selected) if self._selected else []
        return [cycle.todo for cycle in cycles[-1:]]

    def hints(self) -> Sequence[Hint]:
        on_a_run = [Hint("cancel_run"), Hint("open", "transcript")] if self._selected else []
        return [Hint("start_run"), *on_a_run]
