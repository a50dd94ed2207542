"""Reads how a worker ends its reply: a `LOOP_RESULT`, or the same object as structured output.

Models bend the label, the JSON and the keys, and each slip would cost a paid cycle. Guessing is
safe here, since the check and the critic still judge whatever is read as done.
"""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.core.model.stand_ins import NO_SUMMARY
from loopx_kernel.core.model.text import without_escapes
from loopx_tui.json_records import Json, parse

_MAX_OPTIONS = 9
_MAX_LESSONS = 5
_NOT_DONE = re.compile(
    r"fail|error|partial|block|stuck|incomplete|unfinished|progress|abort|unable|cannot|gave"
    r"|unsuccess|\bnot?\b|not_|false"
)
_ASKING = re.compile(r"question|\bask|clarif|needs?.(?:input|decision|answer|info|owner)")
_KEYS = {
    "status": ("status", "result", "outcome"),
    "summary": ("summary", "reason", "message", "details", "notes", "error"),
    "question": ("question",),
    "options": ("options", "choices"),
    "lessons": ("lesson", "lessons"),
}
_NAMES = "|".join(name for names in _KEYS.values() for name in names)

_ZERO_WIDTH = re.compile(r"[\ufeff\u200b]")
_LABEL = re.compile(
    r"(?<![^\W_])(?<!/)LOOP(?:\\?_|[ -])RESULT[\s*_`:=>\"-]*+(?:json\s*+)?"
    r"(?:(?=\{|status\W{0,3}:)|(?P<word>done|failed|question)\b(?![|/])[*_` :,.–—-]*)",
    re.IGNORECASE,
)
_UNLABELLED = re.compile(r"^[ \t]*+(?=\{\s*+\"(?:status|summary)\")", re.MULTILINE)
_KEY = re.compile(rf"(?:^|[{{,])[ \t*-]*+[\"'“]?({_NAMES})[\"'”*]*+[ \t]*+:", re.I | re.MULTILINE)
_QUOTED = re.compile(r"\"([^\"]+)\"|'([^']+)'|“([^”]+)”")
_DECORATION = re.compile(r"(?:\s*(?:```\w*|</LOOP_RESULT>)|[\s*`#<{\"-])*+")
_ESCAPES = {"n": "\n", '"': '"', "'": "'", "\\": "\\"}


class Report(NamedTuple):
    status: str
    """done, failed or question.

    An unreadable ending counts as done, for the check and critic to judge.
    """
    summary: str
    question: str = ""
    options: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    prose: str = ""
    """The rest of the reply."""
    is_stated: bool = True

    @property
    def outcome_sentence(self) -> str:
        """Stands in for a summary that the worker did not give."""
        return NO_SUMMARY[self.status if self.is_stated else "unstated"]


def read_report(message: str) -> Report:
    """The last result in a worker's reply.

    One quoted with `>` is someone else's, and is skipped.
    """
    text = plain(message)
    if {"status", "summary"} <= (whole := parse(text)).keys():
        return _report(whole, as_text(whole.get("prose")))
    labels = [found for found in _LABEL.finditer(text) if not _is_quoted(text, found.start())]
    if found := labels[-1:] or [*_UNLABELLED.finditer(text)][-1:]:
        start, end = found[0].span()
        if labels and labels[-1]["word"]:
            summary, _, after = text[end:].partition("\n")
            fields: Json = {"status": labels[-1]["word"], "summary": summary}
        else:
            fields, after = _fields(text[end:])
        # With no label, require a summary, or the object may be some program's output.
        if labels or "summary" in fields:
            return _report(fields, f"{_tidied(text[:start])}\n{_tidied(after)}".strip())
    return Report("done", "", prose=text.strip(), is_stated=False)


def plain(message: str) -> str:
    """Strip escape codes, and unwrap the JSON envelope that `claude -p` can print."""
    text = _visible(message)
    envelope = parse(text.strip().rpartition("\n")[2])
    if isinstance(structured := envelope.get("structured_output"), dict):
        return json.dumps(structured)
    inner = envelope.get("result")
    text = inner if isinstance(inner, str) and "summary" not in envelope else text
    return _visible(text).replace("\r\n", "\n")


def _visible(text: str) -> str:
    return _ZERO_WIDTH.sub("", without_escapes(text))


def as_text(value: object) -> str:
    """Turn any JSON value into text, for when a model gives a list or object for a sentence."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_flat(item)}" for key, item in value.items())
    return "\n".join(map(_flat, value)).strip() if isinstance(value, list) else _flat(value)


def _flat(value: object) -> str:
    if isinstance(value, str) or value is None:
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


def _is_quoted(text: str, at: int) -> bool:
    return text[max(at - 200, 0) : at].rpartition("\n")[2].lstrip().startswith(">")


def _tidied(prose: str) -> str:
    """Remove the fence, bullet or emphasis that surrounded the result."""
    lines = prose.strip().split("\n")
    for end in (-1, 0):
        if lines and _DECORATION.fullmatch(lines[end].strip("}")):
            del lines[end]
    return "\n".join(lines).strip()


def _fields(text: str) -> tuple[Json, str]:
    """The object at the start of the text, and what follows it."""
    with suppress(ValueError, RecursionError):
        fields, end = json.JSONDecoder(strict=False).raw_decode(text)
        return {key.lower(): value for key, value in fields.items()}, text[end:]
    # It is not JSON, so each value is whatever stands between one known key and the next.
    body, brace, after = text.rpartition("}") if text.startswith("{") else (text, "", "")
    body = body if brace else text
    if body.startswith('{\\"'):
        body = body.replace('\\"', '"')
    parts = _KEY.split(body)[1:]
    pairs = [
        (key.lower(), _salvaged(raw)) for key, raw in zip(parts[::2], parts[1::2], strict=True)
    ]
    return dict(reversed(pairs)), after if brace else ""


def _salvaged(raw: str) -> object:
    raw = raw.strip().rstrip(",").rstrip()
    if raw.startswith("["):
        return parse(f'{{"":{raw}}}').get("") or ["".join(each) for each in _QUOTED.findall(raw)]
    if raw.startswith(('"', "'", "“")):
        raw = raw[1:-1] if raw.endswith(('"', "'", "”")) else raw[1:]
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), raw)


def _report(fields: Json, prose: str) -> Report:
    said = {key: [fields[n] for n in names if n in fields] for key, names in _KEYS.items()}
    word = as_text(next(iter(said["status"]), "")).lower()
    # With bars, it is the prompt's template echoed back.
    word = "" if "|" in word else word.partition('"')[0]
    summary = "\n".join(filter(None, map(as_text, said["summary"])))
    learnt = (as_text(item) for given in said["lessons"] for item in _items(given))
    lessons = tuple(filter(None, learnt))[:_MAX_LESSONS]
    question = as_text(said["question"])
    if not (_ASKING.search(word) or (question and _NOT_DONE.search(word))):
        status = "failed" if _NOT_DONE.search(word) else "done"
        return Report(status, f"{summary}\n{question}".strip(), lessons=lessons, prose=prose)
    if not question:
        question, summary = summary or prose.rpartition("\n\n")[2], ""
    given: object = next(iter(said["options"]), [])
    listed = re.split(r"\s*[|;\n]\s*", given) if isinstance(given, str) else _items(given)
    options = tuple(dict.fromkeys(filter(None, map(_label, listed))))[:_MAX_OPTIONS]
    return Report("question" if question else "failed", summary, question, options, lessons, prose)


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _label(option: object) -> str:
    if isinstance(option, dict):
        named = (option[key] for key in ("label", "name", "title", "text") if key in option)
        option = next(named, next(iter(option.values()), ""))
    return _flat(option)
