"""The peers, each loaded with the same backlog in the quickest way that it offers."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.benchmarks.harness import GOAL

PEERS = Path(__file__).resolve().parents[2] / ".tools/peers"
_BINS = ("loopx/bin", "node/bin", "kanban-tui/bin", "backlog/node_modules/.bin")
DESCRIPTION = "Some detail about the work to be done. " * 4


def environment(folder):
    """A scratch home, and every switch that turns telemetry off."""
    home = folder.parent / f"{folder.name}-home"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    path = ":".join([*(str(PEERS / name) for name in _BINS), "/usr/bin", "/bin"])
    return {
        "PATH": path,
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "USER": "bench",
        "DO_NOT_TRACK": "1",
        "LOOPX_USAGE_PING": "0",
    }


def run(folder, *argv):
    result = subprocess.run(
        argv, cwd=folder, env=environment(folder), stdin=subprocess.DEVNULL, capture_output=True
    )
    if result.returncode:
        raise SystemExit(f"{argv} exited {result.returncode}: {result.stdout + result.stderr}")
    return result.stdout


def _repository(folder):
    folder.mkdir()
    run(folder, "git", "init", "-q")
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    run(folder, "git", *identity, "commit", "-q", "--allow-empty", "-m", "Start")


def load_backlog_md(folder, size):
    _repository(folder)
    # Without the branch and remote checks, which is its fastest setting.
    off = ("--check-branches", "false", "--include-remote", "false", "--auto-open-browser", "false")
    run(folder, "backlog", "init", "Bench", "--defaults", "--integration-mode", "none", *off)
    for number in range(1, size + 1):
        write_backlog_task(folder, number, f"card-{number:05d}", ordinal=1_000 * number)


def write_backlog_task(folder, number, title, ordinal):
    fields = {"id": f"TASK-{number}", "title": title, "status": "To Do", "ordinal": ordinal}
    fields |= {"created_date": "'2027-01-01 10:00'", "assignee": "[]", "dependencies": "[]"}
    front = "".join(f"{key}: {value}\n" for key, value in fields.items())
    path = folder / f"backlog/tasks/task-{number} - {title}.md"
    path.write_text(f"---\n{front}---\n\n## Description\n\n{DESCRIPTION}\n")


def load_kanban_tui(folder, size):
    folder.mkdir()
    run(folder, "ktui", "board", "create", "Bench", "--set-active")
    add_kanban_tui_tasks(folder, [(f"card-{n:05d}", n - 1) for n in range(1, size + 1)])


def add_kanban_tui_tasks(folder, titles_and_positions):
    path = Path(environment(folder)["HOME"], ".local/share/kanban_tui/kanban_tui.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany(
            'INSERT INTO tasks (title, position, "column", description, creation_date) '
            f"VALUES (?, ?, 1, '{DESCRIPTION}', '2027-01-01T10:00:00')",
            titles_and_positions,
        )


@contextmanager
def original_loopx(folder, size):
    """A LoopX 2.1.1 goal in its default store. It has no bulk add, so its importer loads it."""
    _repository(folder)
    home, state_file = environment(folder)["HOME"], f".loopx/goals/{GOAL}/ACTIVE_GOAL_STATE.md"
    goal = {"id": GOAL, "status": "active", "repo": str(folder), "state_file": state_file}
    goal |= {"domain": "project-goal-control-plane", "role": "controller"}
    goal["adapter"] = {"kind": "generic_project_goal_v0", "status": "connected"}
    goal["coordination"] = {"agent_model": "peer_v1", "registered_agents": ["alice"]}
    registry = {"schema_version": "0.1", "common_runtime_root": f"{home}/.loopx", "goals": [goal]}
    items = "".join(
        f"- [ ] [P1] card-{n:05d}\n  <!-- loopx:todo todo_id=todo_{n:012x} status=open "
        "task_class=advancement_task action_kind=test -->\n"
        for n in range(1, size + 1)
    )
    (folder / state_file).parent.mkdir(parents=True)
    (folder / ".gitignore").write_text(".loopx/\n")
    (folder / ".loopx/registry.json").write_text(json.dumps(registry))
    (folder / state_file).write_text(
        '---\nstatus: active\nobjective: "Benchmark"\n'
        f"updated_at: {time.strftime('%FT%T+00:00', time.gmtime())}\n---\n\n"
        "## Objective\n\nBenchmark\n\n## User Todo / Owner Review Reading Queue\n\n"
        f"## Agent Todo\n\n{items}\n## Next Action\n\n- Take the first open todo.\n"
    )

    def loopx(*args):
        return json.loads(run(folder, "loopx", "--format", "json", *args))

    try:
        loopx("sync-global")
        operation = ("--goal-id", GOAL, "--operation-id", "load")
        store = ("--provider", "sqlite", "--target-handoff-mode", "hard_lease")
        plan = json.dumps(loopx("coordination-shadow", "prepare-import", *operation, *store))
        digest = plan.partition('"plan_sha256": "')[2].partition('"')[0]
        apply = ("--plan-sha256", digest, "--execute", "--writers-stopped")
        loopx("coordination-shadow", "apply-import", *operation, *apply)
        # Otherwise it demands a replan after six turns.
        loopx(
            "configure-goal", "--goal-id", GOAL, "--execution-replan-after-todos", "5", "--execute"
        )
        yield
    finally:
        _stop_daemon(home)


def _stop_daemon(home):
    """End the Node daemon that these calls started: the one whose home is this scratch home."""
    for locator in Path(home, "tmp").glob("loopx-effect-runtime-*/*.json"):
        with suppress(psutil.Error, KeyError, ValueError):
            daemon = psutil.Process(json.loads(locator.read_text())["pid"])
            if daemon.environ().get("HOME") == home and daemon.pid != os.getpid():
                daemon.terminate()
