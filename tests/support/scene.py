"""A goal in mid-flight, made through the kernel, for screenshots and snapshots."""

from contextlib import suppress

from loopx_kernel import CheckFailed, Project
from loopx_tui import projects

# 2027-03-02 14:10 UTC.
NOW = 1_803_996_600.0
_MINUTE, _HOUR = 60, 3_600

_DONE = (
    ("Map the columns that imports rely on", "claude", "Listed 14 columns in docs/format.md"),
    ("Add golden files for the current export", "codex", "6 golden files; round trip is exact"),
    ("Decide on RFC 4180 line endings", "claude", "CRLF by default, as the importer expects"),
    ("Write the CSV encoder", "codex", "41 tests pass, 12 of them new"),
    ("Escape cells that start with = or @", "claude", "Formula cells open as text in LibreOffice"),
    ("Add --format csv to the export command", "codex", "ledger export --format csv works"),
)
_READY = (
    ("Stream rows instead of buffering", 0, {"write_scope": ["src/export/**"]}),
    ("Keep the sign of negative zero amounts", 1, {}),
    ("Document the export flags", 2, {"assignee": "claude"}),
    ("Time an export of a million rows", 2, {"capabilities": ["network"]}),
    ("Offer a semicolon delimiter for European Excel", 3, {}),
    ("Add a changelog entry", 3, {}),
    ("Remove the old TSV writer", 4, {}),
)
_DESCRIPTION = """\
Memos can hold line breaks, and today they **split a row in two** on import.

- Quote any cell with `\\n`, `\\r` or `"`
- Leave other cells as they are, so that diffs of old exports stay small"""
_CHECK = """\
if [ -e broken ]; then
    echo 'FAILED test_export.py::test_memo_with_crlf - 2 rows, expected 1'
    echo '1 failed, 43 passed'; exit 1
fi
echo '44 passed'
"""


def build_scene(folder, clock):
    """Leaves the clock at NOW."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "check.sh").write_text(_CHECK)
    clock.now = NOW - 21 * _HOUR
    with Project.connect(folder, clock=clock) as project:
        owner = project.as_owner("csv-export")
        owner.goals.start(
            "Ship CSV export without breaking imports",
            "csv-export",
            check_command="sh check.sh",
            slots=40,
            max_cost=25,
        )
        agents = {
            name: project.as_agent(name, "csv-export") for name in ("claude", "codex", "opencode")
        }
        _past(owner, agents, clock)
        _present(owner, agents, clock, folder)
        _other_goals(project, clock)
    _other_project(folder.parent / "handbook", clock)
    clock.now = NOW


def _other_goals(project, clock):
    clock.now = NOW - 3 * _HOUR
    for goal_id, objective, done, left in (
        ("flaky-tests", "Make the test suite pass fifty times in a row", 4, 3),
        ("python-3-13", "Run on Python 3.13 without warnings", 5, 0),
    ):
        owner = project.as_owner(goal_id)
        owner.goals.start(objective, goal_id)
        todos = [owner.todos.add(f"Step {step + 1}") for step in range(done + left)]
        for todo in todos[:done]:
            owner.completion.complete(todo.number)
        owner.goals.pause("Until the export has shipped") if left else owner.goals.finish()


def _other_project(folder, clock):
    folder.mkdir(exist_ok=True)
    clock.now = NOW - 5 * _HOUR
    with Project.connect(folder, clock=clock) as project:
        owner, codex = project.as_owner(), project.as_agent("codex")
        owner.goals.start("Move the handbook to the new site", "new-site")
        codex.turns.start(owner.todos.add("Convert the pages to Markdown"))
        codex.turns.finish("All 84 pages build", done=True, tokens=52_000, cost=0.64)
        last = domain = owner.todos.add("Choose the domain name", kind="owner")
        for title in ("Set up the redirects", "Publish the site", "Retire the old wiki"):
            last = owner.todos.add(title, after=[last, domain])
        owner.todos.add("Mend the broken links")
        projects.remember(project.root)


def _past(owner, agents, clock):
    for day, (title, name, evidence) in enumerate(_DONE):
        todo, agent = owner.todos.add(title, priority=1), agents[name]
        turns = (2, 4, 1, 5, 3, 2)[day]
        for turn in range(1, turns + 1):
            agent.turns.start(todo.number)
            clock.advance(11 * _MINUTE)
            said = evidence if turn == turns else f"Step {turn} of {turns} is in place"
            agent.turns.finish(said, done=turn == turns, tokens=21_400 + 900 * day, cost=0.24)
        clock.advance((2.4, 3.1, 4.2, 2.6, 2.3, 0.5)[day] * _HOUR)


def _begin(agent, todo, tokens, cost):
    """A turn that is still going, metered so far as a host's hooks would."""
    agent.metering.record(agent.turns.start(todo.number).turn.id, tokens=tokens, cost=cost)


def _present(owner, agents, clock, folder):
    claude, codex, opencode = agents.values()
    clock.now = NOW - 2 * _HOUR
    quoting = owner.todos.add("Quote embedded newlines", priority=0, description=_DESCRIPTION)
    zones = owner.todos.add("Write timestamps with their time zone", priority=1)
    signing = owner.todos.add("Round-trip the currency column", priority=2)
    migration = owner.todos.add("Migrate stored exports to the new layout", priority=1)
    for title, priority, fields in _READY:
        owner.todos.add(title, priority=priority, **fields)
    owner.todos.add("Backfill old rows", priority=1, after=[migration.number, quoting.number])
    owner.lifecycle.block(owner.todos.add("Test on Excel 2016").number, "No licence yet")
    owner.lifecycle.defer(
        owner.todos.add("Announce the release", priority=3).number, "resume_at:2d"
    )
    owner.todos.add("Review the wording of the export dialog", kind="owner")

    clock.now = NOW - 52 * _MINUTE
    _begin(opencode, signing, 6_200, 0.07)
    clock.now = NOW - 41 * _MINUTE
    codex.turns.start(migration.number)
    codex.evidence.report(observation="Dry run on a copy: 18,204 rows rewritten in 40 s, none lost")
    codex.gates.ask(
        "May I run the migration on staging? It locks the table for about 40 seconds.",
        options=["staging now", "tonight"],
    )
    codex.turns.settle(tokens=18_000, cost=0.21)
    _begin(codex, zones, 9_800, 0.11)
    clock.now = NOW - 16 * _MINUTE
    _begin(claude, quoting, 14_300, 0.16)
    (folder / "broken").touch()
    with suppress(CheckFailed):
        claude.completion.complete(evidence="Cells with a line feed are now quoted")
    (folder / "broken").unlink()
    clock.now = NOW - 8 * _MINUTE
    owner.steering.send(quoting, "Keep to the standard library's csv module")
    clock.now = NOW - 7 * _MINUTE
    claude.receive_notes()
    claude.evidence.report(
        observation="A bare carriage return was left unquoted; mended, retesting"
    )
