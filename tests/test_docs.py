"""The manual's examples run, its links lead somewhere, and its command reference is current.

Each page's `sh` and `python` blocks run in order in one fresh repository. A comment just above a
block changes that: `not run: why` skips it, `file: PATH` saves it, and `from: PATH` says that it
quotes that source file. A comment `setup: COMMAND` is run though it is not shown.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import command_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_STEP = re.compile(
    r"^<!-- setup: (?P<setup>.*?) -->$"
    r"|^(?:<!-- (?P<directive>not run|file|from): (?P<argument>[^\n]*) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.M | re.S,
)


def steps(page):
    return [
        step
        for step in _STEP.finditer(page.read_text(encoding="utf-8"))
        if step["directive"] not in ("not run", "from")
        and (step["setup"] or step["directive"] or step["language"] in ("sh", "python"))
    ]


@pytest.mark.parametrize("page", [p for p in PAGES if steps(p)], ids=lambda page: page.name)
def test_the_examples_run(page, loopx, folder):
    for step in steps(page):
        if step["directive"] == "file":
            path = folder / step["argument"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step["code"], encoding="utf-8")
            continue
        code = step["setup"] or step["code"]
        argv = [sys.executable, "-c"] if step["language"] == "python" else ["sh", "-ec"]
        place = {"cwd": folder, "env": loopx.environment, "stdin": subprocess.DEVNULL}
        result = subprocess.run([*argv, code], capture_output=True, text=True, timeout=120, **place)
        assert result.returncode == 0, f"{code}\n{result.stdout}{result.stderr}"


def test_quoted_source_is_current():
    blocks = [step for page in PAGES for step in _STEP.finditer(page.read_text(encoding="utf-8"))]
    quotes = [step for step in blocks if step["directive"] == "from"]
    assert quotes
    for quote in quotes:
        source = (ROOT / quote["argument"]).read_text(encoding="utf-8")
        for part in re.split(r"(?m)^ *\.\.\.\n", quote["code"]):
            assert part in source, quote["argument"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    stored = command_reference.PAGE.read_text(encoding="utf-8")
    assert stored == command_reference.render(), "run `make docs`"
