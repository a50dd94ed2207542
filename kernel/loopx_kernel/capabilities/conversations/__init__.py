"""The turns of an agent that works inside a host's conversation, such as Claude Code's."""
