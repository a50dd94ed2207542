import subprocess
import sys

import pytest

from loopx_tui.services.failures import failing_line, last_line

_TESTS = """
import unittest
class Sums(unittest.TestCase):
    def test_good(self): pass
    def test_sum(self): assert 1 + 1 == 3
"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -p no:cacheprovider --color=yes", "FAILED test_it.py::Sums::test_sum - assert"),
        ("pytest -p no:cacheprovider -q -rN", "E   assert (1 + 1) == 3"),
        ("unittest", "FAIL: test_sum"),
        ("json.tool test_it.py", "Expecting value: line 2"),
    ],
)
def test_it_finds_the_failure_in_what_a_real_tool_prints(tmp_path, command, expected):
    (tmp_path / "test_it.py").write_text(_TESTS)
    ran = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert failing_line(ran.stdout).startswith(expected)


@pytest.mark.parametrize(
    "line",
    [
        "--- FAIL: TestSum (0.00s)",
        "test sums::adds ... FAILED",
        "error[E0308]: mismatched types",
        "not ok 2 - adds",
        "● sums › adds",
        "✖ adds (1.2ms)",
        "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "src/a.py:3: error: Missing return statement  [return]",
        "src/a.py:1:8: F401 `os` imported but unused",
        "ModuleNotFoundError: No module named 'ledger'",
        "sh: 1: pytest: not found",
    ],
)
def test_it_passes_over_the_noise_round_it(line):
    noise = "Done in 2s\nnpm error Lifecycle script failed\nmake: *** [Makefile:2: test] Error 1\n"
    assert failing_line(f"starting\r\ntests/test_a.py ..F.. [100%]\r\n  {line}\r\n{noise}") == line


def test_dots_and_rules_are_never_the_summary():
    assert failing_line("....F...  [100%]\n=======\n") == failing_line(None) == ""
    assert last_line("..... [100%]\n===== 5 passed in 0.1s =====\n\n") == "5 passed in 0.1s"
