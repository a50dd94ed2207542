"""Prints a diff on a terminal: coloured, paged, and with control characters made harmless."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise

from loopx_kernel.system import shell
from loopx_kernel.system.merging import Diff
from loopx_tui.cli import output
from loopx_tui.cli.layout import Line, render, styled
from loopx_tui.services.diffs import files
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.pieces import SIGNS, Piece

_STYLES = {"added": "green", "removed": "red"}


def _row(piece: Piece, place: int) -> Line:
    row = piece.rows[place]
    if row.kind == "context" and not row.signs:
        return f" {row.text}"
    style = _STYLES.get(row.kind, "dim")
    # Highlight suspicious characters in preference to changed words.
    marked = row.signs or piece.changed_words(place)
    edges = pairwise([0, *chain.from_iterable(marked), len(row.text)])
    styles = (style, "yellow reverse" if row.signs else f"{style} reverse")
    parts = (styled(row.text[a:b], styles[n % 2]) for n, (a, b) in enumerate(edges))
    return [styled(SIGNS[row.kind], style), *parts]


def _counts(added: int, removed: int) -> list[str]:
    both = ((added, "+", "green"), (removed, "−", "red"))
    return [styled(f" {sign}{count:,}", style) for count, sign, style in both if count]


def _title(file: File) -> list[str]:
    how = f"renamed from {file.old_name}" if file.status == "renamed" else file.status
    remarks = styled(f"  {', '.join([how, *file.remarks])}", "dim")
    return [styled(file.name, "bold"), *_counts(file.added, file.removed), remarks]


def _read(diff: Diff) -> list[File]:
    listed = files.in_order(File(diff, each) for each in diff.listing())
    files.load(listed)
    return listed


def stat(diff: Diff) -> Iterator[Line]:
    return (["  ", *_title(file)] for file in _read(diff))


def lines(diff: Diff) -> Iterator[Line]:
    for file in _read(diff):
        yield from ("", _title(file))
        for piece in file.pieces or ():
            if piece.starts_hunk:
                old, new, heading = piece.header
                yield [styled(f"@@ -{old.start} +{new.start} @@", "cyan"), f" {heading}"]
            for place, row in enumerate(piece.rows):
                yield _row(piece, place)
                if row.lacks_newline:
                    yield styled("\\ No newline at end of file", "dim")


def show(lines: Iterator[Line], *, may_page: bool) -> None:
    height, may_page = shutil.get_terminal_size().lines, may_page and sys.stdout.isatty()
    first = list(islice(lines, height))
    pager = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if len(first) < height or not (may_page and pager) or os.environ.get("TERM") == "dumb":
        output.print_lines(chain(first, lines))
    else:
        _page(pager, chain(first, lines))


def _page(pager: str, lines: Iterator[Line]) -> None:
    colour = not os.environ.get("NO_COLOR")
    # -R lets the colours through, whatever else the user has asked of less.
    env = os.environ | {"LESS": f"{os.environ.get('LESS', '-FX')} -R"}
    # The variable is a shell line, as it is for git.
    reader = subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env=env)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Leave Ctrl+C to the pager.
    assert reader.stdin
    with suppress(shell.ClosedPipe), reader.stdin as pipe:
        pipe.writelines(f"{render(line, colour)}\n".encode() for line in lines)
    reader.wait()
