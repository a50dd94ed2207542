"""Plans and backlogs that are not plain Markdown."""

import json

import pytest

from loopx_kernel.core.model.times import iso
from loopx_tui.exchange.importing import read_file
from tests.support.state import HOUR, refused

CURSOR = """\
---
name: Shed
overview: Keep the tools dry.
todos:
  - id: dig
    content: Dig the trench
    status: completed
  - id: moat
    content: Fill the moat
    status: cancelled
  - id: roof
    content: Tile the roof: both sides
    status: in_progress
  - id: sweep
    content: Sweep
    status: pending
---
## 1. Trench
A metre deep.
## 2. Roof tiles
Slate.
"""
JIRA = """\
Summary,Issue key,Issue id,Issue Type,Status,Status Category,Parent,\
Inward issue link (Blocks),Description
Café,SH-1,11,Epic,To Do,To Do,,,
Dig,SH-2,12,Task,Signed off,Done,11,,"Deep
- [ ] Mark it out"
Pour,SH-3,13,Task,To Do,To Do,11,SH-4,
Order,SH-4,14,Task,In Progress,In Progress,,,
"""


def test_cursors_front_matter_lists_the_todos_and_its_sections_describe_them(read, owner):
    assert read(CURSOR) == [
        *("Dig the trench: done", "Fill the moat: dropped"),
        *("Tile the roof: both sides: ready", "Sweep: after #3"),
    ]
    assert "Slate." in owner.views.todo(3).description and not owner.views.todo(4).description
    assert "Keep the tools dry" in owner.views.brief(3)


def test_front_matter_cannot_expand_without_bound(bring, project):
    with refused(project, "unreadable_file"):
        bring("---\na: &a [x, x]\ntodos: [*a, *a]\n---\n")


def test_a_backlog_folder_comes_in_whole(owner, folder):
    def task(place, number, title, more=""):
        path = folder / "backlog" / place / f"task-{number} - {title}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        front = f"id: task-{number}\ntitle: {title}\nstatus: To Do\nassignee: @sam\n{more}"
        path.write_text(f"---\n{front}\n---\n## Acceptance Criteria\n- [ ] #1 It holds\n")

    task("completed", 1, "Dig")
    task("tasks", 2, "Roof", "dependencies: [TASK-001]")
    task("tasks", 2.1, "Tile", "parent_task_id: task-2\ndependencies: [task-2]\npriority: high")
    task("tasks", 10, "Paint", "dependencies:\n  - task-7")
    task("drafts", 11, "Moat")
    done = owner.imports.bring(read_file(str(folder / "backlog")), str(folder / "backlog"))
    assert [(t.title, t.stage, t.parent, t.priority) for t in sorted(owner.views.todos())] == [
        *(("Dig", "done", None, 2), ("Roof", "waiting", None, 2)),
        *(("Tile", "ready", 2, 1), ("Paint", "waiting", None, 2)),
    ]
    assert "TASK-7" in owner.views.todo(4).reason and "It holds" in owner.views.todo(3).description
    assert done.doubts == ["The tasks in drafts/ were not imported."]


def test_ralphs_stories_go_by_priority_and_the_next_prd_is_new_work(read, bring, owner):
    def prd(*titles):
        stories = [
            {"id": f"US-{n}", "title": t, "priority": -n + 9, "passes": t == "Dig"}
            | {"acceptanceCriteria": ["It holds"]}
            for n, t in enumerate(titles)
        ]
        return json.dumps({"project": "Shed", "userStories": stories})

    tree = read(prd("Roof", "Pour", "Dig"), "prd.json")
    assert tree == ["Dig: done", "Pour: ready", "Roof: after #2"]
    assert "- It holds" in owner.views.todo(2).description
    assert bring(prd("Paint", "Wire"), "prd.json").added == 2


def test_task_masters_subtasks_are_children(read, owner):
    parts = [
        {"id": 1, "title": "Order", "status": "pending"},
        {"id": 2, "title": "Lay", "status": "pending", "dependencies": [1]},
    ]
    tasks = [
        {"id": 1, "title": "Dig", "status": "pending"},
        {
            "id": 2,
            "title": "Roof",
            "testStrategy": "Hose it",
            "dependencies": [1],
            "subtasks": parts,
        },
        {"id": 3, "title": "Moat", "status": "cancelled", "subtasks": parts[:1]},
    ]
    assert read(json.dumps({"master": {"tasks": tasks}}), "tasks.json") == [
        *(
            "Dig: ready",
            "Roof: 0 of 2 finished · after #1",
            "  Order: waits with its parent",
            "  Lay: after #3",
        ),
        *("Moat: dropped", "  Order: dropped"),
    ]
    assert "Hose it" in owner.views.brief(3)


def test_beads_epics_group_and_deferrals_wake(read, owner, alice, clock):
    def link(other, kind):
        return {"dependencies": [{"depends_on_id": other, "type": kind}]}

    beads = [
        {"_type": "memory", "key": "soil", "value": "clay"},
        {"id": "a.1", "title": "Tile", **link("a", "parent-child")},
        {"id": "a", "title": "Roof", "defer_until": iso(clock() + HOUR), **link("a.1", "blocks")},
    ]
    assert read(beads) == ["Roof: 0 of 1 finished · deferred", "  Tile: waits with its parent"]
    clock.advance(HOUR + 1)
    assert alice.turns.should_run().todo.title == "Tile"


def test_beads_that_are_part_of_each_other_are_refused(bring, project):
    links = [[{"depends_on_id": other, "type": "parent-child"}] for other in "ba"]
    with refused(project, "dependency_cycle"):
        bring([{"id": n, "title": n, "dependencies": d} for n, d in zip("ab", links, strict=True)])


@pytest.mark.parametrize(
    "saved",
    [
        JIRA,
        JIRA.replace("\n", "\r\n").encode("cp1252"),
        JIRA.replace(",", "\t").encode("utf-16"),
        "\ufeffsep=;\n" + JIRA.replace(",", ";") + ";;;;;;;;\n",
        "Exported on Monday,,\n\n" + JIRA.replace("Issue key", "ISSUEKEY "),
    ],
)
def test_jiras_csv_as_spreadsheets_save_it(read, saved):
    assert read(saved, "jira.csv") == [
        *("Café: 1 of 2 finished", "  Dig: done", "  Pour: after #4", "Order: ready")
    ]


def test_linears_csv_and_a_status_that_nobody_knows(read, owner):
    rows = (
        "ID,Title,Status,Priority,Parent issue\nE-1,Roof,Todo,High,\nE-2,Tile,With QA,Urgent,E-1\n"
    )
    assert read(rows + "E-3,Moat,Canceled,,\n", "export") == [
        *("Roof: 0 of 1 finished", "  Tile: blocked", "Moat: dropped")
    ]
    assert [owner.views.todo(number).priority for number in (1, 2)] == [1, 0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prices.csv", 'Item,Price\nSpade,"4\n- [ ] Buy"\n'),
        ("pipe", "Item,Price,Shop\n1. Spade,4,Here\n"),
        ("pipe", "tasks:\n  - id: 1\n    steps: |\n      1. Dig\n"),
        ("plan.yaml", "# Tasks\n- Dig\n"),
        ("pipe", "<?xml version='1.0'?>\n- [ ] Dig"),
        ("plan.xlsx", b"PK\x03\x04\x00\x00"),
        ("package.json", '{"name": "shed", "version": "1"}'),
    ],
)
def test_an_unknown_kind_is_never_read_as_markdown(bring, project, name, content):
    with refused(project, "unknown_kind"):
        bring(content, name)


def test_jiras_rows_are_offered_by_their_rank(read, owner):
    rows = "Summary,Issue key,Custom field (Rank)\nRoof,S-3,\nPour,S-2,0|i0002:\nDig,S-1,0|i0001:\n"
    assert read(rows, "jira.csv") == ["Dig: ready", "Pour: ready", "Roof: ready"]
    assert owner.views.decision().todo.title == "Dig"


def test_linears_archived_and_unaccepted_issues_are_not_offered(read):
    rows = [
        *("ID,Title,Status,Archived", "A-1,Dig,Todo,", "A-2,Moat,Todo,2025-02-11T01:51:27Z"),
        *("A-3,Tower,Triage,", "A-4,Survey,Done,2025-02-11T01:51:27Z", "A-5,Pour,Todo,No"),
    ]
    assert read("\n".join(rows), "linear.csv") == [
        *("Dig: ready", "Moat: dropped", "Tower: blocked", "Survey: done", "Pour: ready")
    ]


def test_an_archived_parent_does_not_take_its_live_child_with_it(read):
    rows = [
        *(
            "ID,Title,Status,Archived,Parent issue",
            "A-1,Shed,Todo,2025-02-11,",
            "A-2,Dig,Todo,,A-1",
        ),
        *("A-3,Castle,Todo,2025-02-11,", "A-4,Moat,Todo,2025-02-11,A-3"),
    ]
    tree = read("\n".join(rows), "linear.csv")
    assert tree[1:] == ["  Dig: ready", "Castle: dropped", "  Moat: dropped"]


def test_a_prds_project_context_reaches_the_worker(bring, owner):
    stories = [{"id": "US-1", "title": "Dig", "passes": False}]
    context = {"testCommand": "dotnet test"}
    bring(json.dumps({"projectContext": context, "userStories": stories}), "prd.json")
    assert "- testCommand: dotnet test" in owner.views.brief(1)


def test_backlogs_tasks_are_offered_in_the_order_of_its_board(owner, folder):
    (tasks := folder / "backlog/tasks").mkdir(parents=True)
    ordinals = {"Paint": "", "Roof": "10000", "Wall": "soon", "Pour": "2000", "Dig": "1500.5"}
    for number, (title, ordinal) in enumerate(ordinals.items(), 1):
        (tasks / f"task-{number}.md").write_text(
            f"---\nid: task-{number}\ntitle: {title}\nstatus: To Do\nordinal: {ordinal}\n---\n"
        )
    owner.imports.bring(read_file(str(tasks)), str(tasks))
    titles = [owner.views.todo(number).title for number in range(1, 6)]
    assert titles == ["Dig", "Pour", "Roof", "Paint", "Wall"]


def test_spec_kits_final_phase_is_a_phase_and_its_examples_are_no_work(read):
    plan = (
        "## Phase 1: Setup\n- [x] T001 Dig\n## Final Phase: Polish\n- [ ] T002 Paint\n"
        "## Parallel Execution Examples\n- [ ] T001 Dig\n"
    )
    assert read(plan, "tasks.md") == [
        *("Phase 1: Setup: done", "  T001 Dig: done"),
        *("Final Phase: Polish: 0 of 1 finished", "  T002 Paint: ready"),
    ]


def test_task_masters_tags_may_be_under_a_key(read):
    tags = {"tags": {"master": {"tasks": [{"id": 1, "title": "Dig", "status": "pending"}]}}}
    assert read(json.dumps(tags), "tasks.json") == ["Dig: ready"]
