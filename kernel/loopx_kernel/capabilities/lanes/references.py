"""Checks that each name used in a lane is defined, and has a value by the time it is needed."""

from collections.abc import Collection, Iterable

from loopx_kernel.capabilities.lanes.evidence import KEPT_TYPES, PAGES
from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.records import READ_FACTS, TREE, Lane, Step
from loopx_kernel.capabilities.lanes.templates import placeholders, sole_placeholder
from loopx_kernel.capabilities.lanes.values import Kind, checked, mistake, mistakes_in, unknown


def outcomes(step: Step) -> tuple[str, ...]:
    """A step's possible outcomes: its judge's, or the choices of its `verdict` evidence."""
    if step.judge:
        return JUDGES[step.judge].outcomes
    return next((field.choices for field in step.evidence if field.name == "verdict"), ())


def check(lane: Lane) -> None:
    plain = [field.name for field in lane.inputs if not placeholders(field.default or "")]
    facts = [
        f"{name}.{fact}" for name, read in lane.reads.items() for fact in READ_FACTS[read.provider]
    ]
    _check_duration("every", lane.every, plain)
    for name, read in lane.reads.items():
        _check_template(f"reads.{name}.target", read.target, plain)
        if name in lane.steps:
            raise mistake(f"reads.{name}", "a step has the same name")
    for field in lane.inputs:
        # A command is inserted unquoted, so only safe values may appear in its default.
        known = [] if field.type == "command" else _fit_for_commands([*plain, *facts])
        _check_template(f"inputs.{field.name}.default", field.default, known)
    earlier: list[str] = []
    for step in lane.steps.values():
        # Naming only steps further up the file rules out a cycle.
        _check_names(f"steps.{step.name}.after", "earlier step", step.after, earlier)
        _check_step(lane, step, [*(field.name for field in lane.inputs), *facts])
        earlier.append(step.name)


def _check_step(lane: Lane, step: Step, at_start: list[str]) -> None:
    key = f"steps.{step.name}"
    ancestors = lane.ancestors(step.name)
    before = [other for other in lane.steps.values() if other.name in ancestors]
    todos_before = [other.name for other in before if not other.monitor]
    results = _result_types(before)
    when_reached = [*at_start, *results]

    _check_template(f"{key}.{'monitor' if step.monitor else 'todo'}", step.text, at_start)
    _check_template(f"{key}.description", step.description, at_start)
    _check_template(f"{key}.check", step.check, _fit_for_commands(at_start))
    _check_template(f"{key}.gate", step.gate, when_reached)
    _check_template(f"{key}.network", step.network, at_start)
    check_literal(f"{key}.network", step.network, "sites")
    for field in step.evidence:
        if field.type == PAGES and (step.judge or not step.network):
            raise mistake(f"{key}.evidence.{field.name}", "needs a step with network and no judge")
        _check_template(f"{key}.evidence.{field.name}.value", field.value, when_reached)
    if step.monitor:
        known = when_reached if step.monitor.provider == "github" else _fit_for_commands(at_start)
        _check_template(f"{key}.target", step.monitor.target, known)
        _check_template(f"{key}.follow_up", step.monitor.follow_up, at_start)
        _check_duration(f"{key}.every", step.monitor.every, at_start)

    hashed = [name for name, kind in results.items() if kind == "file"]
    _check_names(f"{key}.approves", "earlier file", filter(None, [step.approves]), [*hashed, TREE])
    if step.each_follow_up and not (step.after and all(lane.steps[n].monitor for n in step.after)):
        raise mistake(f"{key}.each_follow_up", "needs an after that names only monitors")
    if step.each_follow_up and (step.when or step.not_by):
        raise mistake(f"{key}.each_follow_up", "cannot go with when or not_by")
    if any(lane.steps[name].each_follow_up for name in step.after):
        raise mistake(f"{key}.after", "cannot name a step that is made for each follow-up")
    _check_names(f"{key}.unchanged", "earlier file", step.unchanged, hashed)
    _check_names(f"{key}.not_by", "earlier step", step.not_by, todos_before)
    passed = filter(None, [step.unless_passed])
    _check_names(f"{key}.unless_passed", "earlier step", passed, todos_before)
    if step.when:
        possible = [f"{other.name}.{each}" for other in before for each in outcomes(other)]
        _check_names(f"{key}.when", "earlier outcome", [".".join(step.when)], possible)
    for outcome, target in step.back.items():
        _check_names(f"{key}.back.{outcome}", "outcome", [outcome], outcomes(step))
        _check_names(f"{key}.back.{outcome}", "earlier step", [target], [*todos_before, step.name])
    if step.judge:
        own = {f"{step.name}.{field.name}": field.type for field in step.evidence}
        _check_judge(f"{key}.judge", step.judge, step, results | own, at_start)


def _fit_for_commands(names: list[str]) -> list[str]:
    """The names that a command may use.

    The owner allows a command once, so text that someone else supplies later must not enter it.
    """
    return [name for name in names if "." not in name or name.endswith(".number")]


def _result_types(steps: list[Step]) -> dict[str, str]:
    types: dict[str, str] = {}
    for step in steps:
        types |= {f"{step.name}.{field.name}": field.type for field in step.evidence}
        if step.monitor:
            types[f"{step.name}.summary"] = "text"
        if outcomes(step):
            types |= {f"{step.name}.outcome": "text", f"{step.name}.summary": "text"}
    return types


def _check_judge(
    key: str, judge: str, step: Step, results: dict[str, str], at_start: list[str]
) -> None:
    for parameter, kind in JUDGES[judge].parameters.items():
        argument = step.judge_arguments[parameter]
        _check_template(f"{key}.{parameter}", argument, [*at_start, *results])
        if kind in KEPT_TYPES:
            if results.get(sole_placeholder(argument) or "") != kind:
                raise mistake(
                    f"{key}.{parameter}",
                    f'must name evidence of type {kind}, as in "{{{{{step.name}.results}}}}"',
                )
        else:
            check_literal(f"{key}.{parameter}", argument, kind)


def _check_duration(key: str, template: str | None, known: Collection[str]) -> None:
    _check_template(key, template, known)
    check_literal(key, template, "duration")


def check_literal(key: str, template: str | None, kind: Kind) -> None:
    """Check a value now if it has no placeholder, without waiting for the lane to start."""
    if template is not None and not placeholders(template):
        with mistakes_in(key):
            checked(template, kind)


def _check_template(key: str, template: str | None, known: Collection[str]) -> None:
    _check_names(key, "placeholder", placeholders(template or ""), known)


def _check_names(key: str, what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise mistake(key, unknown(what, name, known))
