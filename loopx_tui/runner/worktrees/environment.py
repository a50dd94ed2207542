"""The variables of a process in a worktree. None of them leads to the owner's files."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from loopx_kernel.system.repository import git_environment

_SYSTEMS_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_ENVIRONMENTS = (".venv", "venv")


class Twins:
    """Maps a path in the owner's checkout to its twin: the same path in a worktree."""

    def __init__(self, checkout: str, worktree: str) -> None:
        self.checkout, self.worktree = checkout, worktree
        names, home = [checkout], os.path.realpath(Path.home())
        if checkout.startswith(f"{home}/"):
            names += [start + checkout[len(home) :] for start in ("~", "$HOME", "${HOME}")]
        any_name = "|".join(map(re.escape, names))
        self._named = re.compile(rf"(?<![\w.-])(?:{any_name})(?![^/:;,&|)\s\"'])")

    def in_text(self, text: str) -> str:
        """Replace the checkout's path with the worktree's, in a command or a setting."""
        return self._named.sub(lambda _: self.worktree, text)

    def of(self, path: str) -> str | None:
        """The path's twin, or None if the path, with links followed, is not in the checkout."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.checkout) and not real.is_relative_to(self.worktree):
            return str(self.worktree / real.relative_to(self.checkout))
        return None

    def within(self, value: str) -> str:
        """Redirect a variable's value: a list of paths, or any text that may hold one."""
        parts = value.split(os.pathsep)
        return os.pathsep.join((os.path.isabs(p) and self.of(p)) or self.in_text(p) for p in parts)


def redirected(twins: Twins, own: Path) -> dict[str, str]:
    """The owner's variables, redirected to the worktree. Helper files are written in `own`."""
    variables = {name: twins.within(value) for name, value in git_environment().items()}
    python, programs = own / "python", own / "bin"
    python.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("redirect.py"), python / "sitecustomize.py")
    shutil.rmtree(programs, ignore_errors=True)
    if linked := _linked_programs(twins, variables.get("PATH", "")):
        programs.mkdir()
        for name, twin in linked.items():
            # Use a script: a shell would skip a broken link and run the owner's program.
            quoted = twin.replace("'", "'\\''")
            (programs / name).write_text(f"#!/bin/sh\nexec '{quoted}' \"$@\"\n")
            (programs / name).chmod(0o700)
        variables["PATH"] = _before(variables, "PATH", str(programs))
    return variables | {
        "PYTHONPATH": _before(variables, "PYTHONPATH", str(python)),
        # Without it, git would go on to a repository above if the worktree lost its `.git`.
        "GIT_CEILING_DIRECTORIES": _before(variables, "GIT_CEILING_DIRECTORIES", str(own)),
        "LOOPX_CHECKOUT": twins.checkout,
        "LOOPX_WORKTREE": twins.worktree,
    }


def activated(variables: Mapping[str, str], folder: str) -> dict[str, str]:
    """Activate the Python environment that the set-up made in this folder, if any."""
    for home in (os.path.join(folder, name) for name in _ENVIRONMENTS):
        if os.path.isfile(f"{home}/pyvenv.cfg"):
            path = _before(variables, "PATH", f"{home}/bin")
            return {**variables, "VIRTUAL_ENV": home, "PATH": path}
    return dict(variables)


def for_setting_up(variables: Mapping[str, str], worktree: str) -> dict[str, str]:
    """Deactivate the owner's Python environment.

    An install would point it at the worktree.
    """
    kept = {**variables, "PIP_REQUIRE_VIRTUALENV": "1"}
    active = kept.get("VIRTUAL_ENV", worktree)
    if not Path(active).is_relative_to(worktree):
        del kept["VIRTUAL_ENV"]
        path = kept.get("PATH", os.defpath).split(os.pathsep)
        kept["PATH"] = os.pathsep.join(each for each in path if Path(each).parent != Path(active))
    return kept


def _before(variables: Mapping[str, str], name: str, entry: str) -> str:
    return os.pathsep.join(filter(None, (entry, variables.get(name))))


def _linked_programs(twins: Twins, path: str) -> dict[str, str]:
    """Programs on the PATH that are links into the checkout, as `npm link` makes."""
    found: dict[str, str] = {}
    for folder in reversed(path.split(os.pathsep)):
        if os.path.isabs(folder) and folder not in _SYSTEMS_PROGRAMS:
            with suppress(OSError):
                links = _links_into(twins.checkout, folder, os.stat(folder).st_mtime_ns)
                found |= {link.name: twin for link in links if (twin := twins.of(str(link)))}
    return found


# Each landing asks, and a package manager's folder can hold thousands of links.
@lru_cache(maxsize=256)
def _links_into(checkout: str, folder: str, _changed_at: int) -> list[Path]:
    with os.scandir(folder) as entries:
        links = [Path(entry.path) for entry in entries if entry.is_symlink()]
    return [link for link in links if Path(os.path.realpath(link)).is_relative_to(checkout)]
