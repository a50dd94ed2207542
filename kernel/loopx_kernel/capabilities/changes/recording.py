"""Recording a todo's change at its claim and its completion.

The files are read before each write.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from loopx_kernel.capabilities.changes import checkouts, records, store, tidying
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.records import Evidence, Goal, Todo
from loopx_kernel.core.model.refusals import Conflict, Refusal, Unproven
from loopx_kernel.core.store import family, log, todos
from loopx_kernel.core.transaction import Keeper, Step, Transaction
from loopx_kernel.system.merging import Diff, merge
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import Repository
from loopx_kernel.system.snapshots import Snapshot

_MOST_PREDECESSORS = 8


def begin(tx: Transaction, number: int) -> None:
    """Just after a claim: note where the work begins."""
    workdir = tx.project.workdir
    with tx.db.reading():
        change, (turns, _) = store.find(tx, number), store.first_turn(tx, number)
        if store.is_working_in(tx, number, workdir):
            return  # The start was recorded with the claim.
    change = with_unfinished_work(tx, change)
    with tx.db.reading():
        is_alone = change is not None and not store.company(tx, number, workdir, change.began)
        earlier = _predecessors(tx, number)
    if change and change.workdir == workdir and is_alone and change.origin and not change.is_landed:
        fields: dict[str, object] = {}
    elif change is None and turns > 1:
        return  # Work has been done already, so HEAD is the best guess at where it began.
    else:
        repository = checkouts.repository_at(tx)
        if repository.prefix and _is_ignored(repository):
            return
        now = checkouts.look(tx, repository, number)
        fields = {"workdir": workdir, "head": now.head, "branch": now.branch}
        origin = _without(repository, change, now)
        lacks = list(_lacking(repository, workdir, now, earlier))
        if change and change.is_kept and origin == now.tree:
            lacks.append(number)
        fields |= now.horizon._asdict() | {"origin": origin, "lacks": list(map(str, lacks))}
    with tx.writing():
        if todos.get(tx.db, number).holder == tx.actor.id:
            store.save(tx, number, phase="working", moved_at=tx.now, **fields)
    if fields and tidying.is_due(repository):
        tidying.sweep(tx, repository)


def with_unfinished_work(tx: Transaction, change: Change | None) -> Change | None:
    """Before the todo moves to this folder, record the work that an agent left in another worktree.

    The owner's checkout is not read, since the edits there may be the owner's.
    """
    if change is None or change.workdir in (tx.project.workdir, tx.project.root):
        return change
    with tx.db.reading():
        is_there = store.is_working_in(tx, change.todo, change.workdir)
        is_to_land = bool(tx.goal(change.goal_id).branch)
    is_whole = str(change.todo) not in change.lacks
    if is_there and is_whole and is_to_land and os.path.isdir(change.workdir):
        with suppress(Refusal, OSError):
            if (diff := checkouts.work_in(tx, change.workdir, change.todo).diff).files:
                with suppress(Refusal, OSError):  # A sandbox may refuse.
                    keep(diff, change.todo)
                fields = figures(diff) | {"is_aside": True, "ended": time.time()}
                with tx.writing():
                    if store.get(tx, change.todo) == change:
                        return store.save(tx, change.todo, **fields)
                    return store.get(tx, change.todo)
    return change


def _is_ignored(repository: Repository) -> bool:
    asked = ("--no-literal-pathspecs", "check-ignore", "--quiet", f"./{repository.prefix}")
    return repository.ask(*asked) is not None


def _without(repository: Repository, change: Change | None, now: Snapshot) -> str:
    """The tree here with the todo's earlier work undone, so that this work stays in its change."""
    if change and change.is_kept and change.base and change.tree:
        with suppress(Refusal):
            undone = merge(repository, change.tree, now.tree, change.base)
            if not undone.conflicts:
                return undone.tree
            # Others have since edited the same lines here.
            if change.origin and change.head == now.head:
                return Diff(repository, change.origin, undone.tree).without(undone.conflicts).after
    return now.tree


def _predecessors(tx: Transaction, number: int) -> list[Change]:
    earlier = family.work_before(tx.db, todos.get(tx.db, number), _MOST_PREDECESSORS)
    before = [todo.number for todo in earlier if todo.status == "done"]
    if (follows := todos.get(tx.db, number).follows) is not None:
        before.append(follows)
    found = [change for change in store.among(tx, before) if change.files]
    return sorted(found, key=lambda change: change.moved_at)[-_MOST_PREDECESSORS:]


def _lacking(
    repository: Repository, workdir: str, now: Snapshot, earlier: list[Change]
) -> Iterator[int]:
    for change in earlier:
        if (change.workdir, change.branch) == (workdir, now.branch) and not change.is_landed:
            continue
        if change.commit and now.head and repository.is_ancestor(change.commit, now.head):
            continue
        with suppress(Refusal):  # If git has lost the change, it cannot be brought in anyway.
            if merge(repository, change.base or "", now.tree, change.tree or "").tree != now.tree:
                yield change.todo


def keeper(tx: Transaction, todo: Todo) -> Keeper | None:
    goal, change = tx.goal(todo.goal_id), store.find(tx, todo.number)
    if tx.actor.is_owner and change is None:
        return None
    if tx.actor.is_owner and change and change.state != "working":
        # Its worktree may have gone to another todo since.
        is_queued = goal.branch and (change.is_kept or change.is_landed)
        as_recorded = partial(_as_recorded, tx, todo, change)
        return Keeper(as_recorded, is_checked_later=True) if is_queued else None
    return Keeper(partial(_record, tx, goal, todo))


def _as_recorded(tx: Transaction, todo: Todo, change: Change, _workdir: str) -> Step[bool]:
    if change.conflicts and change.base and change.tree:
        if tx.db.is_writing:
            raise _in_a_batch()
        _require_resolved(todo, change, Diff(checkouts.repository_at(tx), change.base, change.tree))

    def hand_on(tx: Transaction) -> bool:
        from loopx_kernel.capabilities.changes import handover

        if store.get(tx, change.todo).tree != change.tree:
            raise Conflict(
                "change_moved", "Someone else acted on this change at the same time.", "Try again."
            )
        if change.is_landed:
            store.save(tx, change.todo, phase="landed", reason="", output=None)
        else:
            handover.hand_on(tx, todos.get(tx.db, change.todo), change.author)
        return not change.is_landed

    return hand_on


def _in_a_batch() -> Conflict:
    return Conflict("change_in_batch", "A change cannot be handed on inside a transaction.")


def _record(tx: Transaction, goal: Goal, todo: Todo, workdir: str) -> Step[bool]:
    is_held_up = bool(goal.branch or goal.review) and todo.kind == "agent" and not todo.step
    if tx.project.is_previewing:
        return lambda tx: False
    if tx.db.is_writing:
        if is_held_up:
            raise _in_a_batch()
        later = partial(_record_late, tx, todo, workdir)
        tx.project.after_commit(f"change {todo.number}", later)
        return lambda tx: False
    try:
        fields, doubt = _measure(
            tx, todo, workdir, is_to_land=is_held_up and bool(goal.branch), is_to_wait=is_held_up
        )
    except (Refusal, OSError):
        if is_held_up and goal.branch:
            raise
        fields, doubt = {}, ""  # Nothing will land, so a git failure need not stop the todo.
    return partial(_commit, number=todo.number, fields=fields, seen=goal, doubt=doubt)


def record_given_up(tx: Transaction, todo: Todo) -> None:
    """Record a dropped todo's change.

    Its edits stay in the files, and no later change shows them.
    """
    with tx.db.reading():
        workdir = store.get(tx, todo.number).workdir
    _record_late(tx, todo, workdir)


def _record_late(tx: Transaction, todo: Todo, workdir: str) -> None:
    fields, _ = _measure(tx, todo, workdir, is_to_land=False)
    with tx.writing():
        store.save(tx, todo.number, **fields, phase="unlanded", moved_at=tx.now)


def _measure(
    tx: Transaction, todo: Todo, workdir: str, *, is_to_land: bool, is_to_wait: bool = False
) -> tuple[dict[str, object], str]:
    """The change's fields as the files now are, and any reason why it needs a review to land."""
    with tx.db.reading():
        checked = log.latest(tx.db, [todo.number], "check")
    found = checkouts.work_in(tx, workdir, todo.number, checked.writes if checked else ())
    diff, now = found.diff, found.snapshot
    if is_to_land:
        _require_fit_to_land(tx, todo, found)
    if is_to_wait and diff.files:
        with suppress(Refusal, OSError):  # If a sandbox refuses, the queue makes the ref later.
            keep(diff, todo.number)
            if not is_to_land:  # No queue will tidy up.
                tidying.drop_old_refs(tx, diff.repository)
    elif found.has_committed:
        Objects(diff.repository, diff.after).copy_from_repository(diff.objects())
    with tx.db.reading():
        is_shared = bool(store.company(tx, todo.number, workdir, found.began))
    fields = figures(diff, checked)
    fields |= {"workdir": workdir, "branch": now.branch, "is_shared": is_shared}
    reached = now.head if found.has_committed else None
    fields |= {"reached": reached, "commit_id": reached if now.is_clean else None}
    fields |= {"began": found.began, "ended": time.time(), "is_aside": is_to_land}
    return (fields | {"lacks": ()}), found.doubt if is_to_land else ""


def _require_fit_to_land(tx: Transaction, todo: Todo, found: checkouts.Found) -> None:
    with tx.db.reading():
        change, is_run = store.find(tx, todo.number), store.is_being_run(tx, todo)
    if dirty := found.snapshot.dirty_submodules:
        message = f"The work inside the submodule {dirty[0]} cannot be landed."
        raise Unproven("submodule_changed", message, "Commit it there first.", todo.id)
    # A run keeps these out of the index itself.
    if not is_run and (names := checkouts.private_files_in(found.diff)):
        message = f"{todo.name} is not done: private files are in git: {', '.join(names[:5])}."
        advice = (
            "LoopX's own files, and ignored files that `.worktreeinclude` names, never land. "
            "Take them out with `git rm --cached`."
        )
        raise Unproven("private_file", message, advice, todo.id)
    if change:
        _require_resolved(todo, change, found.diff)
    # A run applies the earlier work itself, so if that work is gone, the agent removed it.
    if change and not (is_run or tx.actor.is_owner) and _is_left_behind(change, found.diff):
        message = (
            f"{todo.name} is not done: earlier work on it has not landed, and is missing from "
            "this folder."
        )
        advice = (
            "Bring that work into this folder, as your brief describes. If it is no longer "
            "wanted, ask the owner."
        )
        raise Unproven("work_left_behind", message, advice, todo.id)


def _require_resolved(todo: Todo, change: Change, diff: Diff) -> None:
    if not change.conflicts:
        return
    from loopx_kernel.capabilities.changes.conflicts import unresolved

    if left := unresolved(diff, change.conflicts):
        message = f"{todo.name} is not done: there are conflict markers in {', '.join(left[:5])}."
        advice = "Resolve each conflict so that the work of both sides is kept."
        raise Unproven("unresolved_conflict", message, advice, todo.id)


def _is_left_behind(change: Change, diff: Diff) -> bool:
    if not (change.is_kept and change.base and change.tree):
        return False
    if diff.files and str(change.todo) in change.lacks:
        with suppress(Refusal):  # If git has lost it, it cannot be brought in.
            earlier = Diff(diff.repository, change.base, change.tree)
            is_apart = {f.path for f in earlier.listing()}.isdisjoint(f.path for f in diff.files)
            merged = merge(diff.repository, change.base, diff.after, change.tree)
            return is_apart and not merged.conflicts and merged.tree != diff.after
    return not diff.files


def figures(diff: Diff, check: Evidence | None = None) -> dict[str, object]:
    added, removed = sum(f.added for f in diff.files), sum(f.removed for f in diff.files)
    trees: dict[str, object] = {"base": diff.before, "tree": diff.after, "is_landed": False}
    trees |= {"reached": None, "warnings": _warnings_in(diff, check) if diff.files else []}
    return trees | {"files": len(diff.files), "added": added, "removed": removed}


def _warnings_in(diff: Diff, check: Evidence | None) -> list[str]:
    from loopx_kernel.capabilities.changes.cautions import warnings_about, warnings_in

    return warnings_in(diff) + warnings_about(check)


def keep(diff: Diff, number: int) -> None:
    """Save the change under a ref, where it survives `git gc` and the loss of `.loopx/`."""
    objects = Objects(diff.repository, diff.after)
    commit = objects.commit(diff.after, objects.commit(diff.before), message=f"Todo {number}\n")
    objects.publish(commit)
    ref = f"{records.refs_of(diff.repository.prefix)}{number}"
    diff.repository._replace(store=None).git("update-ref", ref, commit)


def _commit(
    tx: Transaction, number: int, fields: dict[str, object], seen: Goal, doubt: str
) -> bool:
    todo, goal = todos.get(tx.db, number), tx.goal(seen.id)
    if goal.branch and not seen.branch:
        raise Conflict(
            "goal_changed",
            "The goal was given a branch while this todo was being completed.",
            "Try again.",
        )
    if fields:
        store.save(tx, number, **fields, phase="unlanded", moved_at=tx.now, reason="", output=None)
    needs_review = bool(goal.review or doubt) and not tx.actor.is_owner
    if todo.kind != "agent" or todo.step or not (needs_review or (goal.branch and fields["files"])):
        return False
    from loopx_kernel.capabilities.changes import handover

    handover.hand_on(tx, todo, tx.author_of(todo), needs_review=needs_review, why=doubt)
    return True
