"""Who is calling. This stops mistakes and leaves a trail; it is no defence against a forger."""

from collections.abc import Mapping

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


def host_agent_id(host: str, conversation_id: str | None) -> str:
    """One agent per conversation, such as `claude-5f0c11ab`."""
    name = host.removesuffix("-code")
    if not conversation_id:
        return name
    from zlib import crc32

    # Ids that begin with a clock share their first characters, so the whole id is hashed.
    return f"{name}-{crc32(conversation_id.encode(errors='replace')):08x}"


def ambient_agent_id(environment: Mapping[str, str]) -> str | None:
    """The agent that the environment names or implies. None means the owner."""
    if named := environment.get("LOOPX_AGENT_ID"):
        return named
    for host, (conversation_variables, markers) in _HOST_VARIABLES.items():
        conversation_id = next(filter(None, map(environment.get, conversation_variables)), None)
        if conversation_id or any(map(environment.get, markers)):
            return host_agent_id(host, conversation_id)
    return None
