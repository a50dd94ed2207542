"""Installing adapters, prompts for hosts without hooks, and the MCP server."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from loopx_kernel import NotAllowed, Refusal
from loopx_kernel.core.model import inputs
from loopx_tui.cli import options, output
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.hosts import HOSTS, codex, host_named
from loopx_tui.hosts.install.changes import Change, installing, make, uninstalling
from loopx_tui.hosts.install.target import Target, loopx_program
from loopx_tui.hosts.instructions import Recruit

HOST = option("host", "HOST", ", ".join(sorted(HOSTS)), choices=sorted(HOSTS))
FOR_USER = switch("--user", "for all your projects, in place of this one")
AGENT_SCOPE = option(
    "--agent-scope",
    "TEXT",
    "the part of the work that the agent should keep to; it is not enforced",
)
_HOST_OF = {kind: host for host in map(host_named, sorted(HOSTS)) for kind in host.agent_types}
AGENT_TYPES = (*_HOST_OF, "manual", "other-agent")
DEFAULT_PORT = 5758


def _target(call: Call, *, with_mcp: bool, with_goal_bridge: bool) -> Target:
    checkout, outside_state = Path(call.directory).resolve(), None
    try:
        checkout = Path(call.project.workdir)
        if call.project.workdir != call.project.root:
            outside_state = Path(call.project.state_folder)
    except Refusal as refusal:  # Installing or removing an adapter needs no store.
        if refusal.code == "no_such_folder":
            raise
    return Target(
        host=call.args.host,
        checkout=checkout,
        program=loopx_program(),
        for_user=call.args.user,
        with_mcp=with_mcp,
        with_goal_bridge=with_goal_bridge,
        outside_state=outside_state,
    )


def _carry_out(call: Call, target: Target, changes: list[Change], notes: list[str]) -> Reply:
    is_change = any(change.action != "keep" for change in changes)
    copies = make(changes, target.base) if call.args.execute else {}
    files = [
        {"path": str(change.part.path), "action": change.action, "purpose": change.part.purpose}
        for change in changes
    ]
    prefix = f"{target.checkout}{os.sep}"
    lines: list[Line] = list(
        table(
            [styled(file["action"], "cyan"), file["path"].removeprefix(prefix), file["purpose"]]
            for file in files
        )
    )
    lines += [styled(f"{path.name} as it was: {copy}", "dim") for path, copy in copies.items()]
    if not is_change:
        lines.append("Nothing to change.")
    elif not call.args.execute:
        lines.append(styled("This was a preview. Add --execute to make these changes.", "bold"))
    data = {"host": call.args.host, "dry_run": not call.args.execute, "changed": is_change}
    data |= {"written": is_change and call.args.execute, "files": files, "notes": notes}
    data["copies"] = {str(path): str(copy) for path, copy in copies.items()}
    return Reply(data, [*lines, *notes])


@command(
    "install",
    "Set up Claude Code, Codex, Cursor or OpenCode to work under LoopX",
    "loopx install claude-code --execute",
    *(HOST, EXECUTE, FOR_USER),
    switch("--with-mcp", "also register `loopx mcp` with the host"),
    switch(
        "--with-goal-bridge",
        "for opencode: add a plugin that starts each turn, and blocks those that may not run",
    ),
)
def install(call: Call) -> Reply:
    """It adds to that agent's settings without replacing yours, and is safe to repeat.
    `loopx uninstall` undoes it.
    """
    args, host = call.args, host_named(call.args.host)
    if args.with_goal_bridge and not host.has_goal_bridge:
        raise UsageError(f"{host.name} needs no --with-goal-bridge")
    target = _target(call, with_mcp=args.with_mcp, with_goal_bridge=args.with_goal_bridge)
    notes = [piece for piece in host.adapter(target) if isinstance(piece, str)]
    if target.program != "loopx" and not args.user:
        notes.append(
            f"These files contain the path {target.program}, so they work only on this machine. "
            "To share them, install LoopX TUI with pipx or `uv tool` and run this again."
        )
    if args.with_mcp:
        _require_mcp_extra()
    return _carry_out(call, target, installing(host.parts(target)), notes)


@command(
    "uninstall",
    "Remove LoopX from a coding agent's settings",
    "loopx uninstall claude-code --execute",
    *(HOST, EXECUTE, FOR_USER),
)
def uninstall(call: Call) -> Reply:
    """The project's goals and todos stay."""
    target = _target(call, with_mcp=True, with_goal_bridge=True)
    changes = uninstalling(host_named(call.args.host).parts(target))
    notes = [
        f"{change.part.path} has been edited, so it stays."
        for change in changes
        if change.is_edited
    ]
    return _carry_out(call, target, [c for c in changes if c.action != "keep"], notes)


def _recruit(call: Call) -> Recruit:
    # Only the flag counts: the agent that asks for a prompt is seldom the one that will follow it.
    agent_id = None if call.named_id is None else inputs.agent_id(call.named_id)
    scope = call.args.agent_scope and inputs.name(call.args.agent_scope, "agent scope")
    return Recruit(call.session().views.goal(), loopx_program(), agent_id, scope)


def _recruit_keys(recruit: Recruit) -> dict[str, str]:
    return {
        "quota_guard_command": recruit.command("quota should-run --format json"),
        "turn_start_command": recruit.command("turn start"),
        "refresh_state_command": recruit.command("refresh-state"),
        "quota_spend_command": recruit.command("quota spend-slot"),
    }


@command(
    "heartbeat-prompt",
    "Print the prompt for a Codex App automation, or for /goal",
    "loopx heartbeat-prompt\nloopx heartbeat-prompt --visible-goal",
    switch("--visible-goal", "print the text for a Codex /goal instead; no hook can stop a /goal"),
    AGENT_SCOPE,
    option("--runtime-profile", "NAME", "codex_app_ssh_goal means --visible-goal"),
    switch(
        "--thin --brief --compact --full", "have no effect; kept for scripts for the original LoopX"
    ),
)
def heartbeat_prompt(call: Call) -> Reply:
    recruit = _recruit(call)
    if call.args.visible_goal or call.args.runtime_profile == "codex_app_ssh_goal":
        body, limit, rrule = codex.goal_body(recruit), codex.GOAL_LIMIT, None
    else:
        body, limit = codex.heartbeat_prompt(recruit), codex.HEARTBEAT_LIMIT
        rrule = call.project.as_owner(recruit.goal.id).views.decision().hint.rrule
    if not call.is_json:  # Not on stdout, so that the prompt can be piped to the clipboard.
        output.print_lines(
            [styled(f"{limit} Rule: {rrule}" if rrule else limit, "dim")], sys.stderr
        )
    data = {"goal_id": recruit.goal.id, "task_body": body, "recommended_rrule": rrule}
    return Reply(data | {"limit": limit} | _recruit_keys(recruit), [body.rstrip()])


@command(
    "agent-onboard",
    "Print the steps that connect a given kind of agent to this goal",
    "loopx agent-onboard --agent-type codex-app-ssh",
    option("--agent-type", "TYPE", ", ".join(AGENT_TYPES), choices=AGENT_TYPES, required=True),
    AGENT_SCOPE,
)
def agent_onboard(call: Call) -> Reply:
    """It changes nothing."""
    recruit = _recruit(call)
    host = _HOST_OF.get(kind := call.args.agent_type)
    steps, start, limit = host.onboarding(kind, recruit) if host else recruit.under_own_runner()
    if recruit.goal.roster_fixed:
        register = f"{recruit.command('register-agent')} --execute"
        name = (
            "Only registered agents may work on this goal. Pass --agent-id, and register that "
            "agent with `loopx register-agent`."
        )
        steps.insert(0, f"As the owner: {register}" if recruit.agent_id else name)
    data = {
        "goal_id": recruit.goal.id,
        "agent_type": kind,
        "recommended_start": start,
        "host_loop_activation": {"steps": steps, "limit": limit},
        "commands": _recruit_keys(recruit),
    }
    lines: list[Line] = [f"{number}. {step}" for number, step in enumerate(steps, 1)]
    lines += ["", styled("Start with:", "bold"), start.rstrip(), "", f"Limit: {limit}"]
    return Reply(data, lines)


def _require_mcp_extra() -> None:
    if find_spec("mcp") is None:
        hint = "Install LoopX TUI with its extra: loopx-tui[mcp]."
        raise Refusal("missing_extra", "The MCP SDK is not installed.", hint)


@command(
    "mcp",
    "Serve LoopX's tools to agents over MCP (the Model Context Protocol)",
    "loopx mcp\nloopx mcp --http --allow-host my-tunnel.example.com",
    option("--tools", "SET", "only the worker or the planner tools", choices=("worker", "planner")),
    switch("--http", "serve streamable HTTP on 127.0.0.1, in place of stdio"),
    option("--port", "N", f"its port (default {DEFAULT_PORT}; 0 takes a free one)", type=int),
    options.ALLOW_HOST,
    is_long_lived=True,
)
def mcp(call: Call) -> int:
    """Every caller counts as an agent, never as the owner. Over HTTP, callers need the token
    that `loopx mcp token` prints.
    """
    args = call.args
    if not args.http and (args.port is not None or args.allow_host):
        raise UsageError("--port and --allow-host need --http")
    tunnels = options.tunnels(args)
    port = inputs.count(DEFAULT_PORT if args.port is None else args.port, "port", 0, 65_535)
    _require_mcp_extra()
    from loopx_tui.hosts.mcp.backend import Backend
    from loopx_tui.hosts.mcp.server import build_server

    named = (args.agent_id or [os.environ.get("LOOPX_AGENT_ID") or None])[-1]
    backend = Backend.serving(call.directory, call.goal_id, named, is_shared=args.http)
    # Inside a run there are no tools: the runner reports for its workers, and a critic must not
    # write.
    tool_sets = [args.tools] if args.tools else ["worker", "planner"]
    server = build_server(backend, [] if os.environ.get("LOOPX_RUN_ID") else tool_sets)
    if not args.http:
        server.run()
        return 0
    from loopx_tui.hosts.mcp import http, token
    from loopx_tui.services import loopback

    if token.stored_token() is None:
        token.replace_token()
    with loopback.listen(port) as listener:
        url = f"http://{loopback.LOOPBACK}:{listener.getsockname()[1]}/mcp"
        lines = [f"Serving {url}", "`loopx mcp token` prints the token that callers need."]
        output.print_reply(Reply({"url": url}, lines), call.is_json)
        http.serve(server, listener, tunnels)
    return 0


@command(
    "mcp token",
    "Print the token for `loopx mcp --http`, or replace it",
    "loopx mcp token --rotate",
    switch("--rotate", "replace it; running servers refuse the old one at once"),
)
def mcp_token(call: Call) -> Reply:
    from loopx_tui.hosts.mcp.token import replace_token, stored_token, token_path

    if call.agent_id is not None:
        raise NotAllowed("owner_only", "Only the owner may see or replace the token.")
    token = (None if call.args.rotate else stored_token()) or replace_token()
    return Reply({"token": token, "path": str(token_path())}, [token])
