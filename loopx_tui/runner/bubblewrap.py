"""The check's sandbox on Linux.

Tools keep installed files and writable caches in the same folders, so the owner's folders are
overlaid: a check sees all that is in them, and what it writes there is gone when it ends.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopx_kernel import Refusal
from loopx_kernel.system import require_runner
from loopx_tui.runner import scratch_caches

_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    # Empty, because the sockets there (Docker, D-Bus, tmux, ssh-agent) lead out of any sandbox.
    *("--tmpfs", "/tmp", "--tmpfs", "/run", "--setenv", "TMPDIR", "/tmp"),
)
_TMP, _RUN = Path("/tmp"), Path("/run")
_RESOLVER = "/etc/resolv.conf"
_REPLACED = (_RUN, Path("/dev"), Path("/proc"))
_NAMES_A_TOOLS_FOLDER = re.compile(r"(CACHE|HOME|_DIR|GOPATH|VIRTUALENVS_PATH)$", re.IGNORECASE)

# Before 0.11, bubblewrap has no overlays. So an outer sandbox mounts them for an inner one.
_OUTER = (
    *("--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent"),
    *("--bind", "/", "/", "--dev", "/dev"),
)
_MOUNT_OVERLAYS = """set -e; at=0
while [ "$1" != -- ]; do
  cd "$1"; new=/dev/shm/$at; mkdir $new $new/upper $new/work $new/view
  mount -nt overlay -o userxattr,lowerdir=.,upperdir=$new/upper,workdir=$new/work overlay $new/view
  at=$((at + 1)); shift
done
shift; exec "$@"
"""


class StandIn(NamedTuple):
    """A worktree that replaces the owner's checkout, so that a check cannot reach the owner's
    files.
    """

    checkout: str
    worktree: str
    needed: tuple[str, ...]
    """Folders that stay visible even if they are in the checkout, such as git's own."""


class SandboxMissing(Refusal):
    def __init__(self, message: str, advice: str) -> None:
        super().__init__("no_sandbox", message, advice)


def require_sandbox() -> None:
    """Refuse if there is no working sandbox. macOS always has one."""
    require_runner("The sandbox for an agent's check")
    if sys.platform != "darwin":
        _try_out(shutil.which("bwrap"))


@functools.cache
def _try_out(program: str | None) -> None:
    if program is None:
        advice = "Install bubblewrap (for example `sudo apt install bubblewrap`)."
        raise SandboxMissing("There is no sandbox here: `bwrap` is not installed.", advice)
    # Containers and some distributions install it but forbid the namespaces that it needs.
    trial = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, text=True)
    if trial.returncode:
        advice = "Let it create user namespaces (docs/runner.md, 'The sandbox')."
        raise SandboxMissing(f"The sandbox cannot start: {trial.stderr.strip()}", advice)


def command(
    workspace: str,
    read_only: list[str],
    stand_in: StandIn | None = None,
    also_overlaid: Sequence[str] = (),
    agents_scratch: str | None = None,
) -> list[str]:
    """The sandbox command: the first of three variants that works here. The last has no overlay.

    With `agents_scratch` it is for an agent, which may write that folder too and has the network.
    """
    folders = _folders_to_overlay(Path(workspace), also_overlaid)
    programs, last = _programs(), ["--chdir", workspace, "--"]
    if scratch := agents_scratch:
        # The resolver's settings are often a link into /run.
        programs += [Path(sys.prefix), Path(__file__).parents[2], Path(_RESOLVER).resolve()]
        last = ["--share-net", "--bind", scratch, scratch, "--setenv", "TMPDIR", scratch, *last]
    native = ["bwrap", *_ISOLATION]
    nested = ["bwrap", *_OUTER, "/bin/sh", "-c", _MOUNT_OVERLAYS, "sh", *map(str, folders), "--"]
    nested += [*native, "--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
    for at, folder in enumerate(map(str, folders)):
        native += ["--overlay-src", folder, "--tmp-overlay", folder]
        nested += ["--bind", f"/dev/shm/{at}/view", folder]
    for start in (native, nested):
        argv = [*start, *_mounts(workspace, read_only, folders, programs, stand_in), *last]
        trial = subprocess.run([*argv, "true"], stdin=subprocess.DEVNULL, capture_output=True)
        if trial.returncode == 0:
            return argv
    needed = [*folders, *map(Path, also_overlaid), *programs, Path(scratch_caches.__file__)]
    mounts = [*_mounts(workspace, read_only, [], needed, stand_in), *last]
    return ["bwrap", *_ISOLATION, *mounts, *scratch_caches.launcher("/tmp/loopx-scratch")]


def _mounts(
    workspace: str,
    read_only: list[str],
    overlaid: list[Path],
    needed: list[Path],
    stand_in: StandIn | None,
) -> list[str]:
    """What goes on top of the overlays. Each `needed` path is shown even in an emptied folder."""
    argv = []
    if _within(runtime := Path(os.environ.get("XDG_RUNTIME_DIR", "/")), [_RUN]):
        argv += ["--dir", str(runtime)]
    shown = {Path(workspace): Path(workspace)}
    for path in sorted(set(needed).difference((_TMP, _RUN))):
        if _within(path, (_TMP, _RUN)) and not _within(path, [*overlaid, *shown]):
            shown[path] = path.resolve()
            argv += ["--ro-bind-try", str(path), str(path)]
    if stand_in:
        argv += _standing_in(stand_in, [] if overlaid else [Path(scratch_caches.__file__)])
    argv += ["--bind", workspace, workspace]
    for name in read_only:
        argv += ["--ro-bind-try", name, name]
    # A socket cannot be reached through an overlay, but it can through a read-only mount.
    for socket in _sockets():
        places = [
            path / socket.relative_to(real)
            for path, real in shown.items()
            if socket.is_relative_to(real)
        ]
        if not _within(socket, [*overlaid, _TMP, *_REPLACED]):
            places.append(socket)
        for place in set(places):
            argv += ["--ro-bind", "/dev/null", str(place)]
    return argv


def _standing_in(stand_in: StandIn, also_needed: list[Path]) -> list[str]:
    """Mounts that redirect each path in the checkout to the same place in the worktree."""
    checkout, worktree, _ = stand_in
    needed = [*map(Path, stand_in.needed), *also_needed]
    kept = {
        path.relative_to(checkout).parts[0] for path in needed if Path(checkout) in path.parents
    }
    argv = ["--tmpfs", checkout]
    for name in sorted(set(os.listdir(worktree)) - kept):
        argv += ["--symlink", f"{worktree}/{name}", f"{checkout}/{name}"]
    return argv + [word for path in map(str, needed) for word in ("--ro-bind-try", path, path)]


def _folders_to_overlay(workspace: Path, also: Iterable[str]) -> list[Path]:
    """The temporary folders, the home, and tool folders named by variables. Parents come first."""
    named = [value for name, value in os.environ.items() if _NAMES_A_TOOLS_FOLDER.search(name)]
    home = Path(os.path.realpath(os.path.expanduser("~")))
    mounts = _mount_points()
    folders = {_TMP, Path("/var/tmp").resolve()}
    folders = {folder for folder in folders if not _holds_a_mount(folder, mounts)}
    if home != home.parent:
        folders.update(_between_mounts(home, mounts))
    for path in filter(os.path.isabs, (*named, *also, str(home / ".cache"))):
        folder = Path(os.path.realpath(path))
        is_covered = folder.is_relative_to(home) and _within(folder, folders)
        if not is_covered and not _holds_a_mount(folder, mounts):
            folders.add(folder)
    return sorted(
        folder
        for folder in folders
        if os.path.isdir(folder)
        and os.access(folder, os.R_OK | os.W_OK | os.X_OK)
        and not _within(folder, [workspace, *_REPLACED])
        and not mounts.get(folder, "").startswith(("fuse", "autofs"))
    )


def _between_mounts(folder: Path, mounts: dict[Path, str]) -> Iterator[Path]:
    """The largest subfolders with no mount inside. Linux will not overlay a folder that has one."""
    if not _holds_a_mount(folder, mounts):
        yield folder
        return
    with suppress(OSError):
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                yield from _between_mounts(Path(entry), mounts)


def _holds_a_mount(folder: Path, mounts: Iterable[Path]) -> bool:
    return any(folder in mount.parents for mount in mounts)


def _mount_points() -> dict[Path, str]:
    """Each mount point, with its file system's type. /proc escapes spaces in octal."""
    rows = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    return {
        Path(os.fsdecode(place.decode("unicode_escape").encode("latin-1"))): kind.decode()
        for _, place, kind, *_ in rows
    }


def _programs() -> list[Path]:
    """The folders of the programs on the PATH. fnm and NixOS keep theirs under /run."""
    entries = [Path(os.path.normpath(entry)) for entry in os.get_exec_path()]
    prefixes = [entry.parent for entry in entries if entry.name == "bin"]
    return [*entries, *prefixes, _RUN / "current-system"]


def _sockets() -> set[Path]:
    """The Unix sockets that are open on this machine and have a file."""
    rows = os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")
    names = {name for row in rows for name in row.split(None, 7)[7:] if name.startswith("/")}
    sockets = set()
    for name in names:
        with suppress(OSError):
            if Path(name).is_socket():
                sockets.add(Path(name).resolve())
    return sockets


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
