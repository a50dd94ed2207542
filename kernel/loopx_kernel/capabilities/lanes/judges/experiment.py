"""Compares two sets of runs, one run for each seed, and advises promote, replicate or stop."""

import csv
import io
import re
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from loopx_kernel.capabilities.lanes import values
from loopx_kernel.capabilities.lanes.files import parse_json
from loopx_kernel.capabilities.lanes.judges.intervals import Interval, confidence_at, mean_interval
from loopx_kernel.capabilities.lanes.values import Judgment, Value, quoted, storable

MIN_SEEDS = 3
MAX_SEEDS = 1000
_LARGEST = 1e100
_HEADER = re.compile(r'(?:^|([,;\t|])) *"?seed"? *(?:([,;\t|])|$)', re.IGNORECASE)

Runs = dict[str, dict[str, str]]
"""Each seed's cells, by column key."""
_Rows = Iterator[tuple[str, list[tuple[str, str]]]]
"""Where each row is, with its columns and cells."""


def column_key(name: str) -> str:
    """Normalize a column's name, so that `Latency ms` and `latency_ms` match."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_runs(text: str) -> Runs:
    """Parse runs from CSV, JSON or JSON lines."""
    is_json = text.lstrip().startswith(("[", "{"))
    runs: Runs = {}
    for place, cells in _json_rows(text) if is_json else _csv_rows(text):
        row: dict[str, str] = {}
        for name, cell in cells:
            if (key := column_key(name)) and row.setdefault(key, cell.strip()) != cell.strip():
                raise ValueError(f"{place} has two values for {quoted(name)}")
        if not (written := row.pop("seed", "")):
            raise ValueError(f"{place} has no seed")
        # A row of means or totals would otherwise count as one more run.
        if not re.fullmatch(r"-?[0-9]{1,40}(\.0+)?", written):
            raise ValueError(f"{place} has the seed {quoted(written)}, which is not a whole number")
        seed = str(int(written.partition(".")[0]))
        if seed in runs:
            raise ValueError(f"{place} repeats seed {quoted(seed)}; give one row for each seed")
        if len(runs) == MAX_SEEDS:
            raise ValueError(f"the file is over the limit of {MAX_SEEDS:,} seeds")
        runs[seed] = row
    if not runs:
        raise ValueError("the file has no runs")
    return runs


def _csv_rows(text: str) -> _Rows:
    lines = io.StringIO(text, newline=None).readlines()
    for start, line in enumerate(lines):
        if found := _HEADER.search(line.rstrip("\n")):
            yield from _below_header(lines[start:], start, found[1] or found[2] or ",")
            return
    raise ValueError("the file has no header with a seed column")


def _below_header(lines: list[str], lines_above: int, delimiter: str) -> _Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        header = next(reader)
        for cells in reader:
            place = f"line {lines_above + reader.line_num}"
            if not "".join(cells).strip() or cells[0].startswith("#") or cells == header:
                continue
            if "".join(cells[len(header) :]).strip():
                raise ValueError(f"{place} has more cells than the header")
            yield place, list(zip(header, cells, strict=False))
    except csv.Error as error:
        raise ValueError(f"line {lines_above + reader.line_num} is not CSV: {error}") from None


def _json_rows(text: str) -> _Rows:
    for position, row in enumerate(_json_values(text), 1):
        if not isinstance(row, dict):
            raise ValueError(f'run {position} is not an object such as {{"seed": 1, "loss": 0.4}}')
        cells = [
            (storable(name), "" if cell is None else storable(cell)) for name, cell in row.items()
        ]
        yield f"run {position}", cells


def _json_values(text: str) -> list[Any]:
    if text.lstrip().startswith("["):
        return list(parse_json(text))
    lines = [(at, line) for at, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines[0][1].rstrip().endswith("}"):
        raise ValueError("the JSON is neither a list of runs nor one run on each line")
    return [parse_json(line, at) for at, line in lines]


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

    confidence = confidence_at(int(arguments.get(values.LOOK, Value("1")).text))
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
        outcome = "replicate"
        reason = f"the interval does not rule out a gain of {needed:g} or less"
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
    with values.mistakes_in(f"{place}: {name}"):
        cell = values.number(row[column_key(name)])
    if abs(cell) > _LARGEST:
        raise ValueError(f"{place}: {name}: {cell:g} is too large to be a measurement")
    return cell


def _paired_change(before: list[float], after: list[float], confidence: float) -> Interval:
    return mean_interval([new - old for old, new in zip(before, after, strict=True)], confidence)


def _guardrail(
    guardrail: values.Condition, before: list[float], after: list[float], confidence: float
) -> tuple[str, str]:
    """A guardrail is kept or breached only if both ends of its confidence interval agree."""
    if not guardrail.is_percent:
        interval, shown = mean_interval(after, confidence), "{:.4g}"
    elif scale := abs(statistics.fmean(before)):
        interval, shown = _paired_change(before, after, confidence).times(100 / scale), "{:+.3g}%"
    else:
        raise ValueError(
            f"{guardrail}: the baseline is 0, so give the limit as a number, not a percentage"
        )
    state = ("breached", "unsure", "kept")[
        guardrail.holds(interval.low) + guardrail.holds(interval.high)
    ]
    low, middle, high = map(shown.format, interval)
    return state, f"guardrail {guardrail} is {state}: {middle} ({low} to {high})"
