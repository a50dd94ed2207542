"""Adding a monitor, and polling. Both can be slow, so each gets a connection of its own."""

from collections.abc import Sequence
from functools import partial

from loopx_kernel import Session
from loopx_kernel.capabilities.monitors.records import DEFAULT_CADENCE_SECONDS, Polled
from loopx_kernel.core.model.times import parse_duration
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.services import typed


async def new_monitor(app: BaseApp) -> None:
    async def save(answers: Answers) -> None:
        expiry = partial(typed.expiry, now=app.now())
        values = answers.parsed(
            {"cadence_seconds": parse_duration, "expires_at": expiry, "follow_up": str}
        )
        watched = (answers["title"], answers["provider"], answers["target"])
        added = await app.link.apart(lambda session: session.monitors.add(*watched, **values))
        await app.go_to(added.monitor.todo.number)
        app.say(f"Added monitor #{added.monitor.todo.number}")

    providers = await app.link.read(lambda session: session.monitors.providers())
    fields = [
        Field("title", "Title", hint="what is watched"),
        Field("provider", "Provider", choices=providers),
        Field("target", "Target", hint="a command, a path, a git ref, or owner/repo#42"),
        Field("cadence_seconds", "Every", typed.duration(DEFAULT_CADENCE_SECONDS)),
        Field("expires_at", "Expires", hint="in 30 days; or 2d, 2027-03-01, never"),
        Field("follow_up", "On a change", hint="the title of the card that a change adds"),
    ]
    await app.push_screen(Form("New monitor", fields, save, verb="add"))


async def poll(app: BaseApp, chosen: Sequence[int]) -> None:
    """Poll the chosen cards that are monitors, or with none, every monitor that is due."""

    def run(session: Session) -> list[Polled]:
        monitors = [number for number in chosen if session.views.todo(number).kind == "monitor"]
        if not monitors:
            return session.monitors.poll()
        return [polled for number in monitors for polled in session.monitors.poll(number)]

    app.say("Polling…")
    results = await app.link.apart(run)
    await app.refresh_from_store()
    told = (f"#{polled.monitor.todo.number} {polled.outcome}" for polled in results)
    app.say(f"Polled: {', '.join(told).replace('_', ' ')}" if results else "No monitor is due.")
    for failed in [polled for polled in results if polled.has_failed][:3]:
        app.complain(failed.gist, f"Monitor #{failed.monitor.todo.number} failed")
