"""The manual's examples run, its links lead somewhere, and its command reference is current.

Each page's `sh`, `python` and `console` blocks run in order in one fresh repository. In a `console`
block each command follows `$ `, and must print the lines under it. An `output` block is what the
block before it must print. In both, `...` stands for any text.

A comment just above a block changes that: `not run: why` skips it, `file: PATH` saves it, and
`from: PATH` says that it quotes that source file. A comment `setup: COMMAND` is run though it is
not shown.
"""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import command_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_STEP = re.compile(
    r"^<!-- setup: (?P<setup>.*?) -->$"
    r"|^(?:<!-- (?P<directive>not run|file|from): (?P<argument>[^\n]*) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.M | re.S,
)
_CHECKED = ("sh", "python", "console", "output")
_COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.M)


def steps(page):
    return [
        step
        for step in _STEP.finditer(page.read_text(encoding="utf-8"))
        if step["directive"] not in ("not run", "from")
        and (step["setup"] or step["directive"] or step["language"] in _CHECKED)
    ]


def assert_prints(shown, printed, code):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    shown = re.sub(r"(?m)^ *\.\.\.$\s*", "...", shown)  # A line of dots may stand for no lines.
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"{code}\n{printed}"


@pytest.mark.parametrize("page", [p for p in PAGES if steps(p)], ids=lambda page: page.name)
def test_the_examples_run(page, loopx, folder):
    def run(code, language="sh"):
        argv = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        place = {"cwd": folder, "env": loopx.environment, "stdin": subprocess.DEVNULL}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run([*argv, code], timeout=120, **place, **streams)

    for step in steps(page):
        if step["directive"] == "file":
            path = folder / step["argument"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step["code"], encoding="utf-8")
        elif step["language"] == "console":
            for command, shown in _COMMAND.findall(step["code"]):
                result = run(command)
                assert_prints(shown, result.stdout, command)
                # A command may fail only where the page shows what it then says.
                assert result.returncode == 0 or shown.strip(".\n"), f"{command}\n{result.stdout}"
        elif step["language"] == "output":
            assert_prints(step["code"], result.stdout, result.args[-1])
        else:
            result = run(step["setup"] or step["code"], step["language"])
            assert result.returncode == 0, f"{result.args[-1]}\n{result.stdout}"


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
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in readme] == []


def test_the_command_reference_is_current():
    stored = command_reference.PAGE.read_text(encoding="utf-8")
    assert stored == command_reference.render(), "run `make docs`"
