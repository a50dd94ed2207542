"""Todos that wait on a monitor: waking them, and asking the owner if the monitor ends first."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from loopx_kernel.capabilities.monitors import store
from loopx_kernel.capabilities.monitors.github_targets import GitHubTarget, parse_target
from loopx_kernel.capabilities.monitors.records import MONITOR_EXPIRED, Monitor
from loopx_kernel.core.model.records import Goal, Todo
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.lifecycle import awaited
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Step, Transaction

_EXPIRE = moves.Move(moves.UNFINISHED, "dropped", MONITOR_EXPIRED)


def condition(read: Reading, todo: Todo, kind: str, subject: str) -> str | None:
    """The normalized condition, if it is one that a monitor can end, or else None."""
    if kind == "monitor_changed":
        other = awaited(read, todo, subject)
        if other.kind != "monitor":
            message = f"{other.name} is not a monitor."
            raise InvalidInput("invalid_condition", message, subject=other.id)
        moves.require_open(other)
        return f"{kind}:{other.id}"
    return f"{kind}:{subject}" if kind == "pr_merged" and parse_target(subject) else None


def awaited_pull_requests(db: Database) -> list[tuple[str, str, GitHubTarget]]:
    """Each goal that has todos deferred until a merge, with the condition and its pull request."""
    return [
        (goal_id, condition, target)
        for goal_id, condition in store.awaited(db, "pr_merged")
        if (target := parse_target(condition.partition(":")[2]))
    ]


def wake_for_merge(tx: Transaction, monitor: Monitor, facts: Mapping[str, object]) -> list[Todo]:
    watched = parse_target(monitor.target) if monitor.provider == "github" else None
    if watched is None or not facts["closed"]:
        return []
    names = [n._replace(host=None) for n in (watched, parse_target(str(facts["url"]))) if n]
    woken = [
        todo
        for goal_id, condition, target in awaited_pull_requests(tx.db)
        if goal_id == monitor.todo.goal_id and target in names
        for todo in tx.wake(condition, goal_id)
    ]
    if facts.get("merged"):
        return woken
    _ask_about(tx, woken, f"Pull request #{watched.number} was closed without being merged.")
    return []


def _ask_about(tx: Transaction, stranded: Sequence[Todo], cause: str) -> None:
    """Ask the owner whether todos may go ahead, since what they waited for will never happen."""
    if stranded:
        ids = summary(", ".join(dict.fromkeys(todo.name for todo in stranded)))
        question = f"{cause} May {ids} go ahead anyway?"
        tx.as_kernel(stranded[0].goal_id).open_gate("monitor", question, holds=stranded)


def ask_about_sleepers(tx: Transaction, monitor: Todo) -> None:
    """Ask about the todos that wait on a monitor which is closing without having seen a change."""
    cause = f"Monitor {monitor.name} ({summary(monitor.title)}) was closed before it saw a change."
    _ask_about(tx, tx.wake(f"monitor_changed:{monitor.id}", monitor.goal_id), cause)


def expiries(read: Reading, goal: Goal) -> Iterator[Step[object]]:
    return (partial(expire, number=n) for n in store.expired(read.db, goal.id, read.now))


def expire(kernel: Transaction, number: int) -> None:
    todo = todos.get(kernel.db, number)
    if todo.is_closed:
        return
    stranded = [later for later in todos.dependants(kernel.db, number) if not later.is_closed]
    for kind in ("monitor_changed", "todo_done"):
        stranded += kernel.wake(f"{kind}:{todo.id}", todo.goal_id)
    _ask_about(kernel, stranded, f"Monitor {todo.name} ({summary(todo.title)}) has expired.")
    kernel.move(_EXPIRE, todo, "expired")
    # Clear the expiry, or the monitor would expire again as soon as it was reopened.
    store.update(kernel.db, number, expires_at=None)
