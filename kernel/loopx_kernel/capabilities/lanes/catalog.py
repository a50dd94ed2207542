"""Finds lanes: the built-in ones, the user's, and the project's."""

import os
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import files
from loopx_kernel.capabilities.lanes.definition import Lane, Origin
from loopx_kernel.capabilities.lanes.parsing import parse_lane

PROJECT_FOLDER = ".loopx-lanes"
"""Beside `.loopx/`, which git ignores, so that a team can commit its lanes."""
USER_FOLDER = "lanes"
_BUILT_IN = os.path.join(os.path.dirname(__file__), "builtin")


class LaneFile(NamedTuple):
    name: str
    origin: Origin
    path: str

    def load(self) -> Lane:
        try:
            return parse_lane(self.name, self.origin, files.read_text(self.path, 256 * files.KB))
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None


def lane_files(project_root: str | None, config_dir: str | None) -> list[LaneFile]:
    """In the order in which they lay claim to a name."""
    folders: dict[Origin, str | None] = {
        "built-in": _BUILT_IN,
        "user": config_dir and os.path.join(config_dir, USER_FOLDER),
        "project": project_root and os.path.join(project_root, PROJECT_FOLDER),
    }
    found = []
    for origin, folder in folders.items():
        if not folder or not os.path.isdir(folder) or not os.access(folder, os.R_OK):
            continue
        for entry in sorted(os.listdir(folder)):
            name, extension = os.path.splitext(entry.lower())
            path = os.path.join(folder, entry)
            if extension == ".toml" and not name.startswith(".") and os.path.isfile(path):
                found.append(LaneFile(name, origin, path))
    return found


def survey(project_root: str | None, config_dir: str | None) -> tuple[list[Lane], list[str]]:
    """Every sound lane, and the mistake in each file that is not."""
    lanes, mistakes = [], []
    first: dict[str, LaneFile] = {}
    for file in lane_files(project_root, config_dir):
        # Were a project's file to win, an agent could swap a trusted lane for one with no gates.
        if (taken := first.setdefault(file.name, file)) is not file:
            mistakes.append(f"{file.path}: a {taken.origin} lane has that name; rename the file")
            continue
        try:
            lanes.append(file.load())
        except ValueError as error:
            mistakes.append(str(error))
    return lanes, mistakes
