"""The one way to remove or overwrite a file of the user's: a copy is kept first."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_kernel.system import files, private
from loopx_kernel.system.location import user_folder

PRIVATE = 0o600


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def replace(
    path: Path, new: bytes | Path | None, copies: Path | None = None, at_most: int = 0o7777
) -> Path | None:
    """Replace `path` with these bytes, or a copy of this file or link. None removes it.

    Returns the backup of what was there. If no backup can be made, nothing is changed. A file keeps
    its permissions, limited to `at_most`. A link at `path` is replaced, not followed.
    """
    copy = _keep(path, copies or Path(user_folder("state")) / "replaced")
    mode = path.stat().st_mode if copy and not path.is_symlink() else None
    if new is None:
        path.unlink(missing_ok=True)
    elif isinstance(new, bytes):
        write_own(path, new, mode & at_most if mode else 0o644)
    else:
        with _drafting(path) as draft:
            shutil.copy(new, draft, follow_symlinks=False)
            if mode and not new.is_symlink():
                draft.chmod(_with_executable_bit(mode, new.stat().st_mode) & at_most)
    return copy


def create(path: Path, content: bytes) -> bool:
    """Make a file for the user to edit. False if there is one already."""
    if is_new := not os.path.lexists(path):
        with _drafting(path) as draft:
            draft.write_bytes(content)
    return is_new


def write_own(path: Path, content: bytes, mode: int = PRIVATE) -> None:
    """Write one of LoopX's own files, which needs no backup."""
    if mode == PRIVATE:
        private.make_folders(str(path.parent))
    with _drafting(path) as draft:
        draft.write_bytes(content)
        draft.chmod(mode)


def _with_executable_bit(mode: int, model: int) -> int:
    if not (mode ^ model) & stat.S_IXUSR:
        return mode
    return mode | (mode & 0o444) >> 2 if model & stat.S_IXUSR else mode & ~0o111


def _keep(path: Path, copies: Path) -> Path | None:
    """Back up a file in a folder named by its hash, so that no copy is overwritten or
    made twice.
    """
    if path.is_symlink():
        digest = hashlib.sha256(b"link " + os.fsencode(path.readlink()))
    elif not path.exists():
        return None
    elif path.is_file():
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    else:
        raise OSError(f"{path} is not a plain file")
    copy = copies / digest.hexdigest()[:16] / path.name
    private.make_folders(str(copy.parent))
    with _drafting(copy) as draft:
        shutil.copy(path, draft, follow_symlinks=False)
    return copy


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and then atomically replace `path` with what was put there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".loopx-", suffix="~") as folder:
        draft = Path(folder, "draft~")
        yield draft
        if not draft.is_symlink():
            files.sync(str(draft))
        private.replace(draft, path)
