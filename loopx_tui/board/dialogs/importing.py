"""Importing a file from the board: choose it, see what would come in, and say yes."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from loopx_kernel import Conflict, InvalidInput, Session
from loopx_kernel.capabilities.transfer.records import Imported
from loopx_kernel.system import location
from loopx_tui.board.actions import DIALOG, GATE, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Hint
from loopx_tui.exchange import importing
from loopx_tui.services import plans
from loopx_tui.services.drawing import cards
from loopx_tui.services.drawing.lines import Line, section, spread, wrap

# Where the tools that write plans keep them.
_USUAL = (
    *("PLAN.md", "TODO.md", "tasks.md", "*fix_plan.md", ".ralph/fix_plan.md", "prd.json", "*.csv"),
    *("specs/*/tasks.md", ".kiro/specs/*/tasks.md", "openspec/changes/*/tasks.md"),
    *("docs/plans/*.md", "docs/superpowers/plans/*.md", ".cursor/plans/*.md", "backlog"),
    *("scripts/ralph/prd.json", ".taskmaster/tasks/tasks.json", ".beads/issues.jsonl"),
)
_NAMED = 3


def _usual_files(folder: str) -> list[str]:
    """The plan files found in the usual places, newest first."""
    found = [path for pattern in _USUAL for path in Path(folder).glob(pattern) if path.exists()]
    found.sort(key=os.path.getmtime, reverse=True)
    return [location.relative(str(path), folder) for path in found]


def _stamp(path: str) -> list[tuple[int, int]]:
    files = sorted(Path(path).rglob("*.md")) if os.path.isdir(path) else [Path(path)]
    return [(file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists()]


def _preview(path: str, session: Session) -> plans.Preview:
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise InvalidInput("unreadable_file", f"{path} is not a file.")
    if importing.is_export(path):
        advice = "Import it into an empty folder with `loopx import`."
        raise InvalidInput("unknown_kind", "This is an export of a whole project.", advice)
    return plans.preview(session, importing.read_file(path), path)


def _lines(seen: plans.Preview, width: int) -> list[Line]:
    done, tree = seen
    assert done is not None
    remarks = [line for remark in plans.remarks(done) for line in wrap(remark, width, "gate")]
    rows = [
        spread(
            (("  " * row.depth, ""), *cards.reference(row.todo)),
            [(plans.standing(row), "muted")],
            width,
        )
        for row in tree.branches
    ]
    return [
        *wrap(plans.headline(done, is_preview=True), width, "bold"),
        *wrap(plans.what_is_left(tree), width),
        *remarks,
        *section("READY FIRST", [cards.reference(todo) for todo in tree.ready], width),
        *section("THE PLAN", rows + _more(tree.total - len(rows)), width),
    ]


def _more(count: int) -> list[Line]:
    return [((f"and {count:,} more", "muted"),)] if count > 0 else []


class PreviewDialog(Reader):
    GROUPS = (DIALOG, MOVING, GATE)

    def __init__(self, name: str, path: str, stamp: object, seen: plans.Preview) -> None:
        super().__init__(f"Import {name}?", partial(_lines, seen), classes="wide")
        self._path, self._stamp = path, stamp

    def hints(self) -> Sequence[Hint]:
        verb = "importing…" if self.is_busy else "import"
        return [Hint("approve", verb), Hint("down up", "scroll"), Hint("reject close", "cancel")]

    def _bring(self, session: Session) -> Imported:
        if _stamp(self._path) != self._stamp:
            raise Conflict(
                "stale_edit", "The file has changed since this preview.", "Open it again."
            )
        return session.imports.bring(importing.read_file(self._path), self._path)

    async def do_approve(self) -> None:
        app = self.app

        async def bring() -> None:
            done = await app.written(app.link.apart(self._bring))
            self.leave()
            app.say(plans.headline(done, is_preview=False))

        await self.attempt(bring)

    def do_reject(self) -> None:
        self.leave()


async def import_plan(app: BaseApp) -> None:
    async def save(answers: Answers) -> PreviewDialog:
        if not (name := answers["file"]):
            raise InvalidInput("empty_text", "Name a file.")
        path = os.path.join(app.link.workdir, os.path.expanduser(name))
        stamp = await in_background(partial(_stamp, path))
        return PreviewDialog(name, path, stamp, await app.link.apart(partial(_preview, path)))

    usual = await in_background(partial(_usual_files, app.link.workdir))
    about = "You will see its todos before anything is added."
    about += f" Also here: {', '.join(usual[1 : 1 + _NAMED])}" if usual[1:] else ""
    hint = "a plan, a checklist, a tracker's export or a Backlog.md folder"
    field = Field("file", "File", next(iter(usual), ""), hint, suggestions=usual)
    await app.push_screen(Form("Import", [field], save, about=about, verb="preview"))
