"""The review packet: a goal's decisions, evidence, open gates and spend, as Markdown."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loopx_kernel.capabilities.reports import store
from loopx_kernel.capabilities.reports.store import Spend
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import OWNER, Evidence, EvidenceKind, Gate, Todo
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.text import money, summary, token_count
from loopx_kernel.core.model.times import iso
from loopx_kernel.core.reading import Caller, Reading
from loopx_kernel.core.store import log
from loopx_kernel.core.views.decision import decide
from loopx_kernel.core.views.reader import Views

# GitHub refuses a pull request's text past 65,536 characters; five sections and the rest fit.
_SECTION_CHARS = 10_000
_QUESTION_BYTES = 2_000
_TEXT_BYTES = 400
_AGENTS_SHOWN = 10
_VERDICTS = {True: "Review passed", False: "Review **failed**", None: "No verdict"}
_KINDS: tuple[EvidenceKind, ...] = (
    "observation",
    "check",
    "verdict",
    "blocker",
    "note",
    "correction",
)
# An underscore inside a word, as in todo_012, is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# On GitHub `@name` summons someone, and `fixes #12` closes an issue. Escaping stops neither.
_REFERENCE = re.compile(r"(?<!\w)@(?=\w)|#(?=\d)")
_ZERO_WIDTH_SPACE = "&#8203;"


class Packet(NamedTuple):
    markdown: str
    decision: Decision
    totals: dict[str, int]
    """How many items each section stands for, whether or not all are shown."""
    spend: Spend


def pack(read: Reading, since: float | None) -> Packet:
    start = since or 0
    with read.db.publishing():
        decision = decide(read.acting_as(Caller(OWNER, read.goal().id)))
        goal_id = decision.goal.id
        asked, open_gates = store.open_gates(read.db, goal_id)
        answered, decisions = store.answered(read.db, goal_id, start)
        done, completed = store.closed(read.db, goal_id, start, "done")
        given_up, dropped = store.closed(read.db, goal_id, start, "dropped")
        going, under_way = store.open_with_news(read.db, goal_id, start)
        spends = store.spend(read.db, goal_id, start)
        proof = {todo.number: _latest_of_each_kind(read, todo) for todo in (*done, *going)}
    stale = Views(read).stale([piece for pieces in proof.values() for piece in pieces])

    def with_proof(todos: list[Todo]) -> Iterator[str]:
        return (_todo(todo, proof[todo.number], stale) for todo in todos)

    total = store.total(spends)
    blocks = [
        f"## Review of {literal(goal_id, 80)}",
        f"**Objective:** {literal(decision.goal.objective, _QUESTION_BYTES)}",
        _standing(decision, since),
        *_section("Open gates", map(_gate, asked), open_gates, "loopx gate list"),
        *_section("Decisions", map(_gate, answered), decisions, "loopx gate list --all"),
        *_section("Completed", with_proof(done), completed, "loopx todo list --status done"),
        *_section("Evidence on open todos", with_proof(going), under_way, "loopx history"),
        *_section("Dropped", map(_dropped, given_up), dropped, "loopx todo list --all"),
        "### Spend",
        _spend_table(spends, total),
    ]
    totals = {"open_gates": open_gates, "decisions": decisions, "completed": completed}
    totals |= {"open_with_evidence": under_way, "dropped": dropped}
    return Packet("\n\n".join(blocks), decision, totals, total)


def _latest_of_each_kind(read: Reading, todo: Todo) -> list[Evidence]:
    pieces = (p for k in _KINDS for p in log.evidence(read.db, 1, todo=todo.number, kind=k))
    # What once held up a todo that is done is no longer for review.
    return [
        piece._replace(text=piece.text[: 4 * _TEXT_BYTES])
        for piece in sorted(pieces)
        if not (todo.is_closed and piece.kind == "blocker")
    ]


def _standing(decision: Decision, since: float | None) -> str:
    period = f"From {'the start' if since is None else iso(since)} to {iso(decision.at)}."
    return f"{period} The goal is {decision.goal.status}: {decision.tally.in_words or 'no todos'}."


def _section(title: str, items: Iterable[str], total: int, command: str) -> list[str]:
    if not total:
        return [f"### {title}", "None."] if title in ("Open gates", "Decisions") else []
    shown, room = [], _SECTION_CHARS
    for item in items:
        if (room := room - len(item) - 1) < 0:
            break
        shown.append(item)
    rest = [f"{total - len(shown):,} more left out; see `{command}`."] if total > len(shown) else []
    return [f"### {title} ({total:,})", "\n".join(shown), *rest]


def _gate(gate: Gate) -> str:
    lines = [f"- `{gate.id}` {literal(gate.question, _QUESTION_BYTES)}"]
    lines.append(f"  - Asked by `{gate.asked_by}`, {iso(gate.asked_at)}")
    if gate.answered_at is not None:
        answer = literal(gate.answer, _QUESTION_BYTES)
        lines.append(f"  - **Answer**, {iso(gate.answered_at)}: {answer}")
    elif gate.options:
        lines.append(f"  - Options: {'; '.join(literal(text, 200) for text in gate.options)}")
    return "\n".join(lines)


def _todo(todo: Todo, evidence: list[Evidence], stale: set[int]) -> str:
    standing = f"by `{todo.closed_by}`" if todo.closed_by else todo.status
    lines = [f"- `{todo.id}` {literal(todo.title, _TEXT_BYTES)} ({standing})"]
    lines += [f"  - {_evidence(piece, piece.id in stale)}" for piece in evidence]
    return "\n".join(lines if evidence else [*lines, "  - No evidence"])


def _evidence(piece: Evidence, is_stale: bool) -> str:
    aside = " (files have changed since)" if is_stale else ""
    if piece.kind == "check":
        outcome = {True: "passed", False: "**failed**", None: "interrupted"}[piece.passed]
        # A command is stored exactly, since it has to run.
        return f"Check {outcome}{aside}: {literal(mask_prose(piece.command or ''), _TEXT_BYTES)}"
    label = piece.kind.capitalize()
    if piece.kind == "verdict":
        label = _VERDICTS[piece.passed]
    return f"{label} by `{piece.author}`{aside}: {literal(piece.text, _TEXT_BYTES)}"


def _dropped(todo: Todo) -> str:
    reason = f": {literal(todo.reason, _TEXT_BYTES)}" if todo.reason else ""
    return f"- `{todo.id}` {literal(todo.title, _TEXT_BYTES)} (by `{todo.closed_by}`){reason}"


def _spend_table(spends: list[Spend], total: Spend) -> str:
    if not spends:
        return "No turns."
    rows = [(f"`{spend.agent}`", spend) for spend in spends[:_AGENTS_SHOWN]]
    if len(spends) > 1:
        rows.append((f"**All {len(spends):,} agents**", total))
    lines = ["| Agent | Turns | Slots | Unsettled | Tokens | Cost |", "|---|--:|--:|--:|--:|--:|"]
    lines += [
        f"| {name} | {s.turns:,} | {s.slots:,} | {s.unsettled_slots:,} | "
        f"{token_count(s.tokens, s.has_tokens)} | {money(s.cost, s.has_cost)} |"
        for name, s in rows
    ]
    return "\n".join(lines)


def literal(text: str, max_bytes: int) -> str:
    """The text on one line, to read as it was written. It must not begin a line.

    With its escapes it is at most twice `max_bytes` long.
    """
    escaped = _escape(summary(text, max_bytes))
    return escaped if len(escaped) <= 2 * max_bytes else _escape(summary(text, max_bytes // 3))


def _escape(text: str) -> str:
    return _REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", text))
