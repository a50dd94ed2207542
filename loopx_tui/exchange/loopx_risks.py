"""LoopX's kinds of decision as our risks, for its flags and its state alike."""

from loopx_kernel.core.model.records import Risk

_RISKS: dict[str, Risk] = {"production": "production", "public_claim": "publishing"}


def risk_of(decision_kind: str) -> Risk:
    return _RISKS.get(decision_kind, "dangerous")
