"""Reads a lane's files, with limits on their location and size, and asks git about them."""

import hashlib
import io
import json
import os
from typing import Any

from loopx_kernel.capabilities.lanes.values import quoted
from loopx_kernel.system import location
from loopx_kernel.system.git import git
from loopx_kernel.system.survey import require_no_repository

KB = 1024
MB = 1024 * KB


def inside(workdir: str, path: str) -> str:
    """Resolve `path` relative to `workdir`. Raises ValueError unless it is a file inside it."""
    root = os.path.realpath(workdir)
    relative = location.relative(os.path.realpath(os.path.join(root, path)), root)
    if not {"..", ".git", ".loopx"}.isdisjoint(location.folded(relative).split("/")):
        raise ValueError(f"{quoted(path)} is outside the working tree")
    if not os.path.isfile(os.path.join(root, relative)):
        raise ValueError(f"there is no file {quoted(path)} in {root}")
    return relative


def _read(folder: str, name: str, limit: int) -> bytes:
    path = os.path.join(folder, name)
    try:
        if os.path.getsize(path) > limit:
            size = f"{limit // MB} MB" if limit >= MB else f"{limit // KB} KB"
            raise ValueError(f"the file is over the limit of {size}")
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise ValueError(f"the file cannot be read: {error.strerror}") from None


def read_text(folder: str, name: str, limit: int = MB) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(_read(folder, name, limit)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise ValueError("the file is empty")
    return text


def sha256(folder: str, name: str) -> str:
    content = _read(folder, name, 100 * MB)
    if not content.strip():
        raise ValueError("the file is empty")
    return hashlib.sha256(content).hexdigest()


def parse_json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {first_line + error.lineno - 1} is not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def head(workdir: str) -> str:
    commit = ask_git(workdir, "rev-parse", "--verify", "--quiet", "HEAD")
    if not commit:
        raise ValueError(f"this needs a git repository with a commit, and {workdir} is not one")
    return commit


def is_dirty(workdir: str, *, but: str) -> bool:
    """Whether a tracked file other than `but` differs from HEAD. True if it is unsafe to look."""
    filters = ask_git(
        workdir, "config", "--show-scope", "--name-only", "--get-regexp", r"^filter\."
    )
    # `git status` runs filters, and an agent could have configured one in this repository.
    if any(not line.startswith(("global", "system")) for line in filters.splitlines()):
        return True
    others = ("--", ".", f":(exclude,literal){but}")
    return bool(ask_git(workdir, "status", "--porcelain", "-uno", "--ignore-submodules", *others))


def changed_after(workdir: str, path: str) -> str | None:
    """A tracked file, other than Markdown, that was modified after `path`."""
    written = os.stat(os.path.join(workdir, path)).st_mtime_ns
    for tracked in ask_git(workdir, "ls-files", "-z").split("\0"):
        full = os.path.join(workdir, tracked)
        is_code = not tracked.endswith(".md") and os.path.isfile(full)
        if is_code and os.stat(full).st_mtime_ns > written:
            return tracked
    return None


def ask_git(workdir: str, *arguments: str) -> str:
    """Run git and return its output, or "" if it exits with an error."""
    try:
        answer = git(workdir, *arguments)
    except OSError as error:
        raise ValueError(f"git cannot be run: {error.strerror}") from None
    if answer.exit_code is None:
        raise ValueError(f"git {arguments[0]} did not answer in time")
    if answer.exit_code != 0:
        require_no_repository(workdir, git(workdir, "rev-parse", "--git-dir"))
    return answer.text if answer.exit_code == 0 else ""
