"""The entry point: find the command, run it, and turn whatever happens into an exit code."""

import gc
import os
import sys
from typing import NoReturn

# Most calls end within milliseconds, and collecting would only slow their imports.
gc.disable()

from loopx_kernel import Refusal  # noqa: E402
from loopx_tui.cli import output, parsing, table  # noqa: E402
from loopx_tui.cli.call import Call  # noqa: E402
from loopx_tui.cli.command import Reply, UsageError  # noqa: E402
from loopx_tui.cli.loopx import flags, replies  # noqa: E402

gc.freeze()
gc.enable()

_ASK_TO_RUN = ("quota should-run", "turn start")
_NO_BACKUP = ("hook", "backup", "restore")


def main(argv: list[str]) -> int:
    argv = parsing.attach_free_text(argv)
    is_json, name = parsing.wants_json(argv), ""
    try:
        argv = flags.translate_common(argv)
        positions = parsing.word_positions(argv)
        words = flags.translate_words([argv[index] for index in positions])
        wants_board = not words and not {"-h", "--help", "--version"} & set(argv)
        command = table.find(["board"] if wants_board else words)
        if command is None:
            from loopx_tui.cli.overview import explain

            return explain(words, argv)
        name = command.name
        used = positions[: len(name.split())]
        rest = [word for index, word in enumerate(argv) if index not in used]
        meant, rest = flags.translate(name, rest)
        command = table.find(meant.split()) or command
        call = Call(parsing.parser_for(command).parse_args(rest))
        result = command.handler(call)
        exit_code = output.print_reply(result, is_json) if isinstance(result, Reply) else result
        if exit_code == 0 and name.split()[0] not in _NO_BACKUP:
            call.back_up_if_due()
        return exit_code
    except UsageError as error:
        hint = f"See `loopx {name} --help`.".replace("  ", " ")
        refusal, exit_code = (
            Refusal("bad_usage", f"{str(error).rstrip('.')}.", hint),
            output.BAD_USAGE,
        )
    except Refusal as error:
        refusal, exit_code = error, output.REFUSED
    except BrokenPipeError:
        raise
    except OSError as error:
        refusal, exit_code = Refusal("system_error", f"{error}."), output.REFUSED
    except Exception as error:
        if os.environ.get("LOOPX_DEBUG"):
            raise
        message = f"Internal error: {type(error).__name__}: {error}."
        refusal = Refusal("internal_error", message, "LOOPX_DEBUG=1 shows where.")
        exit_code = output.REFUSED
    # Any error means "do not run", and LoopX's runners read a quota error from `reason`.
    extra: dict[str, object] = {"should_run": False} if name in _ASK_TO_RUN else {}
    if name.startswith("quota"):
        extra["reason"] = refusal.message[:200]
    refusal.code = replies.error_code(name, refusal.code)
    output.print_refusal(refusal, is_json, extra)
    return exit_code


def run() -> NoReturn:
    try:
        try:
            exit_code = main(sys.argv[1:])
        except SystemExit as request:
            exit_code = request.code if isinstance(request.code, int) else int(bool(request.code))
        output.flush()
    except KeyboardInterrupt:
        exit_code = output.INTERRUPTED
    except BrokenPipeError:
        exit_code = output.PIPE_CLOSED
    except OSError as error:
        os.write(2, f"loopx: Cannot write the output: {error.strerror}.\n".encode())
        exit_code = output.REFUSED
    if "atexit" in sys.modules:  # A library has something to clean up.
        sys.stdout = None
        sys.exit(exit_code)
    # Everything is committed and flushed; tearing the interpreter down would add a tenth.
    os._exit(exit_code)
