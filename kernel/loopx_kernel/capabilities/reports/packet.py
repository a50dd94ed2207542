"""The review packet: a pull request's description of a goal's work.

It says what changed and why, then what was decided and how the work was checked. What was said
only in order to run the agents stays out.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.accounts import Account, account
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.capabilities.reports import doubts, store
from loopx_kernel.capabilities.reports.prose import Prose
from loopx_kernel.capabilities.reports.store import Spend
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import KERNEL, OWNER, Evidence, Gate, Todo
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.text import money, plural, token_count
from loopx_kernel.core.model.times import iso
from loopx_kernel.core.reading import Caller, Reading
from loopx_kernel.core.store import gates, log, todos
from loopx_kernel.core.views.decision import decide
from loopx_kernel.core.views.reader import Views

# GitHub refuses a pull request's text past 65,536 characters. These limits keep it under that.
_CHANGES_CHARS, _SECTION_CHARS = 24_000, 5_000
_QUESTION_BYTES = 1_000
_HEADING_BYTES = 120
_COMMIT_DIGITS = 10
_NAMED = 5


class Packet(NamedTuple):
    markdown: str
    decision: Decision
    totals: dict[str, int]
    """How much the goal has of each kind in the period, whether or not it is shown."""
    spend: Spend


class _Work(NamedTuple):
    """A todo, with the latest of what was said and shown about it."""

    todo: Todo
    parent: str
    change: Change | None
    account: Account
    check: Evidence | None
    verdict: Evidence | None
    is_accepted: bool
    """The owner read its change, and accepted it."""

    @property
    def has_landed(self) -> bool:
        return bool(self.change and self.change.state == "landed")


def pack(read: Reading, since: float | None) -> Packet:
    db, start = read.db, since or 0
    with db.publishing():
        decision = decide(read.acting_as(Caller(OWNER, read.goal().id)))
        goal = decision.goal
        done, done_count = store.work_done(db, goal.id, start)
        going, going_count = store.work_left(db, goal.id)
        work, left = ([_work(read, todo) for todo in each] for each in (done[::-1], going))
        learnt, lesson_count = store.lessons_since(db, goal.id, start)
        decided, decided_count = store.decisions(db, goal.id, start)
        asked, asked_count = store.open_questions(db, goal.id)
        given_up, dropped_count = store.given_up(db, goal.id, start, "dropped")
        replaced = store.given_up(db, goal.id, start, "superseded")[0]
        unfinished = [*left, *(_work(read, todo) for todo in given_up + replaced)]
        doubted = doubts.about(read, done + replaced)
        doubted += [_left_on_branch(each) for each in unfinished if each.account.commits]
        spends, totals = store.spend(db, goal.id, start), store.totals(db, goal.id, start)
        say = Prose([read.project.root, read.project.workdir, *store.workdirs(db, goal.id)])
    last_check = sorted(each.check for each in work if each.check and not each.has_landed)[-1:]
    is_stale = bool(Views(read).stale(last_check))

    total = store.total(spends)
    blocks = [
        *_opening(say, goal.objective),
        "### What changed",
        _extent(say, work, done_count, since, goal.branch or ""),
        *_listed(_changes(say, work), done_count, "loopx todo list --status done", _CHANGES_CHARS),
        *_section(
            "What was learnt",
            (f"- {_item(say, text)}" for text in learnt),
            lesson_count,
            "loopx lesson list",
        ),
        *_section(
            "Decisions",
            (_gate(say, g) for g in decided[::-1]),
            decided_count,
            "loopx gate list --all",
        ),
        *(["### How it was checked", "\n".join(_checks(say, work, is_stale))] if work else []),
        *_section("Look twice", (_doubt(say, d) for d in doubted), len(doubted), "loopx todo show"),
        *_section("Open questions", (_gate(say, g) for g in asked), asked_count, "loopx gate list"),
        *_section(
            "Not done yet", (_left(say, each) for each in left), going_count, "loopx todo list"
        ),
        *_section(
            "Dropped", (_dropped(say, t) for t in given_up), dropped_count, "loopx todo list --all"
        ),
        *([_spend(len(spends), total)] if spends else []),
    ]
    return Packet("\n\n".join(blocks), decision, totals, total)


def _work(read: Reading, todo: Todo) -> _Work:
    db, change = read.db, changes.find(read, todo.number)
    return _Work(
        todo,
        todos.get(db, todo.parent).title if todo.parent else "",
        change,
        account(db, todo.number),
        log.latest(db, [todo.number], "check"),
        log.latest(db, [todo.number], "verdict"),
        bool(change and change.gate and gates.get(db, change.gate).decision == "approve"),
    )


def _opening(say: Prose, objective: str) -> Iterator[str]:
    first, _, rest = objective.strip().partition("\n")
    yield f"## {say(first.lstrip('# '), _HEADING_BYTES)}"
    if why := objective if len(first.encode()) > _HEADING_BYTES else rest.strip():
        yield f"**Why:** {say(why, 2 * _QUESTION_BYTES)}"


def _extent(say: Prose, work: Sequence[_Work], count: int, since: float | None, branch: str) -> str:
    period = "" if since is None else f" since {iso(since)}"
    if not count:
        return f"No todo has been completed{period}."
    words = f"{plural(count, 'todo')} {'was' if count == 1 else 'were'} completed{period}."
    landed = [
        each.change for each in work if each.change and each.has_landed and each.change.commit
    ]
    # A todo that was reopened keeps its commits, even if its last change was empty.
    commits = sum(len(each.account.commits) for each in work)
    names = {change.branch or "" for change in landed} or {branch} - {""}
    if not (commits and names) or count > len(work):
        return words
    branches = ", ".join(map(say.code, sorted(names)))
    added, removed = sum(c.added for c in landed), sum(c.removed for c in landed)
    # Only the size of a todo's last commit is kept.
    size = f", +{added:,} −{removed:,}" if commits == len(landed) else ""
    return f"{words} {plural(commits, 'commit')} landed on {branches}{size}."


def _changes(say: Prose, work: Sequence[_Work]) -> Iterator[str]:
    """In the order in which they were done, with the children of each parent together."""
    parents = list(dict.fromkeys(["", *(each.parent for each in work)]))
    in_order = sorted(work, key=lambda each: parents.index(each.parent))
    for parent, children in groupby(in_order, lambda each: each.parent):
        for place, each in enumerate(children):
            heading = (
                f"\n#### {say.title(parent, _HEADING_BYTES)}\n\n" if parent and not place else ""
            )
            yield heading + _change(say, each)


def _change(say: Prose, work: _Work) -> str:
    todo, change = work.todo, work.change
    commits = [commit[:_COMMIT_DIGITS] for commit in work.account.commits]
    size = change.own_size if change else ""
    is_of_all = len(commits) <= work.has_landed
    facts = "; ".join(filter(None, [", ".join(commits), size if is_of_all else ""]))
    lines = [f"- **{say.title(todo.title).rstrip('.')}**{f' ({facts})' if facts else ''}"]
    # Such a description is an instruction to the agent, and gives no reason.
    is_for_agent = todo.step or todo.created_by == KERNEL.id
    if why := "" if is_for_agent else todo.description.strip().partition("\n\n")[0]:
        lines.append(f"  - Why: {say(why, 300)}")
    lines += [f"  - {label}: {say(piece.text, 600)}" for label, piece in work.account.reports]
    return "\n".join(lines)


def _checks(say: Prose, work: Sequence[_Work], is_stale: bool) -> Iterator[str]:
    def share(some: int, every: str = "every") -> str:
        if some == len(work):
            return "the todo above" if some == 1 else f"{every} todo above"
        return f"{some:,} of the {len(work):,} todos above"

    def named(some: Sequence[_Work]) -> str:
        more = f"; and {len(some) - _NAMED:,} more" if some[_NAMED:] else ""
        return "; ".join(say.title(each.todo.title, 80) for each in some[:_NAMED]) + more

    checked = [each for each in work if each.check and each.check.passed]
    commands = Counter(each.check.command or "" for each in checked if each.check)
    for command, count in commands.most_common(_NAMED):
        # Commands are stored unmasked, since they have to run.
        yield f"- {say.code(mask_prose(command), 200)} passed for {share(count)}."
    if others := sum(count for _, count in commands.most_common()[_NAMED:]):
        yield f"- Other checks passed for {share(others)}."
    if merged := sum(each.has_landed for each in checked):
        yield f"- For {share(merged)}, the check passed on the merged branch before it moved."
    if is_stale:
        yield "- **Files have changed since the last check.**"
    if unchecked := [each for each in work if each not in checked]:
        which = f": {named(unchecked)}" if checked else ""
        yield f"- **No check passed** for {share(len(unchecked), 'any')}{which}."
    judged = [(each, each.verdict) for each in work if each.verdict]
    if graded := sum(bool(v.passed) and v.author != OWNER.id for _, v in judged):
        yield f"- An agent that did not write it reviewed and passed {share(graded)}."
    if accepted := sum(each.is_accepted for each in work):
        yield f"- The owner reviewed and accepted {share(accepted)}."
    if overruled := [each for each, verdict in judged if verdict.passed is False]:
        yield f"- **Completed in spite of a failed review:** {named(overruled)}."


def _item(say: Prose, text: str, max_bytes: int = 400) -> str:
    """Text for the start of a list item, where a leading `#`, `-` or `1.` would be markup."""
    said = say.title(text, max_bytes)
    return said if said[:1].isalpha() or said[:1] == "`" else f"&#8203;{said}"


def _section(title: str, items: Iterable[str], total: int, command: str) -> list[str]:
    return [f"### {title}", *_listed(items, total, command, _SECTION_CHARS)] if total else []


def _listed(items: Iterable[str], total: int, command: str, room: int) -> list[str]:
    shown = []
    for item in items:
        if (room := room - len(item) - 1) < 0:
            break
        shown.append(item)
    rest = [f"{total - len(shown):,} more left out; see `{command}`."] if total > len(shown) else []
    return ["\n".join(shown).lstrip("\n"), *rest] if shown else rest


def _gate(say: Prose, gate: Gate) -> str:
    question = f"- {_item(say, gate.question, _QUESTION_BYTES)}"
    if gate.decision:
        return f"{question}\n  - **Answer:** {say(gate.answer, _QUESTION_BYTES)}"
    options = "; ".join(say(text, 100) for text in gate.options)
    return f"{question}\n  - Options: {options}" if options else question


def _left_on_branch(work: _Work) -> doubts.Doubt:
    """The pull request holds these commits, though no completed todo accounts for them."""
    commits = ", ".join(commit[:_COMMIT_DIGITS] for commit in work.account.commits)
    return doubts.Doubt(work.todo, f"not done, but earlier work on it landed as {commits}")


def _doubt(say: Prose, doubt: doubts.Doubt) -> str:
    return f"- {_item(say, doubt.todo.title, 120)}: {say(doubt.words)}"


def _left(say: Prose, work: _Work) -> str:
    state: str = "" if work.todo.status == "open" else work.todo.status
    if work.todo.is_handed_on:
        state = "finished, and waiting to be accepted or to land"
    elif work.check and work.check.passed is False:
        state = "its check **fails**"
    return f"- {_item(say, work.todo.title)}{f' ({state})' if state else ''}"


def _dropped(say: Prose, todo: Todo) -> str:
    return f"- {_item(say, todo.title)}{f': {say(todo.reason)}' if todo.reason else ''}"


def _spend(agents: int, total: Spend) -> str:
    figures = [f"{token_count(total.tokens, total.has_tokens)} tokens"] if total.tokens else []
    figures += [money(total.cost, total.has_cost)] if total.cost or total.has_cost else []
    used = f" ({', '.join(figures)})" if figures else ""
    return f"---\n\n{plural(agents, 'agent')} took {plural(total.turns, 'turn')}{used}."
