"""Format 1 kept output inside sentences. This store was written by the release that did so.

Each program in it printed PRINTED-BY and its name: two polled commands, a worker and the notify
command. So did the draft of a content-ops lane. It also has a follow-up and a triage digest.
"""

import gzip
import json
from pathlib import Path

import pytest

from loopx_kernel import Project

# They are stored exactly, since they have to run.
COMMANDS = {("goals", "notify_command"), ("monitors", "target"), ("runs", "settings")}


@pytest.fixture(autouse=True)
def store(folder):
    (folder / ".loopx").mkdir()
    packed = Path(__file__).with_name("with-output-1.db.gz").read_bytes()
    (folder / ".loopx/state.db").write_bytes(gzip.decompress(packed))


@pytest.mark.parametrize("secret", ["PRINTED-BY", "Our words"])
def test_the_upgrade_masks_the_secrets_that_it_can_see(secret, loopx):
    loopx("status", env={"DEPLOY_TOKEN": secret})
    rows = [json.loads(line) for line in loopx("export").stdout.splitlines()]
    holders = {(r["table"], name) for r in rows for name in r if secret in json.dumps(r[name])}
    assert holders <= COMMANDS
    assert "***" in loopx("todo", "show", "3").stdout


def test_the_upgrade_moves_output_out_of_what_is_published_and_loses_none(folder, loopx):
    for command in ("review-packet", "export --format csv", "export --format markdown"):
        assert "PRINTED-BY" not in loopx(*command.split()).stdout, command
    shown_by = {
        "todo show 1": ["PRINTED-BY-poll 1", "PRINTED-BY-poll 2"],
        "todo show 2": ["PRINTED-BY-failure"],
        "todo show 3": ["Our words", "> PRINTED-BY-poll 1", "> PRINTED-BY-poll 2"],
        "todo show 11": ["PRINTED-BY-draft"],
        "todo show 15": ["open gates"],
        "monitor list": ["changed: PRINTED-BY-poll 2"],
        "doctor": ["exit 7 PRINTED-BY-notify"],
    }
    for command, parts in shown_by.items():
        shown = loopx(*command.split()).stdout
        assert [part for part in parts if part not in shown] == [], command
    with Project.open(folder) as project:
        views = project.as_owner().views
        assert (views.gate(5).kind, views.gate(11).kind) == ("monitor", "approval")
        said = " ".join(event.text for event in views.history(limit=1_000))
        assert [by for by in ("poll", "failure", "notify") if f"PRINTED-BY-{by}" in said] == []
