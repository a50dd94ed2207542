"""Tokens and cost, for programs and for people. A turn may have reported neither."""

from typing import Protocol

from loopx_kernel.core.model.text import as_far_as_known, money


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
