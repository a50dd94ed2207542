"""Regenerates screenshots/ and the snapshots in tests/board/snapshots/ from the real app."""

import asyncio
import os
import re
import shutil
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from loopx_kernel.system.location import user_folder
from loopx_tui import settings
from loopx_tui.runner.locks import runner_lock
from tests.support.board import running_board
from tests.support.fleet_scene import GOAL, build_fleet
from tests.support.review_scene import build_review_scene
from tests.support.scene import build_scene
from tests.support.state import Clock

SCREENSHOTS = Path(__file__).parent.parent / "screenshots"
SNAPSHOTS = Path(__file__).parent / "board/snapshots"


class Shot(NamedTuple):
    name: str
    keys: str = ""
    size: tuple[int, int] = (120, 35)
    theme: str = "loopx-dark"
    density: str = "full"
    scene: str = "agents"
    has_snapshot: bool = True
    """Not if it depends on what is installed."""

    @property
    def snapshot(self):
        return SNAPSHOTS / f"{self.name}.txt"


SCENES = {"agents": build_scene, "fleet": build_fleet, "review": build_review_scene}
SHOTS = (
    Shot("board"),
    Shot("board-light", size=(200, 50), theme="loopx-light"),
    Shot("board-80x24", size=(80, 24)),
    Shot("board-split", size=(50, 24)),
    Shot("board-compact", size=(160, 24), density="compact"),
    Shot("gate", "a"),
    Shot("detail", "l enter"),
    Shot("new-card", "n", size=(80, 24)),
    Shot("fleet", size=(160, 45), scene="fleet"),
    Shot("workers", "2", scene="fleet"),
    Shot("run", "r", size=(100, 30), scene="fleet", has_snapshot=False),
    Shot("diff", "a ] ]", size=(160, 45), scene="review"),
    Shot("diff-light", "a ] ]", size=(120, 36), theme="loopx-light", scene="review"),
    Shot("diff-80x24", "a !", size=(80, 24), scene="review"),
    Shot("diff-comment", "a ] ] v j j j c", size=(80, 24), scene="review"),
    Shot("evidence", "3"),
    Shot("budget", "4"),
    Shot("inbox", "6", size=(120, 30)),
    Shot("note", "l i", size=(80, 24)),
    Shot("goals", "5", size=(120, 24)),
)


async def take(shot, folder, clock):
    """The screen as text and as SVG. HOME must be the folder's parent."""
    shutil.rmtree(user_folder("state"), ignore_errors=True)  # Each is a first look.
    settings.save(theme=shot.theme, density=shot.density)
    with runner_lock(str(folder), GOAL) if shot.scene == "fleet" else nullcontext():
        async with running_board(folder, clock, size=shot.size) as board:
            await board.press(*shot.keys.split())
            text, svg = board.text, board.app.export_screenshot(title="loopx", simplify=True)
    # A picture in a README should fetch no font from elsewhere.
    return text + "\n", re.sub(r"@font-face\s*\{.*?\}\s*", "", svg, flags=re.DOTALL)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith(("XDG_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ.update(TZ="UTC", COLORTERM="truecolor", TERM="xterm-256color")
        time.tzset()
        for scene, build in SCENES.items():
            folder, clock = Path(scratch, scene, "ledger").resolve(), Clock()
            folder.parent.mkdir()
            os.environ["HOME"] = str(folder.parent)
            build(folder, clock)
            for shot in (shot for shot in SHOTS if shot.scene == scene):
                text, svg = asyncio.run(take(shot, folder, clock))
                if shot.has_snapshot:
                    shot.snapshot.write_text(text, encoding="utf-8")
                (SCREENSHOTS / f"{shot.name}.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
