"""Adding monitors, and polling them. A poll takes no turn and spends nothing."""

from collections.abc import Iterable
from typing import Literal, Unpack

from loopx_kernel.capabilities.monitors import polls, providers, records, rules, store, waits
from loopx_kernel.capabilities.monitors.github_targets import FORMS, GitHubTarget, parse_target
from loopx_kernel.capabilities.monitors.providers.file import leads_outside
from loopx_kernel.capabilities.monitors.records import PRESET, REPORTED, Monitor, Polled
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.operators.todos import Fields, add_dependency, is_repeat, validated
from loopx_kernel.core.reading import view
from loopx_kernel.core.store import goals, todos
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.model.readback import Readback

_MERGE_CADENCE_SECONDS = 10 * 60
_MAX_CADENCE_SECONDS = 366 * 86_400
_MAX_TIMEOUT_SECONDS = 3_600


def _valid_fact(provider: str, fact: str | None) -> str | None:
    if fact is None:
        return None
    fact = inputs.name(fact, "fact")
    if provider in records.FACTS and fact not in records.FACTS[provider]:
        known = ", ".join(records.FACTS[provider]) or "none"
        message = f"The {provider} provider has no fact named {fact!r}; it has {known}."
        raise InvalidInput("invalid_monitor", message)
    return fact


class Monitors(Operators):
    """With no goal named in the session, polling and listing cover every goal."""

    def providers(self) -> list[str]:
        return [*providers.names(), REPORTED]

    def add(
        self,
        title: str,
        provider: str = REPORTED,
        target: str = "",
        *,
        cadence_seconds: float = records.DEFAULT_CADENCE_SECONDS,
        timeout_seconds: float = records.DEFAULT_TIMEOUT_SECONDS,
        due_at: float | None = None,
        expires_at: float | Literal["never"] | None = None,
        follow_up: str | bool = True,
        act_on: str | None = None,
        until: str | None = None,
        after: Iterable[TodoRef] = (),
        **fields: Unpack[Fields],
    ) -> records.AddedMonitor:
        """Add a monitor that is due at once and expires in 30 days. A retry adds no second one.

        `follow_up` is the title of the todo that a change creates, or False to record only
        evidence. That todo inherits `fields`. Outside a transaction the monitor polls at once, so
        that no change is missed between adding it and its first poll.
        """
        title = inputs.title(title)
        follow_up = records.follow_up_title(title) if follow_up is True else follow_up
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
        due_at, expiry = inputs.time(due_at), self._expiry(expires_at)
        with self.tx.writing():
            goal = self.tx.goal()
            values, needs = validated(self.tx, goal, fields), self.tx.todos(after)
            for card in todos.open_with_title(self.db, goal.id, title, "monitor"):
                twin = store.find(self.db, card.number)
                is_same = twin and all(getattr(twin, name) == settings[name] for name in settings)
                if twin and is_same and is_repeat(self.tx, card, values, needs):
                    return records.AddedMonitor(twin, False)
            wake_at = rules.within_life(self.tx.now if due_at is None else due_at, expiry)
            card = self.tx.insert_todo(goal, "monitor", title, wake_at=wake_at, **values)
            store.insert(self.db, card.number, expires_at=expiry, **settings)
            for other in needs:
                add_dependency(self.tx, card, other)
            monitor = store.get(self.db, card.number)
        has_provider = provider not in (PRESET, REPORTED)
        if has_provider and not self.db.is_writing and polls.is_watching(self.tx, monitor):
            monitor = polls.poll(self.tx, monitor, stays_due=True).monitor
        return records.AddedMonitor(monitor, True)

    def _valid_target(self, provider: str, target: str) -> str:
        if provider not in (*records.OPEN_TO_AGENTS, "command", PRESET):
            inputs.one_of(provider, "provider", self.providers())
        if provider not in records.OPEN_TO_AGENTS:
            self.tx.require(rules.WATCH_WITH_CODE)
        if provider == REPORTED and not target:
            return ""
        target = inputs.short_text(target, "target")
        if provider == "file" and leads_outside(self.tx.project.root, target):
            self.tx.require(rules.WATCH_OUTSIDE)
        if provider == "github" and parse_target(target) is None:
            message = f"{clip(target, 80)!r} is not a GitHub pull request or issue."
            raise InvalidInput("invalid_monitor", message, f"Write {FORMS}.")
        return target

    def _expiry(self, given: float | Literal["never"] | None) -> float | None:
        if given is None:
            return self.tx.now + records.DEFAULT_LIFE_SECONDS
        if given == "never":
            return None
        if inputs.amount(given, "expiry", 0, inputs.MAX_TIME) <= self.tx.now:
            raise InvalidInput("invalid_monitor", "The monitor's expiry time is in the past.")
        return given

    @view
    def get(self, ref: TodoRef) -> Monitor:
        todo = self.tx.todo(ref)
        if monitor := store.find(self.db, todo.number):
            return monitor
        message = f"{todo.name} is not a monitor."
        raise InvalidInput("not_a_monitor", message, records.LIST_MONITORS, todo.id)

    @view
    def with_key(self, target_key: str) -> Monitor:
        """The one open monitor that takes reported results under this name."""
        named = [m for m in self.every() if (m.provider, m.target) == (REPORTED, target_key)]
        if len(named) != 1:
            message = f"{len(named)} open monitors have the key {clip(target_key, 80)!r}."
            raise InvalidInput("not_a_monitor", message, records.LIST_MONITORS)
        return named[0]

    @view
    def every(self, *, closed_too: bool = False) -> list[Monitor]:
        goal_id = self.tx.caller.goal_id and self.tx.goal().id
        return store.every(self.db, goal_id, closed_too=closed_too)

    @view
    def next_poll_at(self) -> float | None:
        """When `poll` next has something to do. The time may be in the past."""
        if self.unwatched_merges():
            return self.tx.now
        return min(filter(None, map(rules.next_poll_at, self.in_active_goals())), default=None)

    def _active_goals(self) -> set[str]:
        every = [self.tx.goal()] if self.tx.caller.goal_id else goals.every(self.db)
        return {goal.id for goal in every if goal.status == "active"}

    @view
    def in_active_goals(self) -> list[Monitor]:
        active = self._active_goals()
        return [monitor for monitor in self.every() if monitor.todo.goal_id in active]

    def poll(self, ref: TodoRef | None = None) -> list[Polled]:
        """Poll every monitor that is due, or this one whether it is due or not."""
        if self.db.is_writing:
            raise Conflict("poll_in_batch", "A monitor cannot be polled inside a transaction.")
        if ref is not None:
            return [polls.poll(self.tx, self._pollable(ref))]
        deferred = [m.todo for m in self.in_active_goals() if m.todo.status == "deferred"]
        for goal_id in {todo.goal_id for todo in deferred}:
            Housekeeping(self.tx.as_kernel(goal_id)).catch_up()
        if self.unwatched_merges():
            self._watch_merges()
        due = [monitor for monitor in self.in_active_goals() if polls.is_due(self.tx, monitor)]
        # Each is read afresh, since a pause or another poller may come between two slow polls.
        fresh = (polls.reread(self.tx, monitor) for monitor in due)
        return [polls.poll(self.tx, monitor) for monitor in fresh if polls.is_due(self.tx, monitor)]

    @view
    def _pollable(self, ref: TodoRef) -> Monitor:
        monitor = self.get(ref)
        polls.require_watching(self.tx, monitor.todo)
        if monitor.provider == REPORTED and not monitor.has_expired(self.tx.now):
            message = f"{monitor.todo.name} has no provider to poll."
            raise Conflict("no_provider", message, records.REPORT_RESULT, monitor.todo.id)
        if monitor.provider == PRESET and not polls.is_due(self.tx, monitor):
            self.tx.require(rules.RECUR_EARLY)
        return monitor

    @view
    def unwatched_merges(self) -> set[tuple[str, GitHubTarget]]:
        """The pull requests that todos are deferred on and that no monitor looks at."""
        active = self._active_goals()
        awaited = {(g, pr) for g, _, pr in waits.awaited_pull_requests(self.db) if g in active}
        for monitor in self.every() if awaited else ():
            if monitor.provider == "github" and (target := parse_target(monitor.target)):
                awaited.discard((monitor.todo.goal_id, target._replace(host=None)))
        return awaited

    @operator
    def _watch_merges(self) -> None:
        # A monitor's card shows the wait on the board, and any failure to reach GitHub.
        for goal_id, target in sorted(self.unwatched_merges(), key=str):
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
        """Report a result for a monitor that has no provider.

        It counts as a change if the digest differs from the last, or if `is_material`. Reporting
        the same change twice has no further effect.
        """
        digest = mask_prose(inputs.name(digest, "hash"))
        readback = Readback("seen", inputs.body(text, "evidence"), digest, {})
        monitor = self._reportable(ref)
        if follow_up is not None:
            monitor = monitor._replace(follow_up=inputs.title(follow_up))
        due_at = inputs.time(due_at)
        if monitor.has_expired(self.tx.now) and monitor.due_at is not None:
            return polls.poll(self.tx, monitor)
        if is_material and (monitor.outcome, monitor.digest) == ("changed", readback.digest):
            return Polled(monitor, "unchanged", "no change since that was reported")
        proposal = rules.judge_report(monitor, readback, is_material)
        return polls.record(self.tx, monitor, readback, proposal, due_at=due_at)

    @view
    def _reportable(self, ref: TodoRef) -> Monitor:
        monitor, caller = self.get(ref), self.tx.actor.id
        todo = monitor.todo
        if monitor.provider != REPORTED:
            message = (
                f"{todo.name} is polled by the {monitor.provider} provider, so a result cannot be "
                "reported by hand."
            )
            raise Conflict("has_provider", message, records.POLL_MONITOR, todo.id)
        is_own = todo.assignee in (None, caller) and caller not in todo.excluded
        self.tx.require(rules.REPORT if is_own else rules.REPORT_FOR_ANOTHER, todo)
        return monitor
