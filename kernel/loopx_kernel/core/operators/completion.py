"""Completing a todo, in three steps: decide, prove outside any transaction, and commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from loopx_kernel.core.model import inputs, remedies
from loopx_kernel.core.model.records import Evidence, Successor, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, Steered, Unproven
from loopx_kernel.core.operators import checks, leases
from loopx_kernel.core.operators.checks import Output
from loopx_kernel.core.operators.evidence import EvidenceLog
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.operators.workplace import candidates, workplace
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority, budget, claims, moves, proof
from loopx_kernel.core.store import gates, log, todos, turns
from loopx_kernel.core.transaction import Inquiry, Keeper, Operators, Step, Transaction
from loopx_kernel.model.record import Record


class Completed(Record):
    todo: Todo
    successors: list[Todo]
    check: Evidence | None
    is_replay: bool
    judgment: str = ""
    """A capability's conclusion about the evidence. The capability may have reopened the todo."""


class Request(Record):
    number: int
    evidence: str | None
    successors: Sequence[Successor] = ()
    is_more_work: bool = False
    """True if the holder kept working after its turn was settled."""


class Demands(Record):
    """What must be shown before the todo is done."""

    todo: Todo
    command: str | None
    verdict: Evidence | None
    inquiries: list[Inquiry[str]]
    keepers: list[Keeper]


class Proof(Record):
    request: Request
    """The part of the request that has yet to be recorded."""
    trees: Sequence[str]
    """Fingerprints of the files that a verdict may refer to. The check passed on the last one."""
    workdir: str
    conclusions: Sequence[Step[str]]
    assumes_pass: bool
    keepings: Sequence[Step[bool]] = ()


def demands_on(tx: Transaction, todo: Todo, evidence: str | None = None) -> Demands:
    # A replacement inherits the verdict on the todo that it replaced.
    latest = log.latest(tx.db, todos.lineage(tx.db, todo), "verdict")
    keepers = [keeper for ask in tx.joins.on_complete if (keeper := ask(tx, todo))]
    is_checked_later = any(keeper.is_checked_later for keeper in keepers)
    return Demands(
        todo,
        None if is_checked_later else proof.check_for(todo, tx.goal(todo.goal_id)),
        proof.binding_verdict(tx.actor, todo, latest),
        [found for ask in tx.joins.is_proven if (found := ask(tx, todo, evidence))],
        keepers,
    )


def decide(tx: Transaction, request: Request) -> Demands | Completed:
    """Refuse now whatever would be refused anyway, so that nothing runs in vain."""
    with tx.db.reading():
        todo = todos.get(tx.db, request.number)
        is_own = tx.actor.is_owner or todo.closed_by == tx.actor.id
        if todo.status == "done" and todo.kind != "gate" and is_own:
            return _replay(tx, todo, request)
        if todo.is_handed_on and (
            is_own or turns.last_agent_on(tx.db, [todo.number]) == tx.actor.id
        ):
            return _replay(tx, todo, request)
        if opens_turn := _needs_claim(tx, todo) or request.is_more_work:
            leases.require_claimable(tx, todo)
            if refusal := budget.exhaustion(tx.quota(tx.goal(todo.goal_id)), tx.now):
                raise refusal
        if request.evidence is None:
            said = None if opens_turn else log.latest(tx.db, [todo.number], "observation")
            proof.require_evidence(tx.actor, todo, said)
        if request.successors:
            from loopx_kernel.core.operators.successors import fields_of

            for successor in request.successors:
                fields_of(tx, todo, successor)
        return demands_on(tx, todo, request.evidence)


def prove(
    tx: Transaction,
    request: Request,
    demands: Demands,
    *,
    run_check: bool = True,
    preview: bool = False,
    on_output: Output | None = None,
) -> Proof:
    """Run the check and the capabilities' inquiries, outside any transaction.

    If the check fails, its result is still recorded, along with the claim and the evidence.
    """
    todo, command, verdict, inquiries, keepers = demands
    if todo.steered:
        with _delivering_notes(tx, request, preview), tx.db.reading():
            _require_notes_delivered(tx, todo)
    workdir, trees = workplace(tx, todo, for_check=bool(command)), []
    if todo.kind == "agent" or command:
        checks.require_no_hold(tx, workdir)
    conclusions = [inquire() for inquire in inquiries]
    runs_check = bool(command) and run_check and not preview
    # Fingerprint first: a verdict is about the files before the check writes any of its own.
    if verdict or (command and not run_check):
        from loopx_kernel.system.survey import fingerprint

        trees.append(fingerprint(workdir, remember=not preview))
    if verdict:
        proof.require_passed_verdict(todo, verdict, trees, workdir)
    if runs_check:
        checks.require_may_run(tx)
        with tx.writing():
            _take_in_hand(tx, request)
        request = request._replace(evidence=None, is_more_work=False)
        result = checks.run(tx, todo.number, workdir, on_output, is_trial=False)
        trees.append(checks.require_pass(tx, result))
    keepings = [] if preview else [keeper.look(workdir) for keeper in keepers]
    return Proof(request, trees, workdir, conclusions, preview and run_check, keepings)


def commit(tx: Transaction, shown: Proof) -> Completed:
    """Close the todo, inside a write. The rules are checked again, as the owner may have acted."""
    todo = _take_in_hand(tx, shown.request)
    _require_notes_delivered(tx, todo)
    _, command, verdict, _, keepers = demands_on(tx, todo)
    if keepers and not (shown.keepings or tx.project.is_previewing):
        _require_no_change_needed(tx, todo)
    check = log.latest(tx.db, [todo.number], "check") if command else None
    if command:
        # The folder may have been put on hold while the check ran.
        checks.require_no_hold(tx, shown.workdir)
    if command and not shown.assumes_pass:
        proof.require_passed_check(todo, command, check, shown.trees)
    if verdict:
        proof.require_passed_verdict(todo, verdict, shown.trees, shown.workdir)
    if True not in [keep(tx) for keep in shown.keepings]:
        todo = _mark_done(tx, todo, tx.author_of(todo))
    handed_on = []
    if shown.request.successors:
        from loopx_kernel.core.operators.successors import add

        handed_on = [add(tx, todo, successor) for successor in shown.request.successors]
    tx.follow_children(todo.parent)  # Last, because a successor keeps the parent open.
    judgment = " ".join(filter(None, [conclude(tx) for conclude in shown.conclusions]))
    _stop_if_idle(tx, todo.goal_id)
    todo = todos.get(tx.db, todo.number)
    return Completed(todo, handed_on, check, False, judgment or _what_is_left(todo))


def _require_no_change_needed(tx: Transaction, todo: Todo) -> None:
    """Refuse if the todo's change must land or be reviewed, since an import records no change."""
    goal = tx.goal(todo.goal_id)
    advice = "An import cannot do that, so complete the todo in the usual way."
    if goal.branch:
        message = f"{todo.name} is done only when its change has landed."
        raise Unproven("not_landed", message, advice, todo.id)
    if goal.review and not tx.actor.is_owner:
        message = f"{todo.name} is done only when the owner has accepted its change."
        raise Unproven("not_reviewed", message, advice, todo.id)


def _what_is_left(todo: Todo) -> str:
    if not todo.is_handed_on:
        return ""
    until = (
        "the owner has accepted" if todo.open_gates else "the merge queue has checked and landed"
    )
    return f"The work on {todo.name} is handed in. It will be done once {until} its change."


def close(tx: Transaction, todo: Todo, author: str) -> None:
    """Complete a todo that was proven earlier, and has been waiting since."""
    tx.follow_children(_mark_done(tx, todo, author).parent)
    _stop_if_idle(tx, todo.goal_id)


def _mark_done(tx: Transaction, todo: Todo, author: str) -> Todo:
    said = log.latest(tx.db, [todo.number], "observation")
    return tx.move_alone(moves.COMPLETE, todo, said.text if said else "", closed_by=author)


def _stop_if_idle(tx: Transaction, goal_id: str) -> None:
    counts = todos.stage_counts(tx.db, goal_id)
    if counts["ready"] or counts["running"] or gates.is_review_open(tx.db, goal_id):
        return  # The owner was told of the review, and the work goes on from their answer.
    is_over = not (counts["waiting"] or counts["needs_you"])
    reason = "No todo is left to do." if is_over else "Every todo that is left has to wait."
    tx.log_stop(tx.goal(goal_id), reason)


@contextmanager
def committing(tx: Transaction, shown: Proof, *, preview: bool = False) -> Iterator[None]:
    """Open the write for `commit`, delivering any note that arrived while the check ran."""
    with _delivering_notes(tx, shown.request, preview), tx.writing(preview=preview):
        yield


def _require_notes_delivered(tx: Transaction, todo: Todo) -> None:
    if todo.steered:
        from loopx_kernel.core.operators.steering import require_delivered

        require_delivered(tx, todo)


@contextmanager
def _delivering_notes(tx: Transaction, request: Request, preview: bool) -> Iterator[None]:
    """On `Steered`, attach the waiting notes to the refusal, and keep the claim and evidence."""
    try:
        yield
    except Steered as refusal:
        from loopx_kernel.core.operators.steering import deliver

        if not tx.caller.is_go_between:
            with tx.writing(preview=preview):
                # The work may well be done, so a turn that a note interrupts counts as progress.
                tx.write_back(_take_in_hand(tx, request), progressed=True, failed=False)
                refusal.notes = deliver(tx, refusal.notes)
        raise


def prepare(tx: Transaction, todo: Todo, *, is_mid_turn: bool) -> None:
    """Do the housekeeping that is due, and recheck any approval that may have gone stale."""
    Housekeeping(tx).catch_up(todo, is_mid_turn=is_mid_turn)
    leases.Admission(tx).look_into(todo)


class Completion(Operators):
    def complete(
        self,
        ref: TodoRef | None = None,
        evidence: str | None = None,
        *,
        successors: Sequence[Successor] = (),
        run_check: bool = True,
        preview: bool = False,
        on_output: Output | None = None,
        and_then: Callable[[], object] | None = None,
    ) -> Completed:
        """Complete a todo, claiming it first if need be. A retry changes nothing.

        With `run_check=False` an earlier pass stands in for the check, provided that no file has
        changed since. A `preview` assumes that the check passes, and keeps nothing. What
        `and_then` writes is committed with the completion.
        """
        tx, preview = self.tx, preview or self.tx.project.is_previewing
        if evidence is not None:
            evidence = inputs.body(evidence, "evidence", required=True)
        with self.db.reading():
            todo = tx.todo_or_own(ref)
        if not preview:
            prepare(tx, todo, is_mid_turn=tx.actor.is_owner or todo.holder == tx.actor.id)
        request = Request(todo.number, evidence, successors)
        demands = decide(tx, request)
        if isinstance(demands, Completed):
            return demands
        shown = prove(
            tx, request, demands, run_check=run_check, preview=preview, on_output=on_output
        )
        with committing(tx, shown, preview=preview):
            completed = commit(tx, shown)
            if and_then:
                and_then()
            return completed

    def check(
        self, ref: TodoRef | None = None, *, on_output: Output | None = None, is_trial: bool = True
    ) -> Evidence:
        """Run the todo's check and record the result, pass or fail, without completing it.

        A trial only shows how far the work has got, so a failed trial does not fail the turn.
        """
        checks.require_may_run(self.tx)
        with self.db.reading():
            todo = self.tx.todo_or_own(ref)
        workdir = workplace(self.tx, todo, for_check=True)
        checks.require_no_hold(self.tx, workdir)
        return checks.run(self.tx, todo.number, workdir, on_output, is_trial=is_trial)

    def takes_time(self, ref: TodoRef) -> bool:
        """Whether completing the todo runs a check or looks at a working tree."""
        with self.db.reading():
            todo = self.tx.todo(ref)
            is_here = candidates(self.tx, todo)[0] == [self.tx.project.workdir]
            return not is_here or any(demands_on(self.tx, todo)[1:])


def _needs_claim(read: Reading, todo: Todo) -> bool:
    who = read.claimant(read.goal(todo.goal_id))
    claims.require_workable(who, read.candidate(todo, ()))
    if read.actor.is_owner:
        return False
    turn, own = read.last_turn(todo), turns.latest_on(read.db, todo.number, read.actor.id)
    if own and own == turn and authority.is_holder(read.actor, todo, turn):
        claims.require_fit(who, todo)
        read.require(authority.WRITE_BACK, todo)
        return False
    is_unsettled = own and own.settled_at is None and own.id > todo.judged_after
    if is_unsettled and own != turn and todo.holder != read.actor.id:
        # The agent lost the todo in mid-turn and may not know it. Do not claim it back silently.
        raise authority.not_holder(read.actor, todo)
    return True


def _take_in_hand(tx: Transaction, request: Request) -> Todo:
    """Claim the todo if need be, and record the evidence."""
    todo = todos.get(tx.db, request.number)
    if _needs_claim(tx, todo) or request.is_more_work:
        todo = leases.take_again(tx, todo) if request.is_more_work else leases.take(tx, todo).todo
        tx.require(authority.WRITE_BACK, todo)
    if request.evidence is not None:
        todo = EvidenceLog(tx).report(todo, observation=request.evidence)
    proof.require_evidence(tx.actor, todo, log.latest(tx.db, [todo.number], "observation"))
    return todo


def _replay(read: Reading, todo: Todo, request: Request) -> Completed:
    if request.evidence and not log.was_said_lately(read.db, todo.number, request.evidence):
        message = f"{todo.name} was completed already, with other evidence."
        raise Conflict("todo_closed", message, remedies.CORRECT, todo.id)
    existing = todos.successors(read.db, todo.number)
    titles = {inputs.title(other.title) for other in existing}
    if any(inputs.title(successor.title) not in titles for successor in request.successors):
        message = f"{todo.name} was completed already, so that follow-up todo was not added."
        raise Conflict("todo_closed", message, remedies.ADD_TODO, todo.id)
    return Completed(todo, existing, log.latest(read.db, [todo.number], "check"), True)
