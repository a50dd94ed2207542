"""How a command is declared, and what it returns."""

from collections.abc import Callable, Iterable
from typing import Any

from loopx_kernel.model.record import Record
from loopx_tui.cli.call import Call
from loopx_tui.cli.layout import Line
from loopx_tui.services.json_shapes import Json

Option = tuple[tuple[str, ...], dict[str, Any]]


class Reply(Record):
    data: Json
    """For programs. `"ok": true` is put in front unless it is given."""
    lines: Iterable[Line]
    """For people. A generator costs nothing when JSON is asked for."""
    exit_code: int = 0


Handler = Callable[[Call], Reply | int]
"""A handler that writes its own output returns its exit code instead."""


class Command(Record):
    name: str
    summary: str
    example: str
    options: tuple[Option, ...]
    details: str
    handler: Handler
    is_long_lived: bool
    needs_runner: bool


COMMANDS: dict[str, Command] = {}


def command(
    name: str,
    summary: str,
    example: str,
    *options: Option,
    is_long_lived: bool = False,
    needs_runner: bool = False,
) -> Callable[[Handler], Handler]:
    """Declare a command. The handler's docstring, if any, follows the summary in its help."""

    def register(handler: Handler) -> Handler:
        details = handler.__doc__ or ""
        COMMANDS[name] = Command(
            name, summary, example, options, details, handler, is_long_lived, needs_runner
        )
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
EXECUTE = switch("--execute", "make the change; without this, it is only a preview")
TODO_ID = (
    option("todo", "ID", "the todo: todo_012, 12 or #12", nargs="?"),
    option("--todo-id", "ID", "another way to give the argument above"),
)
