"""Keeping the refs and the objects of changes within bounds."""

import os
import time
from contextlib import suppress

from loopx_kernel.capabilities.changes import records, store
from loopx_kernel.core.reading import Reading
from loopx_kernel.system import private
from loopx_kernel.system.files import paths_in
from loopx_kernel.system.location import slashed
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import Repository

_KEPT_FOR_CLOSED_TODOS = 100
_DAY_SECONDS = 86_400


def drop_old_refs(read: Reading, repository: Repository) -> None:
    """Delete old refs, keeping those of open todos' unlanded work and of the latest dropped
    todos."""
    folder = records.refs_of(repository.prefix)
    listed = repository.git("for-each-ref", "--format=%(refname)", folder).decode().split()
    numbers = [int(name) for ref in listed if (name := ref.removeprefix(folder)).isdigit()]
    with read.db.reading():
        unwanted = store.unwanted(read, numbers, _KEPT_FOR_CLOSED_TODOS)
    if unwanted:
        drop_refs(repository, unwanted)


def drop_refs(repository: Repository, numbers: list[int]) -> None:
    folder = records.refs_of(repository.prefix)
    asked = "".join(f"delete {folder}{number}\n" for number in numbers)
    repository.attempt("update-ref", "--stdin", stdin=asked.encode())


def is_due(repository: Repository) -> bool:
    try:
        return os.path.getmtime(f"{repository.store}/swept") < time.time() - _DAY_SECONDS
    except FileNotFoundError:
        return True


def sweep(read: Reading, repository: Repository) -> None:
    """Delete the objects that snapshots of work in progress left in `.loopx/objects`."""
    folder, long_ago = repository.store or "", time.time() - _DAY_SECONDS
    with open(f"{folder}/swept", "wb", opener=private.opener), read.db.reading():
        trees = store.trees_in_use(read)
    wanted = set(Objects(repository, trees[0]).stored_under(trees)) if trees else set()
    for path in (path for inner in paths_in(folder) for path in paths_in(inner)):
        with suppress(OSError):
            if (
                slashed(path[len(folder) :]).replace("/", "") not in wanted
                and os.path.getmtime(path) < long_ago
            ):
                os.unlink(path)
