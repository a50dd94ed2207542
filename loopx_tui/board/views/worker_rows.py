"""The rows of the Workers view: whoever is at work, the merge queue, the runs and idle agents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopx_kernel import Agent, Session
from loopx_kernel.capabilities.board.records import Card
from loopx_kernel.capabilities.changes.records import Branch, Change
from loopx_kernel.capabilities.runs.records import Run, Worker
from loopx_kernel.capabilities.runs.views import RunRow
from loopx_kernel.core.model.text import summary
from loopx_tui.board.views.table import cost_of
from loopx_tui.runner.locks import runner_state
from loopx_tui.services import run_phrases
from loopx_tui.services.drawing import cards, change_lines, titles
from loopx_tui.services.drawing.lines import BLANK, Line, joined
from loopx_tui.services.event_phrases import who

_CYCLES_IN_BAR = 12
_RUN_STATES = {
    "running": ("●", "running"),
    "queued": ("○", "ready"),
    "waiting": ("◌", "waiting"),
    "finished": ("✓", "good"),
    "stopped": ("‖", "gate"),
    "failed": ("✗", "bad"),
    "suspended": ("‖", "waiting"),
    "crashed": ("!", "bad"),
}


class Row(NamedTuple):
    section: str
    key: object
    name: Line
    work: Line
    step: Line
    action: Line = BLANK
    since: float | None = None
    until: float | None = None
    cost: Line = BLANK
    todo: int | None = None
    run: Run | None = None
    cycle: int | None = None
    agent: Agent | None = None
    branch: Branch | None = None
    is_queued: bool = False
    is_in_queue: bool = False
    """It is in the merge queue's section, whatever it waits for."""


def _work(card: Card) -> Line:
    return ((f"{card.todo.name} ", "ready"), *titles.title(card.todo.title))


def _cost(card: Card) -> Line:
    return cards.cost(card) or (BLANK if card.has_cost else (("unknown", "muted"),))


def _worker(worker: Worker, card: Card, run: Run, state: str) -> Row:
    mark, tone = _RUN_STATES[state]
    step = run_phrases.STEPS[worker.step] if state == "running" else state
    tries = f" {worker.number}/{run.settings.max_cycles}" if worker.number > 1 else ""
    return Row(
        "",
        worker.agent,
        ((f"{mark} ", tone), (worker.agent, "bold")),
        _work(card),
        ((step, tone), (tries, "gate")),
        ((worker.action, "muted"),),
        worker.started_at,
        cost=cards.cost(card),
        todo=card.todo.number,
        run=run,
        cycle=worker.cycle,
    )


def _holder(agent: Agent, card: Card, said: str, now: float) -> Row:
    todo = card.todo
    is_live = todo.live_holder(now)
    standing = cards.lease(todo, now)[1:] or [(("active", "muted"),)]
    return Row(
        "",
        (agent.id, todo.number),
        (("● ", "running") if is_live else ("! ", "bold bad"), (agent.id, "bold")),
        _work(card),
        standing[0] if is_live else (("lapsed", "bold bad"),),
        ((summary(said), "muted"),),
        todo.leased_at,
        None if is_live else todo.lease_expires,
        _cost(card),
        todo.number,
        agent=agent,
    )


def _waiting(section: str, change: Change, card: Card) -> Row:
    words, tone = change_lines.standing(change, False)
    why = change_lines.why(change)
    return Row(
        section,
        ("change", change.todo),
        ((words[:2], tone), (who(change.author), "")),
        _work(card),
        ((words[2:], tone),),
        ((why, "gate"),) if why else change_lines.size(change, with_files=True),
        change.moved_at,
        cost=cards.cost(card),
        todo=change.todo,
        is_queued=change.state == "queued",
        is_in_queue=True,
    )


def _behind(section: str, branch: Branch) -> Row:
    name, work = (("! ", "bold gate"), ("branch", "")), ((f"lacks commits of {branch.source}", ""),)
    action = ((summary(branch.reason), "gate"),)
    return Row(
        section,
        "branch",
        name,
        work,
        (("behind", "gate"),),
        action,
        branch=branch,
        is_in_queue=True,
    )


def _queue(session: Session) -> Iterator[Row]:
    branch, bound_for = session.changes.branch(), session.views.goal().branch
    section = f"MERGE QUEUE → {bound_for}" if bound_for else "IN REVIEW"
    # In the order in which they will land.
    waiting = sorted(session.changes.waiting(), key=lambda change: change.state == "review")
    for change, card in zip(waiting, session.board.cards([c.todo for c in waiting]), strict=True):
        yield _waiting(section, change, card)
    if branch and branch.reason:
        yield _behind(section, branch)


def queue_in_brief(rows: Sequence[Row]) -> Line:
    """The merge queue on one line: how many changes stand at each step."""
    queue = [row for row in rows if row.is_in_queue]
    steps = Counter(row.step[0] for row in queue)
    counts = (((f"{count} {step}", tone),) for (step, tone), count in steps.items())
    return ((f"{queue[0].section}  ", "bold muted"), *joined(counts)) if queue else BLANK


def _run(row: RunRow, runner: str) -> Row:
    run, state = row.run, run_phrases.state_of(row.run, runner)
    mark, tone = _RUN_STATES.get(state, ("–", "muted"))
    looks = [run_phrases.RESULTS[result] for result in row.results[-_CYCLES_IN_BAR:]]
    bar = tuple((look.mark, f"bold reverse {look.tone}") for look in looks)
    return Row(
        "RUNS",
        run.id,
        ((f"{mark} ", tone), (run.name, "")),
        titles.title(run.title),
        ((state, tone),),
        joined([bar, ((run_phrases.place(run), "muted"),)], (" ", "")),
        run.started_at,
        run.ended_at,
        cost_of(run) if run.cycles else BLANK,
        run=run,
    )


def _idle(agent: Agent, now: float) -> Row:
    seen = f"seen {cards.ago(agent.last_seen, now)}" if agent.last_seen else "never seen"
    name = (("○ ", "muted"), (agent.id, ""))
    work, step = ((seen, "muted"),), (("idle", "muted"),)
    return Row("IDLE", (agent.id,), name, work, step, cost=cost_of(agent), agent=agent)


def rows(session: Session) -> Iterator[Row]:
    board, root, now = session.board, session.project.root, session.project.now
    runs = {row.run.id: row for row in session.run_views.rows()}
    runners = {id: runner_state(root, row.run) for id, row in runs.items()}
    workers = [worker for worker in session.run_views.workers() if worker.run in runs]
    for worker, card in zip(workers, board.cards([w.todo.number for w in workers]), strict=True):
        yield _worker(worker, card, runs[worker.run].run, runners[worker.run])
    listed = {worker.todo.number for worker in workers}
    holdings = sorted(board.holdings(), key=lambda holding: holding.agent.id)
    holders = {t.number: agent for agent, held in holdings for t in held if t.number not in listed}
    for card, agent in zip(board.cards(list(holders)), holders.values(), strict=True):
        yield _holder(agent, card, board.last_said(card.todo.number), now)
    yield from _queue(session)
    yield from (_run(row, runners[id]) for id, row in runs.items())
    for agent, held in holdings:
        if not held and not run_phrases.is_of_a_run(agent):
            yield _idle(agent, now)
