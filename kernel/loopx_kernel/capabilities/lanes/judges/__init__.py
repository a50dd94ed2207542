"""Judges turn a step's evidence into an outcome that later steps can depend on."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import values
from loopx_kernel.capabilities.lanes.judges import benchmark, experiment, readback
from loopx_kernel.capabilities.lanes.values import Judgment, Kind, Value


class Judge(NamedTuple):
    parameters: Mapping[str, Kind]
    defaults: Mapping[str, str]
    outcomes: tuple[str, ...]
    decide: Callable[[Mapping[str, Value], str], Judgment]
    """Takes the arguments and the working tree. Raises ValueError where it cannot judge."""


def _keep_or_kill(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    """Judge a measurement by conditions that were set before it was taken."""
    measured = values.number(arguments["measured"].text)
    success = values.condition(arguments["success"].text)
    kill = values.condition(arguments["kill"].text)
    result = f"{arguments['metric'].text} is {arguments['measured'].text}"
    # If both conditions are met, kill wins.
    if kill.holds(measured):
        return Judgment("kill", f"{result}, which meets the kill condition ({kill})")
    if success.holds(measured):
        return Judgment("keep", f"{result}, which is a success ({success})")
    return Judgment("undecided", f"{result}: neither a success ({success}) nor a kill ({kill})")


def _citations(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    from loopx_kernel.capabilities.lanes.research import citations

    findings = citations.check_file(workdir, arguments["draft"].text, arguments["sources"].data)
    if findings.problems:
        raise ValueError(findings.told)
    return Judgment("cited", findings.told)


JUDGES = {
    "benchmark": Judge(
        parameters={"baseline": "timings", "candidate": "timings", "threshold": "percent"},
        defaults={"threshold": "5"},
        outcomes=benchmark.WORST_FIRST,
        decide=benchmark.decide,
    ),
    "citations": Judge(
        parameters={"draft": "file", "sources": "pages"},
        defaults={},
        outcomes=("cited",),
        decide=_citations,
    ),
    "experiment": Judge(
        parameters={
            "baseline": "metrics",
            "candidate": "metrics",
            "metric": "text",
            "better": ("higher", "lower"),
            "min_gain": "number",
            "guardrails": "guardrails",
            "match": "text",
        },
        defaults={"min_gain": "0", "guardrails": "", "match": ""},
        outcomes=("promote", "replicate", "stop"),
        decide=experiment.decide,
    ),
    "readback": Judge(
        parameters={"draft": "file", "copy": "file"},
        defaults={},
        outcomes=("matches", "differs"),
        decide=readback.decide,
    ),
    "value": Judge(
        parameters={
            "metric": "text",
            "measured": "number",
            "success": "condition",
            "kill": "condition",
        },
        defaults={"metric": "the result"},
        outcomes=("keep", "kill", "undecided"),
        decide=_keep_or_kill,
    ),
}
