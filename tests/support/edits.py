"""Changes as agents make them, in a real repository."""

from tests.support import git_repository
from tests.support.changes import write


def committed(folder, files):
    write(folder, files)
    return git_repository.commit(folder, "Begin")


def work(agent, todo, folder, files, *, evidence="It is written."):
    """Claim the todo, edit the files and, unless there is no evidence, complete it."""
    agent.leases.claim(todo.number)
    write(folder, files)
    if evidence:
        agent.completion.complete(todo.number, evidence)


def numbered(count, changed=(), word="changed"):
    return "".join(f"line {n}{f' {word}' * (n in changed)}\n" for n in range(1, count + 1))
