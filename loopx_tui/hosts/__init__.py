"""Adapters for the programs that agents run in. Hooks load this file, so it imports nothing."""

HOSTS = ("claude-code", "codex", "opencode", "cursor")


def host_agent_id(host: str, conversation_id: str | None) -> str:
    """One agent per conversation, such as `claude-5f0c11ab`."""
    name = host.removesuffix("-code")
    if not conversation_id:
        return name
    from zlib import crc32

    # Ids that begin with a clock share their first characters, so the whole id is hashed.
    return f"{name}-{crc32(conversation_id.encode(errors='replace')):08x}"
