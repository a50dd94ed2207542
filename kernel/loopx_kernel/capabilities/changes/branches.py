"""The goal's branch: making it, noticing what others did to it, and moving it."""

import os
from collections.abc import Collection
from contextlib import suppress

from loopx_kernel.capabilities.changes import checkouts, records, store
from loopx_kernel.capabilities.changes.records import Branch
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import Conflict, NotFound, Refusal
from loopx_kernel.core.rules import claims
from loopx_kernel.core.store import gates
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.files import paths_in
from loopx_kernel.system.location import first_line
from loopx_kernel.system.merging import merge_commits
from loopx_kernel.system.repository import Repository, names_in

_HEADS = "refs/heads/"
_NAMED_FILES = 5
# Each of these, left to the owner's settings, would stash, overwrite or do more than move.
_FAST_FORWARD = ("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--quiet")
_NOTHING_ELSE = ("gc.auto=0", "maintenance.auto=false", "merge.verifySignatures=false")


class MustWait(Refusal):
    """The branch cannot move yet, through no fault of any change."""

    def __init__(self, reason: str) -> None:
        super().__init__("branch_busy", reason)


def current(tx: Transaction, goal: Goal, repository: Repository) -> Branch:
    """As it is now, made if need be. Refuses while work that had landed is missing from it."""
    if goal.branch is None:
        raise NotFound("no_branch", f"Goal {goal.id} has no branch.", records.SET_BRANCH, goal.id)
    name = goal.branch
    with tx.db.reading():
        known = store.branch(tx, goal.id, name)
        gate = gates.get(tx.db, known.gate) if known and known.gate else None
    tip = repository.commit_of(_HEADS + name)
    if known and known.tip == tip and gate is None:
        return known
    fields: dict[str, object] = {"gate": None}
    start = tip or _head(repository)
    is_let_go = gate is not None and gate.decision == "approve"
    if known and known.has_landed and not (is_let_go or _holds(repository, start, known.tip)):
        raise _ask_about_loss(tx, known, is_deleted=tip is None)
    if tip is None:
        source = _checked_out_in(repository.git_folder)
        try:
            repository._replace(store=None).git("update-ref", _HEADS + name, start, "")
        except Refusal:
            if not repository.commit_of(_HEADS + name):  # Or a peer has just made it.
                raise
        fields |= {"source": None if source == name else source, "has_landed": False}
        fields["taken"] = start
    with tx.writing():
        if store.branch(tx, goal.id, name) == known:
            store.save_branch(tx, goal.id, name, tip=start, **fields)
            tx.as_kernel(goal.id).log(records.BRANCH_SEEN, goal, f"{name} is at {start[:12]}")
            if gate and gate.decision is None:
                from loopx_kernel.core.operators.gates import Gates

                Gates(tx.as_kernel(goal.id)).approve(gate, "The work is back on the branch.")
        saved = store.branch(tx, goal.id, name)
    assert saved
    return saved._replace(tip=start)


def _head(repository: Repository) -> str:
    if head := repository.commit_of("HEAD"):
        return head
    message = "This repository has no commit for a branch to start from."
    raise Conflict("no_commit", message, "Commit your files first.")


def _holds(repository: Repository, commit: str, landed: str) -> bool:
    """Whether it has all that had landed, be that merged, rebased or squashed."""
    if repository.is_ancestor(landed, commit):
        return True
    with suppress(Refusal):
        merged = merge_commits(repository, commit, landed)
        return merged.tree == checkouts.tree_of(repository, commit)
    return False


def _ask_about_loss(tx: Transaction, known: Branch, *, is_deleted: bool) -> Refusal:
    what, then = ("deleted", "start it again from HEAD") if is_deleted else ("moved", "go on")
    question = (
        f"The branch {known.name} has been {what}, and work that had landed on it may be missing. "
        f"Approve to {then} without it."
    )
    context = f"To bring that work back: git branch --force {known.name} {known.tip[:12]}"
    with tx.writing():
        gate = tx.as_kernel(known.goal_id).open_gate("branch", question, context=context)
        store.save_branch(tx, known.goal_id, known.name, gate=gate.number)
    return claims.gated(gate)


def _checked_out_in(git_folder: str) -> str | None:
    with suppress(OSError):
        head = first_line(f"{git_folder}/HEAD")
        return head.removeprefix(f"ref: {_HEADS}") if head.startswith("ref: ") else None
    return None


def checkout_of(repository: Repository, name: str) -> Repository | None:
    """The one that has the branch checked out, or is in the middle of rebasing it."""
    common = repository.common
    for git_folder in (common, *paths_in(f"{common}/worktrees")):
        for state in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
            with suppress(OSError):
                if first_line(f"{git_folder}/{state}") in (name, _HEADS + name):
                    raise MustWait(f"{name} is being rebased or bisected.")
        if _checked_out_in(git_folder) in (name, ".invalid"):  # The latter is in a reftable.
            break
    else:
        return None
    listed = repository.git("worktree", "list", "--porcelain", "-z")
    for entry in os.fsdecode(listed).split("\0\0"):
        top, *facts = entry.split("\0")
        found = Repository.at(top.removeprefix("worktree "))
        if f"branch {_HEADS}{name}" in facts and found and found.common == common:
            return found._replace(lock=repository.lock)
    return None


def edited_in(checkout: Repository) -> set[str]:
    status = checkout.git("status", "--porcelain", "-z", "-uall", "--no-renames")
    return {entry[3:] for entry in names_in(status)}


def in_the_way(checkout: Repository, name: str, paths: Collection[str]) -> MustWait:
    more = f" and {len(paths) - _NAMED_FILES} more" if len(paths) > _NAMED_FILES else ""
    files = ", ".join(sorted(paths)[:_NAMED_FILES]) + more
    return MustWait(
        f"{name} is checked out in {checkout.top}, where landing would overwrite your {files}. "
        "Commit that, or move it aside."
    )


def move(repository: Repository, name: str, old: str, new: str) -> bool:
    """False if someone else has moved it meanwhile."""
    repository, ref = repository._replace(store=None), _HEADS + name
    if checkout := checkout_of(repository, name):
        if checkout.commit_of("HEAD") != old:
            return False
        settings = (*_NOTHING_ELSE, f"branch.{name}.mergeOptions=", "submodule.recurse=false")
        exit_code, _, errors = checkout.attempt(*_FAST_FORWARD, new, settings=settings)
    else:
        exit_code, _, errors = repository.attempt("update-ref", "-m", "loopx: land", ref, new, old)
    if exit_code and (now := repository.commit_of(ref)) != new:
        if now == old:
            raise MustWait(f"Git will not move {name}: {' '.join(errors.split())}")
        return False
    return True
