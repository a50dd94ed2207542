"""Standard output, standard error and the exit codes."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from loopx_kernel import Refusal, Steered
from loopx_kernel.core.model.text import clip, to_json
from loopx_tui.cli.command import Reply
from loopx_tui.cli.layout import Line, render, styled
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import Json, refusal_keys

if TYPE_CHECKING:
    from loopx_kernel.core.model.notes import Note

REFUSED, BAD_USAGE, INTERRUPTED = 1, 2, 130
_CHECK_OUTPUT_BYTES = 600
# Leaves room for `"ok":true` and the newline inside 2,000 bytes.
TICK_REPLY_BYTES = 1_980
_FREE_TEXT = ("text", "gate_prompt", "reason")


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


def within_tick_limit(data: Json, how_to_get_the_rest: str) -> Json:
    """Shorten the free text of a reply, and then drop its last keys, until it fits."""

    def shortened(value: Any, limit: int, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: shortened(item, limit, name) for name, item in value.items()}
        return clip(value, limit) if key in _FREE_TEXT else value

    limit = 1_024
    while len(to_json(data).encode()) > TICK_REPLY_BYTES:
        data = {key: value for key, value in data.items() if key != "left_out"}
        if limit < 32:
            data.popitem()
        data = shortened(data, max(limit, 32)) | {"left_out": how_to_get_the_rest}
        limit = limit * 2 // 3
    return data


def _note_keys(notes: "Sequence[Note]") -> Json:
    if not notes:
        return {}
    from loopx_tui.services.note_phrases import owner_notes_keys

    return owner_notes_keys(notes)


def print_reply(reply: Reply, is_json: bool, notes: "Sequence[Note]" = ()) -> int:
    if is_json:
        print_json({"ok": True} | reply.data | _note_keys(notes))
    else:
        print_lines(reply.lines)
        print_lines(styled(note.words, "bold") for note in notes)
    return reply.exit_code


def print_refusal(
    refusal: Refusal, is_json: bool, keys: Json, notes: "Sequence[Note]" = ()
) -> None:
    data = refusal_keys(refusal, shell_remedies.hint(refusal), _CHECK_OUTPUT_BYTES)
    notes = [*refusal.notes, *notes] if isinstance(refusal, Steered) else notes
    if is_json:
        print_json({"ok": False} | data | keys | _note_keys(notes))
        return
    lines: list[Line] = [f"  {line}" for line in data.get("check_output", "").splitlines()]
    lines.append([styled("loopx: ", "red"), f"{data['error']} {data['hint']}"])
    print_lines([*lines, *(styled(note.words, "bold") for note in notes)], sys.stderr)
