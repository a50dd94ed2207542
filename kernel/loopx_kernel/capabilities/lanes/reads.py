"""Gathers the facts that a lane reads when it starts, and a preset at each round."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from loopx_kernel.capabilities.lanes import changelog, store
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import READ_FACTS
from loopx_kernel.capabilities.lanes.values import storable
from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.core.model.records import Gate, Todo
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.model.times import iso, span
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import gates, todos
from loopx_kernel.model.readback import Probe, Readback

_TIMEOUT_SECONDS = 60
_COUNTED = 200
_SHOWN = 20
_Item = TypeVar("_Item")


def read_all(read: Reading, goal_id: str, plan: Plan) -> Readback:
    """Do all the lane's reads. The result's text is empty if they found nothing to act on."""
    facts: dict[str, str] = {}
    summaries = []
    for name, (provider, target) in plan.lane.reads.items():
        try:
            said, found = _READERS[provider](read, goal_id, plan.fill(target))
        except ValueError as error:
            return Readback.failed(f"{plan.lane.name} cannot read {provider}: {error}")
        summaries.append(storable(said))
        for fact, text in zip(READ_FACTS[provider], found, strict=True):
            facts[f"{name}.{fact}"] = storable(text)
    text = "; ".join(filter(None, summaries)) if summaries else plan.lane.title
    return Readback("seen", text, hashlib.sha256(repr(facts).encode()).hexdigest(), facts)


def _github(read: Reading, goal_id: str, target: str) -> tuple[str, list[str]]:
    readback = providers.read("github", Probe(target, read.project.root, _TIMEOUT_SECONDS))
    if readback.status != "seen":
        raise ValueError(readback.text or "it did not answer in time")
    found = [str(readback.facts.get(fact, "")) for fact in READ_FACTS["github"]]
    return readback.text.partition("\n")[0], found


def _changelog(read: Reading, goal_id: str, target: str) -> tuple[str, list[str]]:
    release = changelog.last_release(read.project.root)
    commits, count = changelog.commits_since(read.project.root, release, changelog.MAX_ENTRIES)
    with read.db.reading():
        since = release.at if release else 0
        done = store.completed_since(read.db, goal_id, since, changelog.MAX_ENTRIES + 1)
    notes = changelog.draft_notes(commits, count, [(todo.id, todo.title) for todo in done])
    said = f"{plural(count, 'commit')} since {release.tag if release else 'the start'}"
    return said if notes else "", [said, notes]


def _triage(read: Reading, goal_id: str, target: str) -> tuple[str, list[str]]:
    """What is held up in the goal: open gates, stale claims and stuck todos."""
    db, now, most = read.db, read.now, _COUNTED + 1
    with db.reading():
        asked, lapsed = gates.unanswered(db, goal_id, most), store.lapsed(db, goal_id, now, most)
        retries = [gate for gate in asked if gate.kind in ("stuck", "out_of_cycles", "sent_back")]
        stuck = [t for g in retries for t in gates.held_todos(db, g.number, 1) if not t.is_closed]
        stuck += todos.stuck(db, goal_id)
        stuck += todos.in_stage(db, goal_id, "waiting", most, status="blocked")

    def open_gate(gate: Gate) -> str:
        return f"{gate.name}, open {span(now - gate.asked_at)}: {summary(gate.question)}"

    def stale_claim(todo: Todo) -> str:
        ago = span(now - (todo.lease_expires or now))
        return f"{todo.name}, {todo.holder}'s lease lapsed {ago} ago: {summary(todo.title)}"

    sections = _section("open gate", asked, open_gate)
    sections |= _section("stale claim", lapsed, stale_claim)
    sections |= _section("stuck todo", list(dict.fromkeys(stuck)), _why_stuck)
    if not (counts := ", ".join(sections)):
        return "", ["nothing is held up", ""]
    parts = [f"### {count}\n{lines}" for count, lines in sections.items()]
    return counts, [counts, "\n\n".join([*parts, f"As of {iso(now, 'minutes')}."])]


def _why_stuck(todo: Todo) -> str:
    if todo.status != "blocked":
        return f"{todo.name}, no progress in its last turns: {summary(todo.title)}"
    reason = f" ({summary(todo.reason)})" if todo.reason else ""
    return f"{todo.name}, blocked by {todo.stopped_by}{reason}: {summary(todo.title)}"


def _section(noun: str, items: Sequence[_Item], line: Callable[[_Item], str]) -> dict[str, str]:
    """A count as the heading and the list under it, or {} if there are no items."""
    count = plural(len(items), noun) if len(items) <= _COUNTED else f"over {_COUNTED} {noun}s"
    lines = [*map(line, items[:_SHOWN]), *(["and more"] if items[_SHOWN:] else [])]
    return {count: "\n".join(f"- {each}" for each in lines)} if items else {}


_READERS = {"github": _github, "triage": _triage, "changelog": _changelog}
