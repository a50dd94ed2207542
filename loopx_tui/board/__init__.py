"""The Textual board."""

import gc


def open_board(project_dir: str, goal_id: str | None = None) -> int:
    """Run the board until the owner quits, and return the exit code.

    An unknown goal or an unusable store is refused before the terminal is taken over.
    """
    # Start-up makes many objects and no garbage, so collecting would only delay the first frame.
    gc.disable()
    from loopx_tui.board.app import BoardApp

    app = BoardApp(project_dir, goal_id)
    app.call_later(app.call_after_refresh, _collect_from_now_on)
    app.run()
    return app.return_code or 0


def _collect_from_now_on() -> None:
    gc.freeze()
    # The command line turns collection almost off, and a board would then keep every dead widget.
    # With start-up's objects frozen, a full collection is cheap enough to run often.
    gc.set_threshold(2_000, 2, 2)
    gc.enable()
