"""Drafts release notes from the commits and completed todos since the last tag."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.files import ask_git, head

MAX_ENTRIES = 150
_ENTRY_CHARACTERS = 160

_CONVENTIONAL = re.compile(r"(?P<type>[a-z]+)(?:\((?P<scope>[^)]*)\))?(?P<breaking>!?): +", re.I)
_HEADINGS = {
    "Breaking": "",
    "Added": "feat feature add adds added introduce support allow",
    "Changed": "perf",
    "Fixed": "fix fixes fixed bugfix hotfix correct repair mend resolve",
    "Removed": "remove removes removed drop delete",
    "Internal": "build chore ci docs refactor style test tests",
}
_HEADING_OF = {word: heading for heading, words in _HEADINGS.items() for word in words.split()}


class Release(NamedTuple):
    tag: str
    at: int
    """In seconds since the epoch."""


class Commit(NamedTuple):
    hash: str
    subject: str
    is_breaking: bool


def last_release(workdir: str) -> Release | None:
    """The nearest tag behind HEAD."""
    head(workdir)
    tag = ask_git(workdir, "describe", "--tags", "--abbrev=0")
    if not tag:
        return None
    made = ask_git(workdir, "for-each-ref", "--format=%(creatordate:unix)", f"refs/tags/{tag}")
    return Release(tag, int(made.split()[0]) if made else 0)


def commits_since(workdir: str, release: Release | None, most: int) -> tuple[list[Commit], int]:
    """The newest commits that are not merges, and how many there are in all."""
    span = ("--no-merges", f"refs/tags/{release.tag}..HEAD" if release else "HEAD", "--")
    log = ask_git(workdir, "log", "-z", f"--max-count={most}", "--format=%h %s%n%b", *span)
    commits = []
    for entry in filter(None, log.split("\0")):
        first_line, _, body = entry.partition("\n")
        short_hash, _, subject = first_line.partition(" ")
        commits.append(Commit(short_hash, subject, "BREAKING CHANGE:" in body))
    if len(commits) < most:
        return commits, len(commits)
    return commits, int(ask_git(workdir, "rev-list", "--count", *span) or most)


def draft_notes(
    commits: Sequence[Commit], commit_count: int, todos: Sequence[tuple[str, str]]
) -> str:
    """Draft notes in Markdown.

    `todos` are (id, text), and `commit_count` includes unlisted commits.
    """
    sections: dict[str, list[str]] = {heading: [] for heading in _HEADINGS}
    for commit in commits:
        heading, text = _classified(commit)
        sections[heading].append(_entry(text, commit.hash))
    if commit_count > len(commits):
        sections["Not shown"] = [f"- {commit_count - len(commits):,} older commits: see git log"]
    sections["Completed todos"] = [_entry(text, todo_id) for todo_id, text in todos[:MAX_ENTRIES]]
    if len(todos) > MAX_ENTRIES:
        sections["Completed todos"].append("- and older ones: see the board")
    return "\n\n".join(
        "\n".join([f"### {heading}", *entries]) for heading, entries in sections.items() if entries
    )


def _classified(commit: Commit) -> tuple[str, str]:
    """The commit's heading and text, by its Conventional Commits type or else its first word."""
    text, is_breaking = commit.subject, commit.is_breaking
    heading = _HEADING_OF.get(text.partition(" ")[0].lower(), "Changed")
    if (prefix := _CONVENTIONAL.match(text)) and prefix["type"].lower() in _HEADING_OF:
        heading = _HEADING_OF[prefix["type"].lower()]
        is_breaking = is_breaking or bool(prefix["breaking"])
        text = (f"{prefix['scope']}: " if prefix["scope"] else "") + text[prefix.end() :]
    elif heading == "Internal":
        # A subject such as "Build the index lazily" is not internal work.
        heading = "Changed"
    return "Breaking" if is_breaking else heading, text


def _entry(text: str, reference: str) -> str:
    line = " ".join(text.split())
    if len(line) > _ENTRY_CHARACTERS:
        line = f"{line[: _ENTRY_CHARACTERS - 1]}…"
    return f"- {line} ({reference})"
