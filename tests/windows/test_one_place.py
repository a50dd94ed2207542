import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_only_the_system_package_asks_whether_it_is_on_windows():
    asks = re.compile(r"win32|os\.name\b|platform\.system|import (msvcrt|fcntl|_winapi)")
    sources = [*ROOT.glob("kernel/**/*.py"), *ROOT.glob("loopx_tui/**/*.py")]
    folders = {path.parent for path in sources if asks.search(path.read_text(encoding="utf-8"))}
    system = ROOT / "kernel/loopx_kernel/system"
    assert folders == {system, system / "windows"}
