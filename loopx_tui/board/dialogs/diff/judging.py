"""Accepting a change and sending it back, from the diff view or from its card."""

from collections.abc import Awaitable, Callable
from functools import partial

from loopx_kernel import Conflict
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Confirm
from loopx_tui.board.dialogs.diff.writing import SendDialog
from loopx_tui.board.live import Handler
from loopx_tui.runner.handing_on import have_them_landed
from loopx_tui.services.diffs import verdicts
from loopx_tui.services.diffs.standing import Standing
from loopx_tui.services.drawing import titles


def verb(standing: Standing) -> str:
    """The footer's word for what sending back would do."""
    return (
        verdicts.WORDS[verdicts.route(standing)][0]
        .lower()
        .removesuffix(" on")
        .removesuffix(" gate")
    )


async def ask_why(app: BaseApp, standing: Standing, shown: str | None, then: Handler) -> None:
    todo, (to_do, done, _) = standing.todo, verdicts.WORDS[verdicts.route(standing)]

    async def send() -> Handler:
        await app.write(lambda s: verdicts.send(s, standing, shown), f"{done} {todo.name}")
        return then

    about = "" if standing.is_trespass else summary(titles.plain(todo.title), 50)
    title = f"{to_do} {todo.name} {about}"
    outcome = verdicts.outcome(standing)
    await app.push_screen(SendDialog(todo, title.strip(), outcome, standing.notes.comments, send))


async def accept(
    app: BaseApp, standing: Standing, shown: str, then: Callable[[], Awaitable[None]]
) -> None:
    todo = standing.todo
    if (gate := standing.gate) is None:
        raise Conflict("no_review", f"{todo.name} is not waiting for your review.")

    async def go_ahead() -> None:
        name = f"Approved gate {todo.name}" if standing.is_trespass else f"Accepted {todo.name}"
        await app.link.write(partial(verdicts.require_approvable, gate=gate))
        await app.write(partial(verdicts.accept, standing=standing, shown=shown), name)
        await app.link.apart(partial(have_them_landed, numbers=[todo.number]))
        await then()

    if count := len(standing.notes.comments):
        question = f"You have not sent {plural(count, 'comment')}, so no worker has read "
        question += f"{'it' if count == 1 else 'them'}. Accept the change as it is?"
        await app.push_screen(Confirm(f"Accept {todo.name}", question, "accept", go_ahead))
    else:
        await go_ahead()
