"""The check's sandbox on macOS. Seatbelt only allows or denies, and its last matching rule wins."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from loopx_tui.runner import scratch_caches
from loopx_tui.runner.bubblewrap import StandIn

_RESOLVER = "/private/var/run/mDNSResponder"
_DEVICES = (
    '(literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd") '
    # Terminals that the check itself opens, and no others.
    '(literal "/dev/ptmx") '
    '(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty"))'
)


def command(
    workspace: str,
    read_only: list[str],
    stand_in: StandIn | None = None,
    *,
    is_online: bool = False,
) -> list[str]:
    # Paths go in as parameters, so that no character in them can change the profile.
    paths: list[str] = []

    def under(path: str) -> str:
        paths.append(os.path.realpath(path))
        return f'(subpath (param "PATH{len(paths) - 1}"))'

    def writes(verdict: str, folders: Iterable[str]) -> list[str]:
        return [f"({verdict} file-write* {under(folder)})" for folder in folders]

    # Short, because a socket's whole path must fit in 104 bytes.
    scratch = f"/tmp/loopx-{secrets.token_hex(6)}"
    temporary = [os.path.realpath(folder) for folder in ("/tmp", tempfile.gettempdir())]
    rules = [
        "(version 1) (allow default) (deny appleevent-send) (deny lsopen) (deny job-creation)",
        f"(deny file-write*) (allow file-write* {_DEVICES})",
        *writes("allow", temporary),
        *writes("deny", _installed_in(temporary)),
        *writes("allow", (scratch, workspace)),
        *writes("deny", read_only),
        "(deny network*)",
        '(allow network-bind network-inbound (local ip "localhost:*"))',
        '(allow network-outbound (remote ip "localhost:*"))',
    ]
    for verdict, folders in (("allow", [scratch, workspace]), ("deny", read_only)):
        for place in map(under, folders):
            rules.append(f"({verdict} network-bind network-inbound (local unix-socket {place}))")
            rules.append(f"({verdict} network-outbound (remote unix-socket {place}))")
    if is_online:
        rules.append(f'(allow network-outbound (remote ip "*:*") (literal "{_RESOLVER}"))')
    if stand_in:
        rules.append(f"(deny file-read-data {under(stand_in.checkout)})")
        needed = (*stand_in.needed, sys.base_prefix, scratch_caches.__file__)
        rules += [f"(allow file-read-data {under(path)})" for path in needed]
    parameters = [word for at, path in enumerate(paths) for word in ("-D", f"PATH{at}={path}")]
    profile = "\n".join(rules)
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, *scratch_caches.launcher(scratch)]


def _installed_in(temporary: list[str]) -> list[str]:
    """The temporary folders that hold the owner's home or programs."""
    return [
        str(folder)
        for path in (Path.home(), *map(Path, os.get_exec_path()))
        for folder in (path.resolve(), *path.resolve().parents)
        if str(folder.parent) in temporary
    ]
