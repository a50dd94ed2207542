import re

import pytest

from loopx_kernel.capabilities.lanes.changelog import commits_since, draft_notes, last_release
from tests.support.git_repository import commit, git, init


def notes(folder, most=100, todos=()):
    release = last_release(str(folder))
    commits, count = commits_since(str(folder), release, most)
    return re.sub(r" \([0-9a-f]{7,}\)", "", draft_notes(commits, count, todos))


def test_notes_cover_what_came_after_the_last_tag_under_headings(tmp_path):
    commit(init(tmp_path), "Add the ledger")
    git(tmp_path, "tag", "-a", "v1.0", "-m", "First")
    for message in (
        "feat(csv): export rows",
        "Fix quoting",
        "Build the index lazily",
        "chore: bump ruff",
        "feat!: need Python 3.11",
        "Rename the flag\n\nBREAKING CHANGE: it is --out now",
    ):
        commit(tmp_path, message)

    assert notes(tmp_path, todos=[("todo_004", "Stream\nrows")]).split("\n\n") == [
        "### Breaking\n- Rename the flag\n- need Python 3.11",
        "### Added\n- csv: export rows",
        "### Changed\n- Build the index lazily",
        "### Fixed\n- Fix quoting",
        "### Internal\n- bump ruff",
        "### Completed todos\n- Stream rows (todo_004)",
    ]


def test_with_no_tag_the_whole_history_counts_and_what_is_left_out_is_said(tmp_path):
    init(tmp_path)
    for number in range(3):
        commit(tmp_path, f"Fix {number}")
    assert notes(tmp_path, most=1) == (
        "### Fixed\n- Fix 2\n\n### Not shown\n- 2 older commits: see git log"
    )


def test_a_folder_with_no_commit_says_so(tmp_path):
    with pytest.raises(ValueError, match="needs a git repository with a commit"):
        notes(init(tmp_path))
