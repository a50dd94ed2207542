"""The diff view: a screen of its own, with the files beside one scroll through all of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Label

from loopx_kernel import Refusal, Session
from loopx_tui.board.actions import DIALOG, DIFF, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.canvas import Canvas, Hints
from loopx_tui.board.dialogs.diff import judging, summary
from loopx_tui.board.dialogs.diff.annotating import Annotating
from loopx_tui.board.dialogs.diff.file_list import FilePicker, Sidebar
from loopx_tui.board.dialogs.diff.layout import SUMMARY, Layout, Place
from loopx_tui.board.dialogs.diff.pane import Pane
from loopx_tui.board.dialogs.diff.reading import Reader
from loopx_tui.board.dialogs.diff.rows import ScreenRow
from loopx_tui.board.dialogs.diff.searching import Search
from loopx_tui.board.line_input import LineInput
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Handler, Hint, Live, applicable
from loopx_tui.services.diffs import files, standing
from loopx_tui.services.diffs.review import Review
from loopx_tui.services.diffs.standing import Standing
from loopx_tui.services.drawing.lines import Line, clip, width_of

Then = Callable[[], Awaitable[None]]

_WIDTH_FOR_SIDEBAR = 110
_WAIT_FOR_PATCH_SECONDS = 0.03
_REMARK_SECONDS = 6
_LEAST_REST_SECONDS = 1.5
_LONGEST_QUERY = 200


async def open_diff(app: BaseApp, number: int, then: Then | None = None, wait: float = 0) -> None:
    """Open a todo's diff.

    `then` runs after a verdict. For `wait` seconds, the accept key is ignored.
    """
    early = app.link.read_ahead.pop(number, None)

    def read(session: Session) -> Review:
        now = standing.read(session, number)
        review = early if early and early.still_holds(now) else Review.open(session, now)
        review.update(now)
        return review

    review = await app.link.apart(read)
    first = in_background(partial(files.load, review.first_files()))
    screen = DiffScreen(app, review, then, wait)
    await asyncio.wait([first], timeout=_WAIT_FOR_PATCH_SECONDS)
    screen.fetcher.first = first
    app.clear_notifications()
    await app.push_screen(screen)


class DiffScreen(Live, Screen[None]):
    GROUPS = (DIALOG, MOVING, DIFF)
    AUTO_FOCUS = ""
    app: BaseApp

    def __init__(self, app: BaseApp, review: Review, then: Then | None, wait: float) -> None:
        super().__init__(id="diff")
        self._then, self._wait, self._accepts_from = then, wait, time.monotonic() + wait
        self.rows = Layout(review, self._summary, app.keymap.label("open"), app.size.width - 1)
        self.pane = Pane(self.rows, self._painted, Place(review.start))
        self.fetcher = Reader(app, self.pane, self.lay_out)
        self.search = Search(self.pane, self.fetcher, self.say)
        self._annotating = Annotating(app, self.pane, self.say, self.lay_out)
        self._sidebar = Sidebar(self.pane)
        self._header = Canvas(lambda width, _: summary.header(self.review, width), id="header")
        self._status = Canvas(self._paint_status, id="status")
        self._hints = Hints(self.hints)
        self._typing: tuple[Horizontal, LineInput] | None = None
        self._remark = ("", 0.0)
        self._shows_all_summary = False
        self._recorded: tuple[str, list[str]] | None = None
        self._next_glance = time.monotonic() + _LEAST_REST_SECONDS
        self._footer_state: object = None

    @property
    def review(self) -> Review:
        return self.rows.review

    def compose(self) -> ComposeResult:
        self._fit_sidebar()
        self.set_class(self.app.is_tall, "-tall")
        reading = Horizontal(self._sidebar, self.pane, id="reading")
        yield from (self._header, reading, self._status, self._hints)

    def on_mount(self) -> None:
        async def settle_in() -> None:
            await self.fetcher.everything()
            await self._record_look()

        self.app.start(settle_in)

    def on_resize(self) -> None:
        self._fit_sidebar()

    def _fit_sidebar(self) -> None:
        self._sidebar.display = self.app.size.width >= _WIDTH_FOR_SIDEBAR and any(
            self.review.whole[1:]
        )

    async def on_unmount(self) -> None:
        await self._record_look()

    # Painting

    def _summary(self, width: int) -> list[ScreenRow]:
        keymap, now, is_whole = self.app.keymap, self.app.now(), self._shows_all_summary
        return summary.summary_rows(self.review, keymap, now, width, is_whole=is_whole)

    def lay_out(self, change: Callable[[], object] = lambda: None) -> None:
        self.pane.lay_out(change)
        for canvas in (self.pane, self._header, self._sidebar, self._status, self._hints):
            canvas.redraw()

    def _painted(self) -> None:
        pane = self.pane
        state = (pane.cursor.file, pane.row.kind, pane.selected_from)
        if state != self._footer_state:
            self._footer_state = state
            self._sidebar.redraw()
            self._hints.redraw()
        self.fetcher.keep_up()

    def say(self, message: str) -> None:
        self._remark = (message, self.app.now() + _REMARK_SECONDS)
        self._status.redraw()
        self._hints.redraw()

    def _paint_status(self, width: int, height: int) -> list[Line]:
        words, tone = self._remark[0] if self.app.now() < self._remark[1] else "", ""
        if self.review.is_outdated and not self.review.may_follow:
            key = self.app.keymap.label("reload")
            words, tone = (
                f"This change has been updated. {key} shows it as it is now.",
                "bold gate",
            )
        line = clip([("─ ", "rule"), (f"{words} ", tone)], width) if words else ()
        return [(*line, ("─" * (width - width_of(line)), "rule"))]

    def hints(self) -> Sequence[Hint]:
        if self.focused:
            return [Hint("open", "go there", "enter"), Hint("close", "cancel", "esc")]
        if self.pane.selected_from:
            return [Hint("comment", "comment on these lines"), Hint("close", "unselect")]
        review, on_comment = self.review, self.pane.in_sight and self.pane.row.comment
        is_unsent = on_comment and on_comment.sent_at is None
        return applicable(
            (Hint("accept", "keep" * review.standing.is_trespass), review.standing.gate),
            (Hint("send_back", judging.verb(review.standing)), True),
            (Hint("next_match previous_match"), self.search.text),
            (Hint("comment", "edit" if is_unsent else ""), True),
            (Hint("delete_comment"), is_unsent),
            (Hint("reviewed"), review.files),
            (Hint("whole_change", "" if review.shows_only_new else "only new"), review.since),
            (Hint("close", "back"), True),
            (Hint("next_hunk previous_hunk"), review.files),
            (Hint("next_file previous_file"), review.files[1:2]),
            (Hint("find_file"), review.files[1:2]),
            (Hint("find_text"), review.files),
            (Hint("select_lines"), review.files),
            (Hint("split", "unified" if self.rows.is_split else "split"), review.files),
            (Hint("next_gate"), self._then),
            (Hint("diff_help"), True),
        )

    # Following the store and the files

    def read(self, session: Session) -> Standing:
        return standing.read(session, self.review.standing.todo.number)

    def show(self, now: Standing) -> None:
        if now != self.review.standing:
            self.lay_out(partial(self.review.update, now))

    def tick(self) -> None:
        self._status.redraw()
        self.app.start(self._record_look)
        is_undisturbed = self.is_active and not (self.focused or self.pane.selected_from)
        if self.review.may_follow and is_undisturbed and time.monotonic() > self._next_glance:
            self.app.start(self._follow_files)

    async def _record_look(self) -> None:
        diff, now = self.review.diff, self.review.standing
        if (look := (diff.after, self.review.unread())) != self._recorded and not now.is_trespass:
            self._recorded = look
            with suppress(Refusal):  # A store that cannot be written can still be read.
                await self.app.link.write(
                    lambda s: s.in_goal(None).looks.record(now.todo.number, diff.before, *look)
                )

    async def _follow_files(self) -> None:
        """Reload the diff, then rest nine times as long, so that a slow repository is mostly left
        alone.
        """
        start, self._next_glance = time.monotonic(), float("inf")
        with suppress(Refusal):  # Its worktree may be switching to another todo.
            await self.do_reload(is_unasked=True)
        self._next_glance = time.monotonic() + max(
            _LEAST_REST_SECONDS, 9 * (time.monotonic() - start)
        )

    async def do_reload(self, is_unasked: bool = False) -> None:
        old = self.review

        def read(session: Session) -> Review:
            review = Review.open(session, self.read(session), old)
            review.read_like(old)
            return review

        new = await self.app.link.apart(read)
        is_disturbed = not self.is_active or self.pane.selected_from or new.standing.gate
        if new is not old and self.review is old and not (is_unasked and is_disturbed):
            self._swap(lambda: setattr(self.rows, "review", new))

    def _swap(self, change: Callable[[], object]) -> None:
        """Show other files, with the cursor as near as can be to where it was."""
        pane = self.pane
        name, line = pane.file and pane.file.name, pane.line_number
        pane.cursor, pane.selected_from = Place(SUMMARY), None
        pane.lay_out(change)
        names = [file.name for file in self.review.files]
        if name in names:
            pane.go_to_line(names.index(name), line)
        self._fit_sidebar()
        self.fetcher.everything()
        self.lay_out()

    # Keys

    def performers(self) -> Sequence[object]:
        return (self, self.pane, self._annotating)

    def groups(self) -> Sequence[str]:
        return () if self.focused else self.GROUPS

    def redirects_keys(self, action: str) -> bool:
        return action != "reload"

    def special_key(self, key: str) -> Handler | None:
        keys = {"enter": self._end_typing, "escape": self._cancel_typing}
        return keys.get(key) if self.focused else None

    async def do_close(self) -> None:
        if self.pane.selected_from:
            self._annotating.do_select_lines()
        elif self.search.text:
            self.search.set("")
            self.say("")
        else:
            await self._leave()

    async def _leave(self) -> None:
        if self.is_active:
            await self.dismiss()
            self.app.reload()

    async def do_open(self) -> None:
        pane, row, file = self.pane, self.pane.row, self.pane.file
        if row.comment and row.comment.sent_at is None:
            await self._annotating.do_comment()
        elif file is None:
            self._shows_all_summary = not self._shows_all_summary
            self.lay_out()
        elif row.kind == "long":
            piece = self.rows.pieces(pane.cursor.file)[pane.cursor.piece]
            pane.move(-1)
            self.lay_out(lambda: self.rows.unfolded.setdefault(piece, set()).update(row.places))
        elif row.kind == "title":
            if file.is_binary and not file.pieces:
                file.take(await in_background(partial(files.reread, file, file.context)))
                self.search.forget()
            self.lay_out(partial(self.review.fold, file, not self.review.is_folded(file)))
        elif row.kind == "code":
            await self._annotating.do_comment()

    async def do_whole_file(self) -> None:
        if file := self.pane.file:
            context = files.WHOLE_FILE + files.USUAL_CONTEXT - file.context
            patches = await in_background(partial(files.reread, file, context))

            def change() -> None:
                file.context = context
                file.take(patches)
                self.review.fold(file, False)

            self.search.forget()
            self._swap(change)

    def do_split(self) -> None:
        self.lay_out(lambda: setattr(self.rows, "wants_split", not self.rows.is_split))

    def do_whole_change(self) -> None:
        review = self.review
        if review.since is None:
            return self.say("This is the whole change. You have not seen an earlier version.")
        return self._swap(lambda: setattr(review, "shows_only_new", not review.shows_only_new))

    def do_next_flag(self) -> None:
        if not self.pane.go_to_next_flag():
            self.say("No file has a warning or a comment.")

    async def do_find_file(self) -> None:
        await self.app.push_screen(
            FilePicker(self.review, self.pane.cursor.file, self.pane.go_to_file)
        )

    async def do_diff_help(self) -> None:
        from loopx_tui.board.dialogs.help import help_dialog

        await self.app.push_screen(help_dialog(self.app.keymap, (DIFF, MOVING)))

    # Search

    async def do_find_text(self) -> None:
        if self._typing is None:
            field = LineInput(placeholder="text or a path", max_length=_LONGEST_QUERY, compact=True)
            self._typing = (Horizontal(Label("/"), field, id="search"), field)
            await self.mount(self._typing[0], before=self._hints)
        bar, field = self._typing
        self.search.origin, field.value = self.pane.as_hit, ""
        bar.display, self._status.display = True, False
        self.set_focus(field)
        self._hints.redraw()

    def on_input_changed(self, event: LineInput.Changed) -> None:
        if self.focused and event.value != self.search.text:
            self.search.set(event.value)
            self.app.start(partial(self.search.go, 0))

    def on_descendant_blur(self) -> None:
        if self._typing and self.focused is None:
            self._typing[0].display, self._status.display = False, True
            self._hints.redraw()

    async def _end_typing(self) -> None:
        self.search.set(self._typing[1].value if self._typing else "")
        self.set_focus(None)
        await self.search.go(0)

    def _cancel_typing(self) -> None:
        self.set_focus(None)
        self.search.set("")
        self.say("")

    async def do_next_match(self, step: int = 1) -> None:
        if not self.search.text:
            find, back = map(self.app.keymap.label, ("find_text", "send_back"))
            self.say(f"{find} searches. To {judging.verb(self.review.standing)}, press {back}.")
        await self.search.go(step)

    async def do_previous_match(self) -> None:
        await self.do_next_match(-1)

    # The verdict

    async def do_accept(self) -> None:
        if time.monotonic() < self._accepts_from:
            self._accepts_from = time.monotonic() + self._wait
            return
        await judging.accept(self.app, self.review.standing, self.review.diff.after, self._judged)

    async def do_send_back(self) -> None:
        now = self.review.standing
        then = partial(self.say, "Sent.") if now.is_live else self._judged
        await judging.ask_why(self.app, now, self.review.diff.after, then)

    async def do_next_gate(self) -> None:
        if self._then:
            await self._judged()

    async def _judged(self) -> None:
        await self._leave()
        if self._then:
            await self._then()
