"""The `loopx` command."""
