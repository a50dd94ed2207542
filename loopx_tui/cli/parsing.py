"""From the command line to one command and its arguments. Only that command's parser is built."""

import argparse
import re
from itertools import pairwise
from typing import NoReturn

from loopx_tui.cli.call import UsageError
from loopx_tui.cli.command import Command, option, switch

# We speak English only, and looking for argparse's translations would add 3% to every command.
vars(argparse)["_"] = str

COMMON_OPTIONS = (
    option(
        "--format",
        "text|json",
        "print text for people, or JSON for programs",
        choices=("text", "json", "markdown"),
    ),
    switch("--json", "short for --format json"),
    option("--project", "DIR", "work on the project in this folder (or set LOOPX_PROJECT)"),
    option("--goal-id", "GOAL", "which goal, if several are active (or set LOOPX_GOAL_ID)"),
    option(
        "--agent-id",
        "AGENT",
        "act as this agent, not as the owner (or set LOOPX_AGENT_ID)",
        action="append",
    ),
)
_TAKE_A_VALUE = {flags[0] for flags, settings in COMMON_OPTIONS if "metavar" in settings}
_TAKE_FREE_TEXT = {
    *("--text", "--evidence", "--note", "--description", "--reason", "--context", "--option"),
    *("--goal-text", "--objective", "--todo", "--next", "--next-action", "--choose", "--task"),
}
_PLAINER = (
    (r"^the following arguments are required: (.*)", r"this command needs \1"),
    (r"^unrecognized arguments: (.*)", r"this command does not take \1"),
    (r"^argument (\S+): expected one argument", r"\1 needs a value"),
    (r"^argument (\S+): invalid int value:", r"\1 takes a whole number, not"),
    (r"^argument (\S+): invalid float value:", r"\1 takes a plain number such as 2.5, not"),
    (r"^argument (\S+): invalid choice:", r"\1 cannot be"),
)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Asking for the terminal's width would import shutil on every call.
        super().__init__(prog, max_help_position=32, width=88)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def as_sentence(mistake: str) -> str:
    """argparse words its complaints for programmers, and in lower case."""
    for pattern, plain in _PLAINER:
        mistake = re.sub(pattern, plain, mistake)
    return f"{mistake[:1].upper()}{mistake[1:].rstrip('.')}."


def attach_free_text(argv: list[str]) -> list[str]:
    """Join text that starts with a dash, such as `-3% on p99`, to its option, or it reads as a
    flag.
    """
    joined: list[str] = []
    for word in argv:
        is_an_option = word.startswith("--") and word[2:].replace("-", "").isalpha()
        if joined and joined[-1] in _TAKE_FREE_TEXT and word.startswith("-") and not is_an_option:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def word_positions(argv: list[str]) -> list[int]:
    """Where the command's one or two words are, since common options may come before them."""
    positions: list[int] = []
    index = 0
    while index < len(argv) and len(positions) < 2:
        word = argv[index]
        if not word.startswith("-"):
            positions.append(index)
        elif word in _TAKE_A_VALUE:
            index += 1
        elif word.partition("=")[0] not in (*_TAKE_A_VALUE, "--json", "-h", "--help"):
            break
        index += 1
    return positions


def wants_json(argv: list[str]) -> bool:
    """Known before parsing, so that a usage error can be JSON too."""
    pairs = pairwise(argv)
    return "--json" in argv or "--format=json" in argv or ("--format", "json") in pairs


def parser_for(command: Command) -> argparse.ArgumentParser:
    details = "\n".join(line.strip() for line in command.details.splitlines())
    positionals = [
        f"[{settings['metavar']}]" if settings.get("nargs") in ("?", "*") else settings["metavar"]
        for flags, settings in command.options
        if not flags[0].startswith("-")
    ]
    parser = _Parser(
        prog=f"loopx {command.name}",
        usage=" ".join(["%(prog)s", *positionals, "[options]"]),
        description=f"{command.summary}.\n\n{details}".strip(),
        epilog="example:\n  " + command.example.replace("\n", "\n  ").replace("%", "%%"),
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command_name=command.name)
    for flags, settings in command.options:
        parser.add_argument(*flags, **settings)
    common = parser.add_argument_group("common options")
    own = {flags for flags, _ in command.options}
    for flags, settings in COMMON_OPTIONS:
        if flags not in own:
            common.add_argument(*flags, **settings)
    return parser
