"""Charging what a conversation spends to the turns that it takes.

From one prompt to the next, whatever the host reports is shared among the turns that were taken
meanwhile, its subagents' too. If none was, the spend was outside the loop and is dropped.

A meter is a small file in `.loopx/meters/`. It is not in the store because it moves with every
reply of every conversation, and a figure that a busy store refuses must be kept for the next try.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from loopx_kernel import Project, Turn
from loopx_tui.hosts import host_agent_id, transcripts

Figures = dict[str, float]
"""`tokens` and `cost`. One that is left out is unknown."""

_REPLIES_KEPT = 200
_REPORT_SECONDS = 60
_KEPT_SECONDS = 30 * 86_400


def folder_of(project: Project) -> str:
    return os.path.join(project.state_folder, "meters")


def _add(figures: Figures, more: Figures) -> None:
    figures.update({name: figures.get(name, 0) + amount for name, amount in more.items()})


class Meter:
    def __init__(self, **saved: Any) -> None:
        self.host = self.conversation_id = self.transcript = self.workdir = self.process = ""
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
        """How far each transcript has been read: an offset for Claude Code, tokens for Codex."""
        self.replies: dict[str, int] = {}
        self.totals: Figures = {}
        self.unshared: Figures = {}
        self.last_turn: int | None = None
        self.open_turns: list[int] = []
        self.sharing: list[int] = []
        self.charged: dict[str, Figures] = {}
        vars(self).update((name, saved[name]) for name in saved.keys() & vars(self).keys())

    @property
    def awaits_totals(self) -> bool:
        """Whether a reply has ended, and the host has sent no totals since."""
        return self.heard_at < self.stopped_at

    def hear(self, totals: Figures) -> None:
        """Take the host's running totals. One that falls has begun again, as after a restart."""
        self.heard_at = time.time()
        for name, total in totals.items():
            if total > self.totals.get(name, total):
                _add(self.unshared, {name: total - self.totals[name]})
            self.totals[name] = total

    def read(self, project: Project) -> None:
        """Find the turns at work, and share among them what has been spent."""
        self._find_subagents()
        self._follow_turns(project)
        if self.sharing:
            self._read_transcripts()
            self._share()

    def close_reply(self) -> None:
        """Nothing more will come for the turns so far, so say which zeros are true."""
        has_source = self.heard_at or transcripts.size(self.transcript)
        for figures in (self.charged[str(turn)] for turn in self.sharing):
            if has_source and not figures and self.stopped_at < self.since:
                figures.update(tokens=0, cost=0)  # The model never answered.
            # The status line is alive but late. What it has yet to say goes to the next turn.
            if self.host == "claude-code" and self.heard_at > self.earlier_since:
                figures.setdefault("cost", 0)

    def close_conversation(self, project: Project) -> None:
        """Claude Code writes down its cost as it closes, with or without a status line."""
        is_claude = self.host == "claude-code"
        if is_claude and self.heard_at:
            mark = self.marks.get(self.transcript, 0)
            if closing := next(transcripts.claude_closings(self.transcript, mark), None):
                self.hear({"cost": closing[0]})
        self.read(project)
        self.close_reply()
        self.report(project)
        unpriced = [turn for turn in self._unmetered(project) if turn.has_tokens]
        if is_claude and unpriced and (price := transcripts.claude_price(self.transcript)):
            self.charged |= {str(turn.id): {"cost": turn.tokens * price} for turn in unpriced}

    def restart(self, prompt_id: str = "") -> None:
        """A prompt has come. What follows is charged only if a turn is taken, or finished."""
        if not self.sharing:
            self._skip_transcripts()
        self.earlier_since, self.since, self.prompt_id = self.since, time.time(), prompt_id
        self.sharing, self.unshared = [], {}

    def rest(self) -> None:
        """No turn follows. Once the last one's figures are all in, it is charged no more."""
        if self.host == "claude-code" and not (self.awaits_totals or self.has_jobs):
            self.sharing, self.unshared = [], {}

    def report(self, project: Project, *, is_urgent: bool = True) -> None:
        """Tell the store. In mid-turn that can wait, and saves a commit for each message."""
        is_mid_turn = set(self.sharing) <= set(self.open_turns) and self.stopped_at < self.since
        if not is_urgent and is_mid_turn and time.time() < self.reported_at + _REPORT_SECONDS:
            return
        for turn in project.as_owner().conversations.turns(map(int, self.charged)):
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
        return project.as_owner().conversations.unmetered_turns(self.agents)

    def _follow_turns(self, project: Project) -> None:
        conversations = project.as_owner().conversations
        with project.reading():
            new, self.last_turn = conversations.turns_after(self.agents, self.last_turn)
            if not self.since:
                # No prompt was seen, as when this reply is the one that made the project.
                new = [turn for turn in self._unmetered(project) if not turn.has_tokens]
                self.since = min((turn.files_since or 0 for turn in new), default=0)
            were_open = conversations.turns(self.open_turns)
        if new:
            renewed = {turn.agent for turn in new}
            were_open = [turn for turn in were_open if turn.agent not in renewed]
            self.sharing = [turn.id for turn in were_open if turn.id in self.sharing]
        ended = [turn for turn in were_open if turn.settled_at is not None]
        self.sharing = sorted({*self.sharing, *(turn.id for turn in new + ended)})
        self.open_turns = [turn.id for turn in were_open + new if turn.settled_at is None]

    def _share(self) -> None:
        for place, turn in enumerate(self.sharing):
            share = {name: amount / len(self.sharing) for name, amount in self.unshared.items()}
            if "tokens" in share:
                share["tokens"] = (self.unshared["tokens"] + place) // len(self.sharing)
            _add(self.charged.setdefault(str(turn), {}), share)
        self.unshared = dict.fromkeys(self.unshared, 0)

    def _find_subagents(self) -> None:
        if self.host == "codex" and self.transcript and self.since:
            for thread, path in transcripts.codex_subagents(self.transcript, self.since):
                self.include(host_agent_id(self.host, thread))
                if path not in self.marks:
                    self.marks[path] = transcripts.codex_total(path, before=self.since) or 0

    def include(self, agent: str) -> None:
        """Its turns are this conversation's."""
        if agent not in self.agents:
            self.agents.append(agent)

    def _skip_transcripts(self) -> None:
        if self.host == "codex" and self.transcript:
            paths = {self.transcript, *self.marks}
            self.marks = {path: transcripts.codex_total(path) or 0 for path in paths}
        elif self.host == "claude-code":
            paths = set(transcripts.claude_files(self.transcript) if self.transcript else ())
            self.marks = {path: end for path in paths if (end := transcripts.size(path))}
            if not self.has_past:
                self.marks.setdefault(self.transcript, 0)
                history = transcripts.claude_replies(self.transcript, 0, None, 0)
                if "cost" not in self.totals and not any(history):
                    self.totals["cost"] = 0

    def _read_transcripts(self) -> None:
        if self.host == "codex" and self.transcript:
            if self.transcript not in self.marks:
                earlier = transcripts.codex_total(self.transcript, before=self.since)
                self.marks[self.transcript] = earlier or 0
            for path, mark in self.marks.items():
                self.marks[path] = transcripts.codex_total(path) or mark
                self._spend(self.marks[path] - mark)
        elif self.host == "claude-code" and self.transcript:
            for path in transcripts.claude_files(self.transcript):
                self._read_claude(path)
            self.replies = dict(list(self.replies.items())[-_REPLIES_KEPT:])

    def _read_claude(self, path: str) -> None:
        mark, end = self.marks.get(path), transcripts.size(path)
        if end and end != mark:
            replies = list(transcripts.claude_replies(path, mark, end, self.since))
            for name, tokens in reversed(replies):
                counted = self.replies.get(name, 0)
                self.replies[name] = max(counted, tokens)
                self._spend(tokens - counted)
            self.marks[path] = end

    def _spend(self, tokens: int) -> None:
        if tokens > 0:
            _add(self.unshared, {"tokens": tokens})


def _is_news(figure: float | None, known: float, is_known: bool) -> bool:
    return figure is not None and (figure > known or not is_known)


@contextmanager
def opened(project: Project, conversation: str) -> Iterator[Meter]:
    """The conversation's meter, locked against its other hooks, and saved whatever happens."""
    try:
        with suppress(FileExistsError):
            os.mkdir(folder_of(project), 0o700)
        path = os.path.join(folder_of(project), conversation)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:
        yield Meter()  # Its turns get no figures, which the kernel notices if a cap needs them.
        return
    with open(descriptor, "r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        meter = _parse(saved := file.readall())
        try:
            yield meter
        finally:
            # One write, padded over the old text: Claude Code kills a status line at any moment.
            with suppress(OSError):
                os.pwrite(descriptor, json.dumps(vars(meter)).encode().ljust(len(saved)), 0)


def _parse(saved: bytes) -> Meter:
    try:
        return Meter(**json.loads(saved))
    except (ValueError, TypeError):
        return Meter()


def peek(project: Project, conversation: str) -> Meter | None:
    try:
        with open(os.path.join(folder_of(project), conversation), "rb") as file:
            return _parse(file.read())
    except OSError:
        return None


def ages(project: Project) -> dict[str, float]:
    """The conversations that have a meter, with the seconds since each last stirred."""
    with suppress(OSError), os.scandir(folder_of(project)) as entries:
        return {entry.name: time.time() - entry.stat().st_mtime for entry in entries}
    return {}


def discard(project: Project, conversation: str) -> None:
    """Remove this meter, and those of conversations that went away without closing."""
    for name, age in ages(project).items():
        if name == conversation or age > _KEPT_SECONDS:
            with suppress(OSError):
                os.unlink(os.path.join(folder_of(project), name))


def hand_on(project: Project, old: str, new: str) -> None:
    """The conversation goes on under a new id, in a transcript that may begin with a copy."""
    with opened(project, old) as meter:
        meter.read(project)
        meter.since, meter.has_past = time.time(), True
    with suppress(OSError):
        os.replace(os.path.join(folder_of(project), old), os.path.join(folder_of(project), new))


def catch_up(project: Project, conversation: str) -> Meter | None:
    """Before a turn that no hook opens, so that the caps know of the turns before it."""
    if peek(project, conversation) is None:
        return None
    with opened(project, conversation) as meter:
        meter.read(project)
        meter.report(project)
    return meter
