"""Pictures of the page: the best into screenshots/, or with a folder named, all of them there."""

import os
import sys
import tempfile
from pathlib import Path

from loopx_kernel import Project
from loopx_kernel.capabilities.notices import links
from loopx_tui import projects
from loopx_tui.runner.locks import runner_lock
from loopx_tui.web import devices
from tests.support.fleet_scene import GOAL, build_fleet
from tests.support.page import DESKTOP, PHONE, chromium, served
from tests.support.review_scene import build_review_scene
from tests.support.scene import build_scene
from tests.support.state import Clock

BEST = ("board-desktop-dark", "review-desktop-light", "inbox-phone-dark", "gate-phone-light")
BEST += ("review-phone-dark",)


def pages(top, clock):
    ledger, fleet, memo = top / "ledger", top / "fleet" / "export", top / "memo"
    fleet.parent.mkdir()
    build_fleet(fleet, clock)
    build_review_scene(memo, clock)
    build_scene(ledger, clock)
    for folder in (ledger, fleet, memo):
        projects.remember(str(folder))
    with Project.open(ledger, clock=clock) as project:
        owner = project.as_owner(goal := project.as_owner().board.first_goal().id)
        gate, todo = owner.views.open_gates()[0], owner.views.todos("running")[0]
    with Project.open(fleet, clock=clock) as project:
        worker = max(project.as_owner().run_views.workers(), key=lambda each: each.cycle)
    return {
        "inbox": "/loopx/",
        "goals": "/loopx/goals",
        "board": links.goal_path(str(ledger), goal),
        "fleet": links.goal_path(str(fleet), GOAL),
        "gate": links.card_path(str(ledger), gate.number),
        "card": links.card_path(str(ledger), todo.number),
        "review": links.card_path(str(memo), 1) + "/diff?at=f2n16",
        "budget": links.goal_path(str(ledger), goal, "budget"),
        "workers": links.goal_path(str(fleet), GOAL, "workers"),
        "transcript": f"{links.project_path(str(fleet))}/runs/{worker.run}/cycles/{worker.cycle}",
        "devices": "/loopx/devices",
        "pair": "/loopx/pair?code=example",
        "refused": links.card_path(str(ledger), 999),
    }


def main(folder=None):
    out = Path(folder or Path(__file__).parents[2] / "screenshots")
    with tempfile.TemporaryDirectory() as scratch:
        top, clock, path = Path(scratch).resolve(), Clock(), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=str(top), PATH=path)
        (top / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        paths, fleet = pages(top, clock), str(top / "fleet" / "export")
        secret = devices.pair(devices.new_code(), "Android")
        with runner_lock(fleet, GOAL), served(clock) as port, chromium() as browser:
            site = f"http://127.0.0.1:{port}"
            for size, settings in (("phone", PHONE), ("desktop", DESKTOP)):
                scale = 2 if size == "phone" and not folder else 1
                context = browser.new_context(**settings, device_scale_factor=scale)
                context.add_cookies([{"name": devices.cookie_name(), "value": secret, "url": site}])
                page = context.new_page()
                for name, path in paths.items():
                    page.goto(site + path)
                    if folder:
                        page.evaluate("() => { document.activeElement.blur(); scrollTo(0, 0) }")
                    for scheme in ("dark", "light"):
                        if folder or f"{name}-{size}-{scheme}" in BEST:
                            page.emulate_media(color_scheme=scheme)
                            file = out / f"web-{name}-{size}-{scheme}.png"
                            page.screenshot(path=file, full_page=bool(folder))
                context.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
