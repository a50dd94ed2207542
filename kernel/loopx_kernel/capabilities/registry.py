"""registry.json: a projection of the goals, for tools that look for LoopX's file."""

import json
import os

from loopx_kernel.core.project import CoreProject
from loopx_kernel.core.store import goals
from loopx_kernel.core.store.database import Database
from loopx_kernel.system import private
from loopx_kernel.system.location import REGISTRY_FILE

WRITER = "loopx-tui"
ORIGINAL_FILE = "registry.loopx.json"


def is_foreign(state_folder: str) -> bool:
    """Whether the folder has a registry.json that we did not write."""
    try:
        with open(os.path.join(state_folder, REGISTRY_FILE), "rb") as file:
            return f'"written_by": "{WRITER}"'.encode() not in file.read(200)
    except FileNotFoundError:
        return False


def render(db: Database, root: str) -> str:
    entries = []
    for goal in goals.every(db):
        budget = goals.budget(db, goal.budget_id)
        roster = [agent.id for agent in goals.agents(db, goal.id) if agent.on_roster]
        entries.append(
            {
                "id": goal.id,
                "objective": goal.objective,
                "status": goal.status,
                "repo": root,
                "quota": {
                    "compute": budget.compute,
                    "window_hours": budget.window_seconds / 3600,
                    "allowed_slots": budget.allowed_slots,
                },
                "coordination": {"registered_agents": roster, "write_scope": goal.write_scope},
            }
        )
    document = {"written_by": WRITER, "schema_version": "0.1", "goals": entries}
    return json.dumps(document, indent=2) + "\n"


def write(db: Database, root: str) -> None:
    """Rewrite registry.json. A file that another tool wrote is renamed, never lost."""
    folder = os.path.dirname(db.path)
    path = os.path.join(folder, REGISTRY_FILE)
    with db.writing():  # The lock keeps a slower writer from restoring older content.
        with open(f"{path}.new", "w", encoding="utf-8", newline="", opener=private.opener) as file:
            file.write(render(db, root))
        if is_foreign(folder):
            copy, copies = os.path.join(folder, ORIGINAL_FILE), 1
            while os.path.lexists(copy):
                copies += 1
                copy = os.path.join(folder, f"{ORIGINAL_FILE}.{copies}")
            os.rename(path, copy)
        private.replace(f"{path}.new", path)


def write_after_commit(project: CoreProject) -> None:
    project.after_commit(REGISTRY_FILE, lambda: write(project.db, project.root))
