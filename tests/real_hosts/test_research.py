"""The research lane on the real Codex and Claude Code. The model is scripted."""

import json
import sys

import pytest

from loopx_kernel import Project
from tests.real_hosts.mock_model import offered_tools
from tests.real_hosts.test_engines import DONE, PASS, SANDBOXED, run, transcript
from tests.runner.agents import results

pytestmark = pytest.mark.hosts


@pytest.mark.parametrize("engine", SANDBOXED)
def test_only_the_gathering_worker_has_the_network(machine, website, engine):
    with Project.connect(machine.project) as project:
        project.as_owner().goals.start("Know the tides", "tides")
    settings = ("--set", "question=How high?", "--set", f"sites={website.site}", "--execute")
    machine.run("loopx", "lane", "start", "research", *settings).check_returncode()
    machine.run("loopx", "gate", "answer", "2", "--approve").check_returncode()

    def fetch(who):
        # Claude Code's sandbox has a proxy, which loopback would not go through by default.
        code = f"import urllib.request as r; r.urlopen('http://{website.site}/{who}', timeout=9)"
        return f'no_proxy= NO_PROXY= {sys.executable} -c "{code}"'

    report = json.dumps({"status": "done", "summary": f"sources: {website.tides}"})
    show = f"{sys.executable} -P -m loopx_tui source show 1"
    write = f"{show}; echo '\"rises by four metres\" [1]' > RESEARCH.md"
    machine.model.play(
        *({"run": fetch("gatherer")}, {"say": f"LOOP_RESULT {report}"}),
        *({"run": fetch("critic")}, PASS),
        *({"run": f"{fetch('writer')}; {write}"}, DONE, {"run": show}, PASS),
    )

    ended = run(machine, engine, "--model", "m")

    assert (ended["state"], results(ended)) == ("finished", ["pass", "pass"])
    assert set(website.asked) == {"/gatherer", "/tides"}
    readers = {e["role"] for e in transcript(ended, 1) if "twice a month" in e["text"]}
    assert readers == {"worker", "critic"}
    with_tools = list(filter(offered_tools, machine.model.requests))
    searches = [
        "web_search" in json.dumps(r.get("tools")) or "WebSearch" in offered_tools(r)
        for r in with_tools
    ]
    assert (searches[0], searches[-1], searches[-3]) == (True, False, False)
