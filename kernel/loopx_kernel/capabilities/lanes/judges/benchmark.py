"""Reads hyperfine and pytest-benchmark JSON, and tells a regression from noise."""

import hashlib
import math
import re
import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

from loopx_kernel.capabilities.lanes import files, values
from loopx_kernel.capabilities.lanes.judges.intervals import CONFIDENCE, around
from loopx_kernel.capabilities.lanes.values import Judgment, Value, quoted, storable
from loopx_kernel.core.model.text import first_few

MIN_RUNS = 5
MAX_BENCHMARKS = 1000
_SHOWN = 5
WORST_FIRST = ("regression", "unclear", "improvement", "noise")
_DETAILS = 20
# A median's standard error is 1.253 sigma / sqrt(n), and the middle half spans 1.349 sigma.
_ERROR_PER_SPREAD = 1.253 / 1.349


class Timing(NamedTuple):
    """Quartiles in seconds. Unlike a mean, they are not skewed by an occasional slow run."""

    runs: int
    low: float
    median: float
    high: float


class Timings(TypedDict):
    tool: str
    machine: str
    """A digest of the processor and interpreter, where the file names them."""
    commit: str
    is_dirty: bool
    benchmarks: dict[str, Timing]


def read_timings(workdir: str, path: str) -> Timings:
    timings = parse_timings(files.read_text(workdir, path, 100 * files.MB))
    head = files.head(workdir)
    if timings["commit"] not in ("", head):
        return timings
    if newer := files.changed_after(workdir, path):
        raise ValueError(f"{quoted(newer)} changed after this was measured; measure again")
    return {**timings, "commit": head, "is_dirty": files.is_dirty(workdir, but=path)}


def parse_timings(text: str) -> Timings:
    report = files.parse_json(text)
    try:
        if "benchmarks" in report:
            machine, commit = report["machine_info"], report.get("commit_info", {})
            setting = (machine.get("cpu", {}).get("brand_raw"), machine.get("python_version"))
            return Timings(
                tool="pytest-benchmark",
                machine=hashlib.sha256(repr(setting).encode()).hexdigest()[:8],
                commit=commit["id"]
                if re.fullmatch("[0-9a-f]{40,64}", commit.get("id", ""))
                else "",
                is_dirty=bool(commit.get("dirty")),
                benchmarks=_by_name(_pytest_benchmarks(report["benchmarks"])),
            )
        benchmarks = _by_name(_hyperfine_benchmarks(report["results"]))
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        missing = f" (it has no {error})" if isinstance(error, KeyError) else ""
        raise ValueError(
            f"the file is not from hyperfine --export-json or pytest --benchmark-json{missing}"
        ) from None
    return Timings(tool="hyperfine", machine="", commit="", is_dirty=False, benchmarks=benchmarks)


def describe_timings(timings: Timings) -> str:
    named = [(name, Timing(*timing)) for name, timing in timings["benchmarks"].items()]
    shown = [f"{quoted(name)} {duration(each.median)} ({each.runs} runs)" for name, each in named]
    return f"{timings['tool']} at {commit(timings)}: {first_few(shown, _SHOWN)}"


def commit(timings: Timings) -> str:
    return timings["commit"][:10] + ("+edits" if timings["is_dirty"] else "")


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds * 1e9:.4g} ns"


def _hyperfine_benchmarks(results: list[Any]) -> Iterator[tuple[str, Timing]]:
    for result in results:
        name, times = storable(result["command"]), result["times"]
        if any(code != 0 for code in result.get("exit_codes", ())):
            raise ValueError(f"{quoted(name)} failed in some runs, so its times prove nothing")
        if not all(map(math.isfinite, times)):
            raise ValueError(f"{quoted(name)} has no usable times")
        _require_enough(name, len(times))
        yield name, Timing(len(times), *statistics.quantiles(times, method="inclusive"))


def _pytest_benchmarks(benchmarks: list[Any]) -> Iterator[tuple[str, Timing]]:
    for benchmark in benchmarks:
        name, stats = storable(benchmark["fullname"]), benchmark["stats"]
        _require_enough(name, stats["rounds"])
        yield name, Timing(stats["rounds"], stats["q1"], stats["median"], stats["q3"])


def _require_enough(name: str, runs: int) -> None:
    if not runs >= MIN_RUNS:
        raise ValueError(
            f"{quoted(name)} ran {runs} times; telling a change from noise needs at least "
            f"{MIN_RUNS} runs"
        )


def _by_name(benchmarks: Iterator[tuple[str, Timing]]) -> dict[str, Timing]:
    named: dict[str, Timing] = {}
    for name, timing in benchmarks:
        if name in named:
            raise ValueError(f"two benchmarks are named {quoted(name)}")
        if len(named) == MAX_BENCHMARKS:
            raise ValueError(f"the file is over the limit of {MAX_BENCHMARKS:,} benchmarks")
        is_ordered = 0 <= timing.low <= timing.median <= timing.high
        if not (all(map(math.isfinite, timing)) and is_ordered and timing.median > 0):
            raise ValueError(f"{quoted(name)} has no usable times; it may be too quick to measure")
        named[name] = timing
    if not named:
        raise ValueError("the file has no benchmarks")
    return named


def decide(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    baseline: Timings = arguments["baseline"].data
    candidate: Timings = arguments["candidate"].data
    _require_comparable(baseline, candidate)
    threshold = values.percent(arguments["threshold"].text)
    compared = [
        _compare(name, Timing(*timing), Timing(*candidate["benchmarks"][name]), threshold)
        for name, timing in baseline["benchmarks"].items()
    ]
    compared.sort(key=lambda each: (WORST_FIRST.index(each[0]), -abs(each[1])))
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
        raise ValueError(
            f"the baseline is from {baseline['tool']}, but this file is from another tool"
        )
    if baseline["machine"] != candidate["machine"]:
        raise ValueError("the baseline was measured on another processor or Python version")
    for name in baseline["benchmarks"]:
        if name not in candidate["benchmarks"]:
            raise ValueError(
                f"the baseline has a benchmark named {quoted(name)}, but this file does not"
            )
    # Two real measurements are never identical, so this is a copy of the baseline.
    old, new = baseline["benchmarks"], candidate["benchmarks"]
    if all(Timing(*old[name]) == Timing(*new[name]) for name in old):
        raise ValueError("these are the baseline's own timings; measure again")


def _compare(name: str, old: Timing, new: Timing, threshold: float) -> tuple[str, float, str]:
    error = math.hypot(_standard_error(old), _standard_error(new))
    change = around(new.median - old.median, error, int(min(old.runs, new.runs)) - 1)
    change = change.times(100 / old.median)
    # With thousands of runs any drift is "significant", so the quartiles must not overlap either.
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
