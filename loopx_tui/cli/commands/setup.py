"""Connecting a folder and starting a goal."""

import os
import re
import time
from typing import Any

from loopx_kernel import Goal, NotFound, Session, StoreUnavailable
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.settings import validated
from loopx_kernel.core.model.text import plural, summary
from loopx_tui import projects
from loopx_tui.cli import output
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, Reply, command, option, repeated, switch
from loopx_tui.cli.commands.configure import SETTINGS, settings_from
from loopx_tui.cli.commands.goals import awaiting_approval
from loopx_tui.cli.layout import Line, styled
from loopx_tui.exchange.loopx_state import connect_project
from loopx_tui.services import typed
from loopx_tui.services.json_shapes import Json

_PREVIEWS = {
    "kept-existing": "Would reuse the project's state.",
    "created": "Would create .loopx/state.db.",
    "imported": "Would import LoopX's state.",
    "replaced": "Would replace the missing store with a new one.",
}


def _state_action(call: Call) -> str:
    """What connecting will do."""
    try:
        call.project.close()
    except NotFound as absence:
        if absence.code == "no_such_folder":
            raise
        return "imported" if absence.code == "loopx_state" else "created"
    except StoreUnavailable:
        # A new store forgets the pause and the spend, so making one is the owner's choice.
        if call.agent_id is not None:
            raise
        return "replaced"
    return "kept-existing"


def _connect(call: Call, state_action: str) -> tuple[Json, list[Line]]:
    """Open or create the call's project. Returns the JSON keys and lines that report it."""
    call.project, report = connect_project(
        call.directory, runtime_root=vars(call.args).get("runtime_root"), agent_id=call.agent_id
    )
    projects.remember(call.project.root)
    if state_action == "replaced":
        return {}, [
            (
                "The project's database was missing, so an empty one was created. To get the "
                "old one back, run `loopx restore --replace`."
            )
        ]
    return (report.data, [*report.lines]) if report else ({}, [])


def _existing(session: Session, goal_id: str | None, objective: str | None) -> Goal | None:
    for goal in session.views.goals():
        if goal.id == goal_id or (goal_id is None and goal.is_open and goal.objective == objective):
            return goal
    return None


@command(
    "connect",
    "Make this folder a LoopX project, or import one from the original LoopX",
    "loopx connect --goal-id ledger --objective 'Ship CSV export'",
    option("--objective", "TEXT", "also start a goal with this objective, unless the goal exists"),
    repeated("--write-scope", "GLOB", "paths that agents may change in that goal"),
    option("--runtime-root", "DIR", "the original LoopX's runtime folder, if it has moved"),
    DRY_RUN,
)
def connect(call: Call) -> Reply:
    args = call.args
    objective = None if args.objective is None else inputs.short_text(args.objective, "objective")
    state_action = _state_action(call)
    if args.dry_run:
        return Reply({"dry_run": True, "state_action": state_action}, [_PREVIEWS[state_action]])
    if call.goal_id and objective is None and state_action == "created":
        raise UsageError("a new goal needs an --objective")
    imported, lines = _connect(call, state_action)
    project, session = call.project, call.session()
    with project.writing():
        goal = _existing(session, call.goal_id, objective)
        is_new = goal is None and objective is not None
        if goal is None and objective is not None:
            default_id = None if session.views.goals() else _folder_goal_id(project.root)
            goal = session.goals.start(
                objective, call.goal_id or default_id, write_scope=args.write_scope
            )
        goals = [goal] if goal else [g for g in session.views.goals() if g.status != "archived"]
    if call.goal_id and goal is None:
        message = f"There is no goal {call.goal_id}."
        raise NotFound("unknown_goal", message, "Give it an --objective.", call.goal_id)
    data = {
        "goal_id": goals[0].id if len(goals) == 1 else None,
        "project": project.root,
        "database": project.db.path,
        "state_file": project.db.path,
        "registry": os.path.join(project.state_folder, "registry.json"),
        "state_action": "created" if is_new else state_action,
        "registry_goal_action": "created" if is_new else "kept-existing",
    }
    lines.append(f"Connected: {project.db.path}")
    lines += [f"Goal {goal.id}: {summary(goal.objective)}" for goal in goals[:10]]
    if goal and not is_new and (objective not in (None, goal.objective) or args.write_scope):
        lines.append("It was kept as it is; `loopx configure-goal` changes it.")
    if not goals:
        lines.append("Next: loopx start-goal --goal-text 'What you want done'")
    return Reply(data | imported, lines)


def _folder_goal_id(root: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", os.path.basename(root).lower()).strip("-")[:60]
    return f"{name}-goal".lstrip("-")


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        return ""


def _interview(settings: dict[str, Any], titles: list[str]) -> None:
    """Ask for whatever the command line left out."""
    output.print_lines([styled("Press Enter to skip a question.", "dim")])
    if "write_scope" not in settings:
        globs = _ask("Where may agents write (such as src/** tests/**)? ")
        settings["write_scope"] = typed.items(globs)
    if "check_command" not in settings:
        check = _ask("Which command proves a todo done (such as make test)? ")
        settings["check_command"] = check or None
    while "slots" not in settings:
        answer = _ask("How many turns a day [100]? ") or "100"
        if answer.isdecimal():
            settings["slots"] = int(answer)
        else:
            output.print_lines(["Give a whole number, such as 40."])
    while title := _ask(f"Todo {len(titles) + 1}: "):
        titles.append(title)


@command(
    "start-goal",
    "Start a goal for agents to work towards in this folder",
    "loopx start-goal --goal-text 'Ship CSV export' --check 'make test' --todo 'Write the encoder'",
    option("--goal-text", "TEXT", "what the goal should achieve", required=True),
    switch("--guided", "on a terminal, ask for scope, check, budget and first todos"),
    repeated("--todo", "TEXT", "a first todo"),
    option("--propose-check", "CMD", "for agents: ask the owner to make this command the check"),
    *SETTINGS,
)
def start_goal(call: Call) -> Reply:
    """It creates the project's state in .loopx/ if there is none yet. Give the goal a
    --check, such as your test command, so that no todo is done until that passes.
    """
    args = call.args
    objective = inputs.short_text(args.goal_text, "objective")
    settings, titles = settings_from(args, time.time()), list(map(inputs.title, args.todo))
    validated(settings)  # Refuse bad settings before anything is created.
    proposed = (
        None if args.propose_check is None else inputs.name(args.propose_check, "proposed check")
    )
    imported, lines = _connect(call, _state_action(call))
    if args.guided and call.is_interactive and not call.is_json and call.agent_id is None:
        _interview(settings, titles)
    session = call.session()
    with call.writing():
        goal = _existing(session, call.goal_id, objective)
        is_new = goal is None or goal.objective != objective or not goal.is_open
        if goal is None or is_new:
            goal = session.goals.start(objective, call.goal_id, **settings)
        session = session.in_goal(goal.id)
        if settings and not is_new:
            session.goals.configure(**settings)
        todos = [session.todos.add(title) for title in titles]
        check = session.views.goal().check_command
        gate = session.goals.propose_check(proposed) if proposed and not check else None
    data = {"goal_id": goal.id, "created": is_new, "status": goal.status}
    data |= {"database": call.project.db.path, "todo_ids": [todo.id for todo in todos]}
    with_todos = f", with {plural(len(todos), 'todo')}" if todos else ""
    verb = "Started" if is_new else "Already started:"
    lines.append([f"{verb} goal ", styled(goal.id, "bold"), f"{with_todos}: {summary(objective)}"])
    if goal.status == "paused":
        lines.append(f"It is paused until the owner resumes it. {goal.reason}")
    if gate:
        data["gate_id"] = gate.id
        lines.append(awaiting_approval(gate))
    elif proposed:
        lines.append(f"The owner's check stays: {summary(check or '')}")
    step = "loopx turn start" if todos else "loopx todo add --text 'The first slice'"
    lines.append(styled(f"Next: `{step}`, or `loopx` for the board.", "dim"))
    return Reply(data | imported, lines)
