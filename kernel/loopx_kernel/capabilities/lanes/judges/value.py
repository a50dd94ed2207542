"""Decides keep or kill from a measured result and the conditions set before it was measured."""

from collections.abc import Mapping

from loopx_kernel.capabilities.lanes import values
from loopx_kernel.capabilities.lanes.values import Judge, Judgment, Value


def decide(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    measured = values.number(arguments["measured"].text)
    success = values.condition(arguments["success"].text)
    kill = values.condition(arguments["kill"].text)
    result = f"{arguments['metric'].text} is {arguments['measured'].text}"
    # Where both are met, the connection has reached the point at which it was to be ended.
    if kill.holds(measured):
        return Judgment("kill", f"{result}, which meets the kill condition ({kill})")
    if success.holds(measured):
        return Judgment("keep", f"{result}, which is a success ({success})")
    return Judgment("undecided", f"{result}: neither a success ({success}) nor a kill ({kill})")


JUDGE = Judge(
    parameters={
        "metric": "text",
        "measured": "number",
        "success": "condition",
        "kill": "condition",
    },
    defaults={"metric": "the result"},
    outcomes=("keep", "kill", "undecided"),
    decide=decide,
)
