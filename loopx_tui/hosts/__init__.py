"""The programs that agents run in. Each is one module here, named after it, with a `HOST`."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopx_tui.hosts.host import Host

HOSTS = ("codex", "opencode", "cursor", "claude-code")
"""If one host runs inside another, the earlier in this list is taken to be the caller."""


def host_named(name: str) -> "Host":
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}").HOST
    return host


def hosts_in(environment: Mapping[str, str]) -> Iterator["Host"]:
    """The hosts whose name starts one of these variables. No other host's module is loaded."""
    words = {variable.partition("_")[0].lower() for variable in environment}
    for name in HOSTS:
        if words & {name.partition("-")[0], name.replace("-", "")}:
            yield host_named(name)
