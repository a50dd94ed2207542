"""Many workers at once, from the command's start until every change is on the branch.

The agent sleeps and writes one file. Our check and critic are on. The peers have no critic, and run
no check; their agent commits, as they tell it to.
"""

import json
import os
import platform
import re
import statistics
import subprocess
import time
from itertools import count
from typing import NamedTuple

from loopx_kernel import Project
from tests.benchmarks import peers
from tests.benchmarks import screen_timing as timing
from tests.benchmarks.harness import GOAL, LOOPX, print_table, scratch
from tests.runner.agents import DONE, PASS
from tests.support.git_repository import commit, git, init
from tests.support.terminal import Terminal

US = "LoopX TUI"
PEERS = ("ralphy 4.7.2", "ralph-tui 0.11.0")
RUNS = int(os.environ.get("BENCH_RUNS", "3"))
_MODULES = peers.PEERS / "fleet/node_modules"

# The todo's title says how long it takes. A brief may name other todos after its own.
_WORK = """\
#!/bin/bash
[[ $1 == --version ]] && exec echo 2.1.0
[[ $* == *JOB* ]] && prompt=$* || read -r -d '' prompt
[[ $prompt =~ JOB([0-9]+)-([0-9]) ]] || exit 1
sleep "${BASH_REMATCH[2]}"
echo done > "${file:=out${BASH_REMATCH[1]}.txt}"
"""
_AS_CLAUDE = """\
git add "$file" && git commit -qm "$file"
said='"<promise>COMPLETE</promise>"'
echo '{"type":"assistant","message":{"content":[{"type":"text","text":'$said'}]}}'
echo '{"type":"result","result":'$said',"usage":{"input_tokens":1,"output_tokens":1}}'
"""


class Case(NamedTuple):
    name: str
    seconds: tuple[int, ...]
    """That each todo takes."""
    workers: int
    ideal: float
    files: int = 0
    check: str = "sh check.sh"

    @property
    def titles(self):
        return [f"JOB{number:03}-{each}" for number, each in enumerate(self.seconds, 1)]


SHARED = (
    Case("12 todos of 1 s, 4 workers", (1,) * 12, 4, 3),
    Case("Three of them take 4 s", (4, 1, 1, 1) * 3, 4, 6),
    Case("The first case in 5,000 files", (1,) * 12, 4, 3, files=5_000),
)
CHECK_SECONDS = 2
SLOW_CHECK = Case("24 todos, 8 workers", (1,) * 24, 8, 9, check=f"sleep {CHECK_SECONDS}")
CROWD = Case("200 todos, 32 workers", (1,) * 200, 32, 7)


def repository(folder, case):
    stories = [
        {"id": f"US-{number}", "title": title, "description": title, "priority": 2, "passes": False}
        for number, title in enumerate(case.titles, 1)
    ]
    # ralphy works through a Markdown list one task at a time, so it gets its YAML.
    tasks = [f"  - title: {title}\n    parallel_group: 1\n" for title in case.titles]
    files = {
        "check.sh": "test -s check.sh\n",
        ".gitignore": ".ralph-tui/\n.ralphy-worktrees/\n.ralphy/\n",
        "tasks.yaml": "".join(["tasks:\n", *tasks]),
        "prd.json": json.dumps({"name": GOAL, "userStories": stories}),
        ".ralph-tui/config.toml": 'configVersion = "2.1"\ntracker = "json"\nautoCommit = true\n',
    }
    files |= {f"src/{n % 50}/{n}.txt": f"line {n}\n" * 100 for n in range(case.files)}
    init(folder)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "config", "user.name", "Bench")
    git(folder, "config", "user.email", "bench@example.invalid")
    commit(folder, "Start")


def prepared(folder, case, tool):
    """The command that runs the case, its environment, and the branch that gets the work."""
    repository(folder, case)
    env, agent = peers.environment(folder), folder.parent / f"{folder.name}-bin/claude"
    agent.parent.mkdir()
    agent.write_text(_WORK + (DONE if tool == US else _AS_CLAUDE))
    agent.chmod(0o755)
    env["PATH"] = f"{agent.parent}:{env['PATH']}"
    if tool != US:
        return _peer_command(tool, case.workers), env, "main"
    with Project.connect(folder) as project, project.writing():
        owner = project.as_owner()
        owner.goals.start("Write the files", GOAL, check_command=case.check, slots=10**6)
        for title in case.titles:
            owner.todos.add(title)
    engine = ("--engine", "command", "--worker", f"exec {agent}", "--critic", PASS)
    return [LOOPX, "run", "--jobs", str(case.workers), *engine], env, f"loopx/{GOAL}"


def _peer_command(tool, workers):
    """With the fastest settings that each has."""
    system = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
    if tool == PEERS[0]:
        flags = f"--claude --yaml tasks.yaml --parallel --max-parallel {workers} --no-browser"
        return [_MODULES / f"ralphy-cli/dist/ralphy-{system}", *flags.split()]
    flags = (
        f"run --prd prd.json --agent claude --parallel {workers} --direct-merge --delay 0 "
        "--iterations 0 --headless --no-setup --no-notify"
    )
    bun = _MODULES / f"@oven/bun-{system.replace('arm64', 'aarch64')}/bin/bun"
    return [bun, _MODULES / "ralph-tui/dist/cli.js", *flags.split()]


def landed(folder, branch):
    return sum(
        name.startswith("out") for name in git(folder, "ls-tree", "--name-only", branch).split()
    )


def seconds_of(folder, case, tool):
    argv, env, branch = prepared(folder, case, tool)
    start = time.perf_counter()
    ended = subprocess.run(argv, cwd=folder, env=env, input=b"", capture_output=True, timeout=300)
    seconds = time.perf_counter() - start
    if ended.returncode or landed(folder, branch) != len(case.seconds):
        raise SystemExit(f"{tool} did not land every todo: {ended.stdout + ended.stderr}")
    return seconds


def side_by_side(folders, case, tools):
    """The tools take turns, so that the machine's load falls on all alike."""
    rounds = [[seconds_of(next(folders), case, tool) for tool in tools] for _ in range(RUNS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [f"{seconds:.2f} s, {seconds / case.ideal:.2f}x" for seconds in medians]


def _selected(terminal):
    """The rest of the screen changes all the time, whether or not a key is pressed."""
    return re.findall(r"▌ mine-\d", terminal.text)


def crowd(folder):
    """With the board open, and its keys timed while the workers work."""
    argv, env, branch = prepared(folder, CROWD, US)
    with Project.open(folder) as project:
        for number in range(3):
            project.as_owner().todos.add(f"mine-{number}", kind="owner")
    with Terminal([LOOPX], size=timing.SIZE, cwd=folder, env=env) as board:
        board.wait_for("mine-2")
        board.send("hh")
        board.wait_for("▌ mine-0")
        timing.settle(board)
        with open(folder.parent / "crowd.log", "w+") as log:
            start = time.perf_counter()
            run = subprocess.Popen(argv, cwd=folder, env=env, stdout=log, stderr=log)
            board.drain(2)
            key = timing.key_ms(board, "jk" * 12, watch=_selected)
            while run.poll() is None:
                board.drain(0.05)
            seconds = time.perf_counter() - start
    with Project.open(folder) as project:
        cycles = project.as_owner().run_views.detail(limit=1_000).cycles
    others = sum(cycle.result != "pass" for cycle in cycles)
    return [f"{seconds:.1f}", landed(folder, branch), others, run.returncode, f"{key:.1f}"]


def main(others=()):
    tools = (US, *others)
    with scratch() as root:
        folders = (root / f"project-{number}" for number in count())
        rows = [[c.name, f"{c.ideal} s", *side_by_side(folders, c, tools)] for c in SHARED]
        print_table("Workers side by side", ["Case", "Ideal", *tools], rows)

        batched = seconds_of(next(folders), SLOW_CHECK, US)
        # No queue that checks them one by one can be quicker: the first needs only its own check.
        singly = SLOW_CHECK.seconds[0] + len(SLOW_CHECK.seconds) * CHECK_SECONDS
        print_table(
            f"{SLOW_CHECK.name}, a check that sleeps {CHECK_SECONDS} s",
            ["Measured, s", "One by one, at least (worked out), s", "Share"],
            [[f"{batched:.1f}", singly, f"{batched / singly:.2f}"]],
        )
        header = [
            "Seconds",
            "Landed",
            "Cycles that did not pass",
            "Exit code",
            "Key on the board, ms",
        ]
        print_table(CROWD.name, header, [crowd(next(folders))])
