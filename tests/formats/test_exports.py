"""An export written by each format version, which every later release must read whole."""

import gzip
import json
from pathlib import Path

import pytest

from loopx_kernel import Project
from loopx_kernel.core.store import migrations
from loopx_tui.exchange.importing import import_export
from tests.formats.test_formats import RELEASED, query, unpack
from tests.support.invariants import check_derived_state
from tests.support.state import dump, refused

# The rebuilt table is one whose rows the triggers need before those of `turns`.
RESHAPING = """
ALTER TABLE evidence RENAME COLUMN author TO witness;
ALTER TABLE budgets ADD COLUMN claims INTEGER NOT NULL DEFAULT 0 /* derived */;
UPDATE budgets SET claims = (SELECT count(*) FROM turns WHERE budget_id = budgets.id);
CREATE TRIGGER count_claim AFTER INSERT ON turns BEGIN
    UPDATE budgets SET claims = claims + 1 WHERE id = new.budget_id;
END;
CREATE TABLE kept AS SELECT * FROM agents;
DROP TABLE agents;
{agents};
INSERT INTO agents SELECT * FROM kept;
DROP TABLE kept;
"""


@pytest.fixture(params=["today", "reshaped"])
def release(request, tmp_path, monkeypatch):
    if request.param == "reshaped":
        (tmp_path / "step").mkdir()
        with Project.connect(tmp_path / "step") as project:
            ((agents,),) = query(
                project.db.path, "SELECT sql FROM sqlite_master WHERE name = 'agents'"
            )
        (tmp_path / "step/core.sql").write_text(RESHAPING.format(agents=agents))
        monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, str(tmp_path / "step")])


def export(version, folder):
    packed = Path(__file__).with_name(f"format-{version}.jsonl.gz").read_bytes()
    (folder / "export.jsonl").write_bytes(gzip.decompress(packed))
    return str(folder / "export.jsonl")


@pytest.mark.parametrize("version", RELEASED)
def test_an_export_rebuilds_what_its_store_migrates_to(version, release, folder, tmp_path):
    unpack(version, tmp_path / "original")
    with Project.open(tmp_path / "original") as original, Project.connect(folder) as copy:
        assert import_export(copy.as_owner(), export(version, tmp_path)).is_new
        original.as_owner().runs.open_to_agents(None)  # As a copy is.
        check_derived_state(copy)
        tables = query(copy.db.path, "SELECT name FROM sqlite_master WHERE type = 'table'")
        for (table,) in tables:
            sql = f"SELECT * FROM {table}"
            rebuilt, migrated = query(copy.db.path, sql), query(original.db.path, sql)
            if table == "events":  # The last is that of closing it to agents.
                assert rebuilt[:-1] == migrated[:-1]
            elif table not in ("goals", "stage_counts", "spend"):
                assert rebuilt == migrated, table
        assert copy.as_owner().views.goal().objective == "Ship CSV export – 导出账本"


@pytest.mark.parametrize("version", RELEASED)
def test_an_export_changes_nothing_in_the_upgraded_project_that_it_came_from(
    version, release, folder, tmp_path
):
    unpack(version, folder)
    with Project.open(folder) as project:
        project.as_owner().todos.add("Since the upgrade")
        before = dump(project)
        assert not import_export(project.as_owner(), export(version, tmp_path)).is_new
        assert dump(project) == before


def test_a_fault_in_an_older_export_is_named_by_its_line(release, folder, tmp_path):
    path = Path(export(1, tmp_path))
    header, budget, *rest = path.read_text().splitlines()
    path.write_text("\n".join([header, json.dumps(json.loads(budget) | {"slots": "x"}), *rest]))
    with Project.connect(folder) as project, refused(project, "invalid_row") as refusal:
        import_export(project.as_owner(), str(path))
    assert "line 2: slots" in str(refusal.value)
