"""A digest of what a working tree holds, so that proof can name the code that it judged."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator

from loopx_kernel.capabilities import known_digests
from loopx_kernel.capabilities.git import git
from loopx_kernel.capabilities.known_digests import Digests

_NEVER_COUNTED = frozenset({".loopx", ".git"})
_FINE_TICK_NS = 20 * 10**6
_COARSE_TICK_NS = 2 * 10**9


def fingerprint(workdir: str, *, remember: bool = False) -> str:
    """Changes with any file's name, content or executable bit; not with staging or committing.

    Only the files touched since a call that was told to `remember` are read.
    """
    known = known_digests.load(workdir)
    found: Digests = {}
    digest = _tree_digest(workdir, known, found)
    if remember and found != known:
        known_digests.save(workdir, found)
    return digest


def counted_paths(workdir: str) -> list[str]:
    """Sorted and relative. A tracked file is named even if deleted; a nested repository once."""
    paths = _listed_by_git(workdir) or _walk(workdir)
    return sorted(path for path in paths if _NEVER_COUNTED.isdisjoint(path.split("/")))


def stamp(status: os.stat_result) -> str | None:
    """Changes whenever the file does: unlike its mtime, its ctime cannot be set back.

    None while the file could change again, unseen, within one tick of its file system's clock.
    """
    changed, modified = status.st_ctime_ns, status.st_mtime_ns
    if abs(time.time_ns() - changed) <= (_FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
        return None
    return f"{status.st_ino} {status.st_size} {modified} {changed}"


def file_digest(path: str, status: os.stat_result) -> str:
    """Of a regular file. Raises OSError if it cannot be read."""
    with open(path, "rb", buffering=0) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    return f"executable {content}" if status.st_mode & stat.S_IXUSR else content


def _tree_digest(folder: str, known: Digests, found: Digests) -> str:
    # Git's own hashes are no shortcut: they pass through filters, which are programs, and they
    # miss a file that is marked as unchanged.
    entries = (
        f"{name}\0{content}\0"
        for name in counted_paths(folder)
        if (content := _entry_digest(f"{folder}/{name}", known, found))
    )
    return hashlib.sha256(os.fsencode("".join(entries))).hexdigest()[:32]


def _entry_digest(path: str, known: Digests, found: Digests) -> str | None:
    """Of one file, link or nested repository. None where there is no content."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISREG(status.st_mode):
        key = (settled := stamp(status)) and f"{settled} {path}"
        try:
            digest = (key and known.get(key)) or file_digest(path, status)
        except OSError:
            return f"unreadable {status.st_size} {status.st_mtime_ns}"
        if key:
            found[key] = digest
        return digest
    if stat.S_ISLNK(status.st_mode):
        return f"link {os.readlink(path)}"
    if os.path.exists(f"{path}/.git"):
        return f"repository {_tree_digest(path, known, found)}"
    return None


def _listed_by_git(workdir: str) -> set[str]:
    """Empty outside git, and in a folder that an enclosing repository ignores."""
    try:
        listed = git(workdir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except OSError:
        return set()
    if listed.exit_code != 0:
        return set()
    return {path.rstrip("/") for path in os.fsdecode(listed.output).split("\0")} - {"", "."}


def _walk(workdir: str) -> Iterator[str]:
    for folder, subfolders, files in os.walk(workdir):
        inside = os.path.relpath(folder, workdir)
        prefix = "" if inside == "." else f"{inside}/"
        subfolders[:] = [name for name in subfolders if not _is_left_out(folder, name)]
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        yield from (prefix + name for name in (*files, *links))


def _is_left_out(folder: str, name: str) -> bool:
    # With no ignore file to go by, merely running the tests must not make their proof stale.
    return (
        name in _NEVER_COUNTED
        or name == "__pycache__"
        or os.path.exists(os.path.join(folder, name, "CACHEDIR.TAG"))
    )
