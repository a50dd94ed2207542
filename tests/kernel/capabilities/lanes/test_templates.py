import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.templates import fill, fill_command, inverted


def shell(line):
    return subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ("printf %s {{word}}", "{}"),
        ('printf %s "<{{word}}>"', "<{}>"),
        ("printf %s '<{{word}}>'", "<{}>"),
        ("printf %s \"it's\" '\"' \\' '\\'{{word}}", "it's\"'\\{}"),
    ],
)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.text("ab '\"\\$`();|&*#{}\n", max_size=12))
@example("$(echo ran)")
@example("'; echo ran; '")
@example('"; echo ran; "')
@example("{{word}}")
def test_a_value_reaches_a_command_as_the_same_text_however_it_is_quoted(template, printed, word):
    line = fill_command(template, {"word": word}, frozenset())
    assert shell(line).stdout == printed.replace("{}", word)


def test_a_plain_value_and_a_command_input_are_written_in_place():
    values = {"run": "pytest -q", "file": "tests/test_a.py"}
    assert fill_command("{{run}} {{ file }}", values, frozenset({"run"})) == (
        "pytest -q tests/test_a.py"
    )


def test_a_placeholder_inside_a_value_is_not_filled():
    assert fill("{{a}} {{b}} {x} ${y}", {"a": "{{b}}", "b": "2"}) == "{{b}} 2 {x} ${y}"


@pytest.mark.parametrize(
    ("command", "counts_as_failing"),
    [("exit 1", True), ("exit 139 # crash", True), ("true", False), ("./not-there", False)],
)
def test_only_a_command_that_ran_and_failed_counts_as_failing(command, counts_as_failing):
    assert (shell(inverted(command)).returncode == 0) is counts_as_failing
