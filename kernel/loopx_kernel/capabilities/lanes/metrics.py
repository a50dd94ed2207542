"""Reads an experiment's results: one row for each seed, as CSV, JSON or JSON lines."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from loopx_kernel.capabilities.lanes.files import parse_json
from loopx_kernel.capabilities.lanes.values import quoted, storable

MAX_SEEDS = 1000

Runs = dict[str, dict[str, str]]
"""Each seed's cells, by column key."""

_HEADER = re.compile(r'(?:^|([,;\t|])) *"?seed"? *(?:([,;\t|])|$)', re.IGNORECASE)


def column_key(name: str) -> str:
    """`Latency ms` and `latency_ms` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_runs(text: str) -> Runs:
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
            raise ValueError(f"{place} has the seed {quoted(written)}, which is no whole number")
        seed = str(int(written.partition(".")[0]))
        if seed in runs:
            raise ValueError(f"{place} repeats seed {quoted(seed)}; give one row for each seed")
        if len(runs) == MAX_SEEDS:
            raise ValueError(f"the file is over the limit of {MAX_SEEDS:,} seeds")
        runs[seed] = row
    if not runs:
        raise ValueError("the file has no runs")
    return runs


def _csv_rows(text: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    lines = io.StringIO(text, newline=None).readlines()
    for start, line in enumerate(lines):
        if found := _HEADER.search(line.rstrip("\n")):
            yield from _below_header(lines[start:], start, found[1] or found[2] or ",")
            return
    raise ValueError("the file has no header with a seed column")


def _below_header(
    lines: list[str], lines_above: int, delimiter: str
) -> Iterator[tuple[str, list[tuple[str, str]]]]:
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


def _json_rows(text: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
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
