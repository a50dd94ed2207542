"""The brief: all that a fresh agent needs for its turn, within a fixed size."""

from collections.abc import Iterator

from loopx_kernel.core.model.records import Evidence, Gate, Goal, Todo, TodoRef
from loopx_kernel.core.model.text import clip, summary, to_json
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import gates, log, todos
from loopx_kernel.core.views.decision import decide

# As JSON, with room for the reply around it inside 8 KB.
MAX_BYTES = 7_000
_LEFT_OUT_BYTES = 260
_RECENT_EVIDENCE = 5
_RECENT_ANSWERS = 5
_LABELS = ("The owner", "Todo ", "Objective of", "Write scope", "Check", "Report back", "If only")


def _size(text: str) -> int:
    return len(to_json(text).encode())


def _fit(text: str, room: int) -> str:
    while text and _size(text) > room:
        limit = len(text.encode()) * room // _size(text) - 4
        text = clip(text, limit) if limit > 40 else ""
    return text


def _indented(text: str) -> str:
    """So that stored text cannot pass for a line of the brief itself."""
    return text.replace("\n", "\n  ")


def _verbatim(text: str) -> str:
    """Word for word: only a line that begins as one of the brief's own is indented."""
    for label in _LABELS:
        text = text.replace(f"\n{label}", f"\n  {label}")
    return text


class Briefer(Reader):
    @view
    def brief(self, ref: TodoRef | None = None, *, how_to_report: bool = True) -> str:
        """The brief for this todo, or for whatever the caller would be given next."""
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
        # Sharing out what is too long keeps one huge part from pushing out the other essentials.
        room = MAX_BYTES - _LEFT_OUT_BYTES - _size(closing)
        kept = _share(parts, room)
        extras = list(self._extras(goal, todo))
        kept += _share(extras, room - sum(map(_size, kept)))
        if kept != parts + extras:
            show = f"`loopx todo show {todo.id}`, " if todo else ""
            others = "`loopx gate list --all` and `loopx configure-goal`"
            kept.append(f"Cut to fit. For the rest see {show}{others}.")
        return "\n".join(filter(None, [*kept, closing]))

    def _essentials(self, goal: Goal, todo: Todo | None) -> Iterator[str]:
        if todo:
            yield f"Todo {todo.id} (P{todo.priority}): {todo.title}"
        yield f"Objective of {goal.id}: {_verbatim(goal.objective)}"
        globs = (todo and (todo.lease_scope or todo.write_scope)) or goal.write_scope
        yield f"Write scope: {', '.join(globs) or 'the whole project'}"
        command = check_for(todo, goal) if todo else goal.check_command
        yield f"Check (must exit 0): {command}" if command else "Check: none; give evidence."
        for gate in self._answers(goal, todo)[:1]:
            yield from _answer(gate)

    def _answers(self, goal: Goal, todo: Todo | None) -> list[Gate]:
        own = (
            [gate for gate in gates.on_todo(self.db, todo.number) if gate.decision] if todo else []
        )
        wide = gates.answered_widely(self.db, goal.id, self.read.actor.id, _RECENT_ANSWERS)
        # The kernel's questions about other todos, such as risky ones, tell this turn nothing.
        recent = [g for g in gates.answered(self.db, goal.id, 3) if g.kind == "question"]
        return list(dict.fromkeys([*own[: 2 * _RECENT_ANSWERS], *wide, *recent]))

    def _extras(self, goal: Goal, todo: Todo | None) -> Iterator[str]:
        answers = self._answers(goal, todo)
        for gate in answers[1:]:
            yield from _answer(gate)
        if len(answers) >= _RECENT_ANSWERS:
            yield "Earlier answers: `loopx gate list --all`."
        if todo and todo.description:
            yield f"Description: {_indented(todo.description)}"
        if goal.next_action:
            yield f"Advice from an earlier turn: {_indented(goal.next_action)}"
        if todo is None:
            return
        if todo.status == "open" and any(
            g.decision == "reject" for g in gates.on_todo(self.db, todo.number)
        ):
            yield "The owner has unblocked this todo since saying no to it."
        if todo.follows is not None and todo.excluded:
            reviewed = todos.get(self.db, todo.follows)
            if reviewed.status == "done":
                command = f"loopx todo review {reviewed.id} --pass|--fail --text 'why'"
                yield f"It follows {reviewed.id}. If it is a review, give your verdict: {command}"
        own = log.evidence(self.db, _RECENT_EVIDENCE + 1, todo=todo.number)
        if own:
            yield "Evidence on this todo, latest first:"
        for position, evidence in enumerate(own[:_RECENT_EVIDENCE]):
            yield _evidence(evidence, 1_500 if position < 2 else 300)
        if len(own) > _RECENT_EVIDENCE:
            yield f"- more in `loopx todo show {todo.id}`"
        elsewhere = [e for e in log.evidence(self.db, 3, goal_id=goal.id) if e.todo != todo.number]
        if todo.follows is not None:
            elsewhere = log.evidence(self.db, 3, todo=todo.follows) or elsewhere
        for evidence in elsewhere:
            other = todos.get(self.db, evidence.todo)
            said = summary(evidence.gist, 160)
            yield f"Lately on {other.id} ({summary(other.title, 60)}): {said}"

    def _how_to_report(self, goal: Goal, todo: Todo) -> str:
        who = "" if self.read.actor.is_owner else f" --agent-id {self.read.actor.id}"
        return (
            f"Report back: loopx turn finish --goal-id {goal.id}{who} --todo-id {todo.id} "
            "--evidence 'what you did and saw' (add --done if the todo is finished)\n"
            f"If only the owner can decide: loopx gate ask --goal-id {goal.id}{who} "
            "--text 'a concrete question', then report back"
        )


def _share(parts: list[str], room: int) -> list[str]:
    kept = list(parts)
    by_size = sorted(range(len(parts)), key=lambda index: _size(parts[index]))
    for position, index in enumerate(by_size):
        kept[index] = _fit(parts[index], room // (len(parts) - position))
        room -= _size(kept[index])
    return kept


def _answer(gate: Gate) -> tuple[str, str]:
    return (
        f"The owner was asked ({gate.id}): {_verbatim(gate.question)}",
        f"The owner answered: {gate.answer}",
    )


def _evidence(evidence: Evidence, max_bytes: int) -> str:
    text = clip(evidence.gist, max_bytes)
    if evidence.output and evidence.kind == "note":
        # What a monitor saw is the todo's subject, so it gets a description's share of the room.
        text += f"\n{evidence.output}"
    elif evidence.output:
        # A command says what went wrong at the end of its output.
        text += f"\n{clip(evidence.output[::-1], max_bytes)[::-1]}"
    return f"- {evidence.kind} by {evidence.author}: {_indented(text)}"
