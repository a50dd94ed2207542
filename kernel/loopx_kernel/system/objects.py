"""Builds git's trees and commits with no index, at a cost that depends only on the change."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from loopx_kernel.system.repository import GitFailed, Ready, Repository

Entry = tuple[str, str]
"""A file's mode and the id of its content."""
FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"
READER = ("cat-file", "--batch")
"""The git command to start as a `reader`."""
_COPIED_BYTES = 2**20
_EMPTY_TREES = {
    20: "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    32: "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}


class Objects:
    """Writes objects to the repository's `store`. `like` is any id, whose length gives the hash."""

    def __init__(self, repository: Repository, like: str) -> None:
        assert repository.store
        self._repository, self._store, self._id_bytes = repository, repository.store, len(like) // 2

    def hasher(self) -> Callable[[bytes], str]:
        """The first call loads OpenSSL, which takes longer than git does to start."""
        import hashlib

        algorithm = hashlib.sha1 if self._id_bytes == 20 else hashlib.sha256
        return lambda whole: algorithm(whole).hexdigest()

    def write(self, kind: str, body: bytes) -> str:
        import zlib

        whole = b"%s %d\0%s" % (kind.encode(), len(body), body)
        is_empty_tree = kind == "tree" and not body
        name = _EMPTY_TREES[self._id_bytes] if is_empty_tree else self.hasher()(whole)
        _put(self._store, name, zlib.compress(whole, 1))
        return name

    def commit(self, tree: str, *parents: str, author: str = "", message: str = "") -> str:
        """Write a commit.

        With no `author` it is a placeholder, for git commands that take no tree.
        """
        who = author or "LoopX <loopx@localhost> 0 +0000"
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {who}", f"committer {who}", "", message]
        return self.write("commit", "\n".join(lines).encode(errors="replace"))

    def read(self, names: list[str]) -> list[tuple[str, bytes] | None]:
        """The kind and content of each, or None if git has no such object."""
        return [found and found[1:] for found in _look_up(self._repository, names, None)]

    def copy_from_repository(self, names: list[str]) -> None:
        """Copy objects into the store, so that they outlast their branch.

        Large files are left to git.
        """
        asked = "".join(f"{name}\n" for name in names).encode()
        sizes = self._repository.git("cat-file", "--batch-check=%(objectsize)", stdin=asked).split()
        small = [n for n, size in zip(names, sizes, strict=True) if int(size) <= _COPIED_BYTES]
        for found in filter(None, self.read(small)):
            self.write(*found)

    def tree_with(
        self, base: str | None, entries: Mapping[str, Entry | None], reader: Ready | None = None
    ) -> str:
        """The tree of `base`, with these paths set or removed."""
        folders: dict[str, dict[str, Entry]] = {"": {}}
        for path in entries:
            while (path := path.rpartition("/")[0]) not in folders:
                folders[path] = {}
        if base:
            found = _look_up(self._repository, [f"{base}:{each}" for each in folders], reader)
            if found[0] is None:
                raise GitFailed("cat-file", f"{base} is missing")
            if not entries:
                return found[0][0]
            for folder, was in zip(folders, found, strict=True):
                if was and was[1] == "tree":
                    folders[folder] = dict(self._entries(was[2]))
        for path, entry in entries.items():
            folder, _, name = path.rpartition("/")
            folders[folder].pop(name, None)
            if entry:
                folders[folder][name] = entry
        for path in sorted(folders, key=len, reverse=True)[:-1]:
            parent, _, name = path.rpartition("/")
            if folders[path]:
                folders[parent][name] = (FOLDER, self._tree(folders[path]))
            elif folders[parent].get(name, ("",))[0] == FOLDER:
                del folders[parent][name]
        return self._tree(folders[""])

    def _tree(self, entries: Mapping[str, Entry]) -> str:
        # Git sorts by bytes, and a folder as if its name ended in a slash.
        names = os.fsencode("\0".join(entries)).split(b"\0")
        rows = sorted(
            (name + b"/" if mode == FOLDER else name, mode.encode(), name, bytes.fromhex(content))
            for name, (mode, content) in zip(names, entries.values(), strict=False)
        )
        return self.write("tree", b"".join(b"%s %s\0%s" % row[1:] for row in rows))

    def _entries(self, tree: bytes) -> Iterator[tuple[str, Entry]]:
        at = 0
        while at < len(tree):
            end = tree.index(b"\0", at)
            mode, _, name = os.fsdecode(tree[at:end]).partition(" ")
            at = end + 1 + self._id_bytes
            yield name, (mode.lstrip("0"), tree[end + 1 : at].hex())

    def stored_under(self, roots: Iterable[str]) -> list[str]:
        """The stored objects that these roots lead to, each after those that it refers to."""
        order: dict[str, None] = {}
        seen: set[str] = set()
        pending = [(root, False) for root in roots]
        while pending:
            name, is_ready = pending.pop()
            if is_ready:
                order[name] = None
            elif name not in seen and os.path.exists(_path(self._store, name)):
                seen.add(name)
                pending += [(name, True), *((part, False) for part in self._parts(name))]
        return list(order)

    def _parts(self, name: str) -> list[str]:
        import zlib

        with suppress(FileNotFoundError), open(_path(self._store, name), "rb") as file:
            start, unpack = file.read(512), zlib.decompressobj()
            if (whole := unpack.decompress(start)).startswith(b"blob"):
                return []
            kind, _, body = (whole + unpack.decompress(file.read())).partition(b"\0")
            if kind.startswith(b"tree"):
                return [part for _, (mode, part) in self._entries(body) if mode != SUBMODULE]
            heads = (line.split() for line in body.partition(b"\n\n")[0].splitlines())
            return [words[1].decode() for words in heads if words[0] in (b"tree", b"parent")]
        return []

    def publish(self, root: str) -> None:
        """Move this object, and all that it refers to, from the store into the
        repository itself.
        """
        for name in self.stored_under([root]):
            with suppress(FileNotFoundError):  # Someone else has just moved it.
                with open(_path(self._store, name), "rb") as file:
                    _put(f"{self._repository.common}/objects", name, file.read())
                os.unlink(_path(self._store, name))


def empty_tree(repository: Repository, reader: Ready) -> str:
    """The empty tree's id. Git always has it, so it shows the hash even before the first commit."""
    return next(filter(None, _look_up(repository, [*_EMPTY_TREES.values()], reader)))[0]


def _look_up(
    repository: Repository, names: list[str], reader: Ready | None
) -> list[tuple[str, str, bytes] | None]:
    """The id, kind and content of each."""
    # Only a newer git takes `-z`, and only a name with a line break needs it.
    end, flags = ("\0", ["-z"]) if any("\n" in name for name in names) else ("\n", [])
    asked, at = os.fsencode("".join(name + end for name in names)), 0
    answer = reader(asked) if reader and not flags else repository.git(*READER, *flags, stdin=asked)
    found: list[tuple[str, str, bytes] | None] = []
    for name in names:
        if answer.startswith(missing := os.fsencode(f"{name} missing\n"), at):
            found.append(None)
            at += len(missing)
            continue
        start = answer.index(b"\n", at) + 1
        its_id, kind, size = answer[at:start].decode().split()
        found.append((its_id, kind, answer[start : start + int(size)]))
        at = start + int(size) + 1
    return found


def _path(store: str, name: str) -> str:
    return f"{store}/{name[:2]}/{name[2:]}"


def _put(store: str, name: str, packed: bytes) -> None:
    path = _path(store, name)
    with suppress(OSError):
        os.utime(path)  # It exists already. Touching it keeps a sweep from removing it.
        return
    # As open as the folder above it: private in our store, and shared in a shared repository.
    mode = os.stat(store).st_mode
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(path))
        os.chmod(os.path.dirname(path), mode)
    draft = f"{os.path.dirname(path)}/tmp_obj_{os.urandom(6).hex()}"
    with open(draft, "xb") as file:
        file.write(packed)
    if sys.platform != "win32":  # There a read-only file could not be deleted.
        os.chmod(draft, mode & 0o444)
    os.replace(draft, path)
