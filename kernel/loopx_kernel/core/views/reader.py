"""The views that any front end needs."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, get_args

from loopx_kernel.core.model import inputs, remedies
from loopx_kernel.core.model.decision import Decision, Parents
from loopx_kernel.core.model.records import (
    STAGES,
    Agent,
    Event,
    Evidence,
    Gate,
    Goal,
    Stage,
    Todo,
    TodoKind,
    TodoRef,
    TodoStatus,
    Turn,
)
from loopx_kernel.core.model.refusals import NotFound, Refusal
from loopx_kernel.core.model.summaries import Detail, Outcome, Status
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import family, gates, goals, log, todos, turns
from loopx_kernel.core.views.decision import decide

if TYPE_CHECKING:
    from loopx_kernel.core.views.tree import Tree

# What is being worked on, then what can be, then the rest.
LISTING_ORDER: tuple[Stage, ...] = ("needs_you", "running", "ready", "waiting", "done")
_STATUS_ROWS = 3
_CHILDREN_SHOWN = 200
_BATCH = 1_000


def _limit(limit: int | None) -> int:
    return -1 if limit is None else inputs.count(limit, "limit")


class Views(Reader):
    @view
    def goal(self) -> Goal:
        return self.read.goal()

    @view
    def goals(self) -> list[Goal]:
        return goals.every(self.db)

    @view
    def agents(self) -> list[Agent]:
        return goals.agents(self.db, self.read.goal().id)

    @view
    def todo(self, ref: TodoRef | None = None) -> Todo:
        """A todo, by default the caller's claim."""
        return self.read.todo_or_own(ref)

    @view
    def turn(self) -> Turn | None:
        """The caller's latest turn."""
        return self.read.own_turn()

    @view
    def counts(self) -> dict[Stage, int]:
        return todos.stage_counts(self.db, self.read.goal().id)

    @view
    def parents(self) -> Parents:
        return family.count_parents(self.db, self.read.goal().id)

    @view
    def todos(
        self,
        stage: Stage | None = None,
        *,
        kinds: TodoKind | Sequence[TodoKind] = (),
        status: TodoStatus | None = None,
        limit: int | None = None,
    ) -> list[Todo]:
        goal, wanted = self.read.goal(), _limit(limit)
        if stage is not None:
            inputs.one_of(stage, "stage", STAGES)
        kinds = [kinds] if isinstance(kinds, str) else kinds
        for kind in kinds:
            inputs.one_of(kind, "kind", get_args(TodoKind))
        if status is not None:
            inputs.one_of(status, "status", get_args(TodoStatus))
        found: list[Todo] = []
        for each in LISTING_ORDER if stage is None else (stage,):
            left = -1 if limit is None else wanted - len(found)
            found += todos.in_stage(self.db, goal.id, each, left, kinds=kinds, status=status)
        return found

    def outcomes(self, listed: Sequence[Todo]) -> Iterator[Outcome]:
        """Yield an outcome for each todo.

        Reads in batches, so a long list does not hold up writers.
        """
        for start in range(0, len(listed), _BATCH):
            with self.db.reading():
                batch = [self._outcome(todo) for todo in listed[start : start + _BATCH]]
            yield from batch

    def _outcome(self, todo: Todo) -> Outcome:
        said = log.latest(self.db, [todo.number], "observation")
        return Outcome(
            said.text if said else None,
            todos.get(self.db, todo.superseded_by).id if todo.superseded_by else None,
            tuple(t.id for t in todos.successors(self.db, todo.number)) if todo.is_closed else (),
            gates.get(self.db, todo.number) if todo.kind == "gate" else None,
        )

    @view
    def detail(self, ref: TodoRef | None = None, evidence_limit: int | None = None) -> Detail:
        todo = self.read.todo_or_own(ref)
        is_gate = todo.kind == "gate"
        return Detail(
            todo,
            check_for(todo, self.read.goal(todo.goal_id)),
            gates.get(self.db, todo.number) if is_gate else None,
            gates.held_todos(self.db, todo.number) if is_gate else [],
            gates.on_todo(self.db, todo.number),
            todos.dependencies(self.db, todo.number),
            todos.successors(self.db, todo.number),
            log.evidence(self.db, _limit(evidence_limit), todo=todo.number),
            family.ancestors(self.db, todo),
            family.children(self.db, todo.number, _CHILDREN_SHOWN) if todo.children else [],
        )

    def stale(self, evidence: list[Evidence]) -> set[int]:
        """The ids of the checks and verdicts whose working tree has changed since. Reads files."""
        from loopx_kernel.system.survey import fingerprint

        with self.db.reading():
            # Once a change is queued for a branch, later edits in its worktree do not make it
            # stale.
            cards = self.read.todos({piece.todo for piece in evidence})
            left = (t for t in cards if t.is_closed or t.is_handed_on)
            gone = {todo.number for todo in left if self.read.goal(todo.goal_id).branch}
        judged = [e for e in evidence if e.tree and e.workdir and e.todo not in gone]
        trees = {}
        for workdir in {piece.workdir or "" for piece in judged}:
            with suppress(Refusal):  # If git cannot list the files, the evidence counts as stale.
                trees[workdir] = fingerprint(os.path.join(self.read.project.root, workdir))
        return {piece.id for piece in judged if piece.tree != trees.get(piece.workdir or "")}

    @view
    def gate(self, ref: TodoRef) -> Gate:
        return self.read.gate(ref)

    @view
    def open_gates(self, limit: int | None = None) -> list[Gate]:
        """Oldest first."""
        return gates.unanswered(self.db, self.read.goal().id, _limit(limit))

    @view
    def answered_gates(self, limit: int | None = None) -> list[Gate]:
        """Latest first."""
        return gates.answered(self.db, self.read.goal().id, _limit(limit))

    @view
    def held_by(self, gate: Gate, limit: int | None = None) -> list[Todo]:
        return gates.held_todos(self.db, gate.number, _limit(limit))

    @view
    def is_in_review(self, todo: Todo) -> bool:
        """Whether the todo's change waits for the owner to accept it."""
        return gates.has_open_review(self.db, todo.number)

    @view
    def turn_settled_at(self, time: float, resolution: float) -> Turn:
        """The one turn that was settled at this time, given to within `resolution` seconds."""
        found = turns.settled_between(self.db, self.read.goal().id, time - 1e-6, time + resolution)
        if len(found) == 1:
            return found[0]
        message = f"{len(found) or 'No'} turns ended at that time."
        raise NotFound("no_turn", message, remedies.NAME_TURN)

    @view
    def history(
        self, ref: TodoRef | None = None, *, limit: int = 50, before: int | None = None
    ) -> list[Event]:
        """The latest events of a todo, the session's goal or the project, oldest first."""
        goal_id = self.read.goal().id if self.read.caller.goal_id and ref is None else None
        todo = None if ref is None else self.read.todo(ref).number
        before = None if before is None else inputs.count(before, "event id")
        return log.events(self.db, _limit(limit), goal_id=goal_id, todo=todo, before=before)

    def decision(self, ref: TodoRef | None = None) -> Decision:
        """As `turns.should_run`, but it only looks: it never writes."""
        return decide(self.read, ref)

    def brief(self, ref: TodoRef | None = None, *, how_to_report: bool = True) -> str:
        """The brief for this todo, or for whatever the caller would be given next."""
        from loopx_kernel.core.views.brief import Briefer

        return Briefer(self.read).brief(ref, how_to_report=how_to_report)

    def tree(
        self,
        among: Iterable[int] | None = None,
        *,
        limit: int = 1_000,
        folded: Collection[int] = (),
    ) -> "Tree":
        """These todos, or all of the goal's, as a tree.

        The children of `folded` todos are left out.
        """
        from loopx_kernel.core.views.tree import Trees

        return Trees(self.read).tree(among, limit=inputs.count(limit, "limit"), folded=folded)

    @view
    def status(self) -> Status:
        decision = self.decision()
        goal_id = decision.goal.id
        ready = todos.in_stage(self.db, goal_id, "ready", 1)
        evidence = log.evidence(self.db, _STATUS_ROWS, goal_id=goal_id)
        needs_owner = chain(
            todos.in_stage(self.db, goal_id, "needs_you", _STATUS_ROWS),
            todos.lapsed(self.db, goal_id, self.read.now, "owner"),
        )
        return Status(
            decision,
            decision.todo or next(iter(ready), None),
            list(islice(needs_owner, _STATUS_ROWS)),
            todos.leased(self.db, goal_id, 2 * _STATUS_ROWS),
            [(todos.get(self.db, piece.todo), piece) for piece in evidence],
        )
