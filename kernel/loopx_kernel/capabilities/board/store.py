"""What has been going on in a goal, as the board's header and views ask for it."""

from collections import defaultdict

from loopx_kernel.capabilities.board.records import PROOF_FAILED, Progress
from loopx_kernel.capabilities.board.search import Search, evidence_condition
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import Agent, Event, Evidence, Todo, Turn
from loopx_kernel.core.store import family, goals, log, todos, turns
from loopx_kernel.core.store.database import Database

_PREVIEW_CHARS = 2_000


def open_gate_counts(db: Database) -> dict[str, int]:
    """The number of open gates in each open goal."""
    count = "SELECT count(*) FROM gates WHERE goal_id = goals.id AND answered_at IS NULL"
    return dict(db.execute(f"SELECT id, ({count}) FROM goals WHERE status IN ('active', 'paused')"))


def progress(db: Database) -> dict[str, Progress]:
    """By goal: the stored counts of its cards, less its open gates and its parents."""
    rows = db.execute(
        f"{family.PARENTS}, "
        "terms(goal_id, done, open) AS ("
        "SELECT goal_id, 0, todos FROM stage_counts WHERE stage <> 'done' UNION ALL "
        "SELECT goal_id, todos, 0 FROM ending_counts WHERE ending = 'done' UNION ALL "
        "SELECT goal_id, 0, -1 FROM goals CROSS JOIN gates ON goal_id = goals.id "
        "WHERE answered_at IS NULL UNION ALL "
        "SELECT goal_id, -(status = 'done'), -(closed_at IS NULL) "
        "FROM parents CROSS JOIN todos ON number = n) "
        "SELECT goal_id, sum(done), sum(done + open) FROM terms GROUP BY goal_id"
    )
    return defaultdict(Progress, {goal_id: Progress(done, total) for goal_id, done, total in rows})


def open_gates(db: Database, goal_id: str) -> list[int]:
    sql = "SELECT number FROM gates WHERE goal_id = ? AND answered_at IS NULL ORDER BY number"
    return db.values(sql, goal_id)


def arrivals(db: Database, after: int) -> list[Event]:
    """The gates and messages, in any goal, that came after an event and are still open."""
    sql = (
        "SELECT min(e.id) FROM events e NOT INDEXED CROSS JOIN todos t ON t.number = e.todo "
        "WHERE e.id > ? AND e.kind IN (?, ?) AND t.closed_at IS NULL "
        "GROUP BY e.todo ORDER BY 1 LIMIT 1000"
    )
    ids = db.values(sql, after, events.GATE_ASKED, events.MESSAGE_SENT)
    return [found for event_id in ids if (found := log.event(db, event_id))]


def agents_by_recency(db: Database, goal_id: str, limit: int) -> list[Agent]:
    where = "WHERE goal_id = ? ORDER BY last_seen DESC LIMIT ?"
    return goals.select_agents(db, where, goal_id, limit)


def held_by(db: Database, goal_id: str, agent: str, limit: int) -> list[Todo]:
    return todos.select(db, "WHERE holder = ? AND goal_id = ? LIMIT ?", agent, goal_id, limit)


def cycles_in_progress(db: Database) -> dict[int, int]:
    """The id of each unfinished cycle, by todo number."""
    sql = "SELECT todo, id FROM cycles INDEXED BY cycles_in_progress WHERE ended_at IS NULL"
    return dict(db.execute(sql))


def last_said(db: Database, number: int) -> str:
    sql = "SELECT substr(text, 1, 400) FROM evidence WHERE todo = ? ORDER BY id DESC LIMIT 1"
    return db.value(sql, number) or ""


def evidence_feed(
    db: Database, goal_id: str, search: Search, now: float, limit: int
) -> list[tuple[Evidence, str]]:
    """Latest first, with its todo's title. A long text is cut to its start, output to its end."""
    cut = {
        "text": f"substr(e.text, 1, {_PREVIEW_CHARS})",
        "output": f"substr(e.output, -{_PREVIEW_CHARS})",
    }
    fields = ", ".join(cut.get(name, f"e.{name}") for name in Evidence._fields)
    match = evidence_condition(search, now)
    rows = db.execute(
        f"SELECT {fields}, t.title FROM evidence e CROSS JOIN todos t ON t.number = e.todo "
        f"WHERE e.goal_id = ? AND {match.sql} ORDER BY e.id DESC LIMIT ?",
        *(goal_id, *match.parameters, limit),
    )
    return [(Evidence._make(row[:-1]), row[-1]) for row in rows]


def spend_stretch(db: Database, budget_id: str, start: float) -> tuple[int, int] | None:
    """The first and last minutes since `start` in which a turn began, counted from the epoch."""
    sql = "SELECT min(minute), max(minute) FROM spend WHERE budget_id = ? AND minute >= ? AND slots"
    first, last = db.execute(sql, budget_id, int(start // 60)).fetchone()
    return None if first is None else (first, last)


def spend_bars(
    db: Database, budget_id: str, first: int, minutes: int
) -> dict[int, tuple[int, int]]:
    """The (ended, open) turns in each bar of `minutes` minutes, starting at the minute `first`."""
    rows = db.execute(
        "SELECT minute / ?3, sum(slots - unsettled), sum(unsettled) FROM spend "
        "WHERE budget_id = ?1 AND minute >= ?2 GROUP BY 1",
        *(budget_id, first, minutes),
    )
    return {bar: (ended, going) for bar, ended, going in rows}


def turns_since(db: Database, budget_id: str, start: float, limit: int) -> list[Turn]:
    """Latest first."""
    where = "WHERE budget_id = ? AND started_at > ? ORDER BY started_at DESC, id DESC LIMIT ?"
    return turns.select(db, where, budget_id, start, limit)


def event_counts(db: Database, goal_id: str, after: int, most: int) -> dict[str, int]:
    """How many events of each kind came after an id, among the latest `most`."""
    latest = (
        "SELECT iif(kind = ? AND NOT json_extract(data, '$.passed'), ?, kind) AS kind FROM events "
        "WHERE goal_id = ? AND id > ? ORDER BY id DESC LIMIT ?"
    )
    sql = f"SELECT kind, count(*) FROM ({latest}) GROUP BY 1"
    return dict(db.execute(sql, events.EVIDENCE_ADDED, PROOF_FAILED, goal_id, after, most))


def first_by_agent(db: Database, after: int, **where: str | int | None) -> Event | None:
    """The first agent event after this id, filtered by `todo`, `goal_id` or `actor`."""
    given = {column: value for column, value in where.items() if value is not None}
    tests = " AND ".join(f"{column} = ?" for column in given)
    clauses = f"WHERE {tests} AND id > ? AND actor NOT IN ('owner', 'kernel') ORDER BY id"
    return log.select_events.first(db, clauses, *given.values(), after)
