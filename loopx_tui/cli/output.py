"""Standard output, standard error and the exit codes."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from loopx_kernel import Refusal
from loopx_kernel.core.model.text import to_json
from loopx_tui.cli.command import Json, Reply
from loopx_tui.cli.text import Line, render, styled
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import refusal_keys

REFUSED, BAD_USAGE, INTERRUPTED = 1, 2, 130
_CHECK_OUTPUT_BYTES = 600


def _write(stream: TextIO | None, text: str) -> None:
    if stream is not None:
        stream.buffer.write(text.encode(errors="replace"))


def print_json(data: Json) -> None:
    _write(sys.stdout, to_json(data) + "\n")
    flush()


def print_lines(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    is_terminal = stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
    colour = is_terminal and not os.environ.get("NO_COLOR")
    for line in lines:
        _write(stream, render(line, colour) + "\n")
    flush()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()


def print_reply(reply: Reply, is_json: bool) -> int:
    if is_json:
        print_json({"ok": True} | reply.data)
    else:
        print_lines(reply.lines)
    return reply.exit_code


def print_refusal(refusal: Refusal, is_json: bool, keys: Json) -> None:
    data = refusal_keys(refusal, shell_remedies.hint(refusal), _CHECK_OUTPUT_BYTES)
    if is_json:
        print_json({"ok": False} | data | keys)
        return
    lines: list[Line] = [f"  {line}" for line in data.get("check_output", "").splitlines()]
    print_lines([*lines, [styled("loopx: ", "red"), f"{data['error']} {data['hint']}"]], sys.stderr)
