"""The LoopX TUI application: board, command line, runner, hosts and exchange."""
