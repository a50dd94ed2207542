"""A todo's work among the files. These read the tree, so they run outside any transaction."""

from itertools import takewhile
from math import inf

from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import OWNER, Todo
from loopx_kernel.core.model.refusals import Unproven
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.core.transaction import Transaction


def candidates(read: Reading, todo: Todo) -> tuple[list[str], float]:
    """The folders that may hold the todo's work, and when the first of it began."""
    project = read.project
    with read.db.reading():
        lineage = todos.lineage(read.db, todo)
        worker = todo.holder or turns.last_agent_on(read.db, lineage) or read.actor.id
        places = [] if worker == OWNER.id else turns.places_of(read.db, lineage, worker)
    folders = [folder for folder, _ in places]
    if project.workdir not in folders and (worker == read.actor.id or not folders):
        folders.append(project.workdir)
    return folders, min((since for _, since in places), default=inf)


def workplace(read: Reading, todo: Todo, *, for_check: bool = False) -> str:
    """The worktree that holds the todo's work, wherever the caller is.

    If that is gone, the caller's own will do for anything but a check.
    """
    folders, since = candidates(read, todo)
    if folders == [read.project.workdir]:
        return read.project.workdir
    from loopx_kernel.system import traces

    found = traces.choose(read.project.root, folders, since)
    if found is None and for_check:
        message = f"{todo.id} was worked on in {folders[0]}, which is gone."
        advice = "If the work is here now, claim the todo again from here."
        raise Unproven("workplace_gone", message, advice, todo.id)
    return found or read.project.workdir


def credit_changed_files(tx: Transaction, number: int) -> None:
    """A turn that said nothing new has still made progress if it left the files in a new state.

    Looking costs a walk of the tree, so it waits until something hangs on the answer.
    """
    with tx.db.reading():
        todo = todos.get(tx.db, number)
        judged, _ = tx.judged_turns(todo)
    silent = list(takewhile(lambda turn: not (turn.progressed or turn.failed), judged))
    if not silent:
        return
    from loopx_kernel.core.rules import scope
    from loopx_kernel.system import check, traces

    workdir, own = workplace(tx, todo), todo.lease_scope or todo.write_scope
    with tx.db.reading():
        peers = [] if own else turns.alongside(tx.db, silent[-1], workdir)
        checked, seen = log.latest(tx.db, [number], "check"), turns.trees_on(tx.db, number)

    def counts(name: str) -> bool:
        is_shared = any(scope.allows(p.lease_scope or p.write_scope, name) for p in peers)
        is_checks = checked is not None and check.is_among(name, checked.writes)
        return scope.allows(own, name) and not (is_shared or is_checks)

    digest, changed_at = traces.contents(workdir, counts)
    # A deletion leaves no time behind, and shows only against an earlier look.
    author = next((turn for turn in silent if (turn.files_since or inf) <= changed_at), None)
    author = author or (silent[0] if seen and not peers else None)
    if author and digest not in seen:
        with tx.writing():
            turns.update(tx.db, author, progressed=True, tree=digest)
            tx.as_kernel(todo.goal_id).log(events.FILES_CHANGED, todo, f"turn {author.id}")
            tx.reassess(number)
