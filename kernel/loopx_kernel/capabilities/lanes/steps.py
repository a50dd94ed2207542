"""What lanes add to a claim and a completion: each reads files, then returns a step to commit."""

from functools import partial
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import evidence, store, subjects
from loopx_kernel.capabilities.lanes.flow import Flow
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import Source, Step
from loopx_kernel.capabilities.lanes.research import shelf
from loopx_kernel.capabilities.lanes.subjects import WORKING_TREE, Subject
from loopx_kernel.capabilities.lanes.values import Judgment, Value, mistakes_in
from loopx_kernel.core import transaction
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Unproven
from loopx_kernel.core.operators.workplace import workplace
from loopx_kernel.core.store import log
from loopx_kernel.core.transaction import Transaction, Trees


def approval(tx: Transaction, todo: Todo, trees: Trees) -> transaction.Step[bool]:
    """Holds the todo back if it lacks a valid approval."""
    flow, step = Flow.around(tx, todo)
    # Look at the files of the agent that is taking the todo, not those of its last holder.
    worker = todo.holder if tx.actor.is_owner else todo.live_holder(tx.now) or tx.actor.id
    seen = subjects.look(flow.plan, [step], workplace(tx, todo._replace(holder=worker)), trees)

    def admit(tx: Transaction) -> bool:
        flow, now = Flow.around(tx, todo)[0], tx.todo(todo)
        return store.needs_approval(tx.db, now) and flow.admit(step, now, seen)

    return admit


class Examined(NamedTuple):
    """A step's evidence, found to have the right shape."""

    plan: Plan
    """With the evidence among its facts."""
    step: Step
    workdir: str
    facts: dict[str, Value]
    judgment: Judgment | None
    texts: dict[Source, str]
    """The text of the pages that the evidence names, fetched but not yet saved."""


def examine(tx: Transaction, todo: Todo, text: str | None) -> Examined:
    """Check and judge a step's evidence, and refuse it if it is malformed. This writes nothing."""
    with tx.db.reading():
        flow, step = Flow.around(tx, todo)
        if text is None:
            reported = log.latest(tx.db, [todo.number], "observation")
            text = reported.text if reported else ""
    plan, workdir, texts = flow.plan, workplace(tx, todo), dict[Source, str]()
    _require_unchanged(plan, step, todo, workdir)
    try:
        given = evidence.read_evidence(step.evidence, text, plan.texts, workdir)
        _require_earlier_seeds(plan, step, given)
        for name in (field.name for field in step.evidence if field.type == evidence.PAGES):
            with mistakes_in(name):
                gathered = _gather(tx, flow, step, name, given[name].text)
            given[name] = gathered.value
            texts |= gathered.texts
        given |= {"summary": Value(text)} if step.monitor else {}
        facts = {f"{step.name}.{name}": value for name, value in given.items()}
        plan.facts |= facts
        look = flow.started.steps[step.name].get("returns", 0) + 1
        judgment = plan.judge(step, workdir, look, partial(shelf.texts_of, tx.db))
    except ValueError as error:
        form = evidence.template(step.evidence).replace("\n", "; ")
        advice = form and f"Give evidence in this form: {form}"
        message = f"{todo.name} is not done: {error}."
        raise Unproven("evidence_shape", message, advice, todo.id) from None
    return Examined(plan, step, workdir, facts, judgment, texts)


def _gather(tx: Transaction, flow: Flow, step: Step, name: str, listed: str) -> shelf.Gathered:
    with tx.db.reading():
        if not flow.was_approved(step):
            raise ValueError("the owner has not let this step use the network")
    earlier = evidence.sources_in(flow.plan.facts.get(f"{step.name}.{name}"))
    gathered = shelf.gather(listed, flow.plan.sites(step), earlier, tx.now)
    if not gathered.texts:
        raise ValueError("\n- ".join(["no page could be saved:", *gathered.missed]))
    return gathered


def proof(tx: Transaction, todo: Todo, text: str | None) -> transaction.Step[str]:
    with tx.db.reading():
        looked_after = log.last_evidence_id(tx.db)
    plan, step, workdir, facts, judgment, texts = examine(tx, todo, text)
    seen = subjects.look(plan, plan.lane.steps.values(), workdir, {})

    def conclude(tx: Transaction) -> str:
        flow = Flow.around(tx, todo)[0]
        if step.gate and not flow.is_approved(step, seen):
            message = f"{todo.name} has changed since it was approved."
            raise Unproven(
                "stale_evidence",
                message,
                "Claim it again, which asks the owner to approve the new version.",
                todo.id,
            )
        # The check may have changed files, and the next gate must be about the tree that it left.
        check = log.latest(tx.db, [todo.number], "check")
        left = {WORKING_TREE: Subject(check.tree)} if check and check.id > looked_after else {}
        flow.plan.facts |= facts
        shelf.keep(tx.db, texts)
        said = flow.conclude(step, tx.todo(todo), judgment, seen | left)
        return "\n".join(plan.results(step)) if texts else said

    return conclude


def _require_earlier_seeds(plan: Plan, step: Step, given: dict[str, Value]) -> None:
    """Refuse a round that omits earlier seeds: dropping the bad ones would fake a gain."""
    if plan.texts.get(f"{step.name}.outcome") != "replicate":
        return
    for name in (field.name for field in step.evidence if field.type == "metrics"):
        if lost := plan.facts[f"{step.name}.{name}"].data.keys() - given[name].data.keys():
            raise ValueError(f"{name}: seed {min(lost)} was in the last round, and must stay in")


def _require_unchanged(plan: Plan, step: Step, todo: Todo, workdir: str) -> None:
    for name in step.unchanged:
        pinned = plan.facts.get(name)
        if pinned and subjects.draft(workdir, pinned.text).digest != pinned.data:
            message = (
                f"{todo.name} is not done: {pinned.text} is not what it was "
                f"at step {name.partition('.')[0]} (sha256 {pinned.data[:12]})."
            )
            raise Unproven("stale_evidence", message, "Put it back as it was.", todo.id)
