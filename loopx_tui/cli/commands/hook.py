"""`loopx hook` with options. The lines that `install` writes do not come through the parser."""

from loopx_tui.cli.call import Call
from loopx_tui.cli.command import command, option, switch
from loopx_tui.hosts import HOSTS


@command(
    "hook",
    "Handle a hook event from a coding agent; `loopx install` sets this up",
    """echo '{"hook_event_name": "SessionStart", "session_id": "1"}' | loopx hook claude-code""",
    option("host", "HOST", ", ".join(sorted(HOSTS)), choices=sorted(HOSTS)),
    switch("--status-line", "print the open gate, the todo and the budget on one line"),
)
def hook(call: Call) -> int:
    """The exit code is 0 whatever it decides. If it meets an error, it blocks a new turn
    from starting, but never keeps the agent from stopping.
    """
    from loopx_tui.hosts.entry import fire

    # Not `call.agent_id`: a hook's own environment may name an outer host's conversation.
    fire(call.args.host, call.args.status_line, call.directory, call.goal_id, call.named_id)
    return 0
