"""The commits that the queue makes: one for each todo, and merges of the owner's commits."""

import re
import textwrap
import time
from functools import cached_property

from loopx_kernel.capabilities.changes.accounts import account
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.markup import without_bold
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import Repository

_SUBJECT_BYTES = 72
_BODY_BYTES = 2_000
# An agent's "fixes #3" means todo 3, but once pushed it would close the repository's issue 3.
_CLOSING = re.compile(
    r"\b((?:clos|fix|resolv|implement)(?:e|es|ed|s|ing)?:?\s+(?:issues?\s+)?)(#\d+)", re.IGNORECASE
)


class Commits:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._trees: dict[str, str] = {}

    @cached_property
    def _identity(self) -> str:
        """The owner's git identity, or a stand-in if git has none."""
        exit_code, output, _ = self.repository.attempt("var", "GIT_AUTHOR_IDENT")
        name = output.decode(errors="replace").rpartition("> ")[0]
        return "LoopX <loopx@localhost>" if exit_code else f"{name}>"

    def write(self, tree: str, parents: list[str], message: str) -> str:
        objects = Objects(self.repository, tree)
        author = f"{self._identity} {int(time.time())} {time.strftime('%z')}"
        commit = objects.commit(tree, *parents, author=author, message=message)
        objects.publish(commit)
        self._trees[commit] = tree
        return commit

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self.repository.tree_of(commit)
        return self._trees[commit]


def message(read: Reading, change: Change) -> str:
    """The commit message: the todo's title and its agent's report. It may be published."""
    with read.db.reading():
        todo, told = read.todo(change.todo), account(read.db, change.todo, since_landing=True)
    title = " ".join(without_bold(todo.title).split())
    revision = f" (revision {len(told.commits) + 1})" if told.commits else ""
    short = summary(title, _SUBJECT_BYTES - len(revision))
    subject = short + revision
    parts = [subject, *([title] if short != title else [])]
    for label, said in told.reports:
        text = said.text.strip()
        for folder in filter(None, (said.workdir, change.workdir, read.project.root)):
            text = text.replace(f"{folder}/", "")
        text = clip(_CLOSING.sub(r"\1(\2)", text), _BODY_BYTES)
        parts.append(text if label == "Done" else f"{label}: {text}")
    lines = "\n\n".join(parts[1:]).splitlines()
    body = "\n".join(textwrap.fill(line, 72, break_long_words=False) for line in lines)
    trailers = f"LoopX-Todo: {todo.goal_id}/{todo.id}\nLoopX-Agent: {change.author or 'owner'}"
    whole = "\n\n".join(filter(None, [subject, body, trailers]))
    return "".join(c for c in whole if c.isprintable() or c == "\n") + "\n"
