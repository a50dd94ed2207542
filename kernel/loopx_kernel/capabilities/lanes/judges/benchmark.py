"""Tells a regression from noise, given two sets of timings."""

import math
from collections.abc import Mapping

from loopx_kernel.capabilities.lanes import values
from loopx_kernel.capabilities.lanes.judges.intervals import CONFIDENCE, around
from loopx_kernel.capabilities.lanes.judges.judgment import Judge, Judgment
from loopx_kernel.capabilities.lanes.timings import Timing, Timings, commit, duration
from loopx_kernel.capabilities.lanes.values import Value, quoted

_WORST_FIRST = ("regression", "unclear", "improvement", "noise")
_DETAILS = 20
# A median's standard error is 1.253 sigma / sqrt(n), and the middle half spans 1.349 sigma.
_ERROR_PER_SPREAD = 1.253 / 1.349


def decide(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    baseline: Timings = arguments["baseline"].data
    candidate: Timings = arguments["candidate"].data
    _require_comparable(baseline, candidate)
    threshold = values.percent(arguments["threshold"].text)
    compared = [
        _compare(name, Timing(*timing), Timing(*candidate["benchmarks"][name]), threshold)
        for name, timing in baseline["benchmarks"].items()
    ]
    compared.sort(key=lambda each: (_WORST_FIRST.index(each[0]), -abs(each[1])))
    outcome, _, worst = compared[0]
    details = [f"{kind}: {line}" for kind, _, line in compared[1:_DETAILS]]
    if len(compared) > _DETAILS:
        details.append(f"and {len(compared) - _DETAILS} more, none worse")
    details.append(
        f"Medians with {CONFIDENCE:.0%} intervals. A change counts if it is over {threshold:g}%, "
        "its interval excludes 0 and the middle halves of the runs do not overlap."
    )
    return Judgment(outcome, f"{worst}, {commit(baseline)} -> {commit(candidate)}", tuple(details))


def _require_comparable(baseline: Timings, candidate: Timings) -> None:
    if baseline["tool"] != candidate["tool"]:
        raise ValueError(f"the baseline is from {baseline['tool']}, and this is not")
    if baseline["machine"] != candidate["machine"]:
        raise ValueError("the baseline was measured on another processor or Python version")
    for name in baseline["benchmarks"]:
        if name not in candidate["benchmarks"]:
            raise ValueError(f"the baseline has a benchmark named {quoted(name)}, and this has not")
    # No clock gives the same times twice.
    old, new = baseline["benchmarks"], candidate["benchmarks"]
    if all(Timing(*old[name]) == Timing(*new[name]) for name in old):
        raise ValueError("these are the baseline's own timings; measure again")


def _compare(name: str, old: Timing, new: Timing, threshold: float) -> tuple[str, float, str]:
    error = math.hypot(_standard_error(old), _standard_error(new))
    change = around(new.median - old.median, error, int(min(old.runs, new.runs)) - 1)
    change = change.times(100 / old.median)
    # Thousands of runs make any drift of the machine "significant", so the spread has a say too.
    if change.middle > threshold and change.low > 0:
        kind = "regression" if new.low > old.high else "unclear"
    elif change.middle < -threshold and change.high < 0 and new.high < old.low:
        kind = "improvement"
    else:
        kind = "noise"
    line = (
        f"{quoted(name)} {duration(old.median)} -> {duration(new.median)}, "
        f"{change.middle:+.1f}% ({change.low:+.1f}% to {change.high:+.1f}%)"
    )
    return kind, change.middle, line


def _standard_error(timing: Timing) -> float:
    return _ERROR_PER_SPREAD * (timing.high - timing.low) / math.sqrt(timing.runs)


JUDGE = Judge(
    parameters={"baseline": "timings", "candidate": "timings", "threshold": "percent"},
    defaults={"threshold": "5"},
    outcomes=_WORST_FIRST,
    decide=decide,
)
