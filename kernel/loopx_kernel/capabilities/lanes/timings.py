"""Reads hyperfine and pytest-benchmark JSON down to four numbers a benchmark, and a commit."""

import hashlib
import math
import os
import re
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

from loopx_kernel.capabilities.lanes import history
from loopx_kernel.capabilities.lanes.files import MB, parse_json, read_text
from loopx_kernel.capabilities.lanes.values import quoted, storable

MIN_RUNS = 5
MAX_BENCHMARKS = 1000
_SHOWN = 5


class Timing(NamedTuple):
    """Quartiles in seconds. Unlike a mean, they shrug off the odd run that the machine held up."""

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
    timings = parse_timings(read_text(os.path.join(workdir, path), 100 * MB))
    head = history.head(workdir)
    if timings["commit"] not in ("", head):
        return timings
    if newer := history.changed_after(workdir, path):
        raise ValueError(f"{quoted(newer)} changed after this was measured; measure again")
    return {**timings, "commit": head, "is_dirty": history.is_dirty(workdir, but=path)}


def parse_timings(text: str) -> Timings:
    report = parse_json(text)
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
    more = f" and {len(named) - _SHOWN} more" if len(named) > _SHOWN else ""
    return f"{timings['tool']} at {commit(timings)}: {', '.join(shown[:_SHOWN])}{more}"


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
        raise ValueError(f"{quoted(name)} ran {runs} times; noise needs at least {MIN_RUNS} runs")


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
