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
    """Gives, for a place in the owner's checkout, the same place in a worktree."""

    def __init__(self, checkout: str, worktree: str) -> None:
        self.checkout, self.worktree = checkout, worktree
        names, home = [checkout], os.path.realpath(Path.home())
        if checkout.startswith(f"{home}/"):
            names += [start + checkout[len(home) :] for start in ("~", "$HOME", "${HOME}")]
        any_name = "|".join(map(re.escape, names))
        self._named = re.compile(rf"(?<![\w.-])(?:{any_name})(?![^/:;,&|)\s\"'])")

    def in_text(self, text: str) -> str:
        """A command or a setting that may name the checkout."""
        return self._named.sub(lambda _: self.worktree, text)

    def of(self, path: str) -> str | None:
        """None if the path, with its links followed, is not in the checkout."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.checkout) and not real.is_relative_to(self.worktree):
            return str(self.worktree / real.relative_to(self.checkout))
        return None

    def within(self, value: str) -> str:
        """A variable's value: a list of paths, or any text that may hold one."""
        parts = value.split(os.pathsep)
        return os.pathsep.join((os.path.isabs(p) and self.of(p)) or self.in_text(p) for p in parts)


def redirected(twins: Twins, own: Path) -> dict[str, str]:
    """The owner's variables, turned to the worktree. What that needs is written in `own`."""
    variables = {name: twins.within(value) for name, value in git_environment().items()}
    python, programs = own / "python", own / "bin"
    python.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("redirect.py"), python / "sitecustomize.py")
    shutil.rmtree(programs, ignore_errors=True)
    if linked := _linked_programs(twins, variables.get("PATH", "")):
        programs.mkdir()
        for name, twin in linked.items():
            # Not a link, which a shell would pass over if the worktree had lost the program.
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
    """With the Python environment that the set-up made in this folder, if it made one."""
    for home in (os.path.join(folder, name) for name in _ENVIRONMENTS):
        if os.path.isfile(f"{home}/pyvenv.cfg"):
            path = _before(variables, "PATH", f"{home}/bin")
            return {**variables, "VIRTUAL_ENV": home, "PATH": path}
    return dict(variables)


def for_setting_up(variables: Mapping[str, str], worktree: str) -> dict[str, str]:
    """An install into the owner's own environment would turn that to the worktree."""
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
    """Those on the PATH that are links into the checkout, as `npm link` makes."""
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
