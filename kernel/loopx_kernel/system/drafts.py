"""A new store appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel.system import files, private


@contextmanager
def replacing(store: str) -> Iterator[str]:
    """Yield a path for a draft, which then replaces the store. The caller holds the lock."""
    state_folder = os.path.dirname(store)
    # The draft has a folder of its own, and so a lock of its own.
    draft = os.path.join(state_folder, "draft", os.path.basename(store))
    shutil.rmtree(os.path.dirname(draft), ignore_errors=True)
    os.mkdir(os.path.dirname(draft), 0o700)
    try:
        # Each folder is ignored before it has a store, or a kill could leave one for git to commit.
        ignore_in_git(os.path.dirname(draft))
        yield draft
        ignore_in_git(state_folder)
        # SQLite would replay a deleted store's leftover journal into the new one.
        with suppress(FileNotFoundError):
            os.remove(f"{store}-journal")
        private.replace(draft, store)
        files.sync(state_folder)
        files.sync(os.path.dirname(state_folder))
    finally:
        shutil.rmtree(os.path.dirname(draft), ignore_errors=True)


def ignore_in_git(folder: str) -> None:
    if not os.path.lexists(path := os.path.join(folder, ".gitignore")):
        private.write(path, "*\n")
