"""What the `run`, `runs` and `daemon` commands share: settings, signals, progress and JSON."""

import signal
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from loopx_kernel import Conflict, Project
from loopx_kernel.capabilities.runs.records import Cycle, CycleResult, Run, RunSettings
from loopx_kernel.core.model import times
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.cli.command import option, switch
from loopx_tui.cli.layout import styled
from loopx_tui.runner.engines import ENGINES, OFFLINE, default_engine, no_sandbox, usable
from loopx_tui.runner.transcripts import Progress, transcript_path
from loopx_tui.services import run_phrases
from loopx_tui.services.json_shapes import Json, cycle_keys, run_keys
from loopx_tui.services.spending import spend_text

if TYPE_CHECKING:
    from loopx_tui.runner.supervisor import Halt

_STYLES = {"good": "green", "bad": "red", "gate": "yellow", "waiting": "yellow", "muted": "dim"}

SETTINGS = (
    option("--engine", "NAME", f"{', '.join(ENGINES)}; by default {', or else '.join(OFFLINE)}"),
    option("--model", "NAME", "the worker's model; by default the engine's own"),
    option("--critic-engine", "NAME", "the critic's engine, if it differs"),
    option("--critic-model", "NAME", "the critic's model, if it differs"),
    option(
        "--max-cycles",
        "N",
        "how many cycles a todo gets before you are asked (default 3)",
        type=int,
        default=3,
    ),
    switch("--polish", "after a PASS, go on improving until the critic says SHIP"),
    option(
        "--timeout",
        "TIME",
        "the time limit for each worker and critic, such as 90s or 2h (default 45m)",
        default="45m",
    ),
)


def settings_from(
    args: Namespace, worker: str | None = None, critic: str | None = None
) -> RunSettings:
    engine = default_engine() if args.engine is None else args.engine
    critic_engine = engine if args.critic_engine is None else args.critic_engine
    critic_model = args.critic_model
    if critic_model is None and critic_engine == engine:
        critic_model = args.model
    timeout = times.parse_duration(f"{args.timeout}s" if args.timeout.isdecimal() else args.timeout)
    chosen = (engine, critic_engine, args.model, critic_model, worker, critic)
    return usable(RunSettings(*chosen, args.max_cycles, args.polish, timeout))


@contextmanager
def as_the_runner(
    project: Project, advice_if_busy: str, fleet: str | None = None
) -> Iterator[None]:
    """Hold the runner's lock, after clearing up after any runner that died."""
    from loopx_tui.runner.recovery import taking_over

    with taking_over(project, fleet) as is_mine:
        if not is_mine:
            raise busy(fleet, advice_if_busy)
        yield


def busy(fleet: str | None, advice: str) -> Conflict:
    where = f"on goal {fleet}" if fleet else "in this project"
    return Conflict("project_busy", f"A run is at work {where}.", advice)


def halt_on_signals() -> "Halt":
    from loopx_tui.runner.supervisor import Halt

    halt = Halt()

    def ask_to_stop(number: int, _: object) -> None:
        halt.reason = f"It was interrupted ({signal.Signals(number).name})."
        # A second Ctrl+C exits at once, which is safe.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, ask_to_stop)
    return halt


def progress_line(progress: Progress) -> list[str]:
    subject, text, tone, worker = progress
    clock = styled(time.strftime("%H:%M:%S ") + (worker and f"{worker} "), "dim")
    if not subject:
        return [clock, styled(f"    {summary(text, 120)}", "dim")]
    name = ("  ", _toned(subject, tone)) if tone else (styled(subject, "bold"),)
    return [clock, *name, f" {summary(text, 400)}"]


def totals(run: Run) -> str:
    parts = (plural(run.cycles, "cycle"), times.span(run.elapsed(time.time())))
    return ", ".join(filter(None, (*parts, spend_text(run))))


def run_json(run: Run, state: str) -> Json:
    return run_keys(run, state) | {"sandboxed": not no_sandbox(run.settings)}


def detail_json(root: str, run: Run, state: str, cycles: list[Cycle]) -> Json:
    listed = [cycle_keys(c) | {"transcript": transcript_path(root, c.id)} for c in cycles]
    return run_json(run, state) | {"cycle_count": run.cycles, "cycles": listed}


def result_label(result: CycleResult | None) -> str:
    look = run_phrases.RESULTS[result]
    return _toned(look.label, look.tone)


def _toned(text: str, tone: str) -> str:
    return styled(text, _STYLES.get(tone, "cyan"))
