"""What differs in a worktree from its commit. One `git status` tells, however large the tree."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from loopx_kernel.system import snapshots
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import Repository, names_in
from loopx_kernel.system.snapshots import STATUS, Horizon, Snapshot, is_among, path_in, status
from loopx_kernel.system.survey import Stamps, Survey, can_count, files_in, is_left_out, stamps_of
from loopx_tui.runner.unwatched import IGNORE_FILE, RuleSources
from loopx_tui.runner.worktrees.worktree import Worktree

_DELETED = (0, 0, 0, 0, 0)


class Differences(Survey):
    """A survey of only the files that differ, and of those that are `always` followed."""

    def __init__(self, tree: Worktree, always: Collection[str]) -> None:
        super().__init__(tree.folder)
        self._tree, self._always = tree, always
        self._is_clean = False
        self._lines: list[str] = []
        self._taken: dict[tuple[object, ...], Snapshot] = {}
        self.ignored: set[str] = set()
        """Relative to the repository's top, as are the strays. A folder ends in a slash."""
        self.strays: set[str] = set()
        """What differs and cannot land: outside the project's folder, or inside a submodule."""

    def start(self, *, is_known: bool) -> None:
        """Note that the worktree is clean.

        If `is_known`, so are its ignored files, and git is not asked.
        """
        self._is_clean, self._lines = is_known, []
        self.expire()

    @contextmanager
    def shared(self) -> Iterator[None]:
        self._taken = {}
        with super().shared(), snapshots.taken_by(self._tree.own, self._snapshot):
            yield

    def _snapshot(
        self, repository: Repository, horizon: Horizon | None, made: frozenset[str]
    ) -> Snapshot:
        """The snapshot that the critic was shown serves the completion too, if no file changed."""
        terms = (self.fingerprint(), *self._lines, repository, horizon, made)
        if horizon is None or terms not in self._taken:
            self._taken[terms] = snapshots.from_status(self._status, repository, horizon, made)
        return self._taken[terms]

    def _status(self, repository: Repository) -> list[str]:
        self.stamps()
        within = (
            it for it in self._lines if it[0] == "#" or path_in(it).startswith(repository.prefix)
        )
        return list(within) or status(repository)

    def fingerprint(self, *, remember: bool = False) -> str:
        whole = f"{self._tree.record.commit} {super().fingerprint()}"
        return hashlib.sha256(whole.encode()).hexdigest()[:32]

    def _look(self) -> Stamps:
        tracked, others = ([], []) if self._is_clean else self._ask_git()
        self._is_clean, prefix = False, self._tree.owners.prefix
        self.strays |= {path for path in (*tracked, *others) if not path.startswith(prefix)}
        tracked, others = (
            [path.removeprefix(prefix).rstrip("/") for path in paths if path.startswith(prefix)]
            for paths in (tracked, others)
        )
        found: Stamps = stamps_of(self.workdir, {*tracked, *others, *self._always})
        return dict.fromkeys(tracked, _DELETED) | found

    def _ask_git(self) -> tuple[list[str], list[str]]:
        self._tree.mend()
        self._tree.settle_index()
        lines, apart = (
            names_in(self._tree.git(*STATUS, "--ignored=matching")),
            set(self._tree.apart),
        )
        self._lines = lines
        rows = [line.split(" ", 8) for line in lines if line[0] == "1"]
        self.strays = {row[8] for row in rows if row[2][0] == "S"}
        self.ignored = {line[2:] for line in lines if line[0] == "!"}
        others = (line[2:] for line in lines if line[0] == "?")
        return (
            [row[8] for row in rows if row[2][0] != "S"],
            [path for path in others if can_count(path) and not is_among(path, apart)],
        )

    def hidden_by_new_rules(self, changed: Iterable[str], ignored_before: set[str]) -> list[str]:
        """New files that git ignores only because the ignore rules have changed since
        the commit.
        """
        own, new = self._tree.own, self.ignored - ignored_before
        if not any(os.path.basename(name) == IGNORE_FILE for name in (*changed, *new)):
            return []
        paths = [path for path in new if not path.endswith("/")]
        for folder in new.difference(paths):
            if not is_left_out(f"{own.top}/{folder[:-1]}"):
                paths += [folder + name for name in files_in(f"{own.top}/{folder}")]
        paths = [p for p in paths if can_count(p) and not _is_in_a_cache(own.top, p)]
        apart = set(self._tree.apart)
        paths = [p for p in paths if p.startswith(own.prefix) and not is_among(p, apart)]
        above = {path[: at + 1] for path in paths for at, each in enumerate(path) if each == "/"}
        names, commit = [folder + IGNORE_FILE for folder in ("", *above)], self._tree.record.commit
        found = Objects(own._replace(store=own.common), commit).read(
            [f"{commit}:{name}" for name in names]
        )
        files = {name: os.fsdecode(it[1]) for name, it in zip(names, found, strict=True) if it}
        rules = RuleSources(own.top).read(())._replace(files=files)
        return [path.removeprefix(own.prefix) for path in rules.not_ignoring(paths, own.git_folder)]


def _is_in_a_cache(top: str, path: str) -> bool:
    return any(is_left_out(f"{top}/{path[:at]}") for at, each in enumerate(path) if each == "/")
