"""Reads a lane file. The first mistake is named by its key."""

import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any, get_args

from loopx_kernel.capabilities.lanes import evidence, records, references, values
from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.records import Field, Lane, Origin, Read, Step, Watch
from loopx_kernel.capabilities.lanes.values import mistake, unknown
from loopx_kernel.core.model.records import Risk

MAX_ENTRIES = 200
MAX_CHARACTERS = 16_000
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_PRIORITIES = ("P0", "P1", "P2", "P3", "P4")
_STEP_KEYS = ("description", "after", "when")
_MONITOR_KEYS = ("monitor", "provider", "target", "every", "follow_up", "act_on", "until")
_TODO_KEYS = (
    *("todo", "priority", "owner", "check", "must_fail", "risk", "gate", "approves"),
    *("unchanged", "not_by", "evidence", "judge", "back", "each_follow_up"),
    *("network", "unless_passed"),
)


class _Table:
    """Gives typed values out of a TOML table."""

    def __init__(self, content: object, key: str = "") -> None:
        if not isinstance(content, dict):
            raise mistake(key, "must be a table")
        self.content: dict[str, Any] = content
        self._prefix = f"{key}." if key else ""

    def key(self, name: str) -> str:
        return self._prefix + name

    def allow(self, *names: str) -> None:
        for name in self.content:
            if name not in names:
                raise mistake(self.key(name), unknown("key", name, names))

    def optional(self, name: str, among: Collection[str] | None = None) -> str | None:
        value = self.content.get(name)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise mistake(self.key(name), "must be text in quotes")
        if isinstance(value, str) and (len(value) > MAX_CHARACTERS or "\0" in value):
            raise mistake(self.key(name), f"must be text of at most {MAX_CHARACTERS:,} characters")
        if among is not None and value not in among:
            raise mistake(self.key(name), unknown("value", str(value), among))
        return str(value).strip()

    def required(self, name: str, among: Collection[str] | None = None) -> str:
        if not (value := self.optional(name, among)):
            raise mistake(self.key(name), "is required")
        return value

    def flag(self, name: str) -> bool:
        value = self.content.get(name, False)
        if not isinstance(value, bool):
            raise mistake(self.key(name), "must be true or false, with no quotes")
        return value

    def texts(self, name: str) -> tuple[str, ...]:
        value = self.content.get(name, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) and item for item in items):
            raise mistake(self.key(name), 'must be a list of texts, such as ["one", "two"]')
        return tuple(dict.fromkeys(items))

    def table(self, name: str) -> "_Table":
        return _Table(self.content.get(name, {}), self.key(name))

    def named_tables(self, name: str) -> Iterator[tuple[str, "_Table"]]:
        if isinstance(self.content.get(name), list):
            raise mistake(self.key(name), f"must be named tables, as in [{self.key(name)}.first]")
        tables = self.table(name)
        if len(tables.content) > MAX_ENTRIES:
            raise mistake(self.key(name), f"is over the limit of {MAX_ENTRIES} entries")
        for each in tables.content:
            if not _NAME.fullmatch(each):
                raise mistake(tables.key(each), "a name is up to 40 of a-z, 0-9, _ and -")
            yield each, tables.table(each)


def parse_lane(name: str, origin: Origin, source: str) -> Lane:
    try:
        top = _Table(tomllib.loads(source))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not TOML: {error}") from None
    top.allow("title", "description", "every", "inputs", "reads", "steps")
    lane = Lane(
        name=name,
        origin=origin,
        source=source,
        title=top.required("title"),
        description=top.optional("description") or "",
        every=top.optional("every"),
        inputs=tuple(_input(*named) for named in top.named_tables("inputs")),
        reads={read: _read(table) for read, table in top.named_tables("reads")},
        steps={step: _step(step, table) for step, table in top.named_tables("steps")},
    )
    if not lane.steps:
        raise mistake("steps", 'a lane needs a step, such as [steps.first] with todo = "..."')
    references.check(lane)
    return lane


def _input(name: str, table: _Table) -> Field:
    table.allow("type", "help", "choices", "default")
    field = _field(name, table, (*values.WRITTEN_TYPES, "command"))
    references.check_literal(table.key("default"), field.default or None, field.kind)
    return field


def _evidence(name: str, table: _Table) -> Field:
    table.allow("type", "help", "choices", "value")
    if name in ("outcome", "summary"):
        raise mistake(table.key("").rstrip("."), "that name is taken by the step's own result")
    return _field(name, table, evidence.TYPES)


def _field(name: str, table: _Table, types: Collection[str]) -> Field:
    if "choices" in table.content and "type" in table.content:
        raise mistake(table.key("type"), "give a type or choices, not both")
    return Field(
        name=name,
        type=table.optional("type", types) or "text",
        help=table.optional("help") or "",
        choices=table.texts("choices"),
        default=table.optional("default"),
        value=table.optional("value") or None,
    )


def _read(table: _Table) -> Read:
    provider = table.required("provider", records.READ_FACTS)
    if provider != "github":
        table.allow("provider")
        return Read(provider, "")
    table.allow("provider", "target")
    return Read(provider, table.required("target"))


def _step(name: str, table: _Table) -> Step:
    is_monitor = "monitor" in table.content
    table.allow(*(_MONITOR_KEYS if is_monitor else _TODO_KEYS), *_STEP_KEYS)
    text = table.required("monitor" if is_monitor else "todo")
    gate = table.optional("gate") or None
    risk = table.optional("risk", get_args(Risk))
    if risk and not gate:
        gate = f"This step is marked {risk}. May it go ahead? {text}"
    if (network := table.optional("network") or None) and not gate:
        gate = f"May this step go ahead? {text}"
    for key, needed, is_there in (
        ("approves", "gate", gate),
        ("must_fail", "check", table.optional("check")),
    ):
        if table.content.get(key) and not is_there:
            raise mistake(table.key(key), f"needs a {needed} on the same step")
    judge, back = table.table("judge"), table.table("back")
    judge_name = judge.required("name", JUDGES) if "judge" in table.content else None
    return Step(
        name=name,
        text=text,
        description=table.optional("description") or "",
        after=table.texts("after"),
        priority=table.optional("priority", _PRIORITIES),
        for_owner=table.flag("owner"),
        monitor=_watch(table) if is_monitor else None,
        check=table.optional("check") or None,
        must_fail=table.flag("must_fail"),
        risk=risk,
        gate=gate,
        approves=table.optional("approves") or None,
        each_follow_up=table.flag("each_follow_up"),
        network=network,
        unless_passed=table.optional("unless_passed") or None,
        unchanged=table.texts("unchanged"),
        not_by=table.texts("not_by"),
        when=_when(table),
        evidence=tuple(_evidence(*named) for named in table.named_tables("evidence")),
        judge=judge_name,
        judge_arguments=_judge_arguments(judge_name, judge) if judge_name else {},
        back={outcome: back.required(outcome) for outcome in back.content},
    )


def _watch(table: _Table) -> Watch:
    return Watch(
        provider=table.required("provider"),
        target=table.required("target"),
        every=table.optional("every") or "10m",
        follow_up=table.optional("follow_up") or None,
        act_on=table.optional("act_on") or None,
        until=table.optional("until") or None,
    )


def _when(table: _Table) -> tuple[str, str] | None:
    if (text := table.optional("when")) is None:
        return None
    step, _, outcome = text.partition(".")
    if not outcome:
        raise mistake(table.key("when"), 'must be a step and its outcome, such as "review.pass"')
    return step, outcome


def _judge_arguments(name: str, table: _Table) -> dict[str, str]:
    judge = JUDGES[name]
    table.allow("name", *judge.parameters)
    return {
        parameter: table.optional(parameter) or judge.defaults[parameter]
        if parameter in judge.defaults
        else table.required(parameter)
        for parameter in judge.parameters
    }
