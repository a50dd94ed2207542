"""Removed tests, skipped tests and changed test settings, read from a patch.

It reads lines and runs nothing, so a finding is a reason to look, and never a verdict.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.weakening import patterns
from loopx_kernel.capabilities.weakening.paths import (
    MIXED_FILE,
    SETTINGS_FILE,
    TEST_FILE,
    holds_tests,
    matters,
)
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import plural, summary

_LINE_CHARACTERS = 400
_NAMES_SHOWN = 4
_MOST_WARNINGS = 10
_START = "diff --git "
_HUNK = re.compile(r"^@@ [^@\n]*@@.*\n", re.MULTILINE)

Kind = Literal["removed", "skipped", "settings"]


class Finding(NamedTuple):
    path: str
    kind: Kind
    detail: str

    def __str__(self) -> str:
        return f"{summary(self.path, 120)}: {self.detail}"


class FilePatch:
    """One file's part of a patch in git's format."""

    def __init__(self, text: str) -> None:
        self.text, header = text, _HUNK.split(text, 1)[0]
        # Unless the file was renamed, the first line has the same path twice.
        names = header.partition("\n")[0].removeprefix(_START)
        renamed = dict(re.findall(r"^rename (from|to) (.*)", header, re.MULTILINE))
        self.old_path = self.path = _unquoted(names[: len(names) // 2])[2:]
        if renamed:
            self.old_path, self.path = _unquoted(renamed["from"]), _unquoted(renamed["to"])
        self.is_deleted = "\ndeleted file mode" in header
        self.added, self.removed = (text.count(f"\n{sign}", len(header)) for sign in "+-")

    @cached_property
    def hunks(self) -> list[list[str]]:
        text = self.text.replace("\ufeff", "").replace("\r\n", "\n")
        return [
            [line[:_LINE_CHARACTERS] for line in hunk.split("\n")] for hunk in _HUNK.split(text)[1:]
        ]

    def side(self, sign: str) -> str:
        """The changed parts with their context, as they were (-) or as they are (+)."""
        return "\n".join(
            line[1:] for hunk in self.hunks for line in hunk if line[:1] in (sign, " ")
        )


def files_in(patch: str) -> list[FilePatch]:
    return list(map(FilePatch, re.split(f"^(?={_START})", patch, flags=re.MULTILINE)[1:]))


def as_warnings(findings: Sequence[Finding]) -> list[str]:
    more = len(findings) - _MOST_WARNINGS
    return [*map(str, findings[:_MOST_WARNINGS]), *([f"and {more:,} more"] if more > 0 else [])]


def weakenings(patch: str) -> list[Finding]:
    """The ways in which a git patch weakens the tests. A test that only moved does not count."""
    files = [
        file
        for file in files_in(mask_output(patch))
        if matters(file.old_path) or matters(file.path)
    ]
    tests = [(_tests(f.old_path, f.side("-")), _tests(f.path, f.side("+"))) for f in files]
    moved_in = Counter(name for was, now in tests for name in (now - was).elements())
    found: list[Finding] = []
    for file, (was, now) in zip(files, tests, strict=True):
        moved = (was - now) & moved_in
        moved_in -= moved
        found += _in_tests(file, list(was - now - moved), has_moved=bool(moved))
        found += _in_settings(file)
    return found


def _tests(path: str, text: str) -> Counter[str]:
    found = patterns.TEST.finditer(text) if holds_tests(path) else ()
    return Counter(test[test.lastindex or 0] for test in found)


def _in_tests(file: FilePatch, gone: list[str], *, has_moved: bool) -> Iterator[Finding]:
    if not (holds_tests(file.old_path) or holds_tests(file.path)):
        return
    is_test_file = bool(TEST_FILE.search(file.old_path))
    was, now = file.side("-"), file.side("+")
    if patterns.FOUND_BY_NAME.search(file.old_path) and not patterns.FOUND_BY_NAME.search(
        file.path
    ):
        detail = f"renamed from {summary(file.old_path, 120)}, so its tests may no longer run"
        yield Finding(file.path, "removed", detail)
    elif gone:
        names = ", ".join(summary(name, 60) for name in gone[:_NAMES_SHOWN])
        verb = "deleted, with" if file.is_deleted else "removed or renamed"
        more = ", …" if gone[_NAMES_SHOWN:] else ""
        yield Finding(file.path, "removed", f"{verb} {_counted(gone, was)}: {names}{more}")
    elif is_test_file and not has_moved:
        fewer = len(patterns.ASSERTION.findall(was)) - len(patterns.ASSERTION.findall(now))
        if file.is_deleted:
            yield Finding(file.path, "removed", "deleted from the tests")
        elif not TEST_FILE.search(file.path):
            yield Finding(
                file.path, "removed", f"moved out of the tests, from {summary(file.old_path, 120)}"
            )
        elif fewer > 0:
            yield Finding(file.path, "removed", f"has {plural(fewer, 'assertion')} fewer")
    if skips := list(_skips(now) - _skips(was)):
        more = f" (and {len(skips) - 1} more)" if skips[1:] else ""
        yield Finding(
            file.path, "skipped", f"skips or disables tests: {summary(skips[0], 100)}{more}"
        )


def _counted(names: list[str], text: str) -> str:
    classes = len(set(patterns.TEST_CLASS.findall(text)).intersection(names))
    parts = [plural(len(names) - classes, "test")] if len(names) > classes else []
    parts += [plural(classes, "test class", "es")] if classes else []
    return " and ".join(parts)


def _skips(text: str) -> Counter[str]:
    """The lines that skip a test."""
    return Counter(
        text[text.rfind("\n", 0, skip.start()) + 1 : skip.end()].strip()
        + text[skip.end() : skip.end() + 100].partition("\n")[0].rstrip()
        for skip in patterns.SKIP.finditer(text)
    )


def _in_settings(file: FilePatch) -> Iterator[Finding]:
    paths = (file.old_path, file.path)
    if any(map(SETTINGS_FILE.search, paths)):
        changed = [line for hunk in file.hunks for line in hunk if line[:1] in ("+", "-")]
    elif any(map(MIXED_FILE.search, paths)):
        changed = [line for hunk in file.hunks for line in _settings_in(hunk)]
    else:
        return
    # A line that only gained a comma, or moved, has not changed.
    was, now = ([line[1:].strip(" \t,") for line in changed if line[0] == sign] for sign in "-+")
    added, removed = (
        [line for line in a if line and line[0] != "#"]
        for a in (Counter(now) - Counter(was), Counter(was) - Counter(now))
    )
    if file.old_path != file.path:
        yield Finding(
            file.path, "settings", f"test settings moved from {summary(file.old_path, 120)}"
        )
    elif added or removed:
        example = (
            f"now {summary(' '.join(added), 120)}"
            if added
            else f"no longer {summary(' '.join(removed), 120)}"
        )
        yield Finding(file.path, "settings", f"test settings changed: {example}")


def _settings_in(hunk: list[str]) -> Iterator[str]:
    """The changed lines that are test settings. A section is a TOML table or an indented block."""
    depth: int | None = None
    for line in hunk:
        text = line[1:]
        indent = len(text) - len(text.lstrip())
        if patterns.TEST_SECTION.search(text):
            depth = -1 if text.startswith("[") else indent
        elif depth is not None and text.strip() and (text.startswith("[") or indent <= depth):
            depth = None
        if line[:1] in ("+", "-") and (depth is not None or patterns.SETTING.search(text)):
            yield line


def _unquoted(path: str) -> str:
    if not path.startswith('"'):
        return path
    return codecs.escape_decode(path[1:-1].encode(errors="replace"))[0].decode(errors="replace")
