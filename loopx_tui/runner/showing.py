"""What a critic is shown of the work, so that it need not take the worker's word."""

from pathlib import Path
from textwrap import indent

from loopx_kernel import Evidence
from loopx_kernel.capabilities.changes.cautions import warnings_about
from loopx_kernel.capabilities.weakening.findings import FilePatch, Finding, as_warnings
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.runner.place import STATE, listed

_OUTPUT_LINES = 20
_OUTPUT_CHARACTERS = 2_000
_DIFF_CHARACTERS = 40_000
_LEAST_FOR_A_FILE = 600


def quoted(text: str) -> str:
    """Quote text, so that nothing in it can pass for a line of the prompt."""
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
    if warnings := warnings_about(check):
        parts.insert(1, f"Note that {warnings[0]}. Fail the todo if it switched any tests off.")
    if earlier is None:
        return [*parts, "It has no earlier pass to compare with."]
    return [*parts, f"And when it last passed, on #{earlier.todo}:", _end_of(earlier)]


def step_findings(findings: str) -> list[str]:
    about = "Code has checked this step's evidence, and fetched any pages that it names. It found:"
    return ["## The step's evidence", about, quoted(findings)] if findings else []


def _end_of(check: Evidence) -> str:
    lines = (check.output or "").rstrip().split("\n")[-_OUTPUT_LINES:]
    return quoted("\n".join(lines)[-_OUTPUT_CHARACTERS:]) or "(It printed nothing.)"


def change(files: list[FilePatch] | None, findings: list[Finding], scratch: str) -> list[str]:
    """The prompt's sections on the diff. If it has to be cut, the whole is saved in `scratch`."""
    heading = f"## What this todo changed, apart from {STATE}"
    if files is None:
        return [
            heading,
            "That is not known, because an earlier checkpoint is gone. Read the files.",
        ]
    if not files:
        return [
            heading,
            "No file changed. Pass it only if the todo was done already, or needs no edit.",
        ]
    names = listed([f"{summary(f.path)} (+{f.added:,} −{f.removed:,})" for f in files])
    texts = [mask_output(file.text) for file in files]
    flagged = {finding.path for finding in findings}
    order = sorted(range(len(files)), key=lambda n: (files[n].path not in flagged, len(texts[n])))
    kept, room = [""] * len(files), _DIFF_CHARACTERS
    for place, at in enumerate(order):  # Each file gets a fair share, so a huge one hides no other.
        share = max(room // (len(files) - place), min(room, _LEAST_FOR_A_FILE))
        kept[at] = _start_of(texts[at], share)
        room -= len(kept[at])
    parts = [*_weakened(findings), heading, names, quoted("".join(kept))]
    if kept != texts:
        whole = Path(scratch, "change.diff")
        whole.write_text("".join(texts), encoding="utf-8")
        parts.append(f"That diff is cut. All of it is in {whole}: read it with `sed -n` or `grep`.")
    return parts


def _start_of(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    start = text[: text.rfind("\n", 0, max(room - 40, 0)) + 1]
    left_out = text.count("\n", len(start))
    return start and f"{start}[{plural(left_out, 'more line')} of this file]\n"


def _weakened(findings: list[Finding]) -> list[str]:
    advice = (
        "Unless the todo itself calls for each of these, fail it, and ask for it to be put back."
    )
    lines = listed(as_warnings(findings))
    return ["## Removed tests and changed test settings", advice, lines] if findings else []
