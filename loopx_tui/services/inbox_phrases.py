"""The inbox in words, for people, and as JSON, for programs."""

from loopx_kernel import OWNER, Decision
from loopx_kernel.capabilities.inbox.records import Need, News, NewsKind, Spend
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import iso
from loopx_tui.services import change_phrases, shell_remedies
from loopx_tui.services.event_phrases import clock_time, who
from loopx_tui.services.failures import failing_line
from loopx_tui.services.inbox import Found, Inbox, Place
from loopx_tui.services.json_shapes import Json, ending, present, refusal_keys
from loopx_tui.services.spending import spend_keys, spend_text

NEWS_ORDER: tuple[NewsKind, ...] = ("landed", "done", "failed", "lapsed", "dropped")


def need_title(need: Need) -> str:
    if need.todo:
        return f"{need.todo.name} {need.todo.title}"
    return need.decision.reason if need.decision else ""


def need_detail(need: Need) -> str:
    """Who is waiting, and what for."""
    if change := need.change:
        unserved = "Nothing is running to land it. Start a run or the daemon, or run `loopx land`."
        return change.size if need.gate else change.reason or unserved
    if need.gate:
        choices = " ".join(f"({n}) {text}" for n, text in enumerate(need.gate.options, 1))
        return f"{who(need.gate.asked_by)} asked{': ' if choices else ''}{choices}"
    if need.todo and need.kind == "blocked":
        return f"{who(need.todo.stopped_by)} blocked it: {need.todo.reason}".removesuffix(": ")
    author = need.todo.created_by if need.todo else OWNER.id
    return "" if author == OWNER.id else f"from {who(author)}"


def unblocks(need: Need) -> str:
    return f"{need.unblocks:,}{'+' if need.unblocks_more else ''}"


def ready_count(decision: Decision) -> int:
    return decision.tally.ready + decision.tally.lapsed


def idle_title(decision: Decision) -> str:
    ready = ready_count(decision)
    return f"{plural(ready, 'todo')} {'is' if ready == 1 else 'are'} ready, and nothing is running"


def news_in_order(inbox: Inbox) -> list[Found[News]]:
    """What went wrong first, then what went well. Within each, the latest first."""
    return sorted(
        inbox.news, key=lambda f: f.item.kind in ("landed", "done") and not warnings(f.item)
    )


def news_title(news: News) -> str:
    return f"{news.todo.name} {news.todo.title}" if news.todo else "A run failed"


def warnings(entry: Need | News) -> tuple[str, ...]:
    """What about its change the owner should look at."""
    return change_phrases.cautions(entry.change, entry.todo if isinstance(entry, News) else None)


def news_detail(news: News) -> str:
    if news.kind == "lapsed":
        return f"{news.actor} went silent, and its lease ran out"
    if news.kind == "dropped":
        heir = news.todo and news.todo.superseded_by
        did = f"replaced it with #{heir}" if heir else "dropped it"
        return f"{news.actor} {did}: {news.text or 'it gave no reason'}"
    if (change := news.change) and change.files:
        return f"{change.size}, {change_phrases.where(change)}. {news.text}".rstrip()
    return f"{news.text.rstrip('.')}: {why}" if (why := failing_line(news.output)) else news.text


def spend_words(spend: Spend) -> str:
    return ", ".join(
        filter(None, [plural(spend.turns, "turn") if spend.turns else "", spend_text(spend)])
    )


def since_words(inbox: Inbox) -> str:
    """Such as `Since 08:15: 4 landed, 1 failed; 12 turns, $3.40`."""
    counts = [f"{n:,} {kind}" for kind in NEWS_ORDER if (n := inbox.news_counts.get(kind))]
    counts += ["and more before that"] if counts and inbox.has_older_news else []
    told = "; ".join(filter(None, [", ".join(counts), spend_words(inbox.spend)]))
    return f"Since {clock_time(inbox.since, inbox.at)}: {told or 'nothing happened'}"


def _where(place: Place, goal_id: str | None = None) -> Json:
    return {"project": place.name, "root": place.root} | present({"goal_id": goal_id})


def _need_keys(need: Need) -> Json:
    todo, gate, decision = need.todo, need.gate, need.decision
    return {
        "kind": need.kind,
        "todo_id": todo and todo.id,
        "text": todo.title if todo else need_title(need),
        "unblocks": need.unblocks,
        "since": iso(need.since),
    } | present(
        {
            "unblocks_is_partial": need.unblocks_more or None,
            "gate_kind": gate and gate.kind,
            "asked_by": gate and gate.asked_by,
            "options": gate and gate.options,
            "detail": need_detail(need),
            "warnings": warnings(need),
            "hint": decision and shell_remedies.hint(decision),
        }
    )


def _news_keys(news: News) -> Json:
    todo = news.todo
    keys = {"kind": news.kind, "todo_id": todo and todo.id, "text": todo and todo.title}
    more = {"detail": news_detail(news), "output": ending(news.output), "warnings": warnings(news)}
    return keys | {"actor": news.actor, "at": iso(news.at)} | present(more)


def _spend_keys(spend: Spend) -> Json:
    return {"turns": spend.turns} | spend_keys(spend, "cost_usd")


def inbox_keys(inbox: Inbox) -> Json:
    return {
        "since": iso(inbox.since),
        "need_count": inbox.need_count,
        "needs": [_where(place, need.goal_id) | _need_keys(need) for place, need in inbox.needs],
        "idle": [
            _where(place, d.goal.id) | {"ready": ready_count(d), "todo_id": d.todo and d.todo.id}
            for place, d in inbox.idle
        ],
        "news_counts": {kind: inbox.news_counts.get(kind, 0) for kind in NEWS_ORDER},
        "news_is_partial": inbox.has_older_news,
        "news": [_where(place, news.goal_id) | _news_keys(news) for place, news in inbox.news],
        "spent": _spend_keys(inbox.spend),
        "spent_by_project": [_where(place) | _spend_keys(spend) for place, spend in inbox.spends],
        "unreadable": [
            _where(place) | present(refusal_keys(refusal, shell_remedies.hint(refusal), 0))
            for place, refusal in inbox.troubles
        ],
    }
