"""Tokens and cost, for programs and for people. A turn may have reported neither."""

from typing import Protocol

from loopx_kernel import Quota
from loopx_kernel.core.model.text import as_far_as_known, money, token_count
from loopx_kernel.core.model.times import iso, span


class Spender(Protocol):
    @property
    def tokens(self) -> int: ...
    @property
    def cost(self) -> float: ...
    @property
    def has_tokens(self) -> bool: ...
    @property
    def has_cost(self) -> bool: ...


def spend_keys(spender: Spender, cost_key: str = "cost") -> dict[str, object]:
    """A figure that no turn reported is null, and one that some left out is marked as partial."""
    tokens, cost = spender.tokens, round(spender.cost, 6)
    keys: dict[str, object] = {
        "tokens": tokens if tokens or spender.has_tokens else None,
        cost_key: cost if cost or spender.has_cost else None,
    }
    if tokens and not spender.has_tokens:
        keys["tokens_are_partial"] = True
    if cost and not spender.has_cost:
        keys["cost_is_partial"] = True
    return keys


def spend_text(spender: Spender) -> str:
    """Empty where the engine reports nothing."""
    tokens, cost = spender.tokens, spender.cost
    count = f"{tokens / 1e6:.1f}M" if tokens >= 1e6 else f"{tokens // 1000}k"
    figure = as_far_as_known(tokens, count if tokens >= 10_000 else str(tokens), spender.has_tokens)
    parts = [f"{figure} tokens"] if tokens else []
    return ", ".join([*parts, money(cost, spender.has_cost)] if cost else parts)


def window_text(seconds: int) -> str:
    return "24h" if seconds == 86_400 else span(seconds)


def budget_text(quota: Quota) -> str:
    budget = quota.budget
    window = window_text(budget.window_seconds)
    parts = [f"{quota.spent_slots:,}/{budget.allowed_slots:,} turns per {window}"]
    if budget.max_turns is not None:
        parts.append(f"{budget.turns:,}/{budget.max_turns:,} turns in all")
    if budget.max_tokens is not None or budget.tokens:
        cap = "" if budget.max_tokens is None else f"/{budget.max_tokens:,}"
        parts.append(f"{token_count(budget.tokens, quota.has_tokens)}{cap} tokens")
    if budget.max_cost is not None or budget.cost:
        cap = "" if budget.max_cost is None else f"/{money(budget.max_cost)}"
        parts.append(f"{money(budget.cost, quota.has_cost)}{cap}")
    if budget.deadline is not None:
        parts.append(f"until {iso(budget.deadline)}")
    return ", ".join(parts)
