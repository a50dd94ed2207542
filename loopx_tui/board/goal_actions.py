"""What the owner can do to the goal, from any view. The slowest dialogs load on first use."""

from collections.abc import Callable
from functools import partial

from loopx_kernel import Decision, Session
from loopx_kernel.core.model.text import plural
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.dialogs import goal_forms, monitors
from loopx_tui.board.dialogs.base import Confirm
from loopx_tui.board.dialogs.card_forms import CardForms
from loopx_tui.board.dialogs.gate import open_gate


class GoalActions:
    def __init__(
        self, app: BaseApp, chosen: Callable[[], list[int]], seen: Decision | None
    ) -> None:
        self._app, self._chosen, self._seen = app, chosen, seen
        self.do_new_goal = partial(goal_forms.new_goal, app)
        self.do_edit_goal = partial(goal_forms.edit_goal, app)
        self.do_edit_budget = partial(goal_forms.edit_budget, app)
        self.do_new_monitor = partial(monitors.new_monitor, app)

    async def do_answer(self) -> None:
        await open_gate(self._app, self._chosen())

    async def do_new_card(self) -> None:
        await CardForms(CardActions(self._app, list, lambda n, _: self._app.go_to(n))).add()

    async def do_undo(self) -> None:
        name, number = await self._app.write(self._app.link.moves.undo_last)
        self._app.say(f"Undone: {name}")
        if number:
            await self._app.go_to(number)

    async def do_pause(self) -> None:
        # Go by the state on screen, so that this key never lifts a pause that was made meanwhile.
        if self._seen and self._seen.state == "paused":
            await self.do_resume()
        else:
            await self._app.write(lambda session: session.goals.pause(), "Paused the loop")

    async def do_resume(self) -> None:
        await self._app.write(lambda session: session.goals.resume(), "Resumed the loop")

    async def do_void_slot(self) -> None:
        """Switch to the Budget view, which lists the turns that can be refunded."""
        if self._app.board:
            await self._app.board.show_view("budget")
            self._app.say(f"Pick a turn and press {self._app.keymap.label('void_slot')} again.")

    async def do_poll(self) -> None:
        await monitors.poll(self._app, self._chosen())

    async def do_start_run(self) -> None:
        from loopx_tui.board.dialogs.run_form import start_run

        await start_run(self._app, self._chosen())

    async def do_import_plan(self) -> None:
        from loopx_tui.board.dialogs.importing import import_plan

        await import_plan(self._app)

    async def do_start_lane(self) -> None:
        from loopx_tui.board.dialogs.lane import start_lane

        await start_lane(self._app)

    async def do_lessons(self) -> None:
        from loopx_tui.board.dialogs.lessons import LessonsDialog

        await self._app.push_screen(LessonsDialog(await self._app.link.read(LessonsDialog.read)))

    async def do_review_packet(self) -> None:
        from loopx_tui.board.dialogs.reports import review_packet

        await review_packet(self._app)

    async def do_ready_score(self) -> None:
        from loopx_tui.board.dialogs.reports import ready_score

        await ready_score(self._app)

    async def do_doctor(self) -> None:
        from loopx_tui.board.dialogs.reports import examine

        await examine(self._app, self._app.link.workdir)

    async def _close(self, verb: str, past: str, close: Callable[[Session], object]) -> None:
        counts = await self._app.link.read(lambda session: session.views.counts())
        still_open = sum(counts.values()) - counts["done"]
        question = "No agent will be given more of its work. Its cards and commits are kept."
        if still_open:
            question = f"It has {plural(still_open, 'card')} still open. {question}"

        async def go_ahead() -> None:
            await self._app.write(close, f"{past} the goal")
            self._app.start(self._clear_worktrees)

        title = f"{verb.title()} goal {self._app.link.goal_id}?"
        await self._app.push_screen(Confirm(title, question, verb, go_ahead))

    async def _clear_worktrees(self) -> None:
        from loopx_tui.runner.worktrees.clearing import clear_unneeded

        if told := await self._app.link.apart(clear_unneeded):
            self._app.toast("\n".join(told), "Worktrees", "information", 8)

    async def do_finish_goal(self) -> None:
        await self._close("finish", "Finished", lambda session: session.goals.finish())

    async def do_archive_goal(self) -> None:
        await self._close("archive", "Archived", lambda session: session.goals.archive())

    async def do_reopen_goal(self) -> None:
        await self._app.write(lambda session: session.goals.reopen(), "Reopened the goal")
