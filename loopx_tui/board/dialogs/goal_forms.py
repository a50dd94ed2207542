"""The forms for starting a goal and for its objective, scope, check and budget."""

from collections.abc import Callable

from loopx_kernel import Conflict, Goal, Project
from loopx_kernel.core.model.times import iso, parse_duration, parse_time
from loopx_tui import projects
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs import place
from loopx_tui.board.dialogs.form import Answers, Field, Form, changed_meanwhile
from loopx_tui.board.link import in_background
from loopx_tui.opening import connect_project
from loopx_tui.services import typed
from loopx_tui.services.drawing.lines import from_home


def _parsers(now: float) -> dict[str, Callable[[str], object]]:
    return {
        "objective": str,
        "write_scope": typed.items,
        "check_command": typed.optional(str),
        "check_seconds": parse_duration,
        "notify_command": typed.optional(str),
        "lease_seconds": parse_duration,
        "stuck_limit": typed.number,
        "slots": typed.number,
        "window_seconds": parse_duration,
        "compute": typed.number,
        "max_tokens": typed.optional(typed.number),
        "max_cost": typed.optional(typed.number),
        "max_turns": typed.optional(typed.number),
        "deadline": typed.optional(lambda text: parse_time(text, now)),
    }


_OBJECTIVE = Field("objective", "Objective", hint="what is to be true when the work is over")
_SCOPE = Field("write_scope", "Scope", hint="anywhere; or paths that agents may write: src/**")
_CHECK = Field("check_command", "Check", hint="none; or a command that proves work: make test")


async def new_goal(app: BaseApp) -> None:
    async def save(answers: Answers) -> None:
        values = answers.parsed(_parsers(app.now()))
        objective = values.pop("objective", "")
        started: list[Goal] = []

        def start(project: Project) -> None:
            started.append(project.as_owner().goals.start(objective, **values))

        def connect() -> tuple[str, str]:
            # Create the store and the goal together, so that a refused goal leaves no store behind.
            with connect_project(app.link.workdir, app.now, start) as project:
                if not started:
                    start(project)
                projects.remember(project.root)
                return project.root, project.workdir

        root, workdir = await in_background(connect)
        await app.open_goal(root, started[0].id, workdir)

    fields = [_OBJECTIVE, _CHECK, _SCOPE, Field("slots", "Turns a day", "100")]
    about = f"Agents work towards it, card by card, in {from_home(app.link.root)}."
    if not app.link.goal_id:
        about += "\nTo see a board at work first, quit and run: loopx demo"
    await app.push_screen(Form("Start a goal", fields, save, about=about, verb="start"))


async def _configure(app: BaseApp, goal: Goal, what: str, fields: list[Field]) -> None:
    async def save(answers: Answers) -> None:
        nonlocal goal
        values = answers.parsed(_parsers(app.now()))
        if "where" in answers:
            values |= place.settings(goal, answers)
        if not values:
            return
        try:
            await app.write(
                lambda session: session.goals.configure(expected_version=goal.version, **values),
                f"Edited the {what}",
            )
        except Conflict as conflict:
            if conflict.code != "stale_edit":
                raise
            goal = await app.link.read(lambda session: session.views.goal())
            raise changed_meanwhile("The goal") from None

    await app.push_screen(Form(f"Edit the {what}", fields, save))


async def edit_goal(app: BaseApp) -> None:
    goal = await app.link.read(lambda session: session.views.goal())
    fields = [
        _OBJECTIVE._replace(value=goal.objective, long=True),
        _SCOPE._replace(value=typed.listed(goal.write_scope)),
        _CHECK._replace(value=goal.check_command or ""),
        *place.fields(goal, may_drop_branch=True),
        Field("check_seconds", "Check time", typed.duration(goal.check_seconds)),
        Field("lease_seconds", "Lease", typed.duration(goal.lease_seconds)),
        Field("stuck_limit", "Stuck after", str(goal.stuck_limit), "turns"),
        Field(
            "notify_command", "Notify", goal.notify_command or "", "none; runs when you are needed"
        ),
    ]
    await _configure(app, goal, "goal", fields)


async def edit_budget(app: BaseApp) -> None:
    decision = await app.link.read(lambda session: session.views.decision())
    budget = decision.quota.budget

    def cap(name: str, label: str, value: object, example: str) -> Field:
        shown = "" if value is None else str(value).removesuffix(".0")
        return Field(name, label, shown, f"none; or like {example}")

    fields = [
        Field("slots", "Turns", str(budget.slots), "0 allows nothing"),
        Field("window_seconds", "In every", typed.duration(budget.window_seconds), "24h"),
        Field("compute", "Share of them", f"{budget.compute:g}", "0 to 1"),
        cap("max_cost", "Cost cap", budget.max_cost, "$25"),
        cap("max_tokens", "Token cap", budget.max_tokens, "2,000,000"),
        cap("max_turns", "Turn cap", budget.max_turns, "500"),
        cap("deadline", "Deadline", budget.deadline and iso(budget.deadline), "2027-03-01 or 2d"),
    ]
    await _configure(app, decision.goal, "budget", fields)
