"""Import and export at each size: time should grow in step with it, and memory hardly at all."""

import json
import os
import subprocess
import sys

from tests.benchmarks.harness import (
    LOOPX,
    SIZES,
    build_project,
    print_table,
    scratch,
    time_and_memory,
    time_ms,
)


def measure(folder, *args, output=os.devnull):
    """One command's wall time and peak memory."""
    ms, megabytes = time_and_memory(folder, *args, output=output)
    return f"{ms / 1e3:.2f} s, {megabytes:.0f} MB"


def checklist(size, ticked=0):
    for n in range(size):
        mark = "x" if n % 10 < ticked else " "
        yield f"{'  ' * (n % 10 < 2 and n > 2)}- [{mark}] [P{n % 5}] Item {n} of the backlog\n"


def phased_plan(size):
    """Phases of a hundred tasks, in runs of four that may go together."""
    for n in range(size):
        if n % 100 == 0:
            yield f"\n## Phase {n // 100 + 1}: Part {n}\n\n**Goal**: finish part {n}\n\n"
        elif n:
            yield f"- [ ] T{n:06} {'[P] ' * (n % 5 > 0)}Write module {n} in src/module_{n}.py\n"


def headed_plan(size):
    """Half of the items are tasks, and half their steps."""
    for n in range(size // 2):
        yield f"### Task {n + 1}: Module {n}\n\nWrite it.\n\n- [ ] Run the tests\n\n"


def jira(size):
    yield "Summary,Issue key,Issue id,Issue Type,Status,Priority,Parent,Description\n"
    for n in range(size):
        kind, parent = ("Task", n - n % 50) if n % 50 else ("Epic", "")
        yield f"Issue {n},SH-{n},{n},{kind},To Do,High,{parent},{'Steps. ' * 30}\n"


def github(size):
    for n in range(size):
        url = f"https://github.com/example/backlog/issues/{n + 1}"
        issue = {"number": n + 1, "url": url, "title": f"Issue {n}", "body": "Steps. " * 30}
        issue |= {"state": "CLOSED" if n % 10 else "OPEN", "labels": [{"name": f"P{n % 5}"}]}
        yield ("," if n else "[") + json.dumps(issue)
    yield "]"


def beads_chain(size):
    for n in range(size):
        links = [{"depends_on_id": f"b-{n + 1}", "type": "blocks"}] * (n + 1 < size)
        yield json.dumps({"id": f"b-{n}", "title": f"Bead {n}", "dependencies": links}) + "\n"


def empty_project(folder):
    folder.mkdir()
    time_ms([LOOPX, "start-goal", "--goal-text", "Import a backlog"], folder)
    return folder


def imported(folder, lines):
    with open(folder / "input", "w") as file:
        file.writelines(lines)
    return measure(folder, "import", "input")


def cases(root, size):
    project = empty_project(root / "checklist")
    yield "Import a checklist", imported(project, checklist(size))
    yield "Import it again", imported(project, checklist(size))
    yield "Import it with a tenth ticked", imported(project, checklist(size, ticked=1))
    yield "Import a plan in phases", imported(empty_project(root / "phases"), phased_plan(size))
    yield "The next todo of that plan", measure(root / "phases", "turn", "start")
    yield (
        "Import a plan of task headings",
        imported(empty_project(root / "tasks"), headed_plan(size)),
    )
    yield "Import Jira's CSV, with epics", imported(empty_project(root / "jira"), jira(size))
    yield "Import GitHub issues", imported(empty_project(root / "github"), github(size))
    yield "Import beads in one chain", imported(empty_project(root / "beads"), beads_chain(size))
    # Built by another process: a child's peak memory counts from what its parent held.
    build = f"from {build_project.__module__} import *; build_project(Path(sys.argv[1]), {size})"
    project, export = root / "full", root / "export.jsonl"
    subprocess.run([sys.executable, "-c", build, project], check=True)
    yield "Export JSON lines, ten events a todo", measure(project, "export", output=export)
    yield "Export CSV", measure(project, "export", "--format", "csv")
    yield "Export Markdown", measure(project, "export", "--format", "markdown")
    (root / "rebuilt").mkdir()
    yield "Rebuild from that export", measure(root / "rebuilt", "import", export)


def main():
    rows = {}
    for size in SIZES:
        with scratch() as root:
            for name, result in cases(root, size):
                rows.setdefault(name, [name]).append(result)
    header = ["Wall time, peak memory", *(f"{size:,} todos" for size in SIZES)]
    print_table("Import and export", header, rows.values())


if __name__ == "__main__":
    main()
