"""A planner's messages to the owner. Each is a card, so it stays in view until it is dealt with."""

from collections.abc import Iterable
from typing import get_args

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import MessageKind, Todo
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.gates import Gates
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Operators, operator

SEND = authority.Act("send the owner a message", authority.AGENTS)


class Messages(Operators):
    @operator
    def send(self, text: str, kind: MessageKind = "info", options: Iterable[str] = ()) -> Todo:
        """Send news as a card that is not work, or a question as a gate that holds only
        its sender.
        """
        self.tx.require(SEND)
        inputs.one_of(kind, "kind", get_args(MessageKind))
        if kind == "question":
            gate = Gates(self.tx).ask(text, options=options, agent=self.tx.actor.id)
            return todos.get(self.db, gate.number)
        if options:
            raise InvalidInput(
                "invalid_message", "Only a message that is a question can offer options."
            )
        text = inputs.body(text, "message", required=True)
        title = summary(text.splitlines()[0])
        card, is_new = Todos(self.tx).add_once(
            title,
            kind="owner",
            label=kind,
            priority=todos.NEWS_PRIORITY,
            description="" if text == title else text,
        )
        if is_new:
            self.tx.log(events.MESSAGE_SENT, card, text, message_kind=kind)
        return card
