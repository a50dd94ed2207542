"""Merging and comparing trees, with no checkout."""

from collections.abc import Collection, Sequence

from loopx_kernel.model.record import Record
from loopx_kernel.system.location import relative
from loopx_kernel.system.objects import SUBMODULE, Entry, Objects
from loopx_kernel.system.repository import GitFailed, Repository, names_in

_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "M": "modified", "T": "modified"}
# Neither the owner's settings nor a file's attributes may bring in another program.
_COMPARING = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--no-color")


class Merged(Record):
    tree: str
    """Where there are conflicts, its files hold git's markers."""
    conflicts: tuple[str, ...] = ()


def merge(repository: Repository, base: str, ours: str, theirs: str) -> Merged:
    """A three-way merge of trees: `ours`, with what `theirs` changed since `base`."""
    if len({base, ours, theirs}) < 3:
        return Merged(theirs if base == ours else ours)
    # Git finds the base from the history, so make commits that have this one.
    objects = Objects(repository, base)
    root = objects.commit(base)
    return merge_commits(repository, objects.commit(ours, root), objects.commit(theirs, root))


def merge_commits(repository: Repository, ours: str, theirs: str) -> Merged:
    flags = ("--write-tree", "-z", "--name-only", "--no-messages")
    settings = ("core.sharedRepository=0600", "merge.conflictStyle=diff3")
    code, output, errors = repository.attempt("merge-tree", *flags, ours, theirs, settings=settings)
    if code not in (0, 1) or not output:
        raise GitFailed("merge-tree", errors if code != 129 else "it needs git 2.38 or later")
    tree, *conflicts = output.decode(errors="replace").split("\0")[:-1]
    return Merged(tree, tuple(conflicts) or (("(a folder that was moved)",) if code else ()))


class FileChange(Record):
    path: str
    old_path: str
    """The same as `path`, unless the file was renamed."""
    status: str
    """added, deleted, renamed or modified."""
    old_mode: str
    mode: str
    old_blob: str
    blob: str
    """All zeros where there is no file."""
    added: int = 0
    removed: int = 0
    is_binary: bool = False


class Diff:
    """The difference between two trees, read lazily. Paths are from the top of the repository."""

    def __init__(self, repository: Repository, before: str, after: str) -> None:
        self.repository, self.before, self.after = repository, before, after
        self._files: list[FileChange] | None = None
        self._listing: list[FileChange] | None = None

    @property
    def files(self) -> list[FileChange]:
        if self._files is None:
            self._files = self._list("--numstat")
        return self._files

    def listing(self) -> list[FileChange]:
        """Like `files`, but quicker: no file is read, so counts may be 0 and none is
        marked binary.
        """
        if self._listing is None:
            self._listing = self._files or self._list()
        return self._listing

    def paths(self) -> set[str]:
        """Every path that it touches, with both of a rename's."""
        return {path for file in self.listing() for path in (file.path, file.old_path)}

    def _list(self, *flags: str) -> list[FileChange]:
        if self.before == self.after:
            return []
        asked = (*_COMPARING, "-z", "--raw", *flags, self.before, self.after)
        fields, files, counted = iter(names_in(self.repository.git(*asked))), list[FileChange](), 0
        for field in fields:
            if field[0] == ":":
                old_mode, mode, old_blob, blob, kind = field[1:].split()
                old_path = next(fields)
                path, status = next(fields) if kind[0] == "R" else old_path, _STATUSES[kind[0]]
                files.append(FileChange(path, old_path, status, old_mode, mode, old_blob, blob))
                continue
            added, removed, path = field.split("\t", 2)
            if not path:  # A rename's two paths follow.
                next(fields), next(fields)
            counts = (0, 0, True) if added == "-" else (int(added), int(removed), False)
            files[counted] = FileChange._make((*files[counted][:-3], *counts))
            counted += 1
        return files

    def patch(
        self,
        paths: Sequence[str] = (),
        *,
        context: int = 3,
        binary: bool = False,
        flags: Sequence[str] = (),
    ) -> bytes:
        """The patch.

        `paths` must name both sides of a rename. With `binary`, `git apply` can apply it.
        """
        flags = ("-p", f"-U{context}", *flags, *(("--binary", "--full-index") if binary else ()))
        asked = (*_COMPARING, *flags, self.before, self.after, "--", *paths)
        return self.repository.git(*asked, settings=["core.quotePath=false"])

    def without(self, paths: Collection[str]) -> "Diff":
        """This diff with these files left unchanged. Either path of a rename will do."""
        entries: dict[str, Entry | None] = {}
        for file in self.listing():
            if file.path in paths or file.old_path in paths:
                entries.setdefault(file.path, None)
                if file.status != "added":
                    entries[file.old_path] = (file.old_mode, file.old_blob)
        return self.with_entries(entries)

    def with_entries(self, entries: dict[str, Entry | None]) -> "Diff":
        tree = Objects(self.repository, self.after).tree_with(self.after, entries)
        return Diff(self.repository, self.before, tree)

    def objects(self) -> list[str]:
        """The ids of all the trees and files that comparing the two needs."""
        rows = names_in(self.repository.git("diff-tree", "-t", "-z", self.before, self.after))[::2]
        sides = (pair for row in map(str.split, rows) for pair in (row[0:3:2], row[1:4:2]))
        ids = [name for mode, name in sides if name.strip("0") and not mode.endswith(SUBMODULE)]
        return list(dict.fromkeys([self.before, self.after, *ids]))

    def content(self, blob: str) -> bytes:
        return self.repository.git("cat-file", "blob", blob) if blob.strip("0") else b""

    def path_in_project(self, path: str) -> str:
        return relative(path, self.repository.prefix or ".")
