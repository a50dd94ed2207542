"""How a worker and a critic are asked to end: in words, or by a schema where the engine has one."""

from collections.abc import Mapping
from typing import NamedTuple

from loopx_tui.json_records import Json

_TEXTS = {"type": "array", "items": {"type": "string"}}
_STATUSES = (
    '"done" if the todo is finished, or was so already; "failed" if you could not finish it; '
    '"question" if only the owner can decide how to go on'
)
_FIELDS = {
    "summary": "what you did and saw, and what is left; cover earlier cycles that did not pass",
    "question": "for a question, one concrete question; otherwise empty",
    "options": "for a question, the answers to offer; otherwise none",
    "lessons": "facts about this project that would save later todos time; usually none",
}


class Asked(NamedTuple):
    words: str
    """The end of the prompt."""
    schema: Json | None


def report(*, is_structured: bool) -> Asked:
    fields = "\n".join(f"- {k}: {v}" for k, v in {"status": _STATUSES, **_FIELDS}.items())
    if not is_structured:
        line = 'LOOP_RESULT {"status": "done"|"failed"|"question", "summary": "..."}'
        words = (
            "End your final message with one line of JSON. Its last three fields may be left out."
        )
        return Asked(f"{words}\n{fields}\n{line}", None)
    schema = _object(
        status={"type": "string", "enum": ["done", "failed", "question"]},
        summary={"type": "string"},
        question={"type": "string"},
        options=_TEXTS,
        lessons=_TEXTS,
    )
    return Asked(f"End with your structured result:\n{fields}", schema)


def verdict(when: Mapping[str, str], fixes: str, *, is_structured: bool) -> Asked:
    """`when` says when to give each verdict, and `fixes` what to list unless it is an approval."""
    if not is_structured:
        choices = "\n".join(f"- Say `VERDICT: {word.upper()}` {why}." for word, why in when.items())
        return Asked(
            f"Give your reasons first, and then the verdict on a line of its own:\n{choices}\n"
            f"Write nothing after an approval. Otherwise, below the verdict, list {fixes}.",
            None,
        )
    choices = "; ".join(f'"{word}" {why}' for word, why in when.items())
    words = (
        "End with your structured verdict:\n- reasons: what you looked at and found\n"
        f"- verdict: {choices}\n- fixes: none with an approval; otherwise {fixes}"
    )
    word = {"type": "string", "enum": list(when)}
    return Asked(words, _object(reasons={"type": "string"}, verdict=word, fixes=_TEXTS))


def _object(**properties: Mapping[str, object]) -> Json:
    """OpenAI's strict mode wants every property required, and no other allowed."""
    strictly = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **strictly}
