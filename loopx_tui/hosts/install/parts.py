"""The three kinds of file that an adapter is made of. Each maps old content to new, with no I/O.

Content is `None` for a file that does not exist.
"""

import json
import re
import tomllib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Unusable(Exception):
    """The file cannot take our part without harm. The message says why."""


@dataclass(frozen=True)
class OwnFile:
    """A file that is wholly ours, until someone edits it: its last line holds a checksum."""

    path: Path
    purpose: str
    text: str

    def is_in(self, content: bytes | None) -> bool:
        # Git on Windows checks text out with CRLF.
        text = (content or b"").decode(errors="replace").replace("\r\n", "\n")
        body, _, _ = text.rstrip("\n").rpartition("\n")
        return text == self._signed(body + "\n")

    def added_to(self, content: bytes | None) -> bytes:
        if content is not None and not self.is_in(content):
            raise Unusable("it was written or edited by someone else; move it away first")
        return self._signed(self.text + "\n").encode()

    def removed_from(self, content: bytes | None, original: bytes | None) -> bytes | None:
        return None if self.is_in(content) else content

    def _signed(self, body: str) -> str:
        note = f"Written by `loopx install` ({zlib.crc32(body.encode()):08x})"
        return body + (f"// {note}\n" if self.path.suffix == ".js" else f"<!-- {note} -->\n")


@dataclass(frozen=True)
class JsonSettings:
    """Entries of ours inside a JSON file of the user's."""

    path: Path
    purpose: str
    entries: dict[str, Any]
    is_ours: Callable[[Any], bool]

    def is_in(self, content: bytes | None) -> bool:
        return bool(self.commands_in(parse_json(content)))

    def added_to(self, content: bytes | None) -> bytes | None:
        settings = parse_json(content)
        wanted = _merged(self._without_ours(settings), self.entries)
        if self._commands_by_place(wanted) == self._commands_by_place(settings):
            return content  # Keeps what the user tuned in our entries, such as a timeout.
        return _dump(wanted, like=content)

    def removed_from(self, content: bytes | None, original: bytes | None) -> bytes | None:
        """The file without our entries. If nothing else has changed, that is exactly `original`."""
        # A file that never names us is none of our business, whether or not it parses.
        if b"loopx" not in (content or b"").replace(b"\0", b"") or not self.is_in(content):
            return content
        theirs = self._without_ours(parse_json(content))
        if theirs == self._without_ours(_merged(parse_json(original), self.entries)):
            return original
        return _dump(theirs, like=content)

    def commands_in(self, node: Any) -> list[str]:
        """What our entries in `node` run, sorted."""
        if self.is_ours(node):
            return [str(node["command"] if isinstance(node, dict) else node)]
        if not isinstance(node, dict | list):
            return []
        children = node.values() if isinstance(node, dict) else node
        return sorted(command for child in children for command in self.commands_in(child))

    def _commands_by_place(self, settings: dict[str, Any]) -> list[list[str]]:
        """Our commands in all, and under each event that needs one."""
        events = self.entries.get("hooks", ())
        places = [settings, *(settings.get("hooks", {}).get(event) for event in events)]
        return [self.commands_in(place) for place in places]

    def _without_ours(self, node: Any) -> Any:
        """`node` less our entries, and less the containers that held nothing else."""
        if isinstance(node, dict):
            pairs = ((key, value, self._without_ours(value)) for key, value in node.items())
            return {key: rest for key, value, rest in pairs if not self._goes(value, rest)}
        if isinstance(node, list):
            items = ((item, self._without_ours(item)) for item in node)
            return [rest for item, rest in items if not self._goes(item, rest)]
        return node

    def _goes(self, node: Any, rest: Any) -> bool:
        # Whether to remove this node. A matcher left with no hooks would make the host reject the
        # file.
        had_hooks = isinstance(node, dict) and isinstance(node.get("hooks"), list)
        bare_matcher = had_hooks and rest != node and list(rest) == ["matcher"]
        return self.is_ours(node) or bare_matcher or (bool(node) and not rest)


def parse_json(content: bytes | None) -> dict[str, Any]:
    if content is None or not content.strip():
        return {}
    try:
        settings = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"it is not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise Unusable("it does not hold a JSON object")
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Writing the file back would drop all but the last of a repeated key.
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise Unusable(f"it has the key {json.dumps(key)} twice")
        settings[key] = value
    return settings


def _merged(theirs: Any, ours: Any, key: str = "") -> Any:
    """Lists grow and objects gain keys. A value or a command that is there already stays."""
    if not isinstance(ours, dict | list) or "command" in ours:
        return theirs
    if type(theirs) is not type(ours):
        kind = "a list" if isinstance(ours, list) else "an object"
        raise Unusable(f'its "{key}" is not {kind}')
    if isinstance(ours, list):
        return [*theirs, *(item for item in ours if item not in theirs)]
    return dict(theirs) | {
        name: _merged(theirs[name], value, name) if name in theirs else value
        for name, value in ours.items()
    }


def _dump(settings: dict[str, Any], like: bytes | None) -> bytes:
    indent = re.search(rb"\n([ \t]+)\S", like or b"")
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    newline = "\r\n" if b"\r\n" in (like or b"") else "\n"
    # A lone surrogate can only have come from an escape, and goes back as one.
    return f"{text}\n".replace("\n", newline).encode(errors="backslashreplace")


@dataclass(frozen=True)
class TomlServer:
    """Our MCP server in Codex's config. It is appended as text, so the user's comments survive."""

    path: Path
    purpose: str
    server: dict[str, Any]

    _NOTE = b"# Written by `loopx install`"
    # The table has no closing marker: Codex appends its own tables ahead of a final comment.
    _TABLE = re.compile(
        rb"\r?\n" + re.escape(_NOTE) + rb"\r?\n\[mcp_servers\.loopx\]\r?\n"
        rb'(?:\w+ = (?:".*"|\[[^\]]*\])\r?\n)+'
    )

    def is_in(self, content: bytes | None) -> bool:
        return self._TABLE.search(content or b"") is not None

    def added_to(self, content: bytes | None) -> bytes | None:
        if "loopx" in _servers(content):
            if not self.is_in(content) or _servers(content)["loopx"] == self.server:
                return content
            content = self.removed_from(content, None)
        import tomlkit  # Slow to load, and only this needs it.

        table = tomlkit.dumps({"mcp_servers": {"loopx": self.server}}).encode()
        added = b"%s\n%s\n%s" % (content or b"", self._NOTE, table)
        _servers(added)  # An inline `mcp_servers = {...}` cannot be extended.
        return added

    def removed_from(self, content: bytes | None, original: bytes | None) -> bytes | None:
        table = self._TABLE.search(content or b"")
        if content is None or table is None:
            return content
        if set(_servers(content).get("loopx", ())) != set(self.server):
            raise Unusable("[mcp_servers.loopx] has settings of yours; remove that table by hand")
        before, after = content[: table.start()], content[table.end() :]
        return (before + b"\n" + after if after else before) or original


def parse_toml(content: bytes | None) -> dict[str, Any]:
    try:
        return tomllib.loads((content or b"").decode("utf-8-sig"))
    except ValueError as error:
        raise Unusable(f"it is not valid TOML, or would not be: {error}") from error


def _servers(content: bytes | None) -> dict[str, Any]:
    servers = parse_toml(content).get("mcp_servers", {})
    if not isinstance(servers, dict):
        raise Unusable('its "mcp_servers" is not a table')
    return servers


Part = OwnFile | JsonSettings | TomlServer
