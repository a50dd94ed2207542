"""The link to the web page, and the shell command, with which the owner can answer a notice."""

import hashlib
import os
import shlex
from urllib.parse import urlencode

from loopx_kernel.core.model.records import Gate
from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder
from loopx_kernel.system.locks import is_held

BASE = "/loopx"
"""Browsers send a host's cookies to all its ports, so ours is kept to a path of its own."""


def page_file(name: str) -> str:
    """The path of a file in the folder where the web page keeps its address and paired devices."""
    return os.path.join(user_folder("data"), "page", name)


def page_address() -> str | None:
    """The web page's scheme and host, or None if it is not being served."""
    return private.read(page_file("address")) or None if is_held(page_file("lock")) else None


def project_path(root: str) -> str:
    return f"{BASE}/p/{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def card_path(root: str, number: int) -> str:
    return f"{project_path(root)}/cards/{number}"


def goal_path(root: str, goal_id: str, view: str = "board") -> str:
    return f"{project_path(root)}/{view}?{urlencode({'goal': goal_id})}"


def link(root: str, goal_id: str, gate: Gate | None) -> str:
    """A link to the gate or goal, or "" if no page is served. Only a paired device can open it."""
    if (address := page_address()) is None:
        return ""
    return address + (card_path(root, gate.number) if gate else goal_path(root, goal_id))


def answering_command(root: str, gate: Gate) -> str:
    how = "--choose N" if gate.options else "--approve"
    return f"loopx gate answer {gate.number} {how} --project {shlex.quote(root)}"
