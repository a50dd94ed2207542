"""Whether a check ran no tests, read from what it printed.

A suite can be switched off in more ways than a diff can show, and most runners then exit 0.
"""

import re

from loopx_kernel.core.model.text import without_escapes

_NONE_RAN = (
    r"^Ran 0 tests\b|^OK \(skipped=\d+\)",  # unittest
    r"^[= ]*(?:no tests ran|\d+ (?:skipped|deselected)\b.*) in [\d.]+s",  # pytest
    r"^[= ]*[\d/]+ tests? collected\b.* in [\d.]+s",  # pytest --collect-only
    r"^No test(?:s| files) found\b|^ *Tests:? +\d+ skipped\b",  # Jest, Vitest
    r"^ *0 passing\b|^[#ℹ] pass 0$",  # Mocha, Node
    r"\[no test(?: files|s to run)\]$",  # Go
    r"^test result: ok\. 0 passed|^\d+ tests?, \d+ benchmarks?$",  # Rust
    r"^0 examples, 0 failures",  # RSpec
)
# One command can run several suites, and an empty one among them is usual.
_SOME_RAN = (
    r"^Ran ([1-9]\d*) tests? in .*\n(?!\s*OK \(skipped=\1\))",
    r"\b[1-9]\d* (?:passed|passing|examples?)\b|^[#ℹ] pass [1-9]",
    r"^ok\s(?!.*\[no tests to run\])",
)


def ran_no_tests(output: str) -> bool:
    """True only if the output says that no tests ran."""
    text = without_escapes(output).replace("\r\n", "\n")
    return _says(_NONE_RAN, text) and not _says(_SOME_RAN, text)


def _says(patterns: tuple[str, ...], text: str) -> bool:
    return re.search("|".join(patterns), text, re.MULTILINE) is not None
