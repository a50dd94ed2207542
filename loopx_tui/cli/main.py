"""The entry point: find the command, run it, and turn whatever happens into an exit code."""

import gc
import os
import sys
from typing import TYPE_CHECKING, NoReturn

from loopx_tui.hosts import HOSTS

if TYPE_CHECKING:
    from loopx_tui.cli.call import Call
    from loopx_tui.cli.command import Command

_USUAL_THRESHOLDS = gc.get_threshold()
# A tick allocates less than this, so it never stops to collect.
gc.set_threshold(50_000)

_NO_BACKUP = ("hook", "backup", "restore")
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: list[str]) -> int:
    match argv:
        # A fast path for the line that `install` writes. The parser would add a tenth to each hook.
        case ["hook", host, *rest] if host in HOSTS and rest in ([], ["--status-line"]):
            from loopx_tui.hosts.entry import fire

            fire(host, is_status_line=bool(rest))
            return 0
    from loopx_kernel import Refusal
    from loopx_tui.cli import output, parsing, table
    from loopx_tui.cli.call import Call, UsageError
    from loopx_tui.cli.loopx import flags, replies
    from loopx_tui.services.shell_remedies import explain

    argv = parsing.attach_free_text(argv)
    is_json, name, exit_code = parsing.wants_json(argv), "", output.REFUSED
    call: Call | None = None
    try:
        argv = flags.translate_common(argv)
        positions = parsing.word_positions(argv)
        words = flags.translate_words([argv[index] for index in positions])
        wants_board = not words and not {"-h", "--help", "--version"} & set(argv)
        command = table.find(["board"] if wants_board else words)
        if command is None:
            from loopx_tui.cli import overview

            return overview.explain(words, argv)
        name = command.name
        used = positions[: len(name.split())]
        meant, rest = flags.translate(name, [w for n, w in enumerate(argv) if n not in used])
        command = table.find(meant.split()) or command
        call = Call(parsing.parser_for(command).parse_args(rest))
        return _execute(command, call, is_json)
    except UsageError as error:
        hint = f"See `loopx {name} --help`.".replace("  ", " ")
        refusal = Refusal("bad_usage", parsing.as_sentence(str(error)), hint)
        exit_code = output.BAD_USAGE
    except Refusal as error:
        refusal = error
    except BrokenPipeError:
        raise
    except OSError as error:
        refusal = Refusal("system_error", explain(error))
    except Exception as error:
        if os.environ.get("LOOPX_DEBUG"):
            raise
        message = f"Internal error: {type(error).__name__}: {error}."
        refusal = Refusal(
            "internal_error", message, "Set LOOPX_DEBUG=1 and run it again for a traceback."
        )
    notes = call.notes_for_reply() if call else []
    output.print_refusal(refusal, is_json, replies.refusal_keys(name, refusal), notes)
    return exit_code


def _execute(command: "Command", call: "Call", is_json: bool) -> int:
    from loopx_kernel import Refusal
    from loopx_kernel.system import require_runner
    from loopx_tui.cli import output
    from loopx_tui.services.shell_remedies import explain

    if command.needs_runner:
        require_runner(f"`loopx {command.name}`")
    if command.is_long_lived:  # Or old garbage would hardly ever be collected.
        gc.set_threshold(*_USUAL_THRESHOLDS)
    result = command.handler(call)
    if isinstance(result, int):
        exit_code = result
    else:
        exit_code = output.print_reply(result, is_json, call.notes_for_reply())
    if exit_code == 0 and command.name.split()[0] not in _NO_BACKUP and call.is_owners_visit:
        from loopx_tui.backups import back_up_after_command

        try:
            back_up_after_command(call.project)
        except Refusal as error:  # Warn the owner, but do not fail their command.
            output.print_lines([f"loopx: No backup was made: {explain(error)}"], sys.stderr)
    return exit_code


def run() -> NoReturn:
    from loopx_kernel.system import prepare_streams

    prepare_streams()
    try:
        try:
            exit_code = main(sys.argv[1:])
        except SystemExit as request:
            exit_code = request.code if isinstance(request.code, int) else int(bool(request.code))
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except KeyboardInterrupt:
        exit_code = _INTERRUPTED
    except BrokenPipeError:
        exit_code = _PIPE_CLOSED
    except OSError as error:
        os.write(2, f"loopx: Cannot write the output: {error.strerror}.\n".encode())
        exit_code = 1
    if "atexit" in sys.modules:  # A library has something to clean up.
        sys.stdout = None
        sys.exit(exit_code)
    # Everything is committed and flushed; tearing the interpreter down would add a tenth.
    os._exit(exit_code)
