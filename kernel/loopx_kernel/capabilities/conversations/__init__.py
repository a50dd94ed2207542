"""The turns of an agent that lives in a host's conversation."""
