"""What a run's programs print is shown to the owner, kept out of what leaves, and masked."""

import gzip
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from loopx_kernel import Project
from loopx_tui.runner.transcripts import clipped, entries_before, entries_from
from tests.runner.agents import DONE, PASS

PRINT = 'echo LE""AK'
SECRET = "sk-9f8e7d6c5b4a"
# Written by the first release, with each way in which a run quoted a program that printed LEAK.
FORMAT_1 = Path(__file__).parent.parent / "formats/runs-in-format-1.db.gz"


def columns_holding(word, root):
    db = sqlite3.connect(Path(root, ".loopx/state.db"))
    found = set()
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        rows = db.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in rows.description]
        for row in rows:
            found |= {(table, n) for n, v in zip(names, row, strict=True) if word in str(v)}
    db.close()
    return found


@pytest.mark.parametrize(
    ("worker", "check", "critic", "code"),
    [
        (DONE, f"{PRINT}; false", PASS, 0),
        (f"{PRINT} >&2; exit 3", "true", PASS, 0),
        (DONE, "true", PRINT, 0),
        (DONE, "true", f"{PRINT} >&2; exit 3", 0),
        (f"echo API Error: 401: $({PRINT}) >&2; exit 1", "true", PASS, 1),
        (f"{PRINT} >&2; exit 127", "true", PASS, 1),
    ],
)
def test_output_is_stored_only_as_output(run, agents, project, owner, worker, check, critic, code):
    agents.worker(worker)
    agents.critic(critic)
    ended = run("--task", "Greet", "--check", check, "--max-cycles", 1, code=code)
    assert "LEAK" in ended["cycles"][0]["output"]
    assert {column for _, column in columns_holding("LEAK", project.root)} == {"output"}
    assert all("LEAK" in gate.output for gate in owner.views.open_gates())


def test_output_that_stands_for_a_result_is_stored_only_as_output(run, agents, project):
    agents.worker(PRINT)
    run("--task", "Greet", "--check", "true")
    assert columns_holding("LEAK", project.root) == {("evidence", "output")}


def test_an_older_store_has_its_output_moved_out_of_its_sentences(tmp_path):
    (tmp_path / "old/.loopx").mkdir(parents=True)
    with gzip.open(FORMAT_1) as old, open(tmp_path / "old/.loopx/state.db", "wb") as copy:
        shutil.copyfileobj(old, copy)
    with Project.open(tmp_path / "old") as project:
        gates = project.as_owner().views.open_gates()
    tables = ("cycles", "evidence", "gates", "runs")
    assert columns_holding("LEAK", tmp_path / "old") == {(table, "output") for table in tables}
    assert {gate.kind for gate in gates} == {"out_of_cycles", "sign_in"}
    assert sum("LEAK" in (gate.output or "") for gate in gates) == len(gates) - 2
    assert sum(gate.question.endswith(("kept", "own words")) for gate in gates) == 2


def test_an_older_transcript_is_masked_when_shown_and_on_disk_by_the_upgrade(tmp_path, monkeypatch):
    secret, path = f'{SECRET}"é', tmp_path / "old/.loopx/transcripts/cycle_000001.jsonl"
    monkeypatch.setenv("API_TOKEN", secret)
    path.parent.mkdir(parents=True)
    entry = {"at": 1, "role": "check", "kind": "output", "text": f"got {secret}"}
    path.write_text(json.dumps(entry) + "\n")
    (tmp_path / "old/.loopx/state.db").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    for read in (entries_before, entries_from):
        assert [entry.text for _, entry in read(str(path))] == ["got ***"]

    with Project.open(tmp_path / "old") as project:
        project.as_owner().views.open_gates()
    assert json.loads(path.read_text()) == entry | {"text": "got ***"}


def test_a_secret_is_masked_everywhere_even_when_it_comes_in_pieces(run, agents, owner, folder):
    in_pieces = 'printf %s "${API_TOKEN%d6*}"; sleep 0.2; echo "d6${API_TOKEN#*d6}"'
    report = 'echo "LOOP_RESULT {\\"status\\": \\"done\\", \\"summary\\": \\"$API_TOKEN\\"}"'
    agents.worker(f"({in_pieces}) >&2; exit 1", f"{in_pieces}; {report}")
    agents.critic('echo "VERDICT: FAIL - $API_TOKEN"')
    check = f"{in_pieces}; test -e ran || {{ touch ran; false; }}"

    ended = run("--task", "Greet", "--check", check, env={"API_TOKEN": SECRET})

    assert [cycle["output"] for cycle in ended["cycles"]] == ["***", "***", None]
    kept = [folder / ".loopx/state.db", *(folder / ".loopx/transcripts").iterdir()]
    for path in (*kept, *agents.folder.glob("*.prompt")):
        assert SECRET[:7].encode() not in path.read_bytes(), path


def test_clipping_leaves_no_part_of_a_secret(monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    assert all("sk-" not in clipped(SECRET * 20, limit) for limit in range(70, 100))
