"""Prints the lowest version of all that pyproject.toml asks for, and the tools that test it."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

declared = tomllib.loads(Path("pyproject.toml").read_text())
extras = declared["project"]["optional-dependencies"]
pins = {Requirement(tool).name: tool for tool in extras.pop("dev")}
groups = (declared["build-system"]["requires"], declared["project"]["dependencies"])
for group in (*groups, *extras.values()):
    for wanted in map(Requirement, group):
        floors = [each.version for each in wanted.specifier if each.operator in (">=", "~=", "==")]
        if not floors:
            sys.exit(f"pyproject.toml gives no lowest version of {wanted.name}.")
        wanted.specifier &= f"=={floors[0]}"
        pins[wanted.name] = str(wanted)
print(*pins.values(), sep="\n")
