"""Finding a todo's work in the files.

These functions read the tree, so run outside transactions.
"""

from itertools import takewhile
from math import inf

from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import OWNER, Todo, Turn
from loopx_kernel.core.model.refusals import Unproven
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.core.transaction import Step, Transaction


def candidates(read: Reading, todo: Todo) -> tuple[list[str], float]:
    """The folders that may hold the todo's work, and when that work began.

    Store format 1 recorded no folders, so another agent's work from that time has none.
    """
    project = read.project
    with read.db.reading():
        lineage = todos.lineage(read.db, todo)
        worker = todo.holder or turns.last_agent_on(read.db, lineage) or read.actor.id
        places = [] if worker == OWNER.id else turns.places_of(read.db, lineage, worker)
    folders = [folder for folder, _ in places]
    if project.workdir not in folders and worker in (read.actor.id, OWNER.id):
        folders.append(project.workdir)
    return folders, min((since for _, since in places), default=inf)


def workplace(read: Reading, todo: Todo, *, for_check: bool = False) -> str:
    """The worktree that holds the todo's work, wherever the caller is.

    If that worktree is gone, this returns the caller's own, or refuses if a check is to run.
    """
    root, here = read.project.root, read.project.workdir
    folders, since = candidates(read, todo)
    if folders == [here]:
        return here
    from loopx_kernel.system import traces

    if not folders:
        if for_check and here == root and traces.has_worktrees(root):
            message = f"There is no record of which worktree holds the work on {todo.name}."
            advice = "Do this from that worktree. If the work is here, claim the todo from here."
            raise Unproven("workplace_unknown", message, advice, todo.id)
        return here
    found = traces.choose(root, folders, since)
    if found is None and for_check:
        message = f"{todo.name} was worked on in {folders[0]}, which is gone."
        advice = "If the work is here now, claim the todo again from here."
        raise Unproven("workplace_gone", message, advice, todo.id)
    return found or here


def silent_turns(read: Reading, number: int) -> list[Turn]:
    """The todo's latest run of turns that recorded neither progress nor failure. Latest first."""
    with read.db.reading():
        judged, _ = read.judged_turns(todos.get(read.db, number))
    return list(takewhile(lambda turn: not (turn.progressed or turn.failed), judged))


def credit_for_files(read: Reading, number: int) -> Step[None] | None:
    """A step that credits a silent turn with progress, if it left the files in a new state.

    This walks the whole tree, so call it only when a decision depends on the answer.
    """
    if not (silent := silent_turns(read, number)):
        return None
    from loopx_kernel.core.rules import scope
    from loopx_kernel.system import check, traces

    with read.db.reading():
        todo = todos.get(read.db, number)
    workdir, own = workplace(read, todo), todo.lease_scope or todo.write_scope
    with read.db.reading():
        peers = [] if own else turns.alongside(read.db, silent[-1], workdir)
        checked, seen = log.latest(read.db, [number], "check"), turns.trees_on(read.db, number)

    def counts(name: str) -> bool:
        is_shared = any(scope.allows(p.lease_scope or p.write_scope, name) for p in peers)
        is_checks = checked is not None and check.is_among(name, checked.writes)
        return scope.allows(own, name) and not (is_shared or is_checks)

    digest, changed_at = traces.contents(workdir, counts)
    # A deletion leaves no time behind, and shows only against an earlier look.
    author = next((turn for turn in silent if (turn.files_since or inf) <= changed_at), None)
    author = author or (silent[0] if seen and not peers else None)
    if author is None or digest in seen:
        return None

    def credit(tx: Transaction) -> None:
        turns.update(tx.db, author, progressed=True, tree=digest)
        tx.as_kernel(todo.goal_id).log(events.FILES_CHANGED, todo, f"turn {author.id}")
        tx.reassess(number)

    return credit
