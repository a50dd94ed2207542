"""The brief: all that a fresh agent needs for its turn, within a fixed size."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from loopx_kernel.core.model.records import Actor, Evidence, Gate, Goal, Todo, TodoRef
from loopx_kernel.core.model.text import clip, clip_start, to_json
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import family, gates, log, todos
from loopx_kernel.core.views import surroundings
from loopx_kernel.core.views.decision import decide

if TYPE_CHECKING:
    from loopx_kernel.core.model.notes import Note

# As JSON, with room for the reply around it inside 8 KB.
MAX_BYTES = 7_000
_LEFT_OUT_BYTES = 260
_RECENT_EVIDENCE = 5
_RECENT_ANSWERS = 5
_RECENT_NOTES = 10
_LABELS = (
    *("The owner", "Todo ", "Objective of", "Write scope", "Check", "Report back", "If only"),
    *("Try the check", "Lessons from", "- (from the owner)"),
)
_JUDGMENTS = ("check", "verdict", "blocker")
# Gates that only keep the loop running. A plain approval of one tells an agent nothing.
_PROCEDURAL = (
    *("stuck", "new_goal", "unmetered", "out_of_cycles", "broken_check", "sign_in", "outage"),
    "check",
)


def _size(text: str) -> int:
    return len(to_json(text).encode())


def _fit(text: str, room: int) -> str:
    while text and _size(text) > room:
        limit = len(text.encode()) * room // _size(text) - 4
        text = clip(text, limit) if limit > 40 else ""
    return text


def _indented(text: str) -> str:
    """Indent later lines, so that stored text cannot pass for a line of the brief itself."""
    return text.replace("\n", "\n  ")


def _verbatim(text: str) -> str:
    """Keep the text word for word, indenting only lines that start with a brief's label."""
    for label in _LABELS:
        text = text.replace(f"\n{label}", f"\n  {label}")
    return text


class Briefer(Reader):
    @view
    def brief(
        self,
        ref: TodoRef | None = None,
        *,
        how_to_report: bool = True,
        told: Collection[int] = (),
        most: int = MAX_BYTES,
    ) -> str:
        """The brief for this todo, or for whatever the caller would be given next.

        `most` is its size limit in bytes. `told` lists turns whose checks and verdicts to leave
        out, because the reader gets them some other way.
        """
        if ref is None:
            decision = decide(self.read)
            goal, todo = decision.goal, decision.todo
            lead = "" if todo else f"Do not run. {decision.reason}"
            # Even a stopped loop's next turn inherits the claim.
            todo = todo or todos.best_held_by(self.db, goal.id, self.read.actor.id)
        else:
            todo = self.read.todo(ref)
            goal, lead = self.read.goal(todo.goal_id), ""
        closing = self._how_to_report(goal, todo) if todo and how_to_report and not lead else ""
        parts = [text for text in (lead, *self._essentials(goal, todo)) if text]
        # Long parts share the room, so that one huge part cannot push out the other essentials.
        room = most - _LEFT_OUT_BYTES - _size(closing)
        kept = _share(parts, room)
        extras = list(filter(None, self._extras(goal, todo, told)))
        kept += _share(extras, room - sum(map(_size, kept)))
        if kept != parts + extras:
            show = f"`loopx todo show {todo.id}`, " if todo else ""
            others = "`loopx gate list --all`, `loopx lesson list` and `loopx configure-goal`"
            kept.append(f"Cut to fit. For the rest see {show}{others}.")
        return "\n".join(filter(None, [*kept, closing]))

    def _essentials(self, goal: Goal, todo: Todo | None) -> Iterator[str]:
        if todo:
            yield f"Todo {todo.id} (P{todo.priority}): {todo.title}"
            yield from (note.words for note in self._notes(todo))
        yield f"Objective of {goal.id}: {_verbatim(goal.objective)}"
        globs = (todo and (todo.lease_scope or todo.write_scope)) or goal.write_scope
        yield f"Write scope: {', '.join(globs) or 'the whole project'}"
        command = check_for(todo, goal) if todo else goal.check_command
        yield f"Check (must exit 0): {command}" if command else "Check: none; give evidence."
        for briefing in self.read.briefings if todo else ():
            yield from map(_indented, briefing(self.read, todo) if todo else ())
        for gate in self._answers(goal, todo)[:1]:
            yield from _answer(gate)

    def _notes(self, todo: Todo) -> "list[Note]":
        if not todo.steered:
            return []
        from loopx_kernel.core.store import notes

        return notes.on(self.db, todo)[-_RECENT_NOTES:]

    def _answers(self, goal: Goal, todo: Todo | None) -> list[Gate]:
        line = [todo, *family.ancestors(self.db, todo)] if todo else []
        own = [gate for t in line for gate in gates.on_todo(self.db, t.number) if gate.decision]
        wide = gates.answered_widely(self.db, goal.id, self.read.actor.id, _RECENT_ANSWERS)
        # The kernel's questions about other todos, such as risky ones, tell this turn nothing.
        recent = [g for g in gates.answered(self.db, goal.id, 3) if g.kind == "question"]
        own = list(filter(_is_about_the_work, own))[: 2 * _RECENT_ANSWERS]
        return list(dict.fromkeys([*own, *filter(_is_about_the_work, wide), *recent]))

    def _extras(self, goal: Goal, todo: Todo | None, told: Collection[int]) -> Iterator[str]:
        answers = self._answers(goal, todo)
        for gate in answers[1:]:
            yield from _answer(gate)
        if len(answers) >= _RECENT_ANSWERS:
            yield "Earlier answers: `loopx gate list --all`."
        if todo and todo.description:
            yield f"Description: {_indented(todo.description)}"
        yield from map(_indented, surroundings.place_in_plan(self.db, todo) if todo else ())
        if goal.next_action:
            yield f"Advice from an earlier turn: {_indented(goal.next_action)}"
        yield surroundings.lessons_of(self.db, goal.id)
        if todo is None:
            return
        if todo.status == "open" and any(
            g.decision == "reject" and g.kind != "review"
            for g in gates.on_todo(self.db, todo.number)
        ):
            yield "The owner has unblocked this todo since saying no to it."
        if todo.follows is not None and todo.excluded:
            reviewed = todos.get(self.db, todo.follows)
            if reviewed.status == "done":
                command = f"loopx todo review {reviewed.id} --pass|--fail --text 'why'"
                yield f"It follows {reviewed.id}. If it is a review, give your verdict: {command}"
        yield from self._own_evidence(todo, told)
        yield surroundings.work_before(self.db, todo)
        yield surroundings.work_to_come(self.db, todo)

    def _own_evidence(self, todo: Todo, told: Collection[int]) -> Iterator[str]:
        """The todo's recent evidence, without repeats and with only the latest check."""
        lately = log.evidence(self.db, 4 * _RECENT_EVIDENCE, todo=todo.number)
        firsts: dict[object, Evidence] = {}
        above = {note.id for note in self._notes(todo)}
        for piece in (piece for piece in lately if piece.id not in above):
            firsts.setdefault("check" if piece.kind == "check" else piece.gist, piece)
        own = [e for e in firsts.values() if e.turn not in told or e.kind not in _JUDGMENTS]
        if own:
            yield "Evidence on this todo, latest first:"
        for position, evidence in enumerate(own[:_RECENT_EVIDENCE]):
            yield _evidence(evidence, 1_500 if position < 2 else 300)
        if len(own) > _RECENT_EVIDENCE or len(lately) == 4 * _RECENT_EVIDENCE:
            yield f"- more in `loopx todo show {todo.id}`"

    def _how_to_report(self, goal: Goal, todo: Todo) -> str:
        actor = self.read.actor
        trial = f"Try the check first: loopx todo check {_naming(actor, todo)}\n"
        return (
            f"{trial if check_for(todo, goal) else ''}"
            f"Report back: {report_command(actor, todo)} (add --done if the todo is finished, "
            "and --lesson 'a fact that later todos need' if you learnt one)\n"
            f"If only the owner can decide: loopx gate ask {_who(actor, todo)} "
            "--text 'a concrete question', then report back without --done"
        )


def _who(actor: Actor, todo: Todo) -> str:
    return f"--goal-id {todo.goal_id}" + ("" if actor.is_owner else f" --agent-id {actor.id}")


def _naming(actor: Actor, todo: Todo) -> str:
    return f"{_who(actor, todo)} --todo-id {todo.id}"


def report_command(actor: Actor, todo: Todo) -> str:
    return f"loopx turn finish {_naming(actor, todo)} --evidence 'what you did and saw'"


def _share(parts: list[str], room: int) -> list[str]:
    kept = list(parts)
    by_size = sorted(range(len(parts)), key=lambda index: _size(parts[index]))
    for position, index in enumerate(by_size):
        kept[index] = _fit(parts[index], room // (len(parts) - position))
        room -= _size(kept[index])
    return kept


def _is_about_the_work(gate: Gate) -> bool:
    if gate.kind == "review":  # A rejection's comments come with the change.
        return gate.decision == "approve" and bool(gate.note)
    return bool(gate.kind not in _PROCEDURAL or gate.note or gate.verdict)


def _answer(gate: Gate) -> tuple[str, str]:
    return (
        f"The owner was asked ({gate.id}): {_verbatim(gate.question)}",
        f"The owner answered: {gate.answer}",
    )


def _evidence(evidence: Evidence, max_bytes: int) -> str:
    text = clip(evidence.gist, max_bytes)
    if evidence.output and evidence.kind == "note":
        # A monitor's output is what the todo is about, so it gets as much room as a description.
        text += f"\n{evidence.output}"
    elif evidence.output:
        # A command says what went wrong at the end of its output.
        text += f"\n{clip_start(evidence.output, max_bytes)}"
    return f"- {evidence.kind} by {evidence.author}: {_indented(text)}"
