"""`loopx hook`: a host's event on stdin, our answer on stdout. It imports as little as a tick."""

import json
import os
import signal
import sys
from types import SimpleNamespace
from typing import Any

from loopx_kernel import StoreUnavailable
from loopx_tui.cli import output
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Json, command, option, switch
from loopx_tui.hosts import HOSTS, host_named
from loopx_tui.hosts.event import Hook

# A host lets a tick through when its hook times out, which ours do after 20 seconds.
_DEADLINE_SECONDS = 13


@command(
    "hook",
    "Answer a host's hook; `loopx install` sets this up",
    """echo '{"hook_event_name": "SessionStart", "session_id": "1"}' | loopx hook claude-code""",
    option("host", "HOST", ", ".join(sorted(HOSTS)), choices=sorted(HOSTS)),
    switch("--status-line", "print gate, todo and budget on one line"),
)
def hook(call: Call) -> int:
    """It exits 0 whatever it finds. On any error a tick is blocked, and a stop goes ahead."""
    host, event = host_named(call.args.host), _read_event()
    if not host.is_ours(event) or os.environ.get("LOOPX_RUN_ID"):  # A run governs its own workers.
        return 0
    # Not `call.agent_id`: a hook's own environment may name an outer host's conversation.
    named = (call.args.agent_id or [os.environ.get("LOOPX_AGENT_ID")])[-1]
    folder = _folder_of(event) if call.directory == "." else call.directory
    fired = Hook(host, event, folder, call.goal_id, named or None)
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_DEADLINE_SECONDS)
    try:
        if call.args.status_line:
            from loopx_tui.hosts.status_line import status_line

            output.print_lines(filter(None, [status_line(fired)]))
        else:
            from loopx_tui.hosts.hooks import answer

            if reply := answer(fired):
                output.print_json(reply)
    finally:
        signal.alarm(0)
    return 0


def _give_up(*_: object) -> None:
    signal.alarm(1)  # In case this one lands where a failure is shrugged off.
    raise StoreUnavailable("store_busy", "The store is too busy to answer in time.", "Try again.")


def as_installed(argv: list[str]) -> Call | None:
    """The call, if this is a line that `install` writes. Parsing it would add a tenth to a hook."""
    match argv:
        case ["hook", host, *rest] if host in HOSTS and rest in ([], ["--status-line"]):
            common = dict.fromkeys(("format", "project", "goal_id", "agent_id"))
            args: Any = SimpleNamespace(host=host, status_line=bool(rest), json=False, **common)
            return Call(args)
    return None


def _read_event() -> Json:
    if sys.stdin is None or sys.stdin.isatty():
        return {}
    try:
        event = json.loads(sys.stdin.buffer.read().decode(errors="replace").removeprefix("\ufeff"))
    except (OSError, ValueError, RecursionError):
        return {}
    return event if isinstance(event, dict) else {}


def _folder_of(event: Json) -> str:
    match event:
        case {"cwd": str(folder)} | {"workspace_roots": [str(folder), *_]} if folder:
            return folder
    return "."
