"""The owner's set-up command, and the lock files that say when it must run again."""

import os
import re
import shlex
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from loopx_kernel import Refusal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.times import span
from loopx_kernel.system import process
from loopx_tui.runner.processes import MARK, under_a_parent

_TIMEOUT_SECONDS = 3600
_SHOWN_LINES = 20
_VENV = "python3 -m venv .venv && .venv/bin/pip install"

# For each language, the first file that is there says how to install.
_INSTALLERS = (
    {
        "uv.lock": "uv sync --frozen",
        "poetry.lock": "poetry install",
        "pdm.lock": "pdm sync",
        "Pipfile.lock": "pipenv sync --dev",
        "pixi.lock": "pixi install --frozen",
        "requirements.txt": _VENV,
        "requirements-dev.txt": _VENV,
        "pyproject.toml": _VENV,
        "setup.py": _VENV,
    },
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "bun.lockb": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "npm-shrinkwrap.json": "npm ci",
        "package.json": "npm install",
    },
    {"Cargo.lock": "cargo fetch --locked"},
    {"go.sum": "go mod download"},
    {"Gemfile.lock": "bundle install"},
    {"composer.lock": "composer install"},
    {"mix.lock": "mix deps.get"},
)
_MANIFESTS = ("pyproject.toml", "setup.py", "package.json")
LOCK_FILES = (*(name for each in _INSTALLERS for name in each), "requirements*.txt")
"""Includes manifests, which are used where a project has no lock file."""


_RECIPES = {
    "make": ("[Mm]akefile", "GNUmakefile", "*.mk"),
    "just": ("[Jj]ustfile", ".justfile"),
    "task": ("[Tt]askfile.y*ml",),
}
_SETTINGS = ("setup.cfg", ".npmrc", ".pnpmfile.cjs", ".yarnrc.yml")


def inputs_of(command: str) -> tuple[str, ...]:
    """Patterns for the names of the files that say what this set-up runs and installs."""
    named = sorted(
        {os.path.basename(word) for word in re.findall(r"[\w./@+-]+", command)} - {"", ".", ".."}
    )
    recipes = (name for word in named for name in _RECIPES.get(word, ()))
    return (*LOCK_FILES, *_SETTINGS, *named, *recipes)


class Failed(Refusal):
    """A command of the owner's failed. `output` is the end of what it printed."""

    def __init__(self, code: str, message: str, advice: str, output: str) -> None:
        super().__init__(code, message, advice)
        self.output = "\n".join(mask_output(output).splitlines()[-_SHOWN_LINES:])


def is_read_by(command: str, path: str) -> bool:
    """Whether a change to this file makes the set-up run again."""
    return any(fnmatchcase(os.path.basename(path), name) for name in inputs_of(command))


def run(command: str, folder: str, variables: Mapping[str, str], mark: str) -> None:
    finished = process.run(
        under_a_parent(["/bin/sh", "-c", command], mark),
        folder,
        _TIMEOUT_SECONDS,
        env={**variables, MARK: mark},
        merge_errors=True,
    )
    if (code := finished.exit_code) != 0:
        how = f"took over {span(_TIMEOUT_SECONDS)}" if code is None else f"failed with exit {code}"
        advice = "Fix the command, or give another with `--setup`."
        raise Failed("setup_failed", f"The set-up command {how}.", advice, finished.text)


def implied(top: str, prefix: str, tracked: Collection[str]) -> str:
    """The command that installs what these lock files name, for the project at `prefix`.

    A workspace's lock file lies above the project, and a part such as `web/` may have its own.
    """
    project, steps = PurePath(prefix), []
    folders = {PurePath(name).parent for name in tracked}
    below = sorted(folder for folder in folders if folder.parent == project and folder != project)
    for installers in _INSTALLERS:
        locks = [name for name in installers if name not in _MANIFESTS]
        around = [(f, name) for name in installers for f in (project, *project.parents)]
        found = [pair for pair in around if str(pair[0] / pair[1]) in tracked][:1]
        found = found or [(f, name) for f in below for name in locks if str(f / name) in tracked]
        for folder, name in dict(reversed(found)).items():
            command = installers[name]
            if command == _VENV:
                command = f"{_VENV} {_for_pip(Path(top, folder))}"
            way = os.path.relpath(folder, project)
            steps.append(command if way == "." else f"(cd {shlex.quote(way)} && {command})")
    return " && ".join(steps)


def _for_pip(folder: Path) -> str:
    words = [
        word for path in sorted(folder.glob("requirements*.txt")) for word in ("-r", path.name)
    ]
    settings, wanted = {}, ("dev", "test", "tests", "testing")
    with suppress(OSError, ValueError):
        settings = tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
    if settings.keys() & {"project", "build-system"} or (folder / "setup.py").exists():
        offered = settings.get("project", {}).get("optional-dependencies", {})
        extras = ",".join(name for name in wanted if name in offered)
        words += ["-e", f".[{extras}]" if extras else "."]
    # Only a recent pip installs a group by its name.
    groups = [settings.get("dependency-groups", {}).get(name, ()) for name in wanted]
    words += [each for group in groups for each in group if isinstance(each, str)]
    return shlex.join(words or ["pytest"])
