"""The client's side of the Agent Client Protocol. Only `client` needs the `acp` extra."""
