"""The form for a note, which steers whoever works on the card."""

from loopx_kernel import Session, Todo
from loopx_kernel.core.model.notes import can_be_steered
from loopx_kernel.core.model.text import summary
from loopx_tui.board.card_actions import CardActions, named
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.services import note_phrases
from loopx_tui.services.drawing import titles

_LATER, _NOW = "when this worker ends", "now"


async def note_form(actions: CardActions) -> Form:
    todos = await actions.todos()
    numbers, first = [todo.number for todo in todos], todos[0]
    steers = any(map(can_be_steered, todos))
    fields = [Field("note", "Note", hint="for the agent, word for word" if steers else "a remark")]
    if any(map(note_phrases.is_with_a_run, todos)):
        fields.append(Field("when", "Deliver", choices=(_LATER, _NOW)))

    async def save(answers: Answers) -> None:
        def operate(session: Session, todo: Todo) -> None:
            # A note meant to steer is refused if the todo has just closed, and not kept as a
            # remark.
            if any(can_be_steered(was) for was in todos if was.number == todo.number):
                session.steering.send(todo, answers["note"], interrupt=answers.get("when") == _NOW)
            else:
                session.evidence.report(todo, note=answers["note"])

        await actions.apply(numbers, "Sent a note on" if steers else "Added a note to", operate)

    def about(answers: Answers) -> str:
        prospect = note_phrases.prospect(first, interrupts=answers.get("when") == _NOW)
        title = summary(titles.plain(first.title))
        return "" if todos[1:] else f"{title}\n{prospect}" if steers else title

    verb = "send" if steers else "save"
    return Form(f"Note on {named(numbers)}", fields, save, about=about, verb=verb)
