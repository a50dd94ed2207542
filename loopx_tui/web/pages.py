"""The pages that only read. Each costs what it shows, however many todos there are."""

from itertools import islice

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from loopx_kernel import STAGES, Decision, NotFound, Refusal, Session
from loopx_kernel.capabilities.board.records import Progress, Window
from loopx_kernel.capabilities.board.search import parse_search
from loopx_kernel.capabilities.notices import links
from loopx_kernel.core.model.decision import Parents
from loopx_tui import projects
from loopx_tui.runner.locks import runner_state
from loopx_tui.runner.transcripts import entries_before, transcript_path
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing import story_lines
from loopx_tui.services.inbox import named
from loopx_tui.web import commands
from loopx_tui.web.rendering import WIDE, page
from loopx_tui.web.site import number_of, place_of, reading, site_of, whole_number

_CARDS_IN_A_COLUMN = 8
_CARDS_ON_A_PAGE = 40
_TIMELINE_LENGTH = 40
_OTHERS_SHOWN = 20
_BARS = 36
_TURNS = 30
_RUNS = 10
_CYCLES = 200
_ENTRIES = 60


def decision_of(owner: Session, goal_id: str | None = None) -> Decision:
    owner = owner.in_goal(goal_id) if goal_id else owner
    return for_owner(owner, owner.views.decision())


def inbox(request: Request) -> Response:
    return page(request, "inbox", inbox=site_of(request).inbox())


def goals(request: Request) -> Response:
    found: list[tuple[object, list[tuple[Decision, Progress, Parents]], Refusal | None]] = []
    for place in named(projects.connected()):
        try:
            with reading(request, place) as owner:
                decisions = [d for d in owner.board.decisions() if d.goal.status != "archived"]
                decisions.sort(key=lambda d: not d.goal.is_open)
                progress = owner.board.progress()
                rows = [
                    (d, progress[d.goal.id], owner.in_goal(d.goal.id).views.parents())
                    for d in decisions
                ]
                found.append((place, rows, None))
        except Refusal as refusal:
            found.append((place, [], refusal))
    return page(request, "goals", projects=found)


def board(request: Request) -> Response:
    place, asked = place_of(request), request.query_params
    query, only = asked.get("q", "")[:200], asked.get("stage")
    window = Window(whole_number(asked.get("offset"), 0), _CARDS_ON_A_PAGE)
    windows = {stage: window for stage in STAGES if stage == only}
    with reading(request, place) as owner, owner.project.reading():
        decision, search = decision_of(owner), parse_search(query)
        every = dict.fromkeys(STAGES, Window(0, _CARDS_IN_A_COLUMN))
        columns = owner.board.pages(search, windows or every)
    values = {"columns": columns, "query": query, "mistake": search.mistake, "window": window}
    return page(request, "board", place=place, decision=decision, **values)


def card(request: Request) -> Response:
    """A card's page. Notices link here, so a gate opens in the form needed to answer it."""
    place = place_of(request)
    with reading(request, place) as owner:
        with owner.project.reading():
            todo = owner.views.todo(number_of(request))
            owner, now = owner.in_goal(todo.goal_id), owner.project.now
            decision = decision_of(owner)
            question = owner.board.question(todo.number) if todo.kind == "gate" else None
        if question:
            gate = question.gate
            is_change = gate.kind in ("review", "trespass") and gate.decision is None
            if is_change and "plain" not in request.query_params:
                return RedirectResponse(f"{links.card_path(place.root, gate.number)}/diff", 303)
            command = "" if gate.decision else commands.allowed_by(owner, gate)
            # A review comes here only if it has no diff to show, and must still name its change.
            change = owner.changes.of(question.holds[0]) if gate.kind == "review" else None
            values = {"question": question, "command": command, "commands": commands}
            values["shown"] = change and change.tree
            return page(request, "gate", place=place, decision=decision, **values)
        story = owner.board.story(todo.number, _TIMELINE_LENGTH)
        story = story._replace(decision=for_owner(owner, story.decision))
        worker = next((w for w in owner.run_views.workers() if w.todo.number == todo.number), None)
        stale = owner.views.stale(story.detail.evidence)
    return page(
        request,
        "card",
        place=place,
        decision=decision,
        story=story,
        worker=worker,
        stale=stale,
        summary=story_lines.summary_line(story, now),
        facts=story_lines.facts(story, now, WIDE, _OTHERS_SHOWN),
        why_not=story_lines.why_not(story, now, WIDE),
        happenings=story_lines.happenings(story),
    )


def budget(request: Request) -> Response:
    place = place_of(request)
    with reading(request, place) as owner:
        spent = owner.board.spending(_BARS, _TURNS)
        decision = for_owner(owner, spent.decision)
    peak = max(map(sum, spent.plot.bars), default=0)
    return page(request, "budget", place=place, decision=decision, spent=spent, peak=peak)


def workers(request: Request) -> Response:
    place = place_of(request)
    with reading(request, place) as owner, owner.project.reading():
        decision = decision_of(owner)
        at_work, waiting = owner.run_views.workers(), owner.changes.waiting()[:_OTHERS_SHOWN]
        listed = {worker.todo.number for worker in at_work}
        held = [t.number for each in owner.board.holdings(_OTHERS_SHOWN) for t in each.todos]
        holders = owner.board.cards([n for n in held if n not in listed][:_CARDS_ON_A_PAGE])
        queue = owner.board.cards([change.todo for change in waiting])
        runs = [
            (owner.run_views.detail(row.run.id, _RUNS), runner_state(place.root, row.run))
            for row in owner.run_views.rows(_RUNS)
        ]
    values = {"at_work": at_work, "holders": holders, "queue": queue, "runs": runs}
    return page(request, "workers", place=place, decision=decision, **values)


def transcript(request: Request) -> Response:
    place, number = place_of(request), number_of(request, "cycle")
    with reading(request, place) as owner:
        run, cycles = owner.run_views.detail(number_of(request, "run"), _CYCLES)
        if (cycle := next((each for each in cycles if each.id == number), None)) is None:
            raise NotFound("no_cycle", f"That is not among the latest cycles of {run.name}.")
        decision, todo = decision_of(owner, run.goal_id), owner.views.todo(cycle.todo)
    before = whole_number(request.query_params.get("before"), 0)
    found = entries_before(transcript_path(place.root, number), before or None)
    entries = list(islice((each for each in found if each[1].kind != "usage"), _ENTRIES))[::-1]
    earlier = entries[0][0] if len(entries) == _ENTRIES else 0
    values = {"run": run, "cycle": cycle, "todo": todo, "entries": entries, "earlier": earlier}
    return page(request, "transcript", place=place, decision=decision, before=before, **values)
