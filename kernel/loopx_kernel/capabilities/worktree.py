"""A digest of what a working tree holds, so that proof can name the code that it judged."""

import hashlib
import os
import stat
from collections.abc import Iterator

from loopx_kernel.capabilities.git import git

_NEVER_COUNTED = frozenset({".loopx", ".git"})


def fingerprint(workdir: str) -> str:
    """Changes with any file's name, content or executable bit; not with staging or committing."""
    digest = hashlib.sha256()
    for path, content in file_digests(workdir):
        digest.update(os.fsencode(f"{path}\0{content}\0"))
    return digest.hexdigest()[:32]


def file_digests(workdir: str) -> Iterator[tuple[str, str]]:
    """Each file that counts, with a digest of its content."""
    # Git's own hashes are no shortcut: they pass through filters, which are programs, and they
    # miss a file that is marked as unchanged.
    for path in counted_paths(workdir):
        if content := content_digest(os.path.join(workdir, path)):
            yield path, content


def counted_paths(workdir: str) -> list[str]:
    """Sorted and relative. A tracked file is named even if deleted; a nested repository once."""
    paths = _listed_by_git(workdir) or _walk(workdir)
    return sorted(path for path in paths if _NEVER_COUNTED.isdisjoint(path.split("/")))


def content_digest(path: str) -> str | None:
    """Of one file, link or nested repository. None where there is no content."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISLNK(status.st_mode):
        return f"link {os.readlink(path)}"
    if stat.S_ISDIR(status.st_mode) and os.path.exists(os.path.join(path, ".git")):
        return f"repository {fingerprint(path)}"
    if not stat.S_ISREG(status.st_mode):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return f"unreadable {status.st_size} {status.st_mtime_ns}"
    return f"executable {content}" if status.st_mode & stat.S_IXUSR else content


def _listed_by_git(workdir: str) -> set[str]:
    """Empty outside git, and in a folder that an enclosing repository ignores."""
    try:
        listed = git(workdir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    except OSError:
        return set()
    if listed.exit_code != 0:
        return set()
    return {os.fsdecode(path).rstrip("/") for path in listed.output.split(b"\0")} - {"", "."}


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
