"""The two runners in docs/hosts.md, taken from the page."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs/hosts.md").read_text()
REPORT = {
    "loop.sh": 'loopx turn finish --evidence "Made $$" --done',
    "loop.py": "echo $$; echo DONE",
}


@pytest.fixture(params=REPORT)
def run(request, loopx, folder):
    name = request.param
    (folder / name).write_text(re.search(rf"(?s)file: {name} -->\n```\w+\n(.*?)```", GUIDE)[1])

    def run(agent):
        script = f"cat >> ../briefs; {agent.format(report=REPORT[name])}"
        argv = ["sh" if name == "loop.sh" else sys.executable, name, "sh", "-c", script]
        settings = {"cwd": folder, "env": loopx.environment, "text": True, "timeout": 120}
        return subprocess.run(argv, capture_output=True, check=True, **settings).stdout

    return run


def test_a_runner_works_through_a_failed_check_and_stops_at_the_gate(run, owner, tmp_path):
    owner.todos.add("Write the encoder", check_command="test $(grep -c ^Todo ../briefs) -gt 1")
    gate = owner.gates.ask("May I?", todos=[owner.todos.add("Migrate").id])

    assert gate.name in run("{report}")

    assert owner.views.todo(1).status == "done"
    assert owner.views.decision().quota.spent_slots == 2
    assert "(P2): Migrate" not in (tmp_path / "briefs").read_text()


def test_an_agent_that_exits_0_and_says_nothing_is_stopped(run, owner):
    """Failure case: Turns that report nothing."""
    owner.todos.add("Write the encoder")

    run("true")

    assert owner.views.todo(1).open_gates == 1
    assert owner.views.decision().quota.spent_slots == 3
