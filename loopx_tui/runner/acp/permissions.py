"""How an agent's requests for permission are answered.

This is no security boundary, since the agent chooses when to ask; the sandbox is what limits its
writes. Requests that stay on this machine are decided here. The owner decides those that reach
beyond it.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.runs.rules import storable
from loopx_tui.json_records import Json, dig

Ruling = Literal["allow", "refuse", "ask"]

_HARMLESS = ("read", "search", "think", "switch_mode")
_WRITES = ("edit", "delete", "move")
_LONGEST_REQUEST = 4_000
"""In characters. The owner is not asked to approve more than they would read."""
_HOST = re.compile(r"https?://(?:[^\s/?#\\\"']*@)?([^\s/?#\\\"']*\w)", re.IGNORECASE)
_PUBLISHES = re.compile(
    r"(?<![\w.-])(?:git(?:\s+-[cC]\s+\S+|\s+--?\S+)*\s+push|(?:docker|podman|gem)\s+push"
    r"|(?:npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit)\s+publish|twine\s+upload"
    r"|gh\s+(?:pr|issue|release|repo|gist)\s+(?!list|view|diff|status|checks|clone|download)\w+)\b"
)


class Policy(NamedTuple):
    role: str
    workspace: str
    protected: Sequence[str]
    scratch: str
    may_browse: bool
    answers: Mapping[str, bool]
    """Whether the owner allowed it, for each request that they have been asked about."""

    def rule(self, call: Json) -> Ruling:
        kind = call.get("kind")
        if kind in _HARMLESS or (kind == "fetch" and self.may_browse):
            return "allow"
        if kind in _WRITES:
            return "allow" if all(map(self._may_write, _paths(call))) else "refuse"
        if kind == "execute" and not _PUBLISHES.search(_command(call)):
            return "allow"
        request = describe(call)
        if self.role != "worker" or len(request) > _LONGEST_REQUEST:
            return "refuse"
        if request in self.answers:
            return "allow" if self.answers[request] else "refuse"
        return "ask"

    def _may_write(self, name: str) -> bool:
        def is_in(*folder: str) -> bool:
            return path.is_relative_to(os.path.realpath(os.path.join(*folder)))

        path = Path(os.path.realpath(os.path.join(self.workspace, name)))
        if not is_in(self.workspace):
            return is_in(self.scratch)
        return self.role == "worker" and not any(is_in(self.workspace, p) for p in self.protected)


def describe(call: Json) -> str:
    """The request as the owner sees it. An answer covers later requests with the same text."""
    arguments = json.dumps(call["rawInput"], ensure_ascii=False) if call.get("rawInput") else ""
    words = f"{dig(call, str, 'title')} {arguments}".strip()
    if call.get("kind") == "execute":
        words = f"run {_command(call)}"
    elif call.get("kind") == "fetch" and (hosts := _HOST.findall(words.lower())):
        # Name only the sites, since the next worker will word its request differently.
        words = f"fetch from {', '.join(sorted(set(hosts)))}"
    else:
        words = f"use {words or 'a tool with no name'}"
    return storable(words)


def _command(call: Json) -> str:
    words = " ".join(map(str, dig(call, list, "rawInput", "command")))
    return str(words or dig(call, str, "rawInput", "command") or dig(call, str, "title"))


def _paths(call: Json) -> list[str]:
    places = (*dig(call, list, "locations"), *dig(call, list, "content"))
    return [path for place in places if (path := dig(place, str, "path"))]
