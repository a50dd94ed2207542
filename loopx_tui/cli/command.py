"""How a command is declared, and what it returns."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from loopx_tui.cli.text import Line

if TYPE_CHECKING:
    from loopx_tui.cli.call import Call

Json = dict[str, Any]
Option = tuple[tuple[str, ...], dict[str, Any]]


class UsageError(Exception):
    """The command line itself is wrong: exit 2."""


class Reply(NamedTuple):
    data: Json
    """For programs. `"ok": true` is put in front unless it is given."""
    lines: Iterable[Line]
    """For people. A generator costs nothing when JSON is asked for."""
    exit_code: int = 0


Handler = Callable[["Call"], Reply | int]
"""A handler that writes its own output returns its exit code instead."""


class Command(NamedTuple):
    name: str
    summary: str
    example: str
    options: tuple[Option, ...]
    details: str
    handler: Handler


COMMANDS: dict[str, Command] = {}


def command(
    name: str, summary: str, example: str, *options: Option
) -> Callable[[Handler], Handler]:
    """Declare a command. The handler's docstring, if any, follows the summary in its help."""

    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, summary, example, options, handler.__doc__ or "", handler)
        return handler

    return register


def option(flags: str, metavar: str, help: str, **settings: Any) -> Option:
    """An option with a value, or a positional argument. Several spellings go in one string."""
    return tuple(flags.split()), {"metavar": metavar, "help": help, **settings}


def repeated(flags: str, metavar: str, help: str, **settings: Any) -> Option:
    return option(flags, metavar, f"{help} (repeatable)", action="append", default=[], **settings)


def switch(flags: str, help: str, **settings: Any) -> Option:
    return tuple(flags.split()), {"action": "store_true", "help": help, **settings}


DRY_RUN = switch("--dry-run", "show the result and change nothing")
EXECUTE = switch("--execute", "make the change; without it, only show it")
TODO_ID = (
    option("todo", "ID", "the todo: todo_012, 12 or #12", nargs="?"),
    option("--todo-id", "ID", "the same, as an option"),
)
