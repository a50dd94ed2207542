"""Finds a step's named values in ordinary evidence text, so that every route can carry them."""

import re
from collections.abc import Callable, Mapping, Sequence

from loopx_kernel.capabilities.lanes import files, values
from loopx_kernel.capabilities.lanes.judges.benchmark import describe_timings, read_timings
from loopx_kernel.capabilities.lanes.judges.experiment import column_key, read_runs
from loopx_kernel.capabilities.lanes.records import Field, Source
from loopx_kernel.capabilities.lanes.templates import fill
from loopx_kernel.capabilities.lanes.values import Value

FILE_TYPES: dict[str, Callable[[str, str], object]] = {
    "file": files.sha256,
    "metrics": lambda workdir, path: read_runs(files.read_text(workdir, path)),
    "timings": read_timings,
}
PAGES = "pages"
KEPT_TYPES = (*FILE_TYPES, PAGES)
"""Evidence types for which the lane stores data about the content, besides the text."""
TYPES = (*values.WRITTEN_TYPES, "sources", *KEPT_TYPES)
_RUNS_OVER_LINES = ("text", "sources", PAGES)


def template(fields: Sequence[Field]) -> str:
    """The lines that an agent must fill in."""
    asked = [field for field in fields if field.value is None]
    return "\n".join(f"{field.name}: {_blank(field)}" for field in asked)


def _blank(field: Field) -> str:
    if not field.help:
        return f"<{field.shape}>"
    return f"<{field.help}>" if field.kind in _RUNS_OVER_LINES else f"<{field.shape}: {field.help}>"


def read_evidence(
    fields: Sequence[Field], text: str, known: Mapping[str, str], workdir: str
) -> dict[str, Value]:
    """Read and check each field's value.

    `known` fills the placeholders in values that the lane file sets itself.
    """
    written = find_values([field for field in fields if field.value is None], text)
    written |= {field.name: fill(field.value, known) for field in fields if field.value}
    if missing := [field.name for field in fields if not written.get(field.name)]:
        raise ValueError(f"the evidence gives no {' and no '.join(missing)}")
    found = {}
    for field in fields:
        with values.mistakes_in(field.name):
            found[field.name] = _value(field, written[field.name], workdir)
    return found


def describe(field: Field, value: Value) -> str:
    """One piece of evidence, worded for a person."""
    if field.type == "file":
        return f"{field.name}: {value.text} (sha256 {value.data[:12]})"
    if field.type == "timings":
        return f"{field.name}: {value.text}, {describe_timings(value.data)}"
    if field.type == PAGES:
        missed = (f"Not saved: {why}" for why in value.data["missed"])
        return "\n".join(
            [f"{field.name}:", *(source.line for source in sources_in(value)), *missed]
        )
    return f"{field.name}: {value.text}"


def sources_in(value: Value | None) -> list[Source]:
    """The saved pages in a piece of evidence of type `pages`."""
    return list(map(Source._make, value.data["saved"])) if value else []


def find_values(fields: Sequence[Field], text: str) -> dict[str, str]:
    """Find `name: value` at the start of a line or after a semicolon, or read a JSON object."""
    by_name = {column_key(field.name): field for field in fields}
    if not by_name:
        return {}
    if text.lstrip().startswith("{"):
        return {
            name.lower(): values.storable(
                " ".join(map(str, value)) if isinstance(value, list) else value
            )
            for name, value in files.parse_json(text).items()
            if value is not None
        }
    names = "|".join(name.replace("_", "[ _-]") for name in by_name)
    label = rf"(?:^|;)[ \t*+•#-]{{0,20}}`?({names})[*`]{{0,2}} ?[:=](?:\*\*)?"
    _, *pieces = re.split(label, text, flags=re.IGNORECASE | re.MULTILINE | re.ASCII)
    found: dict[str, str] = {}
    for spelling, rest in zip(pieces[::2], pieces[1::2], strict=True):
        field = by_name[column_key(spelling)]
        value = rest.strip()
        if field.kind not in _RUNS_OVER_LINES:
            value = re.split(r"[\r\n;]", value)[0].strip(" \t*`'\"")
        if found.setdefault(field.name, value) != value:
            raise ValueError(f"the evidence gives {field.name} twice")
    return found


def _value(field: Field, text: str, workdir: str) -> Value:
    if text == _blank(field):
        raise ValueError("it is still the placeholder")
    if field.type == "sources":
        sources = [word.strip("`<>,;") for word in text.split() if word.strip("*-•,;")]
        for source in sources or [text]:
            if not values.URL.fullmatch(source):
                files.inside(workdir, source)
        return Value(", ".join(sources))
    if field.type == PAGES:
        return Value(text)
    if field.type not in FILE_TYPES:
        return Value(values.checked(text, field.kind))
    path = files.inside(workdir, text)
    with values.mistakes_in(path):
        return Value(path, FILE_TYPES[field.type](workdir, path))
