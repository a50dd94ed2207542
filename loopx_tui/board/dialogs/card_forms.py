"""The forms for adding cards and acting on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, get_args

from loopx_kernel import Conflict, Gated, Refusal, Risk, Session, Successor, Todo, remedies
from loopx_kernel.core.model.text import summary
from loopx_tui.board.card_actions import CardActions, named
from loopx_tui.board.dialogs import check
from loopx_tui.board.dialogs.form import Answers, Field, FieldMistake, Form, changed_meanwhile
from loopx_tui.board.dialogs.note import note_form
from loopx_tui.board.editor import edit
from loopx_tui.services import cards, typed
from loopx_tui.services.drawing import titles

_PARSERS: dict[str, Callable[[str], object]] = {
    "description": str,
    "priority": str,
    "assignee": typed.optional(str),
    "check_command": typed.optional(str),
    "write_scope": typed.items,
    "capabilities": typed.items,
    "parent": typed.optional(str),
}
_CONDITIONS = {
    "time": "resume_at",
    "card done": "todo_done",
    "monitor": "monitor_changed",
    "PR merged": "pr_merged",
    "capability": "capacity_available",
}
_NEXT_FOR = ("any agent", "reviewer", "me")


def _numbers(todos: Sequence[Todo]) -> list[int]:
    return [todo.number for todo in todos]


def _about(todos: Sequence[Todo]) -> str:
    return summary(titles.plain(todos[0].title)) if len(todos) == 1 else ""


class CardForms:
    def __init__(self, actions: CardActions) -> None:
        self._actions, self._app = actions, actions.app

    async def _agents(self) -> list[str]:
        return [agent.id for agent in await self._app.link.read(lambda s: s.views.agents())]

    async def _fields(self, todo: Todo | None) -> list[Field]:
        fields = [
            Field("title", "Title", hint="what is to be done"),
            Field("description", "Description", hint="Markdown", long=True),
            Field("priority", "Priority", "P2", choices=[f"P{level}" for level in range(5)]),
            Field("assignee", "Assignee", hint="any agent", suggestions=await self._agents()),
            Field("check_command", "Check", hint="the goal's check"),
            Field("write_scope", "Scope", hint="the paths that it may write: src/**, docs/*.md"),
            Field("capabilities", "Needs", hint="capabilities that an agent must declare"),
            Field("parent", "Parent", hint="the card that groups it: 12"),
        ]
        if todo:
            values = todo._asdict() | {
                "priority": f"P{todo.priority}",
                "write_scope": typed.listed(todo.write_scope),
                "capabilities": typed.listed(todo.capabilities),
                "parent": todo.parent and str(todo.parent),
            }
            fields = [field._replace(value=values[field.name] or "") for field in fields]
        return fields

    async def add(self) -> None:
        async def save(answers: Answers) -> None:
            values = answers.parsed(_PARSERS | {"risk": str, "after": typed.items})
            values["kind"] = "owner" if answers["kind"] == "me" else "agent"
            todo, is_new = await self._app.write(
                lambda session: session.todos.add_once(answers["title"], **values),
                f"Added {summary(answers['title'], 60)}",
            )
            await self._actions.finished(todo.number)
            if not is_new:
                self._app.say(f"Nothing was added: #{todo.number} says the same, and is open.")

        title, description, priority, *rest = await self._fields(None)
        after = Field("after", "After", hint="the cards that it depends on: 12, 14")
        kind = Field("kind", "For", choices=("agents", "me"))
        risk = Field("risk", "Risk", choices=("none", *get_args(Risk)))
        fields = [title, description, priority, after, kind, *rest, risk]
        await self._app.push_screen(Form("New card", fields, save, verb="add"))

    async def _editable(self) -> Todo:
        """The chosen card. A gate is refused now, before the owner has typed anything."""
        if (todo := await self._actions.one()).kind == "gate":
            raise Gated(
                "is_gate",
                f"#{todo.number} is a gate: a question for you, not a piece of work.",
                remedies.ANSWER_GATE,
            )
        return todo

    async def do_edit(self) -> None:
        await self._app.push_screen(await self._edit_form(await self._editable()))

    async def _edit_form(self, todo: Todo, **drafts: str) -> Form:
        async def save(answers: Answers) -> None:
            nonlocal todo
            answers.changed |= drafts.keys()
            try:
                await self._edit(todo, answers.parsed(_PARSERS | {"title": str}))
            except Conflict as conflict:
                if conflict.code != "stale_edit":
                    raise
                todo = await self._app.link.read(lambda session: session.views.todo(todo.number))
                raise changed_meanwhile(f"#{todo.number}") from None

        fields = await self._fields(todo._replace(**drafts))  # type: ignore[arg-type]
        return Form(f"Edit #{todo.number}", fields, save)

    async def _edit(self, todo: Todo, values: dict[str, Any]) -> None:
        def operate(session: Session, _: Todo) -> None:
            cards.edit(session, todo, expected_version=todo.version, **values)

        if values:
            await self._actions.apply([todo.number], "Edited", operate)

    async def do_edit_description(self) -> None:
        todo = await self._editable()
        text = edit(self._app, todo.description)
        try:
            await self._edit(todo, {"description": text} if text != todo.description else {})
        except Refusal as refusal:  # What was written must not be lost.
            form = await self._edit_form(todo, description=text)
            await self._app.push_screen(form)
            form.complain(refusal)

    async def _form(
        self,
        todos: Sequence[Todo],
        verbs: tuple[str, str],
        fields: Sequence[Field],
        operate: Callable[[Session, Todo, Answers], object],
    ) -> None:
        """Open a form whose answers are applied to each card.

        `verbs` is like ("Block", "Blocked").
        """

        async def save(answers: Answers) -> None:
            await self._actions.apply(
                _numbers(todos), verbs[1], lambda session, todo: operate(session, todo, answers)
            )

        await self._app.push_screen(
            Form(f"{verbs[0]} {named(_numbers(todos))}", fields, save, about=_about(todos))
        )

    async def do_link(self) -> None:
        """Edit one card's dependencies, or add the typed ones to each of several cards."""
        todos = await self._actions.todos()
        linked: list[Todo] = []
        if len(todos) == 1:
            detail = await self._app.link.read(lambda s: s.views.detail(todos[0].number, 0))
            linked = detail.dependencies

        def operate(session: Session, todo: Todo, answers: Answers) -> None:
            wanted = [session.views.todo(ref).number for ref in typed.items(answers["after"])]
            unwanted = [number for number in _numbers(linked) if number not in wanted]
            cards.edit(session, todo, after=wanted, not_after=unwanted)

        value = ", ".join(f"#{todo.number}" for todo in linked)
        field = Field("after", "After", value, "the cards that must be done first: 12, 14")
        await self._form(todos, ("Dependencies of", "Linked"), [field], operate)

    async def do_assign(self) -> None:
        todos, agents = await self._actions.todos(), await self._agents()
        hint = f"any agent; known: {', '.join(agents[:8])}" if agents else "any agent"
        value = todos[0].assignee or "" if len(todos) == 1 else ""
        await self._form(
            todos,
            ("Assign", "Assigned"),
            [Field("agent", "Agent", value, hint, suggestions=agents)],
            lambda s, todo, answers: cards.edit(s, todo, assignee=answers["agent"] or None),
        )

    async def do_block(self) -> None:
        await self._form(
            await self._actions.todos(),
            ("Block", "Blocked"),
            [Field("reason", "Reason", hint="what stands in the way")],
            lambda session, todo, answers: session.lifecycle.block(todo.number, answers["reason"]),
        )

    async def do_defer(self) -> None:
        def operate(session: Session, todo: Todo, answers: Answers) -> None:
            kind, subject = _CONDITIONS[answers["kind"]], answers["until"]
            if kind == "resume_at" and subject.startswith("#"):
                kind = "todo_done"
            if kind == "pr_merged" and subject.isdigit():
                subject = f"#{subject}"
            until = f"{kind}:{subject}" if subject else None
            session.lifecycle.defer(todo.number, until, answers["reason"])

        fields = [
            Field("until", "Until", hint="2h, 2027-03-01, #12 or gpu; empty: until you move it"),
            Field("kind", "That is a", choices=list(_CONDITIONS)),
            Field("reason", "Reason"),
        ]
        await self._form(await self._actions.todos(), ("Defer", "Deferred"), fields, operate)

    async def do_note(self) -> None:
        await self._app.push_screen(await note_form(self._actions))

    async def do_diff(self) -> None:
        from loopx_tui.board.dialogs.diff.screen import open_diff

        await open_diff(self._app, (await self._actions.one()).number)

    async def do_reopen(self) -> None:
        """Reopen the cards. A single card with a change is sent back, with its unsent comments."""
        from loopx_tui.board.dialogs.diff.judging import ask_why
        from loopx_tui.services.diffs import standing, verdicts

        todos = await self._actions.todos()

        def read(session: Session) -> standing.Standing | None:
            is_question = todos[0].kind == "gate" and session.views.gate(todos[0]).kind != "review"
            return None if todos[1:] or is_question else standing.read(session, todos[0].number)

        now = await self._app.link.read(read)
        if now and now.change and verdicts.route(now) != "steer":
            then = partial(self._actions.finished, now.todo.number)
            return await ask_why(self._app, now, now.change.tree, then)
        if already := next((todo for todo in todos if not todo.is_closed), None):
            raise Conflict("todo_open", f"{already.name} is open already.")
        return await self._form(
            todos,
            ("Reopen", "Reopened"),
            [Field("reason", "Why", hint="the next agent reads it in its brief")],
            lambda session, todo, answers: session.lifecycle.reopen(todo.number, answers["reason"]),
        )

    async def do_supersede(self) -> None:
        todo = await self._actions.one()

        async def save(answers: Answers) -> None:
            new = await self._app.write(
                lambda s: s.lifecycle.supersede(todo.number, answers["title"], answers["reason"]),
                f"Superseded #{todo.number}",
            )
            await self._actions.finished(new.number)

        fields = [Field("title", "New title", todo.title), Field("reason", "Reason")]
        about = "The replacement inherits its gates, dependencies, scope and check."
        await self._app.push_screen(Form(f"Supersede #{todo.number}", fields, save, about=about))

    async def do_complete(self) -> None:
        if await check.show_running_check(self._actions, self._actions.numbers):
            return
        todos = await self._actions.todos()

        async def save(answers: Answers) -> None:
            then = []
            if answers["next"]:
                kind: Literal["agent", "owner"] = "owner" if answers["for"] == "me" else "agent"
                peer, review = answers["peer"] or None, answers["for"] == "reviewer"
                then = [Successor(answers["next"], kind=kind, assignee=peer, review=review)]
            await check.complete(self._actions, _numbers(todos), answers["evidence"] or None, then)

        is_step = any(todo.step for todo in todos)
        hint = "a line of name: value for each" if is_step else "what was done, and how you know"
        fields = [
            Field("evidence", "Evidence", hint=hint, long=is_step),
            Field("next", "Successor", hint="optional: the card that follows from this one"),
            Field(
                "for", "It is for", choices=_NEXT_FOR, when=lambda answers: bool(answers["next"])
            ),
            Field(
                "peer",
                "Assignee",
                hint="any agent",
                suggestions=await self._agents(),
                when=lambda answers: bool(answers["next"]) and answers["for"] != "me",
            ),
        ]
        title = f"Complete {named(_numbers(todos))}"
        await self._app.push_screen(Form(title, fields, save, about=_about(todos), verb="complete"))

    async def do_ask(self) -> None:
        todos = await self._actions.todos(self._actions.chosen())
        held = _numbers([todo for todo in todos if todo.kind != "gate" and not todo.is_closed])

        async def save(answers: Answers) -> None:
            covers = answers["covers"]
            if covers == "one agent" and not answers["agent"]:
                raise FieldMistake("agent", "Name the agent to hold back.")
            gate = await self._app.write(
                lambda session: session.gates.ask(
                    answers["question"],
                    options=filter(None, map(str.strip, answers["options"].split(","))),
                    todos=held if covers == named(held) else (),
                    agent=answers["agent"] or None,
                    whole_goal=covers == "whole goal",
                ),
                "Asked a gate",
            )
            await self._actions.finished(gate.number)

        covers = [*([named(held)] if held else []), "whole goal", "one agent"]
        fields = [
            Field("question", "Question", hint="work waits until you answer it"),
            Field("options", "Choices", hint="optional, with commas: staging, later"),
            Field("covers", "Holds back", choices=covers),
            Field(
                "agent",
                "Agent",
                suggestions=await self._agents(),
                when=lambda answers: answers["covers"] == "one agent",
            ),
        ]
        await self._app.push_screen(Form("Ask a gate", fields, save, verb="ask"))
