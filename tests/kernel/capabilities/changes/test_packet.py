"""The review packet of a goal whose work lands on a branch."""

from tests.support.changes import land
from tests.support.git_repository import git


def test_it_names_each_commit_and_leaves_out_the_reviews_and_their_comments(
    owner, folder, finish, bench
):
    owner.goals.configure(branch="loopx/ledger", check_command="true", review=True)
    parent = owner.todos.add("Export")
    owner.reviews.accept(finish("Encode", {"encoder.py": "1\n2\n"}, parent=parent))
    land(owner, bench)
    owner.reviews.send_back(finish("Stream", {"stream.py": "1\n"}), "Rename it")
    finish("Document", {"README": "1\n"})
    commit = git(folder, "rev-parse", "--short=10", "loopx/ledger")

    markdown = owner.reports.review_packet().markdown

    assert markdown.partition("### What changed\n\n")[2].partition("\n\n---")[0] == (
        f"""\
1 todo was completed. 1 commit landed on `loopx/ledger`, +2 −0.

#### Export

- **Encode** ({commit}; 1 file, +2 −0)
  - Done: Did Encode.

### How it was checked

- `true` passed for the todo above.
- For the todo above, the check passed on the merged branch before it moved.
- The owner reviewed and accepted the todo above.

### Not done yet

- Stream
- Document (finished, and waiting to be accepted or to land)"""
    )
