import json

import pytest

from loopx_kernel.capabilities.health.store import miscounted
from loopx_tui.exchange.importing import read_file
from loopx_tui.services.plans import standing


@pytest.fixture
def bring(owner, tmp_path):
    """Import text, or a list of records as JSON lines."""

    def bring(content, name="TODO.md", session=owner):
        if isinstance(content, list):
            content, name = "\n".join(map(json.dumps, content)), "issues.jsonl"
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return session.imports.bring(read_file(str(tmp_path / name)), str(tmp_path / name))

    return bring


@pytest.fixture
def read(bring, owner):
    """Import text, and draw the goal's tree: a row is a title and where it stands."""

    def read(content, name="PLAN.md"):
        bring(content, name)
        assert miscounted(owner.project.db) == []
        branches = owner.views.tree().branches
        return [f"{'  ' * b.depth}{b.todo.title}: {standing(b)}" for b in branches]

    return read
