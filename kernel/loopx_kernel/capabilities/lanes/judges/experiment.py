"""Advises promote, replicate or stop from a baseline and a candidate run over the same seeds."""

import statistics
from collections.abc import Mapping

from loopx_kernel.capabilities.lanes import values
from loopx_kernel.capabilities.lanes.judges.intervals import Interval, confidence_at, mean_interval
from loopx_kernel.capabilities.lanes.judges.judgment import LOOK, Judge, Judgment
from loopx_kernel.capabilities.lanes.metrics import Runs, column_key
from loopx_kernel.capabilities.lanes.values import Condition, Value, quoted

MIN_SEEDS = 3
_LARGEST = 1e100


def decide(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    baseline, candidate = arguments["baseline"], arguments["candidate"]
    if baseline.text == candidate.text:
        raise ValueError("the baseline and the candidate are the same file")
    _require_matched(baseline.data, candidate.data, arguments["match"].text.split(","))
    metric, seeds = arguments["metric"].text, len(baseline.data)
    before, after = _columns(baseline, candidate, metric)
    guarded = [
        (guardrail, *_columns(baseline, candidate, guardrail.name))
        for guardrail in values.guardrails(arguments["guardrails"].text)
    ]
    means = f"{metric} {statistics.fmean(before):.6g} -> {statistics.fmean(after):.6g}"
    if seeds < MIN_SEEDS:
        return Judgment("replicate", f"{means}, but an interval needs {MIN_SEEDS} seeds or more")

    confidence = confidence_at(int(arguments.get(LOOK, Value("1")).text))
    change = _paired_change(before, after, confidence)
    gain = change.times(1 if arguments["better"].text == "higher" else -1)
    needed = values.number(arguments["min_gain"].text)
    guardrails = [_guardrail(*columns, confidence) for columns in guarded]
    breached = [line for state, line in guardrails if state == "breached"]
    unsure = [line for state, line in guardrails if state == "unsure"]
    if breached:
        outcome, reason = "stop", breached[0]
    elif gain.high <= needed:
        outcome, reason = "stop", f"the interval rules out a gain above {needed:g}"
    elif gain.low <= needed:
        outcome, reason = (
            "replicate",
            f"the interval does not rule out a gain of {needed:g} or less",
        )
    elif unsure:
        outcome, reason = "replicate", unsure[0]
    else:
        outcome, reason = "promote", f"the whole interval is a gain above {needed:g}"
    method = f"{100 * confidence:.4g}% paired t interval over {seeds} seeds"
    return Judgment(
        outcome,
        f"{means}, change {change.middle:+.4g} ({change.low:+.4g} to {change.high:+.4g}, "
        f"{method}); {reason}",
        tuple(line for _, line in guardrails),
    )


def _require_matched(baseline: Runs, candidate: Runs, columns: list[str]) -> None:
    for name, runs, others in ("baseline", baseline, candidate), ("candidate", candidate, baseline):
        if lone := [seed for seed in runs if seed not in others]:
            raise ValueError(f"unmatched runs: only the {name} has seed {quoted(', '.join(lone))}")
    for seed, row in baseline.items():
        for column in map(column_key, columns):
            ours, theirs = row.get(column, ""), candidate[seed].get(column, "")
            if ours != theirs:
                raise ValueError(
                    f"unmatched runs: seed {quoted(seed)} has {column} {quoted(ours)} in the "
                    f"baseline and {quoted(theirs)} in the candidate"
                )


def _columns(baseline: Value, candidate: Value, name: str) -> tuple[list[float], list[float]]:
    return (
        [_cell(baseline, seed, name) for seed in baseline.data],
        [_cell(candidate, seed, name) for seed in baseline.data],
    )


def _cell(results: Value, seed: str, name: str) -> float:
    row, place = results.data[seed], f"{results.text}: seed {quoted(seed)}"
    if column_key(name) not in row:
        raise ValueError(f"{place} has no {quoted(name)}; it has {quoted(', '.join(row))}")
    try:
        cell = values.number(row[column_key(name)])
    except ValueError as error:
        raise ValueError(f"{place}: {name}: {error}") from None
    if abs(cell) > _LARGEST:
        raise ValueError(f"{place}: {name}: {cell:g} is too large to be a measurement")
    return cell


def _paired_change(before: list[float], after: list[float], confidence: float) -> Interval:
    return mean_interval([new - old for old, new in zip(before, after, strict=True)], confidence)


def _guardrail(
    guardrail: Condition, before: list[float], after: list[float], confidence: float
) -> tuple[str, str]:
    """It holds, or is breached, only if its whole interval says so."""
    if not guardrail.is_percent:
        interval, shown = mean_interval(after, confidence), "{:.4g}"
    elif scale := abs(statistics.fmean(before)):
        interval, shown = _paired_change(before, after, confidence).times(100 / scale), "{:+.3g}%"
    else:
        raise ValueError(f"{guardrail}: the baseline is 0, so give a limit that is no percentage")
    state = ("breached", "unsure", "kept")[
        guardrail.holds(interval.low) + guardrail.holds(interval.high)
    ]
    low, middle, high = map(shown.format, interval)
    return state, f"guardrail {guardrail} is {state}: {middle} ({low} to {high})"


JUDGE = Judge(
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
    decide=decide,
)
