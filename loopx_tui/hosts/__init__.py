"""The programs that agents run in. Each is one module here, named after it, with a `HOST`."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopx_tui.hosts.host import Host

HOSTS = ("codex", "opencode", "cursor", "claude-code")
"""Where one runs inside another, the first of them here is taken to be the caller."""


def host_named(name: str) -> "Host":
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}").HOST
    return host


def hosts_in(environment: Mapping[str, str]) -> Iterator["Host"]:
    """Those that may have set variables here. These begin with its name, so no other is loaded."""
    words = {variable.partition("_")[0].lower() for variable in environment}
    for name in HOSTS:
        if words & {name.partition("-")[0], name.replace("-", "")}:
            yield host_named(name)
