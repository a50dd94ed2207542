"""Reads the files that a lane is made of or given: inside their folder, and within a limit."""

import hashlib
import io
import json
import os
from typing import Any

from loopx_kernel.capabilities.lanes.values import quoted

KB = 1024
MB = 1024 * KB


def inside(workdir: str, path: str) -> str:
    """The path from `workdir` to a file that lies in it, links resolved."""
    root = os.path.realpath(workdir)
    relative = os.path.relpath(os.path.realpath(os.path.join(root, path)), root)
    if not {"..", ".git", ".loopx"}.isdisjoint(relative.split("/")):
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
