"""Bringing a file's items into a goal, as often as the file changes.

New items are written in bulk. Whatever touches an existing todo goes through the ordinary
operator for that move, so an import can do nothing that its caller could not do by hand.
"""

import os
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

from loopx_kernel.capabilities.transfer import grouping, pairing, remnants, staging, store
from loopx_kernel.capabilities.transfer.records import (
    TODOS_IMPORTED,
    Document,
    Imported,
    ImportedTodo,
    Place,
)
from loopx_kernel.capabilities.transfer.rewording import Rewording
from loopx_kernel.capabilities.transfer.staging import digest
from loopx_kernel.core.model import events, inputs, times
from loopx_kernel.core.model.records import USUAL_PRIORITY, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput, NotFound, Refusal, Unproven
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.operators import checks, completion
from loopx_kernel.core.operators.completion import Proof, Request
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.operators.workplace import workplace
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority, claims, moves
from loopx_kernel.core.store import log, plans, todos
from loopx_kernel.core.transaction import Operators
from loopx_kernel.system import location
from loopx_kernel.system.survey import fingerprint

# At each limit, an import takes about a third of the time that another writer will wait.
MAX_ITEMS_BESIDE_AGENTS = 200_000
MAX_CHANGES_BESIDE_AGENTS = 25_000

Proofs = dict[int, Proof]

_PROVE_TICK = Remedy(
    "prove_tick", "A ticked box is not evidence. Untick it, or complete the todo in LoopX."
)
_FINISHED = ("done", "dropped")
_TOUCHED_SHOWN = 10
_BATCH = 100
_INTRODUCTION_BYTES = 16_000


class Imports(Operators):
    def bring(
        self,
        document: Document,
        name: str,
        *,
        has_file: bool = True,
        preview: bool = False,
        proofs: Proofs | None = None,
    ) -> Imported:
        """Import the items of the named file: all of them, or on a refusal none.

        A caller that is already inside a write must pass the `proofs` that it took beforehand.
        """
        self._proofs = self.proofs() if proofs is None else proofs
        plan = plans.Plan(
            self._path_of(name) if has_file else None,
            inputs.body(summary(document.title), "plan's title"),
            inputs.body(clip(document.introduction, _INTRODUCTION_BYTES), "introduction"),
        )
        with self.tx.writing(preview=preview):
            return self._bring(document, name, plan)

    @view
    def file_of(self, ref: TodoRef) -> str | None:
        """The path of the plan that a todo came from: relative, if it lies in the project."""
        plan = plans.of(self.db, self.tx.todo(ref))
        return plan.path if plan else None

    @view
    def test_for(self, ref: TodoRef) -> Callable[[ImportedTodo], bool]:
        """A predicate: did this todo, or one that it replaced, come from the given item?"""
        lineage = todos.lineage(self.db, self.tx.todo(ref))
        keys = {self.db.value("SELECT key FROM imports WHERE todo = ?", n) for n in lineage}
        return lambda item: digest(item.key) in keys

    def _path_of(self, name: str) -> str:
        path = os.path.realpath(name)
        inside = location.relative(path, self.tx.project.workdir)
        return os.fsencode(path if inside.startswith("../") else inside).decode(errors="replace")

    def proofs(self) -> Proofs:
        """Fingerprint the files of each todo under way, in case the import ticks it.

        This is done first, since files must not be read inside a write.
        """
        under_way = []
        # The goal may not exist until the write creates it.
        with self.db.reading(), suppress(NotFound, InvalidInput):
            numbers = store.under_way(self.db, self.tx.goal().id)
            under_way = [(todos.get(self.db, number), has_pass) for number, has_pass in numbers]
        proofs, tree_in = {}, cache(partial(fingerprint, remember=False))
        for todo, has_pass in under_way:
            # This matters only if the todo is ticked, and then the tick is refused.
            with suppress(Refusal):
                workdir = workplace(self.tx, todo)
                trees = [tree_in(workdir)] if has_pass else []
                proofs[todo.number] = Proof(Request(todo.number, None), trees, workdir, (), False)
        return proofs

    def _bring(self, document: Document, name: str, plan: plans.Plan) -> Imported:
        goal = self.tx.goal()
        moves.require_goal_open(goal)
        self.tx.require(authority.ADD_TODO, goal)
        first_number, last_event = todos.next_number(self.db), log.last_event_id(self.db)
        staging.begin(self.db)
        with Place(name) as place:
            staged = self._stage(document.items, place)
            grouping.arrange(self.db, place, self.tx.now)
            pairing.pair(self.db, goal.id, document.former_names)
            remnants.pair(self.db, goal.id, document.remnants)
            pairing.pair_the_rest(self.db, goal.id)
            plan_id = plans.save(self.db, goal.id, plan)
            rewording = Rewording(self.tx, plan_id)
            rewording.pair()
            # A tick in a file proves nothing, so only the owner may import finished items.
            added = staging.number_new(self.db, first_number, with_finished=self.tx.actor.is_owner)
            inputs.require_room_for(first_number + added - 1)
            staging.resolve_blockers(self.db, goal.id)
            kept = grouping.resolve_parents(self.tx, goal.id)
            links = staging.link_new(self.db)
            staging.insert_new(self.db, goal.id, plan_id, self.tx.actor.id, self.tx.now)
            changed = staging.count_changes(self.db) + grouping.count_moves(self.db)
            if changed > MAX_CHANGES_BESIDE_AGENTS:
                self._require_idle(f"changes over {MAX_CHANGES_BESIDE_AGENTS:,} todos")
            has_links = self._link(place) or links or grouping.has_groups(self.db)
            depths = self._depths(place) if has_links or changed else ()
            for change in staging.changes(self.db, depths):
                place.line = change.line
                kept += not self._apply(change)
            if grouping.move(self.tx, place):
                self._depths(place)
            place.line = None
            grouping.follow(self.tx)
            retired = remnants.retire(self.tx)
            doubts = [*rewording.settle(), *document.doubts]
        staging.remember(self.db, plan_id)
        parents = grouping.count_new(self.db)
        numbers = array("I", staging.numbers(self.db))
        staging.end(self.db)
        touched = array("I", staging.todos_with_events_after(self.db, last_event, first_number))
        updated = len(touched)
        touched.extend(range(first_number, first_number + added))
        if touched:
            said = f"{added:,} added and {updated:,} updated from {os.path.basename(name)}"
            self.tx.log(TODOS_IMPORTED, goal, said)
        unchanged = max(len(numbers) - len(touched) + retired, 0)
        counts = (
            added,
            updated - retired,
            unchanged,
            kept,
            staged - len(numbers),
            parents,
            retired,
        )
        first = [todos.get(self.db, number) for number in touched[:_TOUCHED_SHOWN]]
        return Imported(goal.id, *counts, doubts, numbers, first)

    def _require_idle(self, size: str) -> None:
        """Refuse a large import while an agent works.

        The busy store would block its report.
        """
        if agent := store.agent_at_work(self.db, self.tx.now):
            message = f"This import {size}, and would lock out {agent}, who is at work."
            hint = "Import it in parts, or when no agent is working."
            raise Conflict("import_too_long", message, hint)

    def _stage(self, items: Iterable[ImportedTodo], place: Place) -> int:
        staged, now = 0, self.tx.now
        batch: list[tuple[int, staging.Item, ImportedTodo]] = []
        for staged, item in enumerate(items, 1):
            place.line = item.line
            inputs.require_room_for(staged)
            if staged == MAX_ITEMS_BESIDE_AGENTS + 1:
                self._require_idle(f"has over {MAX_ITEMS_BESIDE_AGENTS:,} items")
            title = inputs.title(item.title)
            description = item.description and inputs.body(item.description, "description")
            status, reason = item.status, item.reason and inputs.body(item.reason, "reason")
            if status == "open" and item.wake_at and item.wake_at > now:
                status, reason = "deferred", f"Deferred until {times.iso(item.wake_at)}"
            row = staging.Item(
                item.line,
                item.ref,
                item.parent,
                digest(item.key),
                item.likeness and digest(item.likeness),
                item.short_key and digest(item.short_key),
                item.own_id,
                digest(title),
                digest(description),
                item.is_described,
                None if item.priority is None else inputs.priority(item.priority),
                status,
                title,
                description,
                min(item.created_at or now, now),
                min(item.finished_at or now, now) if item.status in _FINISHED else None,
                item.is_optional,
                reason,
                item.wake_at,
                item.sort_key,
            )
            if item.notes:
                item = item._replace(notes=tuple(inputs.body(n, "comment") for n in item.notes))
            batch.append((staged, row, item))
            if len(batch) == _BATCH:
                staging.stage(self.db, batch)
                batch.clear()
        staging.stage(self.db, batch)
        if repeat := staging.repeated_ref(self.db):
            place.line, ref = repeat
            raise InvalidInput("repeated_item", f"{summary(ref)} is in the file twice.")
        place.line = None
        return staged

    def _link(self, place: Place) -> int:
        """Bring the dependencies in line with the file. Returns how many are new."""
        for place.line, number, needs in staging.changed_links(self.db, ended=True):
            Todos(self.tx).unlink(number, needs)
        for place.line, number, needs in staging.changed_links(self.db, ended=False):
            todo = todos.get(self.db, number)
            self.tx.require(authority.LINK, todo)
            self.tx.log(
                events.TODO_LINKED, todo, f"after {todos.get(self.db, needs).id}", needs=needs
            )
        return staging.link(self.db)

    def _depths(self, place: Place) -> Sequence[int]:
        """Each todo's depth in the dependencies. A cycle is refused."""
        depths, cycle = store.depths(self.db)
        for number in cycle:
            if item := staging.item_of(self.db, number):
                place.line, title = item
                message = f"{summary(title)!r} would wait for itself: that is a cycle."
                raise InvalidInput("dependency_cycle", message)
        return depths

    def _apply(self, change: staging.Change) -> bool:
        """Apply an item's change. Returns False if part of it lost to an edit made here."""
        todo = todos.get(self.db, change.todo)
        is_whole = todo.kind == "gate" or self._edit(todo, change)
        if (change.status, change.reason) != (change.old_status, change.old_reason):
            try:
                self._move(todos.get(self.db, todo.number), change)
            except Refusal as refusal:
                asked = (
                    f"{todo.name} is marked {change.status} in this file, but cannot be "
                    f"{change.status} yet."
                )
                refusal.message = f"{asked} {refusal.message}"
                raise
        return is_whole

    def _edit(self, todo: Todo, change: staging.Change) -> bool:
        # For each field that the file has changed: whether the todo still has the old value.
        untouched: dict[str, bool] = {}
        if change.old_title_digest not in (None, digest(change.title)):
            untouched["title"] = digest(todo.title) == change.old_title_digest
        old_description = change.old_description_digest
        if change.is_described and old_description not in (None, digest(change.description)):
            untouched["description"] = digest(todo.description) == old_description
        if change.priority not in (None, change.old_priority):
            old = USUAL_PRIORITY if change.old_priority is None else change.old_priority
            untouched["priority"] = todo.priority == old
        wanted = [name for name in untouched if getattr(todo, name) != getattr(change, name)]
        if fields := {name: getattr(change, name) for name in wanted if untouched[name]}:
            Todos(self.tx).edit_quietly(todo.number, **fields)  # `Rewording` tells its agent.
        return len(fields) == len(wanted)

    def _move(self, todo: Todo, change: staging.Change) -> None:
        lifecycle = Lifecycle(self.tx)
        if todo.is_closed:
            was_finished = change.old_status in _FINISHED and not todo.superseded_by
            if change.status in _FINISHED or not was_finished or change.is_group:
                return
            todo = lifecycle.reopen(todo.number)
        # The file may lift only a block that it set. A rejected gate leaves a different reason.
        elif todo.status == change.old_status != "open" and todo.reason == change.old_reason:
            todo = lifecycle.unblock(todo.number)
        if change.status == "open" or (change.is_group and change.status in _FINISHED):
            return  # A parent is finished by its children.
        if change.status not in _FINISHED:
            # On a first import, "blocked" may only describe a dependency that the todo already has.
            if todo.status == "open" and (change.old_status or todo.stage != "waiting"):
                claims.require_free(todo, self.tx.actor, self.tx.now)
                self._stop(todo, change)
            return
        # The owner may drop gated work, or take a live lease, but never as a side effect.
        self.tx.require_unhindered(todo._replace(status="open", unmet=0, stops_above=0))
        claims.require_free(todo, self.tx.actor, self.tx.now)
        if change.status == "dropped":
            lifecycle.drop(todo.number)
            return
        try:
            self._complete(todo)
        except Unproven as refusal:
            raise Unproven(refusal.code, refusal.message, _PROVE_TICK, todo.id) from None

    def _stop(self, todo: Todo, change: staging.Change) -> None:
        if change.status == "deferred" and change.wake_at:
            until = f"resume_at:{times.iso(change.wake_at)}"
            Lifecycle(self.tx).defer(todo.number, until, change.reason)
        else:
            Lifecycle(self.tx).block(todo.number, change.reason)

    def _complete(self, todo: Todo) -> None:
        """Complete a ticked todo without running its check.

        An earlier pass on the same files counts.
        """
        unseen = Proof(Request(todo.number, None), (), self.tx.project.workdir, (), False)
        shown = self._proofs.get(todo.number, unseen)
        demands = completion.decide(self.tx, shown.request)
        if isinstance(demands, completion.Demands) and demands.inquiries:
            raise Unproven(
                "evidence_required",
                f"{todo.name} is a step of a lane that needs evidence, which an import cannot "
                "give.",
            )
        if todo.kind == "agent":
            checks.require_no_hold(self.tx, shown.workdir)
        completion.commit(self.tx, shown)
