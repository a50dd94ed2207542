"""Making, listing and restoring backups."""

import os

from loopx_kernel.backups import Backups
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import iso, span
from loopx_tui import projects
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.opening import backup_folder, project_at


def _backups(call: Call) -> Backups:
    """Find the backups and make their project the call's, even if its store is gone."""
    backups = Backups.of(call.directory, backup_folder())
    call.project = project_at(backups.project.root, backups.project.workdir)
    return backups


@command("backup", "Back the project up now", "loopx backup")
def backup(call: Call) -> Reply:
    """LoopX also makes backups automatically as work goes on, and before it upgrades the
    project's database.
    """
    made = Backups(call.project, backup_folder()).make(actor=call.session().actor)
    return Reply({"path": made.path, "made_at": iso(made.made_at)}, [f"Backed up to {made.path}"])


@command("backup list", "List the project's backups, latest first", "loopx backup list")
def list_backups(call: Call) -> Reply:
    backups = _backups(call)
    every = backups.every()
    listed, rows = [], []
    for each in every:
        contents = backups.contents(each)
        keys = {"path": each.path, "made_at": iso(each.made_at), "reason": each.reason}
        listed.append(
            keys | {"readable": bool(contents)} | (contents._asdict() if contents else {})
        )
        holds = contents and f"{plural(contents.goals, 'goal')}, {plural(contents.todos, 'card')}"
        age = f"{span(call.project.now - each.made_at)} ago"
        rows.append([os.path.basename(each.path), age, holds or styled("unreadable", "red")])
    folder = os.path.dirname(every[0].path) if every else backups.folder
    ending = f"In {folder}" if rows else f"There is no backup of {call.project.root}."
    earlier = [each.path for each in backups.of_earlier_projects()]
    notes = [ending, *(f"Of another project that was at this path: {path}" for path in earlier)]
    return Reply(
        {"folder": folder, "backups": listed, "earlier_projects": earlier},
        [*table(rows), *(styled(note, "dim") for note in notes)],
    )


@command(
    "restore",
    "Restore the project's goals and todos from a backup (owner only)",
    "loopx restore",
    option("backup", "BACKUP", "a name from `loopx backup list`, or a path", nargs="?"),
    switch("--replace", "restore even if the current database is undamaged; it is backed up first"),
)
def restore(call: Call) -> Reply:
    """By default it uses the latest undamaged backup. Whatever it replaces is kept. The
    project comes back paused, until you run `loopx resume`.
    """
    backups = _backups(call)
    with backups.project:
        actor = call.session().actor
        restored = backups.restore(call.args.backup, actor=actor, replace=call.args.replace)
    projects.remember(call.project.root)
    lines: list[Line] = [f"Skipped {path}: it is damaged." for path in restored.passed_over]
    goals = call.project.as_owner().views.goals()
    cards = sum(sum(call.project.as_owner(goal.id).views.counts().values()) for goal in goals)
    lines.append(
        f"Restored {plural(len(goals), 'goal')} and {plural(cards, 'card')} from {restored.source}"
    )
    if restored.set_aside:
        lines.append(f"What was there is now {restored.set_aside}")
    if restored.paused_goals:
        lines.append(
            "Every open goal is paused, in case there was work or spend after that backup. "
            "Look it over, then run `loopx resume`."
        )
    return Reply({"project": call.project.root, **restored._asdict()}, lines)
