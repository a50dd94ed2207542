"""Reads a lane file. The first mistake is named by its key."""

import tomllib
from collections.abc import Collection
from typing import get_args

from loopx_kernel.capabilities.lanes import evidence, values
from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.records import (
    READ_FACTS,
    Field,
    Lane,
    Origin,
    Read,
    Step,
    Watch,
)
from loopx_kernel.capabilities.lanes.references import check_references
from loopx_kernel.capabilities.lanes.tables import Table, mistake
from loopx_kernel.capabilities.lanes.templates import placeholders
from loopx_kernel.core.model.records import Risk

_PRIORITIES = ("P0", "P1", "P2", "P3", "P4")
_STEP_KEYS = ("description", "after", "when")
_MONITOR_KEYS = ("monitor", "provider", "target", "every", "follow_up", "act_on", "until")
_TODO_KEYS = (
    *("todo", "priority", "owner", "check", "must_fail", "risk", "gate", "approves"),
    *("unchanged", "not_by", "evidence", "judge", "back", "each_follow_up"),
)


def parse_lane(name: str, origin: Origin, source: str) -> Lane:
    try:
        top = Table(tomllib.loads(source))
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
    check_references(lane)
    return lane


def _input(name: str, table: Table) -> Field:
    table.allow("type", "help", "choices", "default")
    field = _field(name, table, (*values.WRITTEN_TYPES, "command"))
    if field.default and not placeholders(field.default):
        try:
            values.checked(field.default, field.kind)
        except ValueError as error:
            raise mistake(table.key("default"), error) from None
    return field


def _evidence(name: str, table: Table) -> Field:
    table.allow("type", "help", "choices", "value")
    if name in ("outcome", "summary"):
        raise mistake(table.key("").rstrip("."), "that name is taken by the step's own result")
    return _field(name, table, evidence.TYPES)


def _field(name: str, table: Table, types: Collection[str]) -> Field:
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


def _read(table: Table) -> Read:
    provider = table.required("provider", READ_FACTS)
    if provider != "github":
        table.allow("provider")
        return Read(provider, "")
    table.allow("provider", "target")
    return Read(provider, table.required("target"))


def _step(name: str, table: Table) -> Step:
    is_monitor = "monitor" in table.content
    table.allow(*(_MONITOR_KEYS if is_monitor else _TODO_KEYS), *_STEP_KEYS)
    text = table.required("monitor" if is_monitor else "todo")
    gate = table.optional("gate") or None
    risk = table.optional("risk", get_args(Risk))
    if risk and not gate:
        gate = f"This step is marked {risk}. May it go ahead? {text}"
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
        unchanged=table.texts("unchanged"),
        not_by=table.texts("not_by"),
        when=_when(table),
        evidence=tuple(_evidence(*named) for named in table.named_tables("evidence")),
        judge=judge_name,
        judge_arguments=_judge_arguments(judge_name, judge) if judge_name else {},
        back={outcome: back.required(outcome) for outcome in back.content},
    )


def _watch(table: Table) -> Watch:
    return Watch(
        provider=table.required("provider"),
        target=table.required("target"),
        every=table.optional("every") or "10m",
        follow_up=table.optional("follow_up") or None,
        act_on=table.optional("act_on") or None,
        until=table.optional("until") or None,
    )


def _when(table: Table) -> tuple[str, str] | None:
    if (text := table.optional("when")) is None:
        return None
    step, _, outcome = text.partition(".")
    if not outcome:
        raise mistake(table.key("when"), 'must be a step and its outcome, such as "review.pass"')
    return step, outcome


def _judge_arguments(name: str, table: Table) -> dict[str, str]:
    judge = JUDGES[name]
    table.allow("name", *judge.parameters)
    return {
        parameter: table.optional(parameter) or judge.defaults[parameter]
        if parameter in judge.defaults
        else table.required(parameter)
        for parameter in judge.parameters
    }
