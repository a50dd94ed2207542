import shutil
import subprocess

import pytest

from tests.support.terminal import Terminal

SHELLS = {
    "bash": (["bash", "--norc"], "source ./script"),
    "zsh": (["zsh", "-f"], "autoload -U compinit; compinit -u -D; source ./script"),
    "fish": (["fish", "--no-config"], "source ./script"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_and_their_options(loopx, folder, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    argv, load = SHELLS[shell]
    (folder / "script").write_text(loopx("completion", shell).stdout)
    subprocess.run([shell, "-n", folder / "script"], check=True)
    with Terminal(argv, cwd=folder, env=loopx.environment | {"TERM": "xterm"}) as terminal:
        terminal.send(f"{load}; echo load''ed\r")
        terminal.wait_for("loaded")
        terminal.send("loopx quo\tspe\t--dry\t")
        terminal.wait_for("loopx quota spend-slot --dry-run")
