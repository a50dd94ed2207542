"""Adding monitors, and polling them. A poll takes no turn and spends nothing."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple, Unpack

from loopx_kernel.capabilities.monitors import rules as polling
from loopx_kernel.capabilities.monitors import store as monitors
from loopx_kernel.capabilities.monitors.github_targets import FORMS, GitHubTarget, parse_target
from loopx_kernel.capabilities.monitors.polls import Polls, awaited_pull_requests
from loopx_kernel.capabilities.monitors.records import (
    DEFAULT_CADENCE_SECONDS,
    DEFAULT_LIFE_SECONDS,
    DEFAULT_TIMEOUT_SECONDS,
    FACTS,
    OPEN_TO_AGENTS,
    PRESET,
    REPORTED,
    Monitor,
    Polled,
    follow_up_title,
)
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import KERNEL, OWNER, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput, Refusal, StoreUnavailable
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.operators.todos import Fields, add_dependency, is_repeat, validated
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import goals, todos
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.model.readback import Probe, Readback

_REPORT = authority.Act("report on a monitor", authority.ANYONE)
_MERGE_CADENCE_SECONDS = 10 * 60
_MAX_CADENCE_SECONDS = 366 * 86_400
_MAX_TIMEOUT_SECONDS = 3_600


class AddedMonitor(NamedTuple):
    monitor: Monitor
    is_new: bool


def _valid_fact(provider: str, fact: str | None) -> str | None:
    if fact is None:
        return None
    fact = inputs.name(fact, "fact")
    if provider in FACTS and fact not in FACTS[provider]:
        known = ", ".join(FACTS[provider]) or "none"
        message = f"The {provider} provider has no fact named {fact!r}; it has {known}."
        raise InvalidInput("invalid_monitor", message)
    return fact


class Monitors(Operators):
    """With no goal named in the session, polling and listing cover every goal."""

    def providers(self) -> list[str]:
        from loopx_kernel.capabilities.monitors import providers

        return [*providers.names(), REPORTED]

    def add(
        self,
        title: str,
        provider: str = REPORTED,
        target: str = "",
        *,
        cadence_seconds: float = DEFAULT_CADENCE_SECONDS,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        due_at: float | None = None,
        expires_at: float | Literal["never"] | None = None,
        follow_up: str | bool = True,
        act_on: str | None = None,
        until: str | None = None,
        after: Iterable[TodoRef] = (),
        **fields: Unpack[Fields],
    ) -> AddedMonitor:
        """Add a monitor that is due at once and expires in 30 days. A retry adds no second one.

        `follow_up` is the title of the todo that a change makes, or False for evidence alone;
        that todo inherits the `fields`. Outside a transaction the monitor takes its first look
        here and now, so that no change falls between adding and polling.
        """
        title = inputs.title(title)
        if follow_up is True:
            follow_up = follow_up_title(title)
        settings = {
            "provider": provider,
            "target": self._valid_target(provider, target),
            "cadence_seconds": inputs.amount(
                cadence_seconds, "cadence in seconds", 1, _MAX_CADENCE_SECONDS
            ),
            "timeout_seconds": inputs.amount(
                timeout_seconds, "timeout in seconds", 0.1, _MAX_TIMEOUT_SECONDS
            ),
            "follow_up": None if follow_up is False else inputs.title(follow_up),
            "act_on": _valid_fact(provider, act_on),
            "until": _valid_fact(provider, until),
        }
        added = self._add(title, settings, due_at, self._expiry(expires_at), after, fields)
        monitor = added.monitor
        has_provider = provider not in (PRESET, REPORTED)
        if added.is_new and has_provider and not self.db.is_writing and self._is_watching(monitor):
            return AddedMonitor(self._poll(monitor, stays_due=True).monitor, True)
        return added

    def _valid_target(self, provider: str, target: str) -> str:
        if provider not in (*OPEN_TO_AGENTS, "command", PRESET):
            inputs.one_of(provider, "provider", self.providers())
        if provider not in OPEN_TO_AGENTS:
            authority.require_owner(self.tx.actor, f"add a monitor with the {provider} provider")
        if provider == REPORTED and not target:
            return ""
        target = inputs.short_text(target, "target")
        if provider == "file" and self._leads_outside(target):
            authority.require_owner(self.tx.actor, "watch a path outside the project")
        if provider == "github" and parse_target(target) is None:
            message = f"{clip(target, 80)!r} names nothing on GitHub."
            raise InvalidInput("invalid_monitor", message, f"Write {FORMS}.")
        return target

    def _leads_outside(self, path: str) -> bool:
        from loopx_kernel.capabilities.monitors.providers.file import resolve

        root = self.tx.project.root
        return os.path.commonpath([root, resolve(root, path)]) != root

    def _expiry(self, given: float | Literal["never"] | None) -> float | None:
        if given is None:
            return self.tx.now + DEFAULT_LIFE_SECONDS
        if given == "never":
            return None
        if inputs.amount(given, "expiry", 0, inputs.MAX_TIME) <= self.tx.now:
            raise InvalidInput("invalid_monitor", "The monitor's expiry has passed already.")
        return given

    @operator
    def _add(
        self,
        title: str,
        settings: dict[str, object],
        due_at: float | None,
        expires_at: float | None,
        after: Iterable[TodoRef],
        fields: Fields,
    ) -> AddedMonitor:
        goal = self.tx.goal()
        values = validated(self.tx, goal, fields)
        needs = [self.tx.todo(ref) for ref in after]
        for card in todos.open_with_title(self.db, goal.id, title, "monitor"):
            twin = monitors.find(self.db, card.number)
            is_same = twin and all(getattr(twin, name) == settings[name] for name in settings)
            if twin and is_same and is_repeat(self.tx, card, values, needs):
                return AddedMonitor(twin, False)
        due_at = (
            self.tx.now if due_at is None else inputs.amount(due_at, "time", 0, inputs.MAX_TIME)
        )
        wake_at = polling.within_life(due_at, expires_at)
        card = self.tx.insert_todo(goal, "monitor", title, wake_at=wake_at, **values)
        self.db.insert("monitors", {"number": card.number, "expires_at": expires_at, **settings})
        for other in needs:
            add_dependency(self.tx, card, other)
        return AddedMonitor(monitors.get(self.db, card.number), True)

    @view
    def get(self, ref: TodoRef) -> Monitor:
        todo = self.tx.todo(ref)
        if monitor := monitors.find(self.db, todo.number):
            return monitor
        hint = "See `loopx monitor list`."
        raise InvalidInput("not_a_monitor", f"{todo.id} is not a monitor.", hint)

    @view
    def with_key(self, target_key: str) -> Monitor:
        """The one open monitor that takes reported results under this name."""
        named = [m for m in self.every() if (m.provider, m.target) == (REPORTED, target_key)]
        if len(named) != 1:
            message = f"{len(named)} open monitors have the key {clip(target_key, 80)!r}."
            raise InvalidInput("not_a_monitor", message, "Name one from `loopx monitor list`.")
        return named[0]

    @view
    def every(self, *, closed_too: bool = False) -> list[Monitor]:
        goal_id = self.tx.caller.goal_id and self.tx.goal().id
        return monitors.every(self.db, goal_id, closed_too=closed_too)

    @view
    def next_poll_at(self) -> float | None:
        """When `poll` next has something to do. It may have passed."""
        if self._unwatched_merges():
            return self.tx.now
        return min(filter(None, map(self._next_poll_of, self.in_active_goals())), default=None)

    def _active_goals(self) -> set[str]:
        every = [self.tx.goal()] if self.tx.caller.goal_id else goals.every(self.db)
        return {goal.id for goal in every if goal.status == "active"}

    @view
    def in_active_goals(self) -> list[Monitor]:
        active = self._active_goals()
        return [monitor for monitor in self.every() if monitor.todo.goal_id in active]

    def _next_poll_of(self, monitor: Monitor) -> float | None:
        if monitor.todo.status == "deferred":
            return monitor.todo.wake_at
        if monitor.provider == REPORTED and monitor.due_at is not None:
            return monitor.expires_at
        return monitor.due_at

    @view
    def _is_watching(self, monitor: Monitor) -> bool:
        return monitor.due_at is not None and self.tx.goal(monitor.todo.goal_id).status == "active"

    def _is_due(self, monitor: Monitor) -> bool:
        due_at = self._next_poll_of(monitor)
        return due_at is not None and due_at <= self.tx.now and self._is_watching(monitor)

    def poll(self, ref: TodoRef | None = None) -> list[Polled]:
        """Poll every monitor that is due, or this one whether it is due or not."""
        if self.db.is_writing:
            raise Conflict("poll_in_batch", "A monitor cannot be polled inside a transaction.")
        if ref is not None:
            return [self._poll(self._pollable(ref))]
        self._catch_up()
        with self.db.reading():
            due = [monitor for monitor in self.in_active_goals() if self._is_due(monitor)]
        # Each is read afresh, since a pause or another poller may come between two slow polls.
        fresh = (self._reread(monitor) for monitor in due)
        return [self._poll(monitor) for monitor in fresh if self._is_due(monitor)]

    @view
    def _reread(self, monitor: Monitor) -> Monitor:
        return monitors.get(self.db, monitor.todo.number)

    @view
    def _pollable(self, ref: TodoRef) -> Monitor:
        monitor = self.get(ref)
        Polls(self.tx)._require_watching(monitor.todo)
        if monitor.provider == REPORTED and not monitor.has_expired(self.tx.now):
            message = f"{monitor.todo.id} has no provider to poll."
            raise Conflict("no_provider", message, "Report with `loopx quota monitor-poll`.")
        if monitor.provider == PRESET and not self._is_due(monitor):
            authority.require_owner(self.tx.actor, "run a preset before it is due")
        return monitor

    def _catch_up(self) -> None:
        with self.db.reading():
            deferred = [m.todo for m in self.in_active_goals() if m.todo.status == "deferred"]
            is_behind = bool(self._unwatched_merges())
        for goal_id in {todo.goal_id for todo in deferred}:
            Housekeeping(self.tx.as_kernel(goal_id)).catch_up()
        if is_behind:
            self._watch_merges()

    def _unwatched_merges(self) -> set[tuple[str, GitHubTarget]]:
        """The pull requests that todos are deferred on and that no monitor looks at."""
        active = self._active_goals()
        awaited = {(g, target) for g, _, target in awaited_pull_requests(self.db) if g in active}
        for monitor in self.every() if awaited else ():
            if monitor.provider == "github" and (target := parse_target(monitor.target)):
                awaited.discard((monitor.todo.goal_id, target._replace(host=None)))
        return awaited

    @operator
    def _watch_merges(self) -> None:
        # As a card, the wait is on the board, and so is a failure to reach GitHub.
        for goal_id, target in sorted(self._unwatched_merges(), key=str):
            name = f"{target.repository or ''}#{target.number}"
            Monitors(self.tx.as_kernel(goal_id)).add(
                f"Merge of pull request {name}",
                "github",
                name,
                cadence_seconds=_MERGE_CADENCE_SECONDS,
                expires_at="never",
                follow_up=False,
                until="closed",
            )

    def _poll(self, monitor: Monitor, *, stays_due: bool = False) -> Polled:
        from loopx_kernel.capabilities.monitors.judging import propose

        self.db.require_writable()
        polls = Polls(self.tx.as_kernel(monitor.todo.goal_id))
        if monitor.has_expired(self.tx.now):
            return polls.expire(monitor.todo.number)
        proposal = propose(monitor, self._read(monitor))
        try:
            return polls._record(monitor, proposal, stays_due=stays_due)
        except StoreUnavailable:
            raise
        except Refusal as refusal:
            reason = refusal.message
        current = self._reread(monitor)
        if current.polls == monitor.polls and self._is_due(current):
            # Nothing came between, so it would be refused again at once, and for ever.
            return polls._record(current, propose(current, Readback.failed(reason)))
        return Polled(current, "refused", reason)

    def _read(self, monitor: Monitor) -> Readback:
        from loopx_kernel.capabilities.monitors import providers

        if monitor.provider == PRESET:
            from loopx_kernel.capabilities.lanes import presets

            return presets.read(self.tx.as_kernel(monitor.todo.goal_id), monitor)
        is_agents = monitor.todo.created_by not in (OWNER.id, KERNEL.id)
        if monitor.provider == "file" and is_agents and self._leads_outside(monitor.target):
            return Readback.failed(f"{monitor.target} now leads outside the project")
        # Always in the main checkout, or each worktree that polled would see a change.
        probe = Probe(
            monitor.target,
            self.tx.project.root,
            monitor.timeout_seconds,
            self.tx.caller.confined_to(self.tx.project.root),
        )
        return providers.read(monitor.provider, probe)

    def report(
        self,
        ref: TodoRef,
        digest: str,
        *,
        text: str = "",
        is_material: bool = False,
        follow_up: str | None = None,
        due_at: float | None = None,
    ) -> Polled:
        """Hand in what was seen for a monitor that has no provider.

        A digest that differs from the last is a change, and so is any that `is_material`.
        Repeating the report of a change does nothing more.
        """
        from loopx_kernel.capabilities.monitors.judging import propose_reported

        digest = mask_prose(inputs.name(digest, "hash"))
        readback = Readback("seen", inputs.body(text, "evidence"), digest, {})
        monitor = self.get(ref)
        self._require_reporter(monitor.todo, monitor.provider)
        with self.db.reading():
            self.tx.require(_REPORT, monitor.todo)
        if follow_up is not None:
            monitor = monitor._replace(follow_up=inputs.title(follow_up))
        if due_at is not None:
            inputs.amount(due_at, "time", 0, inputs.MAX_TIME)
        if monitor.has_expired(self.tx.now) and monitor.due_at is not None:
            return self._poll(monitor)
        if is_material and (monitor.outcome, monitor.digest) == ("changed", readback.digest):
            return Polled(monitor, "unchanged", "no change since that was reported")
        proposal = propose_reported(monitor, readback, is_material)
        return Polls(self.tx)._record(monitor, proposal, due_at=due_at)

    def _require_reporter(self, todo: Todo, provider: str) -> None:
        if provider != REPORTED:
            message = f"{todo.id} takes its results from the {provider} provider alone."
            raise Conflict("has_provider", message, f"Use `loopx monitor poll {todo.id}`.")
        if todo.assignee not in (None, self.tx.actor.id) or self.tx.actor.id in todo.excluded:
            authority.require_owner(
                self.tx.actor, f"report on {todo.id}, which is not this agent's"
            )
