"""Listing lanes, starting one, and following it. A preset is a lane that recurs."""

import shlex
import textwrap
from collections.abc import Iterator

from loopx_kernel import InvalidInput, NotFound, Remedy, Todo
from loopx_kernel.capabilities.lanes import catalog, records
from loopx_kernel.capabilities.lanes.records import Lane, Progress, Started, StepOutline
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option, repeated
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.services.json_shapes import Json

_NAME = option("name", "NAME", "its name in the list")
_SET = repeated("--set", "KEY=VALUE", "the value of an input")
_ALLOW = option(
    "--allow", "CODE", "allow the lane's commands, with the code that its preview printed"
)
_STARTED_HELP = "its number in `loopx lane status`, or its name"
_WIDTH = 96
_PREVIEWED_LINES = 30
_LOOPX_MODES = {
    "daily-triage": "report_only",
    "changelog-draft": "draft_only",
    "pr-watch": "watch_only",
}


def _folders(call: Call) -> tuple[str | None, str]:
    from loopx_tui import settings

    try:
        workdir = call.project.workdir
    except NotFound:
        workdir = call.directory  # Looking at lanes needs no project.
    return workdir, str(settings.path().parent)


def _named(call: Call) -> tuple[Lane, dict[str, str]]:
    settings: dict[str, str] = {}
    for setting in call.args.set:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {summary(setting, 60)!r}")
        if settings.setdefault(key.strip(), value) != value:
            raise UsageError(f"--set gives {summary(key, 60)} two values")
    return catalog.find(call.args.name, *_folders(call)), settings


def _missing_settings(lane: Lane, settings: dict[str, str]) -> str:
    missing = (f for f in lane.inputs if f.default is None and not settings.get(f.name, "").strip())
    return "".join(f" --set {field.name}=<{field.shape}>" for field in missing)


def _preview_command(lane: Lane) -> str:
    verb = "preset apply" if lane.is_preset else "lane start"
    needed = "".join(f" --set {field.name}=..." for field in lane.inputs if field.default is None)
    return f"loopx {verb} {shlex.quote(lane.name)}{needed}"


def _lane_keys(lane: Lane) -> Json:
    inputs = [
        {"name": field.name, "type": field.type, "help": field.help, "default": field.default}
        | {"choices": field.choices, "required": field.default is None}
        for field in lane.inputs
    ]
    about: Json = {"id": lane.name, "title": lane.title, "description": lane.description}
    about |= {"origin": lane.origin, "cadence": catalog.cadence(lane), "inputs": inputs}
    return about | (_loopx_preset_keys(lane) if lane.is_preset else {})


def _loopx_preset_keys(lane: Lane) -> Json:
    """The other keys that LoopX lists for a preset, with values for ours."""
    details = [detail for card in catalog.outline(lane, {}) for detail in card.details]
    gates = [f"The owner is asked: {text}" for label, text in details if label == "gate"]
    mode = _LOOPX_MODES.get(lane.name)
    return {
        "tier": "beginner_default" if mode else "advanced_opt_in",
        "default_mode": mode or "custom",
        "goal_text": lane.description or lane.title,
        "safety_defaults": ["Nothing is written without --execute.", *gates],
        "commands": {
            "preview": _preview_command(lane),
            "cli_start": f"{_preview_command(lane)} --execute",
        },
    }


def _step_keys(card: StepOutline) -> Json:
    keys: Json = {"step": card.step, "text": card.title, "todo_id": card.todo and card.todo.id}
    keys["status"] = card.todo and card.todo.status
    for label, text in card.details:
        key = label.replace(" ", "_")
        keys[key] = f"{keys[key]}\n{text}" if key in keys else text
    return keys


def _progress_keys(progress: Progress) -> Json:
    return {
        "lane_id": progress.id,
        "id": progress.name,
        "inputs": progress.inputs,
        "open": bool(progress.open_todos),
        "schedule_todo_id": progress.schedule and progress.schedule.id,
        "steps": list(map(_step_keys, progress.cards)),
    }


def _state(todo: Todo | None, now: float) -> str:
    if todo is None:
        return "later"
    if todo.status != "open":
        return todo.status
    if todo.open_gates:
        return "gated"
    if todo.holder and not todo.live_holder(now):
        return "lapsed"
    return "watching" if todo.kind == "monitor" else todo.stage.replace("_", " ")


def _step_lines(cards: list[StepOutline], now: float | None) -> Iterator[Line]:
    """The lines for a lane's steps. With `now` None, they have not started and show no state."""
    width = max((len(label) for card in cards for label, _ in card.details), default=0)
    for card in cards:
        todo_id = f"{card.todo.name} " if card.todo and now else ""
        state = f" ({_state(card.todo, now)})" if now else ""
        yield [styled(f"{todo_id}{card.step}", "cyan"), styled(state, "dim"), f": {card.title}"]
        for label, text in card.details:
            yield [styled(f"    {label:<{width}}  ", "dim"), summary(text, 300)]


@command(
    "lane list", "List the lanes: templates that add the todos for a common job", "loopx lane list"
)
@command("preset list", "List the presets: lanes that repeat on a schedule", "loopx preset list")
def list_lanes(call: Call) -> Reply:
    """Yours are TOML files in the project's .loopx-lanes/, or in lanes/ in your config folder."""
    group = call.words[0]
    lanes, mistakes = catalog.survey(*_folders(call))
    lanes = [lane for lane in lanes if lane.is_preset == (group == "preset")]
    rows = [
        [
            styled(lane.name, "cyan"),
            styled(lane.origin, "dim"),
            catalog.cadence(lane) or "",
            lane.title,
        ]
        for lane in lanes
    ]
    lines = [*table(rows), *(styled(f"Left out: {mistake}", "red") for mistake in mistakes)]
    lines.append(styled(f"See what one does with `loopx {group} show NAME`.", "dim"))
    return Reply({f"{group}s": list(map(_lane_keys, lanes)), "mistakes": mistakes}, lines)


@command("lane show", "Show a lane's inputs and steps", "loopx lane show issue-fix", _NAME, _SET)
@command(
    "preset show", "Show a preset's inputs and steps", "loopx preset show pr-watch", _NAME, _SET
)
def show(call: Call) -> Reply:
    lane, settings = _named(call)
    cards = catalog.outline(lane, settings)

    def lines() -> Iterator[Line]:
        yield [styled(f"{lane.name}: {lane.title}", "bold"), styled(f" ({lane.origin})", "dim")]
        yield from textwrap.wrap(lane.description, _WIDTH)
        yield ""
        rows = []
        for field in lane.inputs:
            default = "required" if field.default is None else f"default {field.default or 'none'}"
            about = f"{field.help} ({field.shape}; {default})".strip()
            rows.append([f"--set {field.name}=", about])
        yield from [*table(rows), ""] if rows else []
        yield from _step_lines(cards, None)
        yield styled(f"\nPreview it with `{_preview_command(lane)}`.", "dim")

    keys = _lane_keys(lane) | {"steps": list(map(_step_keys, cards))}
    return Reply({f"{call.words[0]}s": [keys]}, lines())


@command(
    "lane start",
    "Start a lane, which adds the todos for its steps",
    "loopx lane start issue-fix --set issue=42 --execute",
    *(_NAME, _SET, EXECUTE, _ALLOW),
)
@command(
    "preset apply",
    "Run a preset now, and repeat it on its schedule",
    "loopx preset apply pr-watch --set pr=42 --execute",
    *(_NAME, _SET, EXECUTE, _ALLOW),
)
def start(call: Call) -> Reply:
    """Only the owner may start one that runs commands. A preset repeats only while `loopx
    daemon` is running, or when you run `loopx monitor poll`.
    """
    lane, settings = _named(call)
    lanes, is_preview = call.session().lanes, call.is_preview
    try:
        started = lanes.start(lane, settings, allow=call.args.allow, preview=is_preview)
    except InvalidInput as refusal:
        if refusal.remedy == records.GIVE_INPUTS:
            refusal.remedy = Remedy("", f"Add{_missing_settings(lane, settings)}")
        raise
    data = {"dry_run": is_preview, "added": started.is_new, "already_exists": not started.is_new}
    extras = {"read": started.read, "commands": started.commands, "allow": started.allow_code}
    lines = _started_lines(started, lane, is_preview, call.project.now)
    return Reply({**data, **_progress_keys(started.progress), **extras}, lines)


def _started_lines(started: Started, lane: Lane, is_preview: bool, now: float) -> Iterator[Line]:
    progress = started.progress
    if not started.is_new:
        yield f"{lane.name} is under way with these inputs already, as lane {progress.id}."
    elif is_preview:
        yield styled(f"Would start {lane.name}: {lane.title}", "bold")
    else:
        yield styled(f"Started {lane.name} as lane {progress.id}: {lane.title}", "bold")
    if started.read:
        yield [styled("Read: ", "dim"), summary(started.read)]
    has_started = not (is_preview and started.is_new)
    yield from _progress_lines(progress, now if has_started else None)
    if started.commands:
        yield "Commands that it runs:"
        # Never cut, since the owner is allowing exactly this.
        yield from (textwrap.indent(each, "    ") for each in started.commands)
    if not has_started:
        if started.allow_code:
            yield styled("An agent could have written this file. Read its commands.", "yellow")
        allow = f" --allow {started.allow_code}" if started.allow_code else ""
        yield styled(f"Nothing was written. To start it, add --execute{allow}", "dim")


def _progress_lines(progress: Progress, now: float | None) -> Iterator[Line]:
    yield from _step_lines(progress.cards, now)
    for card in progress.cards if progress.schedule else ():
        described = card.description.splitlines()
        yield from (f"    {line}" for line in described[:_PREVIEWED_LINES])
        if more := described[_PREVIEWED_LINES:]:
            yield styled(f"    and {plural(len(more), 'more line')} on the card", "dim")
    if not progress.cards:
        yield "There is nothing to report now."
    if progress.schedule and not progress.schedule.is_closed:
        monitor = f", as monitor {progress.schedule.name}" if now else ""
        yield f"It recurs every {progress.every}{monitor}."
    if any(todo.kind == "monitor" for todo in progress.open_todos):
        yield styled("Monitors are polled by `loopx daemon`, or by `loopx monitor poll`.", "dim")


@command(
    "lane status",
    "Show the progress of the lanes and presets that have been started",
    "loopx lane status 3",
    option("lane", "LANE", _STARTED_HELP, nargs="?"),
)
def status(call: Call) -> Reply:
    lanes, now = call.session().lanes, call.project.now
    if call.args.lane is not None:
        progress = lanes.progress(call.args.lane)
        heading = styled(f"Lane {progress.id}, {progress.name}: {progress.title}", "bold")
        return Reply(_progress_keys(progress), [heading, *_progress_lines(progress, now)])
    latest, rows = lanes.latest(), []
    for progress in latest:
        next_up = [card.todo for card in progress.cards if card.todo and not card.todo.is_closed]
        todo = next(iter(next_up + progress.open_todos), None)
        step = f"{todo.name} ({_state(todo, now)}) {summary(todo.title, 80)}" if todo else "over"
        rows.append([str(progress.id), styled(progress.name, "cyan"), step])
    lines = list(table(rows)) or ["No lane has been started. See `loopx lane list`."]
    return Reply({"lanes": list(map(_progress_keys, latest))}, lines)


@command(
    "lane stop",
    "Stop a lane, and drop its unfinished todos (owner only)",
    "loopx lane stop 3",
    option("lane", "LANE", _STARTED_HELP),
)
@command(
    "preset stop",
    "Stop a preset from repeating (owner only)",
    "loopx preset stop daily-triage",
    option("lane", "PRESET", _STARTED_HELP),
)
def stop(call: Call) -> Reply:
    lanes = call.session().lanes
    with call.project.writing():
        dropped = lanes.progress(call.args.lane).open_todos
        progress = lanes.stop(call.args.lane)
    name = f"{progress.name} (lane {progress.id})"
    names, ids = ", ".join(todo.name for todo in dropped), [todo.id for todo in dropped]
    said = f"Stopped {name}; dropped {names}." if dropped else f"{name} is over."
    return Reply({"lane_id": progress.id, "id": progress.name, "dropped": ids}, [said])
