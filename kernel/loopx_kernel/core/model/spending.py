"""Tokens and cost for programs, where a turn may have reported neither."""

from typing import Protocol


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
