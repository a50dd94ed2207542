"""One screen for every connected project."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from shlex import quote

from loopx_kernel import Refusal
from loopx_kernel.core.model import inputs, times
from loopx_kernel.core.model.text import summary
from loopx_tui.cli import display
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.opening import open_project
from loopx_tui.services import inbox_phrases as phrases
from loopx_tui.services import shell_remedies
from loopx_tui.services.inbox import Inbox, Place, Reader, mark_as_seen

_TEXT_ROWS, _JSON_ROWS, _MOST_ROWS = 10, 100, 500
_STYLES = {"landed": "green", "done": "green", "failed": "red", "lapsed": "yellow"}


def _name(place: Place) -> str:
    return styled(summary(place.name, 60), "cyan")


def _indented(rows: Sequence[Sequence[str]]) -> Iterator[Line]:
    return (["  ", *line] for line in table(rows))


def _below(columns: int, *remarks: str, style: str = "dim") -> list[list[str]]:
    """A row for each remark that is not empty, under the last column."""
    return [[""] * columns + [styled(summary(text, 160), style)] for text in remarks if text]


def _needs(inbox: Inbox) -> Iterator[Line]:
    if not inbox.needs:
        yield (
            "Nothing needs you in the projects that could be read."
            if inbox.troubles
            else "Nothing needs you."
        )
        return
    yield styled(f"Needs you: {inbox.need_count:,}", "bold")
    rows: list[list[str]] = []
    for place, need in inbox.needs:
        weight = f"unblocks {phrases.unblocks(need)}" if need.unblocks else ""
        age = styled(times.span(inbox.at - need.since), "dim")
        title = summary(phrases.need_title(need), display.TITLE_BYTES)
        rows.append([styled(need.kind, "magenta"), weight, age, _name(place), title])
        if need.decision:
            rows += _below(4, shell_remedies.hint(need.decision))
        elif need.kind == "blocked" or need.change or (need.gate and need.gate.options):
            rows += _below(4, phrases.need_detail(need))
            rows += _below(4, *phrases.warnings(need), style="yellow")
    yield from _indented(rows)
    if more := inbox.need_count - len(inbox.needs):
        yield styled(f"  {more:,} more; --limit shows them.", "dim")
    if first := next((found for found in inbox.needs if found.item.kind == "gate"), None):
        (place, need), gate = first, first.item.gate
        how = "--choose 1" if gate and gate.options else "--approve"
        answer = f"loopx gate answer {gate and gate.number} {how} --project {quote(place.root)}"
        yield styled(f"  Answer in the board's Inbox, or as in: {answer}", "dim")
    for place, need in [found for found in inbox.needs if found.item.kind == "review"][:1]:
        see = f"loopx todo diff {need.change and need.change.todo} --project {quote(place.root)}"
        yield styled(f"  Review in the board's Inbox, or as in: {see}", "dim")


def _lines(inbox: Inbox) -> Iterator[Line]:
    if not (inbox.looks or inbox.troubles):
        yield "No project is connected. Start a goal in one with `loopx start-goal`."
        return
    yield from _needs(inbox)
    for place, decision in inbox.idle:
        start = f"loopx run --project {quote(place.root)} --goal-id {quote(decision.goal.id)}"
        yield from ("", [_name(place), f": {phrases.idle_title(decision)}."])
        yield styled(f"  Start with: {start}", "dim")
    yield from ("", styled(phrases.since_words(inbox), "bold"))
    rows: list[list[str]] = []
    for place, news in phrases.news_in_order(inbox):
        kind = styled(news.kind, _STYLES.get(news.kind, "yellow"))
        rows.append([kind, _name(place), summary(phrases.news_title(news), display.TITLE_BYTES)])
        rows += _below(2, "" if news.kind in ("landed", "done") else phrases.news_detail(news))
        rows += _below(2, *phrases.warnings(news), style="yellow")
    if inbox.spends[1:]:
        rows += [["spent", _name(p), phrases.spend_words(spend)] for p, spend in inbox.spends]
    yield from _indented(rows)
    for place, refusal in inbox.troubles:
        yield from ("", [_name(place), styled(" could not be read.", "red")])
        yield f"  {summary(shell_remedies.explain(refusal), 600)}"


def _here(call: Call) -> list[str]:
    """The caller's project. It may not be on the list, if it was copied or made by a program."""
    with suppress(Refusal), open_project(call.directory, is_expected=False) as project:
        return [project.root]
    return []


@command(
    "inbox",
    "Show what needs you in all your projects, and what is new",
    "loopx inbox --since 2d",
    option("--since", "TIME", "go back to this time, such as 2h or 2027-03-01"),
    switch("--peek", "do not mark the news as seen"),
    option(
        "--limit",
        "N",
        f"rows of each kind (default {_TEXT_ROWS}, or {_JSON_ROWS} as JSON)",
        type=int,
    ),
)
def inbox(call: Call) -> Reply:
    """Whatever unblocks the most work comes first. The news starts from the last time that
    you looked, or from a day ago if this is the first time.
    """
    args = call.args
    call.require_owner("read the inbox")
    usual = _JSON_ROWS if call.is_json else _TEXT_ROWS
    limit = usual if args.limit is None else inputs.count(args.limit, "limit", 1, _MOST_ROWS)
    since = None if args.since is None else times.parse_time(args.since, time.time(), past=True)
    found = Reader(since=since, limit=limit).read(_here(call))
    if not (args.peek or args.since):
        mark_as_seen(found)
    return Reply(phrases.inbox_keys(found) if call.is_json else {}, _lines(found))
