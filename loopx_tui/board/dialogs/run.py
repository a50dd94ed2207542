"""Starting a run, and reading one through."""

from collections.abc import Sequence

from textual.app import ComposeResult

from loopx_kernel import Session
from loopx_kernel.capabilities.runs.records import Cycle, Run, RunSettings
from loopx_tui.board.actions import DIALOG, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Dialog
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.board.live import Hint
from loopx_tui.board.transcript import TranscriptPane
from loopx_tui.runner.daemon import start_in_background
from loopx_tui.runner.engines import ENGINES, SANDBOXED, no_sandbox, usable
from loopx_tui.runner.locks import daemon_is_serving
from loopx_tui.runner.transcripts import transcript_path
from loopx_tui.services import queueing, run_phrases, typed

_ABOUT = (
    "A fresh worker builds and a fresh critic grades, until the todos are done. The run goes on "
    f"after you quit. {' and '.join(n for n in ENGINES if n not in SANDBOXED)} have no sandbox."
)


def start_form(app: BaseApp, last: RunSettings | None) -> Form:
    """It starts from the settings of the last run, and keeps those that it has no field for."""
    installed = [name for name in SANDBOXED if ENGINES[name].is_installed()]
    default = (installed or SANDBOXED)[0]
    base = last or RunSettings(default, default)
    fields = [
        Field("task", "Task", hint="one job; leave it empty to run the goal's todos", long=True),
        Field("engine", "Engine", base.engine, choices=tuple(ENGINES)),
        Field("model", "Model", base.model or "", "the engine's own"),
        Field("max_cycles", "Cycles", str(base.max_cycles), "on a todo, before it comes to you"),
        Field("polish", "Polish", "yes" if base.polish else "no", choices=("no", "yes")),
        Field("worker", "Worker", base.worker or "", "a shell command, for the command engine"),
        Field("critic", "Critic", base.critic or "", "a shell command, for the command engine"),
    ]

    async def save(answers: Answers) -> None:
        settings = _settings(base, answers)
        run = await app.write(lambda session: _queue(session, answers["task"], settings))
        app.say(f"Queued {run.name}. {no_sandbox(settings)}")

    return Form("Start a run", fields, save, about=_ABOUT, verb="start")


def _settings(base: RunSettings, answers: Answers) -> RunSettings:
    engine, model = answers["engine"], answers["model"] or None
    if (engine, model) != (base.engine, base.model):
        base = base._replace(engine=engine, critic_engine=engine, model=model, critic_model=model)
    return base._replace(
        **answers.parsed({"max_cycles": typed.number}),
        polish=answers["polish"] == "yes",
        worker=answers["worker"] or None if ENGINES[base.engine].takes_command else None,
        critic=answers["critic"] or None if ENGINES[base.critic_engine].takes_command else None,
    )


def _queue(session: Session, task: str, settings: RunSettings) -> Run:
    run = queueing.queue(session, queueing.Order(task or None), usable(settings))
    if not daemon_is_serving():
        start_in_background()
    return run


class RunReader(Dialog):
    """The whole transcript of each cycle of a run. It follows the latest until you turn back."""

    GROUPS = (DIALOG, MOVING)

    def __init__(self, run: Run) -> None:
        super().__init__(run.name, classes="widest")
        self._run = run
        self._cycles: list[Cycle] = []
        self._chosen: int | None = None
        self.pane = TranscriptPane(id="body")
        self.pane.styles.height = "100vh"

    def body(self) -> ComposeResult:
        yield self.pane

    def on_mount(self) -> None:
        self.app.reload()

    def read(self, session: Session) -> list[Cycle]:
        return session.run_views.detail(self._run.id, 200).cycles

    def show(self, cycles: list[Cycle]) -> None:
        self._cycles = cycles
        self._turn(0)

    def tick(self) -> None:
        self.pane.redraw()

    def _turn(self, step: int) -> None:
        if not self._cycles:
            return
        last = len(self._cycles) - 1
        place = next((n for n, c in enumerate(self._cycles) if c.id == self._chosen), last)
        cycle = self._cycles[max(0, min(place + step, last))]
        if step:
            self._chosen = None if cycle is self._cycles[-1] else cycle.id
        label = run_phrases.RESULTS[cycle.result].label
        self.retitle(f"{self._run.name} · #{cycle.todo} cycle {cycle.number} · {label}")
        self.pane.open(transcript_path(self.app.link.root, cycle.id))

    def do_left(self) -> None:
        self._turn(-1)

    def do_right(self) -> None:
        self._turn(1)

    def hints(self) -> Sequence[Hint]:
        return [Hint("down up", "scroll"), Hint("left right", "other cycles"), Hint("close")]

    def performers(self) -> Sequence[object]:
        return (self, self.pane)
