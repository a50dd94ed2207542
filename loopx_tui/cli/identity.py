"""Who is calling. This stops mistakes and leaves a trail; it is no defence against a forger."""

from collections.abc import Mapping

from loopx_tui.hosts import host_agent_id

LOCAL_AGENT = "local"

# For each host: the variables that name its conversation, then others that only mark its shell.
_HOST_VARIABLES = {
    "codex": (
        ("CODEX_THREAD_ID", "CODEX_SESSION_ID"),
        ("CODEX_TOOL_CALL_ID", "CODEX_CI", "CODEX_SANDBOX_NETWORK_DISABLED"),
    ),
    "opencode": (("OPENCODE_SESSION_ID", "OPENCODE_PID"), ("OPENCODE",)),
    "cursor": (("CURSOR_CONVERSATION_ID",), ("CURSOR_AGENT",)),
    "claude-code": (("CLAUDE_CODE_SESSION_ID",), ("CLAUDECODE",)),
}


def ambient_agent_id(environment: Mapping[str, str]) -> str | None:
    """The agent that the environment names or implies. None means the owner."""
    if named := environment.get("LOOPX_AGENT_ID"):
        return named
    for host, (conversation_variables, markers) in _HOST_VARIABLES.items():
        conversation_id = next(filter(None, map(environment.get, conversation_variables)), None)
        if conversation_id or any(map(environment.get, markers)):
            return host_agent_id(host, conversation_id)
    return None


def conversations_around(environment: Mapping[str, str]) -> list[str]:
    """The hosts' conversations that the caller's shell belongs to, as their hooks name them."""
    return [
        host_agent_id(host, environment[variable])
        for host, (variables, _) in _HOST_VARIABLES.items()
        for variable in variables
        if environment.get(variable)
    ]
