"""What a critic is shown of the work, so that it need not take the worker's word."""

from textwrap import indent

from loopx_kernel import Evidence

_OUTPUT_LINES = 20
_OUTPUT_CHARACTERS = 2_000


def quoted(text: str) -> str:
    """So that nothing in it can pass for a line of the prompt."""
    return indent(text.strip("\n").rstrip(), "> ", lambda _: True)


def check_output(check: Evidence | None, earlier: Evidence | None) -> list[str]:
    if check is None:
        return ["## The check", "This todo has none, so nothing has tested the work but you."]
    parts = [
        "## The check",
        "The owner's check has passed. Exit 0 proves little if it ran no tests, or fewer than "
        "before. The end of its output in this cycle:",
        _end_of(check),
    ]
    if earlier is None:
        return [*parts, "It has no earlier pass to compare with."]
    return [*parts, f"And when it last passed, on #{earlier.todo}:", _end_of(earlier)]


def _end_of(check: Evidence) -> str:
    lines = (check.output or "").rstrip().split("\n")[-_OUTPUT_LINES:]
    return quoted("\n".join(lines)[-_OUTPUT_CHARACTERS:]) or "(It printed nothing.)"
