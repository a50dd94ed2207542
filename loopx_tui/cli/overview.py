"""What is said when the line names no whole command: help, the version, or what was meant."""

from collections.abc import Iterator
from difflib import get_close_matches
from textwrap import fill

from loopx_tui.cli import layout, output, table
from loopx_tui.cli.call import UsageError
from loopx_tui.cli.command import Command
from loopx_tui.cli.layout import Line, styled

# In the order in which a new user meets them.
_EVERYDAY = (
    *("demo", "start-goal", "todo add", "import", "run", "install", "status", "inbox"),
    *("gate answer", "todo diff", "pause", "review-packet"),
)
_NAMES_WIDTH = 60
_WORDS = (
    ("goal", "what the agents work towards; its todos are the pieces of work"),
    ("check", "a command, such as your tests, that must pass before a todo is done"),
    ("turn", "one agent's attempt at one todo; the budget counts turns"),
    ("gate", "a question that holds work back until the owner answers it"),
    ("owner", "you, as opposed to an agent"),
)


def explain(words: list[str], argv: list[str]) -> int:
    if "--version" in argv and not words:
        from importlib.metadata import version

        output.print_lines([f"loopx {version('loopx-tui')}"])
        return 0
    groups = {name.split()[0] for name in table.MODULES}
    if not words or words[0] == "help":
        output.print_lines(_help(words[1] if words[1:] and words[1] in groups else None))
        return 0
    if words[0] not in groups:
        guesses = get_close_matches(words[0], groups, 1)
        guess = f" (did you mean {guesses[0]}?)" if guesses else ""
        raise UsageError(f"There is no command {words[0]!r}{guess}")
    if {"-h", "--help"} & set(argv):
        output.print_lines(_help(words[0]))
        return 0
    commands = [c for section in table.by_section(words[0]).values() for c in section]
    choices = ", ".join(command.name.split()[-1] for command in commands)
    raise UsageError(f"`loopx {words[0]}` needs one of: {choices}")


def _help(group: str | None) -> Iterator[Line]:
    sections = table.by_section(group)
    commands = {command.name: command for section in sections.values() for command in section}
    yield f"usage: loopx {f'{group} ' if group else ''}COMMAND [options]\n"
    if group is None:
        yield "Run coding agents on work that takes days. Plain `loopx` opens the Kanban board.\n"
    leading = [commands[name] for name in (commands if group else _EVERYDAY)]
    yield from layout.table([styled(f"  {c.name}", "cyan"), c.summary] for c in leading)
    if group is None:
        yield ["\n", styled("Every command", "bold")]
        yield from layout.labelled((f"  {title}", _names(each)) for title, each in sections.items())
        yield ["\n", styled("Words", "bold")]
        yield from layout.labelled((f"  {word}", meaning) for word, meaning in _WORDS)
    example = leading[0].example if group else "loopx start-goal --goal-text 'Ship CSV export'"
    yield "\nEach command has --help, and takes --json, --project, --goal-id and --agent-id."
    yield f"\nexample:\n  {example.splitlines()[0]}"


def _names(commands: list[Command]) -> str:
    """First words only: `loopx todo --help` has the rest."""
    words = dict.fromkeys(command.name.split()[0] for command in commands)
    return fill(", ".join(words), _NAMES_WIDTH, break_on_hyphens=False)
