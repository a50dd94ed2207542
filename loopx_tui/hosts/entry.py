"""A hook's process: a host's event on stdin, and our answer on stdout, in time."""

import os
import sys
from contextlib import suppress

from loopx_kernel import StoreUnavailable
from loopx_kernel.core.model.text import to_json
from loopx_kernel.system import set_alarm
from loopx_tui.hosts import host_named
from loopx_tui.hosts.event import Hook
from loopx_tui.json_records import Json, parse

# Answer before the host's 20-second timeout, after which it would let a tick through.
_DEADLINE_SECONDS = 13


def fire(
    host_name: str,
    is_status_line: bool,
    directory: str | None = None,
    goal_id: str | None = None,
    named_agent: str | None = None,
) -> None:
    """Handle one hook event. Arguments that are not given come from the environment."""
    host, event, variable = host_named(host_name), _read_event(), os.environ.get
    if not host.is_ours(event) or variable("LOOPX_RUN_ID"):  # A run governs its own workers.
        return
    directory = directory or variable("LOOPX_PROJECT") or "."
    hook = Hook(
        host,
        event,
        _folder_of(event) if directory == "." else directory,
        goal_id or variable("LOOPX_GOAL_ID") or None,
        named_agent or variable("LOOPX_AGENT_ID") or None,
    )
    set_alarm(_DEADLINE_SECONDS, _give_up)
    try:
        line = _reply_to(hook, is_status_line)
    finally:
        set_alarm(0, _give_up)
    if line and sys.stdout:
        sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))


def _reply_to(hook: Hook, is_status_line: bool) -> str:
    if is_status_line:
        from loopx_tui.hosts.status_line import status_line

        return status_line(hook)
    from loopx_tui.hosts.hooks import answer

    return to_json(reply) if (reply := answer(hook)) else ""


def _give_up(*_: object) -> None:
    set_alarm(1, _give_up)  # Fire again, in case this exception is swallowed.
    raise StoreUnavailable("store_busy", "The store is too busy to answer in time.", "Try again.")


def _read_event() -> Json:
    with suppress(OSError):
        if sys.stdin and not sys.stdin.isatty():
            return parse(sys.stdin.buffer.read().decode(errors="replace").removeprefix("\ufeff"))
    return {}


def _folder_of(event: Json) -> str:
    match event:
        case {"cwd": str(folder)} | {"workspace_roots": [str(folder), *_]} if folder:
            return folder
    return "."
