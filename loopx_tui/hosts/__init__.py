"""Adapters for the programs that agents run in. Hooks load this file, so it imports nothing."""

HOSTS = ("claude-code", "codex", "opencode", "cursor")
