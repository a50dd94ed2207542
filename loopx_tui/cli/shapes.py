"""How the kernel's records read, where more than one command shows them."""

from loopx_kernel import Decision, Evidence, Gate, Quota, Todo
from loopx_kernel.core.model.text import clip, money, plural, summary, to_json, token_count
from loopx_kernel.core.model.times import iso, span
from loopx_tui.cli.command import Json
from loopx_tui.cli.text import Line, styled
from loopx_tui.services import shell_remedies

# Leaves room for `"ok":true` and the newline inside 2,000 bytes.
TICK_REPLY_BYTES = 1_980
TITLE_BYTES = 100
_OUTPUT_LINE_BYTES = 400
_STATE_STYLES = {"ready": "green", "gated": "magenta", "paused": "red", "capped": "red"}
_FREE_TEXT = ("text", "gate_prompt", "reason")


def within_tick_limit(data: Json, how_to_get_the_rest: str) -> Json:
    """Shorten the free text of a reply, and then drop its last keys, until it fits."""

    def shortened(value: Json, limit: int) -> Json:
        return {
            key: shortened(item, limit)
            if isinstance(item, dict)
            else clip(item, limit)
            if key in _FREE_TEXT
            else item
            for key, item in value.items()
        }

    limit = 1_024
    while len(to_json(data).encode()) > TICK_REPLY_BYTES:
        data = {key: value for key, value in data.items() if key != "left_out"}
        if limit < 32:
            data.popitem()
        data = shortened(data, max(limit, 32)) | {"left_out": how_to_get_the_rest}
        limit = limit * 2 // 3
    return data


def title_of(todo: Todo) -> Line:
    return [styled(todo.id, "cyan"), f" P{todo.priority} {summary(todo.title, TITLE_BYTES)}"]


def state_of(todo: Todo, now: float) -> str:
    """Where a todo stands, in a few words."""
    if todo.is_closed:
        label = "answered" if todo.kind == "gate" else todo.status
        return styled("superseded" if todo.superseded_by else label, "dim")
    if todo.status != "open":
        return styled(todo.status, "yellow")
    if todo.open_gates or todo.unmet:
        return styled(
            "gated" if todo.open_gates else f"after {plural(todo.unmet, 'todo')}", "yellow"
        )
    if todo.live_holder(now):
        return styled(f"{todo.holder} {span((todo.lease_expires or now) - now)} left", "green")
    if todo.holder:
        return styled(f"{todo.holder} lapsed", "red")
    if todo.kind == "agent":
        return f"for {todo.assignee}" if todo.assignee else "ready"
    return styled("for you" if todo.kind == "owner" else todo.kind, "magenta")


def budget_line(quota: Quota) -> str:
    budget = quota.budget
    unsettled = f" ({quota.unsettled_slots:,} unsettled)" if quota.unsettled_slots else ""
    window = span(budget.window_seconds).replace("1d", "24h", budget.window_seconds == 86_400)
    parts = [f"{quota.spent_slots:,}/{budget.allowed_slots:,} slots per {window}{unsettled}"]
    if budget.max_turns is not None:
        parts.append(f"{budget.turns:,}/{budget.max_turns:,} turns")
    if budget.max_tokens is not None or budget.tokens:
        cap = "" if budget.max_tokens is None else f"/{budget.max_tokens:,}"
        parts.append(f"{token_count(budget.tokens, quota.has_tokens)}{cap} tokens")
    if budget.max_cost is not None or budget.cost:
        cap = "" if budget.max_cost is None else f"/{money(budget.max_cost)}"
        parts.append(f"{money(budget.cost, quota.has_cost)}{cap}")
    if budget.deadline is not None:
        parts.append(f"until {iso(budget.deadline)}")
    return ", ".join(parts)


def verdict_line(decision: Decision) -> Line:
    style = _STATE_STYLES.get(decision.state, "yellow")
    if decision.should_run:
        return [styled("Run.", style), f" {shell_remedies.reason(decision)}"]
    wait = decision.hint.wait_seconds
    again = "" if wait is None else f" Ask again in {span(wait)}."
    ending = "" if shell_remedies.reason(decision).endswith((".", "?", "…")) else "."
    return [
        styled("Do not run.", style),
        f" {shell_remedies.reason(decision)}{ending}",
        styled(again, "dim"),
    ]


def gate_keys(gate: Gate) -> Json:
    return {
        "todo_id": gate.id,
        "question": gate.question,
        "kind": gate.kind,
        "context": gate.context,
        "output": gate.output,
        "options": gate.options,
        "covers": gate.covers,
        "blocks_agent": gate.agent,
        "asked_by": gate.asked_by,
        "asked_at": iso(gate.asked_at),
        "status": "open" if gate.decision is None else "answered",
        "decision_outcome": gate.decision,
        "choice": gate.choice,
        "answer": gate.answer or None,
    }


def evidence_keys(evidence: Evidence) -> Json:
    keys = {"kind": evidence.kind, "text": evidence.text, "author": evidence.author}
    judged = {"passed": evidence.passed} if evidence.kind in ("check", "verdict") else {}
    printed = {"output": evidence.output} if evidence.output else {}
    return keys | {"at": iso(evidence.at)} | judged | printed


def output_lines(output: str | None, last: int | None = None) -> list[Line]:
    """What a program printed, set off so that it cannot pass for a line of ours."""
    lines = (output or "").splitlines()
    shown = lines if last is None else [clip(line, _OUTPUT_LINE_BYTES) for line in lines[-last:]]
    if left_out := len(lines) - len(shown):
        shown.insert(0, f"… {plural(left_out, 'earlier line')} in `loopx todo show`")
    return [[styled("  │ ", "dim"), line] for line in shown]
