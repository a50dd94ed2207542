"""The form that starts a run: of what, where, and on which engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from loopx_kernel import Goal, Session, Todo
from loopx_kernel.capabilities.runs.records import Run, RunSettings
from loopx_kernel.system import require_runner
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.card_actions import named
from loopx_tui.board.dialogs import place
from loopx_tui.board.dialogs.form import Answers, Field, FieldMistake, Form
from loopx_tui.runner.engines import ENGINES, OFFLINE, no_sandbox, open_network, usable
from loopx_tui.runner.locks import daemon_is_serving
from loopx_tui.services import queueing, typed
from loopx_tui.services.drawing import titles

_EVERY_TODO, _TASK = "every todo", "a new task"


class _Facts(NamedTuple):
    goal: Goal
    todos: list[Todo]
    last: RunSettings | None


def _facts(session: Session, numbers: Sequence[int]) -> _Facts:
    latest = max((row.run for row in session.run_views.rows()), default=None)
    todos = filter(queueing.is_runnable, map(session.views.todo, numbers))
    return _Facts(session.views.goal(), list(todos), latest and latest.settings)


def _takes_command(answers: Answers) -> bool:
    return ENGINES[answers["engine"]].takes_command


def _engine_fields(base: RunSettings) -> list[Field]:
    offered = [n for n, engine in ENGINES.items() if n == base.engine or engine.is_installed()]
    model = Field("model", "Model", base.model or "", "the engine's own")
    return [
        Field("engine", "Engine", base.engine, choices=offered),
        model._replace(when=lambda answers: ENGINES[answers["engine"]].takes_model),
        Field(
            "worker", "Worker", base.worker or "", "the command that builds", when=_takes_command
        ),
        Field(
            "critic", "Critic", base.critic or "", "the command that grades", when=_takes_command
        ),
        Field("max_cycles", "Tries", str(base.max_cycles), "on a todo, before it comes to you"),
        Field(
            "polish",
            "Polish",
            "yes" if base.polish else "no",
            hint="improve on a pass while tries last",
            choices=("no", "yes"),
        ),
    ]


def _engines(base: RunSettings, answers: Answers) -> RunSettings:
    """The last run's critic stays, unless the worker's engine or model is changed."""
    engine, model = answers["engine"], answers["model"] or None
    if (engine, model) == (base.engine, base.model):
        return base
    return base._replace(engine=engine, critic_engine=engine, model=model, critic_model=model)


def _settings(base: RunSettings, answers: Answers) -> RunSettings:
    base = _engines(base, answers)
    if _takes_command(answers):
        base = base._replace(worker=answers["worker"] or None, critic=answers["critic"] or None)
    return base._replace(
        **answers.parsed({"max_cycles": typed.number}),
        polish=answers["polish"] == "yes",
        worker=base.worker if ENGINES[base.engine].takes_command else None,
        critic=base.critic if ENGINES[base.critic_engine].takes_command else None,
    )


def _queue(
    session: Session, order: queueing.Order, settings: RunSettings, where: dict[str, Any]
) -> Run:
    settings = usable(settings)
    if "setup_command" in where and where["setup_command"] is None:  # An `Order` cannot clear it.
        session.goals.configure(setup_command=None)
    given = {name.removesuffix("_command"): value for name, value in where.items()}
    run = queueing.queue(session, order._replace(**given), settings)
    if not daemon_is_serving():
        from loopx_tui.runner.daemon import start_in_background

        start_in_background()
    return run


async def start_run(app: BaseApp, numbers: Sequence[int] = ()) -> None:
    """Open the run form for these cards, filled in with the last run's settings."""
    require_runner("A run")
    goal, todos, last = await app.link.read(lambda session: _facts(session, numbers))
    default = next((name for name in OFFLINE if ENGINES[name].is_installed()), OFFLINE[0])
    base = last or RunSettings(default, default)
    chosen = tuple(todo.number for todo in todos)
    works = [*([named(chosen)] if chosen else []), _EVERY_TODO, _TASK]
    task = Field("task", "Task", hint="what is to be done", long=True)
    fields = [
        Field("work", "Run", choices=works),
        task._replace(when=lambda answers: answers["work"] == _TASK),
        *place.fields(goal, may_drop_branch=False),
        *_engine_fields(base),
    ]

    def about(answers: Answers) -> str:
        engines = _engines(base, answers)
        return " ".join((place.in_words(goal, answers), no_sandbox(engines), open_network(engines)))

    async def save(answers: Answers) -> None:
        work = answers["work"]
        if work == _TASK and not answers["task"]:
            raise FieldMistake("task", "Say what is to be done.")
        cards = () if work in (_EVERY_TODO, _TASK) else chosen
        order = queueing.Order(answers["task"] or None, todos=cards)
        settings, where = _settings(base, answers), place.settings(goal, answers)
        run = await app.write(lambda session: _queue(session, order, settings, where))
        app.say(f"Queued {run.name}. It goes on after you quit.")

    def title(answers: Answers) -> str:
        if len(todos) != 1 or answers["work"] in (_EVERY_TODO, _TASK):
            return "Start a run"
        return f"Run {todos[0].name} {titles.plain(todos[0].title)}"

    await app.push_screen(Form(title, fields, save, about=about, verb="start"))
