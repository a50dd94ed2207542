"""The inbox: across all connected projects, what needs the owner and what has happened.

It only reads. A project that cannot be read is listed as such, and holds up no other.
"""

import os
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Generic, NamedTuple, TypeVar

from loopx_kernel import (
    Clock,
    Decision,
    Gate,
    Project,
    Refusal,
    Session,
    StoreUnavailable,
    remedies,
)
from loopx_kernel.capabilities.inbox.needs import rank
from loopx_kernel.capabilities.inbox.records import Digest, Look, Need, News, NewsKind, Spend
from loopx_kernel.system.files import changed_ns
from loopx_kernel.system.location import DATABASE_FILE, STATE_FOLDER, slashed
from loopx_kernel.system.locks import is_held, runner_file
from loopx_tui import projects
from loopx_tui.services import looks

Item = TypeVar("Item")

FIRST_LOOK_SECONDS = 86_400
_PATIENCE_SECONDS = 1.0
"""The total wait for all busy projects."""
_FRESH_SECONDS = 20
"""The clock alone can lapse a lease, so even an unchanged store is read again after this."""


class Place(NamedTuple):
    root: str
    name: str
    """Its folder's name, with as much of the path as tells it from the other projects."""


class Found(NamedTuple, Generic[Item]):
    place: Place
    item: Item


class Inbox(NamedTuple):
    needs: list[Found[Need]]
    """Those that unblock most come first."""
    need_count: int
    idle: list[Found[Decision]]
    """Goals in which work is ready and nothing is running."""
    troubles: list[Found[Refusal]]
    """Projects that could not be read."""
    news: list[Found[News]]
    """Latest first."""
    news_counts: dict[NewsKind, int]
    has_older_news: bool
    spends: list[Found[Spend]]
    since: float
    """The earliest of the projects' last looks."""
    looks: dict[str, Look]
    """What `mark_as_seen` records."""
    at: float

    @property
    def spend(self) -> Spend:
        each = [found.item for found in self.spends]
        return Spend(
            sum(spend.turns for spend in each),
            sum(spend.tokens for spend in each),
            sum(spend.cost for spend in each),
            all(spend.has_tokens for spend in each),
            all(spend.has_cost for spend in each),
        )


def mark_as_seen(inbox: Inbox) -> None:
    """Record this look, so that the next `Reader` shows only what happens after it."""
    looks.record(inbox.looks)


class Reader:
    """One look at the inbox. Reading again is cheap, and keeps to the same starting point."""

    def __init__(
        self, clock: Clock = time.time, *, since: float | None = None, limit: int = 50
    ) -> None:
        """By default it tells of what happened since the last look, or else in the last day."""
        self._clock, self._limit = clock, limit
        self._looks = looks.recall() if since is None else {}
        self._since = clock() - FIRST_LOOK_SECONDS if since is None else since
        self._also: set[str] = set()
        self._known: dict[str, tuple[object, Digest]] = {}

    def read(self, also: Iterable[str] = ()) -> Inbox:
        """Read the inbox. `also` adds the roots of projects that may not be connected."""
        self._also.update(also)
        places, now = named({*projects.connected(), *self._also}), self._clock()
        stamps = {place.root: _stamp(place.root) for place in places}
        stale = [root for root in stamps if not self._is_fresh(root, stamps[root], now)]
        troubles = {}
        for root, outcome in _read_each(stale, self._digest, self._clock):
            if isinstance(outcome, Refusal):
                troubles[root] = outcome
            else:
                self._known[root] = (stamps[root], outcome)
        digests = {p: self._known[p.root][1] for p in places if p.root not in troubles}
        needs = [Found(place, need) for place, d in digests.items() for need in d.needs]
        news = [Found(place, each) for place, d in digests.items() for each in d.news]
        return Inbox(
            sorted(needs, key=lambda found: rank(found.item))[: self._limit],
            sum(d.need_count for d in digests.values()),
            [Found(place, decision) for place, d in digests.items() for decision in d.idle],
            [Found(place, troubles[place.root]) for place in places if place.root in troubles],
            _latest_of_each_kind(news, self._limit),
            sum((Counter(d.news_counts) for d in digests.values()), Counter()),
            any(d.has_older_news for d in digests.values()),
            [Found(place, d.spend) for place, d in digests.items() if any(d.spend[:3])],
            min((d.since.at for d in digests.values()), default=self._since),
            {place.root: d.look for place, d in digests.items()},
            now,
        )

    def _is_fresh(self, root: str, stamp: object, now: float) -> bool:
        then, digest = self._known.get(root, (None, None))
        return digest is not None and then == stamp and 0 <= now - digest.look.at < _FRESH_SECONDS

    def _digest(self, owner: Session) -> Digest:
        root = owner.project.root
        digest = owner.inbox.digest(self._looks.get(root, self._since), self._limit)
        # A run that is between two cycles, or is waiting out a rate limit, holds no todo.
        runs = owner.run_views.live() if digest.idle else []
        served = {r.goal_id for r in runs if r.resumes_at or is_held(runner_file(root, r.fleet))}
        return digest._replace(idle=[d for d in digest.idle if d.goal.id not in served])


class Doorbell:
    """Reports each new gate once, in any connected project."""

    def __init__(self, clock: Clock = time.time) -> None:
        self._clock, self._since = clock, clock()
        self._stamps = {root: _stamp(root) for root in projects.connected()}
        self._rung: set[tuple[str, int]] = set()

    def listen(self) -> list[Found[Gate]]:
        """The gates asked since the last call. It opens only the stores that have changed."""
        places = {place.root: place for place in named(projects.connected())}
        stamps = {root: _stamp(root) for root in places}
        changed = [root for root in places if stamps[root] != self._stamps.get(root)]
        new: list[Found[Gate]] = []
        for root, gates in _read_each(changed, self._gates, self._clock):
            if isinstance(gates, Refusal) and gates.code == "store_busy":
                continue
            self._stamps[root] = stamps[root]
            for gate in () if isinstance(gates, Refusal) else reversed(gates):
                if (root, gate.number) not in self._rung:
                    self._rung.add((root, gate.number))
                    new.append(Found(places[root], gate))
        return new

    def _gates(self, owner: Session) -> list[Gate]:
        return owner.inbox.gates_since(self._since)


def _latest_of_each_kind(news: list[Found[News]], limit: int) -> list[Found[News]]:
    """Limit each kind separately, so that a hundred landed todos do not hide one that failed."""
    told, kept = Counter[NewsKind](), []
    for found in sorted(news, key=lambda found: -found.item.at):
        told[found.item.kind] += 1
        kept += [found] if told[found.item.kind] <= limit else []
    return kept


def named(roots: Iterable[str]) -> list[Place]:
    names = {root: os.path.basename(root) for root in sorted(roots)}
    depth = 1
    while twins := {name for name, uses in Counter(names.values()).items() if uses > 1}:
        depth += 1
        names |= {
            r: "/".join(slashed(r).split("/")[-depth:])
            for r, name in names.items()
            if name in twins
        }
    return [Place(*pair) for pair in names.items()]


def _stamp(root: str) -> object:
    return file_stamp(os.path.join(root, STATE_FOLDER, DATABASE_FILE))


def file_stamp(path: str) -> object:
    """Changes whenever the file does."""
    try:
        file = os.stat(path)
    except OSError:
        return None
    return (file.st_ino, changed_ns(file), file.st_size)


def _read_each(
    roots: Iterable[str], read: Callable[[Session], Item], clock: Clock
) -> Iterator[tuple[str, Item | Refusal]]:
    """Read each project. Busy ones are retried after the others."""
    busy = []
    for root in roots:
        outcome = _read(root, read, clock, 0)
        if isinstance(outcome, Refusal) and outcome.code == "store_busy":
            busy.append(root)
        else:
            yield root, outcome
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for root in busy:
        yield root, _read(root, read, clock, max(deadline - time.monotonic(), 0))


def _read(
    root: str, read: Callable[[Session], Item], clock: Clock, patience: float
) -> Item | Refusal:
    try:
        with as_it_is(root, clock, patience) as project, project.reading():
            return read(project.as_owner())
    except Refusal as refusal:
        return refusal
    except (OSError, sqlite3.Error, ValueError, LookupError, TypeError) as error:
        # A damaged row can trip whatever reads it.
        message = f"The store of {root} could not be read ({error}), and was left untouched."
        return StoreUnavailable("store_damaged", message, remedies.RESTORE)


class _IsOlder(Exception):
    """The store has an earlier format."""


def _leave_as_it_is() -> None:
    raise _IsOlder


@contextmanager
def as_it_is(root: str, clock: Clock, patience: float) -> Iterator[Project]:
    """Open a project without upgrading its store, which an earlier release may still be using.

    An older store is read through an upgraded copy.
    """
    with Project(root, root, clock) as project:
        project.db.timeout, project.db.before_migration = patience, _leave_as_it_is
        try:
            project.last_event_id()
        except _IsOlder:
            from tempfile import TemporaryDirectory

            with TemporaryDirectory(prefix="loopx-") as folder:
                with closing(sqlite3.connect(path := os.path.join(folder, DATABASE_FILE))) as copy:
                    project.db.connection.backup(copy)
                with Project(root, root, clock, path) as upgraded:
                    yield upgraded
        else:
            yield project
