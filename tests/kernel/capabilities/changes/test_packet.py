"""The review packet of a goal whose work lands on a branch."""

from tests.support.changes import land, worktree, write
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


def test_a_titles_bold_marks_are_not_published(owner, folder, finish, bench):
    owner.goals.configure(branch="loopx/ledger")
    finish("**Weeks.** Read _unit_ in `**w**` and src/**", {"weeks.py": "1\n"})
    land(owner, bench)

    subject = git(folder, "log", "-1", "--format=%s", "loopx/ledger")
    assert subject == "Weeks. Read _unit_ in `**w**` and src/**"
    assert "- **Weeks. Read " in owner.reports.review_packet().markdown


def mend(project, name, todo, *reports):
    agent, there = worktree(project, name, "loopx/ledger")
    with agent.project:
        agent.project.as_owner().changes.resume(todo.number)
        for report in reports:
            agent.turns.start(todo)
            write(there, {name: f"{report}\n"})
            agent.turns.finish(report, done=report == reports[-1])


def test_work_that_was_sent_back_is_described_whole(project, owner, folder, finish, bench):
    owner.goals.configure(branch="loopx/ledger")
    todo = owner.reviews.send_back(finish("Encode", {"encoder.py": "1\n"}), "Rename it")
    mend(project, "bob", todo, "Halfway.", "Renamed it.")
    land(owner, bench)

    body = git(folder, "log", "-1", "--format=%b", "loopx/ledger")
    assert body.startswith("Did Encode.\n\nThen: Renamed it.\n\nLoopX-Todo")
    markdown = owner.reports.review_packet().markdown
    assert "  - Done: Did Encode.\n  - Then: Renamed it.\n\n" in markdown


def test_a_todo_that_landed_twice_names_both_commits(project, owner, folder, finish, bench):
    owner.goals.configure(branch="loopx/ledger")
    todo = finish("Encode", {"encoder.py": "1\n2\n"})
    land(owner, bench)
    mend(project, "bob", owner.reviews.send_back(todo, "Rename it"), "Renamed it.")
    land(owner, bench)

    assert git(folder, "log", "-1", "--format=%b", "loopx/ledger").startswith("Renamed it.\n")
    subjects = git(folder, "log", "-2", "--format=%s", "loopx/ledger").splitlines()
    assert subjects == ["Encode (revision 2)", "Encode"]
    first, second = (git(folder, "rev-parse", "--short=10", f"loopx/ledger~{n}") for n in (1, 0))
    markdown = owner.reports.review_packet().markdown
    assert "2 commits landed on `loopx/ledger`." in markdown
    assert f"({first}, {second})\n  - Done: Did Encode.\n  - Then: Renamed it." in markdown
