"""Finds lanes: the built-in ones, the user's, and the project's."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import files
from loopx_kernel.capabilities.lanes.parsing import parse_lane
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import Lane, Origin, StepOutline
from loopx_kernel.capabilities.lanes.templates import fill
from loopx_kernel.capabilities.lanes.values import mistake, sentence, unknown
from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.capabilities.monitors.records import FACTS
from loopx_kernel.core.model.refusals import InvalidInput, NotFound

PROJECT_FOLDER = ".loopx-lanes"
"""Outside `.loopx/`, which git ignores, so that a team can commit its lanes."""
USER_FOLDER = "lanes"
_BUILT_IN = os.path.join(os.path.dirname(__file__), "builtin")


class LaneFile(NamedTuple):
    name: str
    origin: Origin
    path: str

    def load(self) -> Lane:
        try:
            source = files.read_text(*os.path.split(self.path), 256 * files.KB)
            lane = parse_lane(self.name, self.origin, source)
            _check_providers(lane)
        except ValueError as error:
            raise InvalidInput("invalid_lane", f"{self.path}: {error}") from None
        return lane


def _check_providers(lane: Lane) -> None:
    """Check provider names. The parser does not, so a started lane outlives a removed provider."""
    for step in lane.steps.values():
        if (watch := step.monitor) is None:
            continue
        name, key = watch.provider, f"steps.{step.name}"
        if name not in providers.BUILT_IN and name not in (installed := providers.names()):
            raise mistake(f"{key}.provider", unknown("provider", name, installed))
        for setting, fact in ("act_on", watch.act_on), ("until", watch.until):
            if fact and name in FACTS and fact not in FACTS[name]:
                raise mistake(f"{key}.{setting}", unknown("fact", fact, FACTS[name]))


def lane_files(project_root: str | None, config_dir: str | None) -> list[LaneFile]:
    """Every lane file. When two have the same name, the earlier one wins."""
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


def find(name: str, project_root: str | None, config_dir: str | None) -> Lane:
    found = lane_files(project_root, config_dir)
    for file in found:
        if file.name == name.lower():
            return file.load()
    problem = unknown("lane or preset", name, [file.name for file in found])
    raise NotFound("unknown_lane", sentence(problem))


def outline(lane: Lane, settings: Mapping[str, str]) -> list[StepOutline]:
    """The lane's steps with these inputs. Nothing is read, and no project is needed."""
    return list(map(Plan.with_settings(lane, settings).outline, lane.steps.values()))


def cadence(lane: Lane) -> str | None:
    """How often a preset recurs, unless it is told otherwise."""
    if not lane.is_preset:
        return None
    monitors = [step.monitor for step in lane.steps.values() if step.monitor]
    defaults = {field.name: field.default for field in lane.inputs if field.default}
    return fill(lane.every or monitors[0].every, defaults)


def survey(project_root: str | None, config_dir: str | None) -> tuple[list[Lane], list[str]]:
    """Every valid lane, and the mistake in each invalid file."""
    lanes, mistakes = [], []
    first: dict[str, LaneFile] = {}
    for file in lane_files(project_root, config_dir):
        # If a project's file won, an agent could swap a trusted lane for one with no gates.
        if (taken := first.setdefault(file.name, file)) is not file:
            mistakes.append(f"{file.path}: a {taken.origin} lane has that name; rename the file")
            continue
        try:
            lanes.append(file.load())
        except InvalidInput as refusal:
            mistakes.append(refusal.message)
    return lanes, mistakes
