"""What is wrong with a project, and how to mend it. Looking changes nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from loopx_kernel.api import Project
from loopx_kernel.backups import Backups
from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.backups import snapshots
from loopx_kernel.capabilities.health import store as health
from loopx_kernel.capabilities.health.finding import Finding
from loopx_kernel.capabilities.monitors.records import REPORTED
from loopx_kernel.capabilities.monitors.rules import missed
from loopx_kernel.capabilities.notices import store as notices
from loopx_kernel.capabilities.reports.views import DRIVE_LOOP
from loopx_kernel.core.model.refusals import Refusal, StoreUnavailable
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import span
from loopx_kernel.core.store import failures, goals
from loopx_kernel.system.git import git
from loopx_kernel.system.location import DATABASE_FILE, REGISTRY_FILE, STATE_FOLDER
from loopx_kernel.system.survey import require_no_repository

_FIX = Remedy("repair", "Run the doctor's repair.")
_UNTRACK = Remedy("untrack_state", "Take the state folder out of git's index.")
_SERVE = Remedy("serve_monitors", "Keep the daemon running, or poll on a schedule.")
_REPORT = Remedy("report_reading", "Look, and report what you saw.")
_POLL_AGAIN = Remedy("poll_again", "Fix the cause, then poll it again.")
_MEND_NOTIFY = Remedy("mend_notify", "Fix the notify command, and keep the daemon running.")
_BACK_UP = Remedy("back_up", "Make a backup.")
_BACK_UP_AGAIN = Remedy("back_up_again", "Fix the cause, then make a backup.")
_DAY = 86_400
_MONITORS_NAMED = 5


def examine(
    project: Project, backup_folder: str | None = None, adapters: Sequence[Finding] = ()
) -> list[Finding]:
    """Run every check. `adapters` holds the application's own findings about agent hosts."""
    try:
        with project.reading():
            snapshots.require_sound(project.db.path)
        found = [_store(project), _counts(project), _projection(project), _git(project)]
        found += [*(adapters or [_turns(project)]), *_monitors(project), *_notices(project)]
    except StoreUnavailable as refusal:
        found = [unusable(refusal)]
    return found + ([_backups(project, backup_folder)] if backup_folder else [])


def unusable(refusal: Refusal) -> Finding:
    """The finding for a store that cannot be opened. Having no project yet is only a warning."""
    remedy = refusal.remedy or "Check the path and the disk."
    found = Finding("store", "error", refusal.message, remedy, refusal.subject)
    return found if isinstance(refusal, StoreUnavailable) else found._replace(level="warning")


def _store(project: Project) -> Finding:
    path = project.db.path
    if not project.db.is_writable():
        return unusable(failures.read_only(path))
    return Finding("store", "ok", f"{path} is sound ({os.path.getsize(path) / 1e6:,.1f} MB).")


def _counts(project: Project) -> Finding:
    with project.reading():
        wrong = health.miscounted(project.db)
    if wrong:
        detail = f"The stored {', '.join(wrong)} do not match a recount of the todos and turns."
        return Finding("counts", "error", detail, _FIX)
    return Finding("counts", "ok", "The stored totals match a recount of the todos and turns.")


def _projection(project: Project) -> Finding:
    with project.reading():
        expected = registry.render(project.db, project.root).encode()
    try:
        with open(os.path.join(project.state_folder, REGISTRY_FILE), "rb") as file:
            is_current = file.read(len(expected) + 1) == expected
    except OSError as error:
        detail = f"{REGISTRY_FILE} cannot be read: {error.strerror}."
        return Finding("projection", "warning", detail, _FIX)
    if is_current:
        return Finding("projection", "ok", f"{REGISTRY_FILE} matches the goals.")
    detail = f"{REGISTRY_FILE} differs from the goals. Edits to it have no effect."
    return Finding("projection", "warning", detail, _FIX)


def _git(project: Project) -> Finding:
    database = f"{STATE_FOLDER}/{DATABASE_FILE}"
    try:
        tracked = git(project.root, "ls-files", "--", database)
        ignored = git(project.root, "check-ignore", "--no-index", "--quiet", "--", database)
    except OSError:
        return Finding("git_ignore", "ok", "git is not installed.")
    if tracked.exit_code != 0:
        try:
            require_no_repository(project.root, tracked)
        except Refusal as refusal:
            return Finding("git_ignore", "error", refusal.message, refusal.hint)
        return Finding("git_ignore", "ok", "git sees no repository here.")
    if tracked.text:
        detail = f"git tracks {database}, so a checkout would overwrite it."
        return Finding("git_ignore", "error", detail, _UNTRACK, project.state_folder)
    if ignored.exit_code == 0:
        return Finding("git_ignore", "ok", f"git ignores {STATE_FOLDER}/.")
    ignore_file = os.path.join(project.state_folder, ".gitignore")
    remedy = f"Add the line `*` to {ignore_file}." if os.path.exists(ignore_file) else _FIX
    return Finding("git_ignore", "warning", f"git does not ignore {STATE_FOLDER}/.", remedy)


def _turns(project: Project) -> Finding:
    with project.reading():
        last = health.last_turn_at(project.db)
    if last is None:
        detail = "LoopX is not installed in any coding agent here, and no turn has been taken."
    else:
        detail = (
            "LoopX is not installed in any coding agent here; the last turn was "
            f"{span(project.now - last)} ago."
        )
    if last is not None and project.now - last < _DAY:
        return Finding("loop_driver", "ok", detail)
    return Finding("loop_driver", "warning", detail, DRIVE_LOOP)


def _monitors(project: Project) -> Iterator[Finding]:
    owner, now = project.as_owner(), project.now
    with project.reading():
        watching = [m for m in owner.monitors.in_active_goals() if m.due_at is not None]
        unwatched = owner.monitors.unwatched_merges()
    failing = [monitor for monitor in watching if monitor.failures]
    late = [monitor for monitor in watching if missed(monitor, now)]
    for monitor in failing[:_MONITORS_NAMED]:
        id, times = monitor.todo.id, plural(monitor.failures, "time")
        detail = f"Monitor {id} has failed {times} in a row: {monitor.gist}"
        yield Finding("monitors", "warning", detail, _POLL_AGAIN, id)
    for monitor in late[:_MONITORS_NAMED]:
        detail = f"Monitor {monitor.todo.name} was due {span(now - (monitor.due_at or now))} ago."
        remedy = _REPORT if monitor.provider == REPORTED else _SERVE
        yield Finding("monitors", "warning", detail, remedy)
    if unwatched:
        detail = (
            "A todo is deferred until a pull request is merged, but nothing has polled GitHub "
            "for it yet."
        )
        yield Finding("monitors", "warning", detail, _SERVE)
    if watching and not (failing or late or unwatched):
        detail = f"{plural(len(watching), 'monitor')}, none failing or late."
        yield Finding("monitors", "ok", detail)


def _notices(project: Project) -> Iterator[Finding]:
    with project.reading():
        unsent, failure = notices.count(project.db), notices.latest_failure(project.db)
        is_set = any(goal.notify_command for goal in goals.every(project.db))
    if unsent:
        cause = f": the notify command failed ({failure})" if failure else ""
        detail = f"{plural(unsent, 'notice')} unsent{cause}."
        yield Finding("notify", "warning", detail, _MEND_NOTIFY if failure else _SERVE)
    elif is_set:
        yield Finding("notify", "ok", "Every notice has been sent.")


def _backups(project: Project, backup_folder: str) -> Finding:
    backups = Backups(project, backup_folder)
    latest = next(iter(backups.every()), None)
    if failure := backups.last_failure():
        return Finding("backups", "warning", failure, _BACK_UP_AGAIN)
    if latest is None and backups.is_linked():
        return Finding("backups", "ok", f"The first backup is being written to {backups.folder}.")
    if latest is None:
        detail = f"There is no backup in {backups.folder}."
        return Finding("backups", "warning", detail, _BACK_UP)
    detail = f"The latest backup is {span(project.now - latest.made_at)} old: {latest.path}"
    with suppress(OSError):
        if os.path.getmtime(project.db.path) - latest.made_at > _DAY:
            return Finding("backups", "warning", detail, _BACK_UP)
    return Finding("backups", "ok", detail)
