"""The owner goes on working in a checkout while the product looks at it."""

from loopx_kernel.system import snapshots
from loopx_kernel.system.repository import Repository
from tests.support.git_repository import commit, git


def test_a_file_that_is_deleted_in_the_middle_of_a_look_counts_as_deleted(folder):
    for name in ("kept", "gone"):
        (folder / name).write_text("first\n")
    commit(folder, "Begin")
    (folder / "gone").write_text("edited\n")

    def status_and_then_delete(repository):
        lines = snapshots.status(repository)
        (folder / "gone").unlink()
        return lines

    repository = Repository.at(str(folder))._replace(store=str(folder / ".git/objects"))
    snapshot = snapshots.from_status(status_and_then_delete, repository, None, frozenset())

    assert git(folder, "ls-tree", "--name-only", snapshot.tree, "kept", "gone") == "kept"
