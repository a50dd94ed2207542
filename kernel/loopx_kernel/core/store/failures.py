"""What a failure of SQLite or of the file system means to the user."""

import errno
import os
import sqlite3

from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.core.model.remedies import RESTORE


def missing(path: str) -> StoreUnavailable:
    return StoreUnavailable("store_missing", f"The store {path} is missing.", RESTORE)


def damaged(path: str, cause: object) -> StoreUnavailable:
    message = f"The store {path} is damaged ({cause}) and was left untouched."
    return StoreUnavailable("store_damaged", message, RESTORE)


def query_failed(path: str, cause: object) -> StoreUnavailable:
    message = f"A query of {path} failed ({cause}), and nothing was written."
    advice = "The store's tables are in order, so this is likely a fault in LoopX TUI. Report it."
    return StoreUnavailable("query_failed", message, advice)


def newer(path: str, version: int, known: int) -> StoreUnavailable:
    message = (
        f"The store {path} was written by a newer release: it has format {version}, and this "
        f"release reads up to {known}."
    )
    return StoreUnavailable("store_newer", message, "Upgrade loopx-tui.")


def old_sqlite(needed: tuple[int, int]) -> StoreUnavailable:
    has, needs = (".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, needed))
    message = f"This Python has SQLite {has}, and LoopX TUI needs {needs} or later."
    hint = "Install loopx-tui with a Python that has a newer one, such as uv's or conda's."
    return StoreUnavailable("sqlite_too_old", message, hint)


def read_only(path: str) -> StoreUnavailable:
    folder = os.path.dirname(path)
    return StoreUnavailable(
        "store_read_only",
        f"The store {path} is read-only here.",
        f"In a sandbox, the owner must make {folder} a writable root (Codex: "
        "sandbox_workspace_write.writable_roots; Claude Code: sandbox.filesystem.allowWrite).",
    )


def explain(path: str, error: sqlite3.Error | OSError) -> StoreUnavailable:
    if isinstance(error, OSError):
        cause = errno.errorcode.get(error.errno or 0, "")
    else:
        cause = getattr(error, "sqlite_errorname", "")
    if cause in ("ENOSPC", "EDQUOT", "SQLITE_FULL"):
        message = f"The disk that holds {path} is full; nothing was written."
        return StoreUnavailable("store_full", message, "Free some space and try again.")
    if cause in ("ENOENT", "ENOTDIR", "SQLITE_READONLY_DBMOVED"):
        return missing(path)
    if cause.startswith(("EACCES", "EPERM", "EROFS", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return read_only(path)
    if cause.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StoreUnavailable("store_busy", f"Another program has locked {path}.", "Try again.")
    if isinstance(error, OSError) or cause.startswith("SQLITE_IOERR"):
        return StoreUnavailable("store_io_error", f"Cannot read or write {path}: {error}.")
    return damaged(path, error)
