"""Refuses a lane's step until its evidence has the right shape."""

from collections.abc import Callable

from loopx_kernel.capabilities.lanes import evidence
from loopx_kernel.capabilities.lanes.flow import Flow, Proof
from loopx_kernel.capabilities.lanes.records import Step
from loopx_kernel.capabilities.lanes.values import Value
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Unproven
from loopx_kernel.core.store import log
from loopx_kernel.core.transaction import Transaction


def prove_step(tx: Transaction, todo: Todo, text: str | None) -> Callable[[Transaction], str]:
    proof = _proof(tx, todo, text)

    def conclude(tx: Transaction) -> str:
        flow, step = Flow.around(tx, todo)
        return flow.conclude(step, tx.todo(todo), proof)

    return conclude


def _proof(tx: Transaction, todo: Todo, text: str | None) -> Proof:
    project = tx.project
    with project.reading():
        flow, step = Flow.around(tx, todo)
        if text is None:
            reported = log.evidence(project.db, 1, todo=todo.number, kind="observation")
            text = reported[0].text if reported else ""
    _require_unchanged(flow, step, todo)
    try:
        given = evidence.read_evidence(step.evidence, text, flow.plan.texts, project.workdir)
        facts = {f"{step.name}.{name}": value for name, value in given.items()}
        _require_earlier_seeds(flow, step, given)
        if step.monitor:
            facts[f"{step.name}.summary"] = Value(text)
        flow.plan.facts |= facts
        look = flow.started.steps[step.name].get("returns", 0) + 1
        return Proof(facts, flow.plan.judge(step, project.workdir, look), flow.subject(step))
    except ValueError as error:
        form = evidence.template(step.evidence).replace("\n", "; ")
        hint = form and f"Give evidence in this form: {form}"
        raise Unproven("evidence_shape", f"{todo.id} is not done: {error}.", hint) from None


def _require_earlier_seeds(flow: Flow, step: Step, given: dict[str, Value]) -> None:
    """Leaving out the seeds that went badly would turn any result into a gain."""
    if flow.plan.texts.get(f"{step.name}.outcome") != "replicate":
        return
    for name in (field.name for field in step.evidence if field.type == "metrics"):
        if lost := flow.plan.facts[f"{step.name}.{name}"].data.keys() - given[name].data.keys():
            raise ValueError(f"{name}: seed {min(lost)} was in the last round, and must stay in")


def _require_unchanged(flow: Flow, step: Step, todo: Todo) -> None:
    for name in step.unchanged:
        if (pinned := flow.plan.facts.get(name)) and flow.file_now(name) != pinned:
            message = (
                f"{todo.id} is not done: {pinned.text} is not what it was "
                f"at step {name.partition('.')[0]} (sha256 {pinned.data[:12]})."
            )
            raise Unproven("stale_evidence", message, "Put it back as it was.")
