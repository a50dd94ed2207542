import pytest

from loopx_kernel.capabilities.weakening.output import ran_no_tests

NONE = [
    "Ran 0 tests in 0.000s\n\nOK\n",
    "Ran 12 tests in 0.000s\r\n\r\nOK (skipped=12)\r\n",
    "\x1b[33m==== no tests ran in 0.01s ====\x1b[0m",
    "3 skipped, 1 warning in 0.02s",
    "tests/test_rows.py::test_one\n\n1 test collected in 0.01s",
    "==== 3/12 tests collected (9 deselected) in 0.02s ====",
    "rows::streams: test\n\n1 test, 0 benchmarks\n",
    "No tests found, exiting with code 0",
    "Tests:       4 skipped, 4 total",
    "  0 passing (1ms)",
    "# tests 0\n# pass 0\n",
    "?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t0.003s [no tests to run]\n",
    "test result: ok. 0 passed; 0 failed; 2 ignored",
    "0 examples, 0 failures",
]
SOME_OR_UNKNOWN = [
    "",
    "All checks passed!",
    "Ran 10 tests in 0.1s\n\nOK\n",
    "Ran 12 tests in 0.1s\n\nOK (skipped=1)\n",
    "Ran 0 tests in 0.0s\n\nOK\nRan 1 test in 0.1s\n\nOK\n",
    "10 passed, 3 skipped in 0.02s",
    "Tests:       4 skipped, 1 passed, 5 total",
    "  20 passing (1ms)",
    "?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t(cached)\n",
    "test result: ok. 7 passed; 0 failed\n   Doc-tests shop\ntest result: ok. 0 passed; 0 failed",
]


@pytest.mark.parametrize("output", NONE + SOME_OR_UNKNOWN)
def test_reading_whether_any_test_ran(output):
    assert ran_no_tests(output) == (output in NONE)
