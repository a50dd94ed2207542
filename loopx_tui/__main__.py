"""`python -m loopx_tui` is the `loopx` command."""

from loopx_tui.cli.main import run

run()
