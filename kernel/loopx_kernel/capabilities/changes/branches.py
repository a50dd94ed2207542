"""The goal's branch: making it, noticing what others did to it, and moving it."""

from contextlib import suppress

from loopx_kernel.capabilities.changes import owners_checkout, records, store
from loopx_kernel.capabilities.changes.owners_checkout import HEADS, MustWait
from loopx_kernel.capabilities.changes.records import Branch
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import Conflict, NotFound, Refusal
from loopx_kernel.core.rules import claims
from loopx_kernel.core.store import gates
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.merging import merge_commits
from loopx_kernel.system.repository import Repository


def current(tx: Transaction, goal: Goal, repository: Repository) -> Branch:
    """The goal's branch, created if need be. Refuses if landed work has gone missing from it."""
    if goal.branch is None:
        raise NotFound(
            "no_branch",
            f"Goal {goal.id} has no branch to land work on.",
            records.SET_BRANCH,
            goal.id,
        )
    name = goal.branch
    with tx.db.reading():
        known = store.branch(tx, goal.id, name)
        gate = gates.get(tx.db, known.gate) if known and known.gate else None
    tip = repository.commit_of(HEADS + name)
    if known and known.tip == tip and gate is None:
        return known
    fields: dict[str, object] = {"gate": None}
    start = tip or _head(repository)
    is_let_go = gate is not None and gate.decision == "approve"
    if known and known.has_landed and not (is_let_go or _holds(repository, start, known.tip)):
        raise _ask_about_loss(tx, known, is_deleted=tip is None)
    if tip is None:
        source = (repository.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix(HEADS)
        try:
            repository._replace(store=None).git("update-ref", HEADS + name, start, "")
        except Refusal:
            if not repository.commit_of(HEADS + name):  # Otherwise a peer has just created it.
                raise
        fields |= {"source": source or None, "has_landed": False}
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
    """Whether `commit` contains everything in `landed`, whether merged, rebased or squashed."""
    if repository.is_ancestor(landed, commit):
        return True
    with suppress(Refusal):
        merged = merge_commits(repository, commit, landed)
        return merged.tree == repository.tree_of(commit)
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


def move(repository: Repository, branch: Branch, new: str) -> bool:
    """Move the branch to `new`. Returns False if someone else moved it first."""
    ref, old = HEADS + branch.name, branch.tip
    if new == old:
        return True
    if checkout := owners_checkout.find(repository, branch.name):
        complaint = checkout.fast_forward(old, new)
    else:
        swap = ("update-ref", "-m", "loopx: land", ref, new, old)
        exit_code, _, errors = repository._replace(store=None).attempt(*swap)
        complaint = (errors or f"exit {exit_code}") if exit_code else ""
    now = repository.commit_of(ref) if complaint else new
    if now == old:
        raise MustWait(f"Git will not move {branch.name}: {' '.join(complaint.split())}")
    return bool(now) and repository.is_ancestor(new, now or "")
