"""Charging what a conversation spends to the turns that it takes.

What the host reports between one prompt and the next, including subagents' spend, is shared among
the turns that were taken or worked on meanwhile. With no such turn, it is not charged.

A meter is a small file in `.loopx/meters/`. It is not in the store because it changes with every
reply of every conversation, and a figure that a busy store refuses must be kept for the next try.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from loopx_kernel import Project, Turn
from loopx_kernel.capabilities.backups.following import METERS_FOLDER
from loopx_kernel.system import locks, private
from loopx_tui.json_records import Json, parse, size

Figures = dict[str, float]
"""`tokens` and `cost`. One that is left out is unknown."""

_REPORT_SECONDS = 60
_KEPT_SECONDS = 30 * 86_400


def _path(project: Project, conversation: str = "") -> str:
    return os.path.join(project.state_folder, METERS_FOLDER, conversation)


def _add(figures: Figures, more: Figures) -> None:
    figures.update({name: figures.get(name, 0) + amount for name, amount in more.items()})


class Meter:
    """The base class meters nothing. A host that reports figures has a subclass that reads them."""

    gives: tuple[str, ...] = ()
    """The figures that this host can report."""

    def __init__(self, /, **saved: Any) -> None:
        self.conversation_id = self.transcript = self.workdir = self.process = ""
        self.agents: list[str] = []
        self.prompt_id = ""
        self.has_past = False
        """Whether it was resumed or forked, so that its transcript may begin with old replies."""
        self.has_jobs = False
        """Whether the last reply left something running in the background."""
        self.since = self.earlier_since = 0.0
        """When the latest prompt came, and the one before."""
        self.stopped_at = self.heard_at = self.reported_at = 0.0
        """When a reply last ended, the host last sent totals, and the store was last told."""
        self.marks: dict[str, int] = {}
        """How far each transcript has been read, in the host's unit, since one can be huge."""
        self.replies: dict[str, int] = {}
        """The tokens that have been counted for each of the latest replies."""
        self.totals: Figures = {}
        self.unshared: Figures = {}
        self.last_turn: int | None = None
        self.last_event = 0
        self.open_turns: list[int] = []
        self.sharing: list[int] = []
        self.charged: dict[str, Figures] = {}
        vars(self).update((name, saved[name]) for name in saved.keys() & vars(self).keys())

    @classmethod
    @contextmanager
    def opened(cls, project: Project, conversation: str) -> Iterator[Self]:
        """The conversation's meter, locked against its other hooks, and saved whatever happens."""
        try:
            with suppress(FileExistsError):
                os.mkdir(_path(project), 0o700)
            descriptor = private.opener(_path(project, conversation), os.O_RDWR | os.O_CREAT)
        except OSError:
            yield cls()  # Its turns get no figures, which the kernel notices if a cap needs them.
            return
        with open(descriptor, "r+b", buffering=0) as file:
            locks.wait_for(descriptor)
            if os.fstat(descriptor).st_nlink == 1:
                project.backups.keep_meters()
            meter = cls(**parse(saved := file.readall()))
            try:
                yield meter
            finally:
                # One write, padded over the old text: a host may kill a hook at any moment.
                with suppress(OSError):
                    file.seek(0)
                    file.write(json.dumps(vars(meter)).encode().ljust(len(saved)))

    @classmethod
    def peek(cls, project: Project, conversation: str) -> Self | None:
        with suppress(OSError), open(_path(project, conversation), "rb") as file:
            return cls(**parse(file.read()))
        return None

    @classmethod
    def catch_up(cls, project: Project, conversation: str, agent: str = "") -> tuple[str, ...]:
        """Charge earlier turns before one that no hook opens, so that the caps are up to date.

        Returns the figures that are still to come, since the reply has not ended.
        """
        if cls.peek(project, conversation) is None:
            return ()
        with cls.opened(project, conversation) as meter:
            meter.include(agent or conversation)
            meter.read(project)
            meter.report(project)
        return meter.coming

    @classmethod
    def await_last_reply(cls, project: Project, conversation: str) -> None:
        """Wait for the last reply's figures, on a host where they can come after the
        next prompt.
        """

    @property
    def coming(self) -> tuple[str, ...]:
        """The figures that this conversation can be expected to give."""
        return self.gives

    def hear(self, event: Json) -> None:
        """Take whatever figures a hook's event has."""

    def hear_totals(self, **given: Any) -> None:
        """Take the host's running totals. A total that falls has restarted from zero."""
        for name, total in given.items():
            if type(total) in (int, float) and 0 <= total < 1e12:
                if total > self.totals.get(name, total):
                    _add(self.unshared, {name: total - self.totals[name]})
                self.totals[name], self.heard_at = total, time.time()

    def include(self, agent: str) -> None:
        """Count this agent's turns as this conversation's."""
        if agent not in self.agents:
            self.agents.append(agent)

    def read(self, project: Project) -> None:
        """Find the turns at work, and share among them what has been spent."""
        self._follow_turns(project)
        if self.sharing:
            if self.transcript:
                self._read_transcripts()
            self._share()

    def close_reply(self) -> None:
        """The reply is over, so record zero for any turn that is known to have cost nothing."""
        has_source = self.heard_at or size(self.transcript)
        for figures in (self.charged[str(turn)] for turn in self.sharing):
            if has_source and not figures and self.stopped_at < self.since:
                figures.update(tokens=0, cost=0)  # The model never answered.

    def close_conversation(self, project: Project) -> None:
        self.read(project)
        self.close_reply()
        self.report(project)

    def restart(self, prompt_id: str = "") -> None:
        """A prompt has come. What follows is charged only if a turn is taken or worked on."""
        if not self.sharing:
            self._skip_transcripts()
        self.earlier_since, self.since, self.prompt_id = self.since, time.time(), prompt_id
        self.sharing, self.unshared = [], {}

    def rest(self) -> None:
        """Called when a tick is blocked, and so no turn follows."""

    def report(self, project: Project, *, is_urgent: bool = True) -> None:
        """Write the figures to the store. In mid-turn this is throttled, to save commits."""
        is_mid_turn = set(self.sharing) <= set(self.open_turns) and self.stopped_at < self.since
        if not is_urgent and is_mid_turn and time.time() < self.reported_at + _REPORT_SECONDS:
            return
        for turn in project.as_owner().conversation_figures.turns(map(int, self.charged)):
            figures = self.charged[str(turn.id)]
            tokens, cost = figures.get("tokens"), figures.get("cost")
            if _is_news(tokens, turn.tokens, turn.has_tokens) or _is_news(
                cost, turn.cost, turn.has_cost
            ):
                metering = project.as_agent(turn.agent, turn.goal_id).metering
                metering.record(turn.id, tokens=None if tokens is None else int(tokens), cost=cost)
        live = map(str, self.sharing + self.open_turns)
        self.charged = {turn: self.charged[turn] for turn in live if turn in self.charged}
        self.reported_at = time.time()

    def _unmetered(self, project: Project) -> list[Turn]:
        return project.as_owner().conversation_figures.unmetered_turns(self.agents)

    def _follow_turns(self, project: Project) -> None:
        figures = project.as_owner().conversation_figures
        with project.reading():
            new, self.last_turn = figures.turns_after(self.agents, self.last_turn)
            if not self.since:
                # No prompt was seen, as when this reply is the one that made the project.
                new = [turn for turn in self._unmetered(project) if not turn.has_tokens]
                self.since = min((turn.files_since or 0 for turn in new), default=0)
            renewed = {turn.agent for turn in new}
            were_open = [t for t in figures.turns(self.open_turns) if t.agent not in renewed]
            worked_on = figures.worked_on(were_open, self.last_event)
            self.last_event = project.last_event_id()
        if new:
            going = {turn.id for turn in were_open}
            self.sharing = [turn for turn in self.sharing if turn in going or self._is_owed(turn)]
        self.sharing = sorted({*self.sharing, *(turn.id for turn in new + worked_on)})
        self.open_turns = [turn.id for turn in were_open + new if turn.settled_at is None]

    def _is_owed(self, turn: int) -> bool:
        """Whether the turn still awaits a figure, which can come after the turn has ended."""
        return not self.charged.get(str(turn), {}).keys() >= set(self.coming)

    def _share(self) -> None:
        for place, turn in enumerate(self.sharing):
            share = {name: amount / len(self.sharing) for name, amount in self.unshared.items()}
            if "tokens" in share:
                share["tokens"] = (self.unshared["tokens"] + place) // len(self.sharing)
            _add(self.charged.setdefault(str(turn), {}), share)
        self.unshared = dict.fromkeys(self.unshared, 0)

    def _skip_transcripts(self) -> None:
        """Move the marks past what was spent outside the loop."""

    def _read_transcripts(self) -> None:
        """`_spend` what lies past the marks."""

    def _spend(self, tokens: int) -> None:
        if tokens > 0:
            _add(self.unshared, {"tokens": tokens})


def _is_news(figure: float | None, known: float, is_known: bool) -> bool:
    return figure is not None and (figure > known or not is_known)


def is_before(record: Json, moment: float) -> bool:
    """Whether a transcript's record is older than `moment`. Used where there is no mark yet."""
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))
    return str(record.get("timestamp") or "~") < f"{stamp}.{int(moment % 1 * 1000):03}"


def ages(project: Project) -> dict[str, float]:
    """The conversations that have a meter, with the seconds since each was last written."""
    with suppress(OSError), os.scandir(_path(project)) as entries:
        return {entry.name: time.time() - entry.stat().st_mtime for entry in entries}
    return {}


def discard(project: Project, conversation: str) -> None:
    """Remove this meter, and those of conversations that went away without closing."""
    for name, age in ages(project).items():
        if name == conversation or age > _KEPT_SECONDS:
            with suppress(OSError):
                os.unlink(_path(project, name))
    project.backups.keep_meters()


def rename(project: Project, old: str, new: str) -> None:
    with suppress(OSError):
        os.replace(_path(project, old), _path(project, new))
    project.backups.keep_meters()
