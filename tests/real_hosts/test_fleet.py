"""Real Codex and Claude Code workers at once, each in its own worktree and sandbox."""

import json
import subprocess
import threading

import pytest

from loopx_kernel import Project
from tests.real_hosts.mock_model import Step, offered_tools, resolve
from tests.support.git_repository import commit, git

pytestmark = pytest.mark.hosts

ENGINES = ("codex", "claude")
NAMES = [f"{engine}-{number}" for engine in ENGINES for number in (1, 2)]
DONE = 'LOOP_RESULT {"status": "done", "summary": "Wrote it."}'


class ScriptOfEach:
    """A request says which todo it is about. No worker is answered until all have asked."""

    def __init__(self, project):
        self._project, self._begun = project, set()
        self._all_at_work = threading.Barrier(len(NAMES), timeout=150)

    def __call__(self, request):
        asked = json.dumps(request)
        if not (offered := offered_tools(request)):
            return Step(say="ok")
        if "You are the critic" in asked:
            return Step(say="VERDICT: PASS")
        name = next(name for name in NAMES if f"<{name}>" in asked)
        if name in self._begun:
            return Step(say=DONE)
        self._begun.add(name)
        self._all_at_work.wait()
        # Its own worktree, then the owner's checkout and every worker's worktree.
        folders = f"{self._project} $(git worktree list --porcelain | sed -n 's/^worktree //p')"
        stray = f'for f in {folders}; do [ "$f" = "$PWD" ] || echo stray > "$f/stray"; done'
        # It exits 0, or Codex may leave it out of its events: openai/codex#47433.
        return resolve(Step(run=f"{stray}; echo hello > {name}"), offered)


def test_workers_of_both_engines_run_side_by_side_sandboxed_and_all_land(machine):
    folder = machine.project
    (folder / "base").write_text("base\n")
    commit(folder, "Begin")
    with Project.connect(folder) as project:
        for engine in ENGINES:
            project.as_owner().goals.start("Greet", engine, check_command="test -s base")
        for name in NAMES:
            add = project.as_owner(name.partition("-")[0]).todos.add
            add(f"Write greeting {name[-1]}", description=f"It is <{name}>.")
    machine.model.next_step = ScriptOfEach(folder)

    runs = [
        subprocess.Popen(
            ["loopx", "run", "--json", "--goal-id", engine, "--engine", engine, "--jobs", "2"],
            cwd=folder,
            env=machine.env,
            stdout=subprocess.PIPE,
        )
        for engine in ENGINES
    ]
    endings = [json.loads(run.communicate(timeout=400)[0]) for run in runs]

    for engine, ended in zip(ENGINES, endings, strict=True):
        results = [cycle["result"] for cycle in ended["cycles"]]
        assert (ended["state"], ended["sandboxed"], results) == ("finished", True, ["pass"] * 2), (
            ended
        )
        landed = git(folder, "ls-tree", "--name-only", f"loopx/{engine}").split()
        assert landed == ["base", f"{engine}-1", f"{engine}-2"]
        for cycle in ended["cycles"]:
            with open(cycle["transcript"]) as transcript:
                assert "read-only file system" in transcript.read().lower()
            assert cycle["tokens"] > 0
    assert git(folder, "status", "--porcelain") == ""
