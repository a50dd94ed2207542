import ast
from pathlib import Path

import loopx_kernel
from loopx_tui.hosts.mcp.tools import HINTS
from loopx_tui.services import shell_remedies


def declared_codes():
    files = Path(loopx_kernel.__file__).parent.rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    made = (call for call in calls if ast.unparse(call.func).split(".")[-1] == "Remedy")
    return {ast.literal_eval(call.args[0]) for call in made} - {""}


def test_each_of_the_kernels_remedies_is_worded_for_the_shell():
    assert declared_codes() == set(shell_remedies.WORDS)


def test_mcp_words_no_remedy_that_the_kernel_lacks():
    assert {code for hints in HINTS.values() for code in hints} <= declared_codes()
