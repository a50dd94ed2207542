"""What is said when the line names no whole command: help, the version, or what was meant."""

from collections.abc import Iterator
from difflib import get_close_matches

from loopx_tui.cli import layout, output, table
from loopx_tui.cli.call import UsageError
from loopx_tui.cli.layout import Line, styled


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
    commands = [command for section in sections.values() for command in section]
    yield f"usage: loopx {f'{group} ' if group else ''}COMMAND [options]"
    if group is None:
        yield "\nA Kanban board and control plane for coding agents. Plain `loopx` opens the board."
    rows = iter(layout.table([styled(f"  {c.name}", "cyan"), c.summary] for c in commands))
    for title, section in sections.items():
        yield ["\n", styled(title, "bold")]
        yield from (next(rows) for _ in section)
    example = commands[0].example if group else "loopx start-goal --goal-text 'Ship CSV export'"
    yield "\nEach command has --help, and takes --json, --project, --goal-id and --agent-id."
    yield f"\nexample:\n  {example.splitlines()[0]}"
