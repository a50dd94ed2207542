"""Markdown plans, in the shapes that people and their tools give them."""

import pytest

from loopx_tui.exchange import markdown_blocks
from tests.support.state import dump, refused

PHASES = """\
# Tasks: Shed

Built of larch.

## Format
- [P] marks what may run together

## Phase 1: Ground
- [ ] T001 Dig

## Phase 2: Walls (Priority: P1)
**Goal**: keep the rain out
- [ ] T002 [P] North wall
- [ ] T003 [P] South wall
- [ ] T004 Door

## Phase 3: Roof (Future)
- [ ] T005 Solar panels
"""
STEPS = """\
# Shed

## Success criteria
- [ ] It stays dry

### Task 1: Dig
- [x] **Step 1: Mark it out**
- [x] **Step 2: Commit**

### Task 2: Write the manual
- [ ] **Step 1: Draft it**

```markdown
## Task 9: Quoted
```sh
make\tshed
```
```

### Task 3: Publish
- [ ] **Step 1: Commit**
"""


def test_phases_run_in_order_and_marked_tasks_together(read, owner):
    assert read(PHASES) == [
        "Phase 1: Ground: 0 of 1 finished",
        "  T001 Dig: ready",
        "Phase 2: Walls (Priority: P1): 0 of 3 finished · after #1",
        "  T002 North wall: waits with its parent",
        "  T003 South wall: waits with its parent",
        "  T004 Door: after #4, #5",
    ]
    owner.completion.complete(2)
    assert [(todo.number, todo.priority) for todo in owner.views.todos("ready")] == [(4, 1), (5, 1)]
    brief = owner.views.brief(4)
    assert all(
        s in brief for s in ("Phase 2", "keep the rain out", "PLAN.md", "larch", "T001 Dig is")
    )


def test_a_tasks_steps_and_code_are_its_description(read, bring, owner):
    assert read(STEPS) == ["Dig: done", "Write the manual: ready", "Publish: after #2"]
    assert "make\tshed" in owner.views.todo(2).description
    assert "It stays dry" in owner.views.brief(2)
    assert bring(STEPS, "PLAN.md").doubts == [
        "Line 3: not taken as work: 1 checkbox under “Success criteria”."
    ]


@pytest.mark.parametrize("plan", [PHASES, STEPS])
def test_a_plan_reads_the_same_however_it_is_saved_or_cut_into_parts(
    bring, project, monkeypatch, plan
):
    bring(plan)
    before = dump(project)
    for lines in range(1, 9):
        monkeypatch.setattr(markdown_blocks, "_PART_LINES", lines)
        bring(plan)
    for saved in ("\ufeff" + plan.replace("\n", "\r\n"), plan.encode("utf-16")):
        bring(saved)
    assert dump(project) == before


@pytest.mark.parametrize(
    ("plan", "tree"),
    [
        pytest.param(
            "- [ ] 1. Walls\n- [-] 1.1 Frame\n  - _Requirements: 2_\n"
            "- [ ]* 1.2 Paint\n- [ ] 2. Check",
            [
                *("1. Walls: 0 of 2 finished", "  1.1 Frame: ready"),
                *("  1.2 Paint: after #2 · optional", "2. Check: after #1"),
            ],
            id="numbers nest, and Kiro's [-] is under way",
        ),
        pytest.param(
            "- [ ] 1. Walls\n  - [ ]* 1.1 Lean on them\n- [ ] 2. Roof",
            ["1. Walls: ready", "1.1 Lean on them: after #1 · optional", "2. Roof: after #1"],
            id="a task with only optional parts is the work",
        ),
        pytest.param(
            "## 1. Build\n- [x] 1.1 Dig\n## 2. Testing\n- [ ] 2.1 Lean\n- [ ] 2.2 Hose",
            [
                *("1. Build: done", "  1.1 Dig: done", "2. Testing: 0 of 2 finished"),
                *("  2.1 Lean: ready", "  2.2 Hose: after #4"),
            ],
            id="numbered sections of numbered boxes",
        ),
        pytest.param(
            "## Phase 1: A\n- [ ] 1. Dig\n- [ ] 1.1 Mark\n- [ ] 1.2 Cut\n",
            ["1. Dig: 0 of 2 finished", "  1.1 Mark: ready", "  1.2 Cut: after #2"],
            id="a lone phase is no parent",
        ),
        pytest.param(
            "## Step 1: Dig\n## Step 2: Pour ✅\n## Step 3: Seal (skipped)\n## Step 4: Build",
            ["Dig: ready", "Pour: done", "Seal: dropped", "Build: after #1"],
            id="finished steps do not free what follows them",
        ),
        pytest.param(
            "# Shed\n**Status**: Completed\n## Step 1: Dig\n- [ ] Mark\n## Step 2: Pour",
            ["Dig: done", "Pour: done"],
            id="a finished plan",
        ),
        pytest.param(
            "## Progress\n- [x] Phase 1: Dig\n- [ ] Phase 2: Pour\n"
            "## Phase 1: Dig\n## Phase 2: Pour",
            ["Dig: done", "Pour: ready"],
            id="a list of progress",
        ),
        pytest.param(
            "## Phase 1: Dig\n### Changes\n#### 1. Spade\n### Success Criteria\n- [x] A hole\n"
            "## Phase 2: Pour\n### Success Criteria\n- [ ] It sets",
            ["Dig: done", "Pour: ready"],
            id="a phase with only criteria",
        ),
        pytest.param(
            "### Task 1: Dig\n### Task 2: Order\n**Depends on:** none\n"
            "### Task 3: Pour\n**Depends on:** Tasks 1-2\n### Task 4: Sweep",
            ["Dig: ready", "Order: ready", "Pour: after #1, #2", "Sweep: after #1, #2, #3"],
            id="tasks that name what they depend on",
        ),
        pytest.param(
            "- [ ] T001 Pour (depends on T002)\n- [ ] T002 Dig",
            ["T001 Pour: after #2", "T002 Dig: ready"],
            id="a link that points ahead",
        ),
        pytest.param(
            "- [ ] T001 Dig\n- [ ] T002 Mix (by hand) (depends on T001) twice\n"
            "- [ ] T003 Pour (depends on T002, T009)\n- [ ] T004 Tile (after T003 has set)",
            [
                *("T001 Dig: ready", "T002 Mix (by hand) twice: after #1"),
                "T003 Pour (depends on T002, T009): after #2",
                "T004 Tile (after T003 has set): after #3",
            ],
            id="a title loses only the brackets that its links replace in full",
        ),
        pytest.param(
            "- [ ] Dig\n- [ ] Pour (blocked by Dig)\n- [ ] Tile (blocked by the council)\n"
            "- [ ] Free the drain blocked by leaves after 3 storms",
            [
                *("Dig: ready", "Pour: after #1"),
                "Tile (blocked by the council): blocked",
                "Free the drain blocked by leaves after 3 storms: ready",
            ],
            id="blocked by, in a checklist",
        ),
        pytest.param(
            "## Release notes\n- [ ] Write\n## Testing\n- [ ] Lean\n## Blocked\n- [ ] Wire\n"
            "## Out of scope\n- [ ] Moat",
            ["Write: ready", "Lean: ready", "Wire: blocked"],
            id="a checklist's headings",
        ),
        pytest.param(
            "Note: these come first:\n- [ ] Dig\n## Notes and TODOs\n- [ ] Pour",
            ["Dig: ready", "Pour: ready"],
            id="work that only mentions notes",
        ),
        pytest.param(
            "- [ ] Door\n  Acceptance criteria:\n  - [ ] It shuts\n- [ ] Roof",
            ["Door: ready", "Roof: ready"],
            id="criteria under an item",
        ),
        pytest.param(
            "## 1. Purpose\n## 2. Milestones\n### Milestone 1: Dig\n"
            "### Milestone 2: Pour\n## 3. Notes",
            ["Dig: ready", "Pour: after #1"],
            id="numbered sections round the steps",
        ),
        pytest.param(
            "## Colours\n### 1. Red\n## Files to Modify\n### 1. `a.py`\n## File to Create\n"
            "### `b.py`\n## Verification\n- [ ] It runs",
            ["`a.py`: ready", "`b.py`: after #1"],
            id="files as the only steps",
        ),
        pytest.param(
            "## Files to Modify\n### 1. `a.py`\n## Implementation Order\n1. Dig\n2. Pour",
            ["Dig: ready", "Pour: after #1"],
            id="files beside the steps",
        ),
    ],
)
def test_the_reading_of_each_shape(read, plan, tree):
    assert read(plan) == tree


def test_a_numbered_list_among_many_sections_is_not_taken_for_steps(bring, project):
    with refused(project, "nothing_to_import"):
        bring("# Damp\n## Seen\n## Causes\n1. Rain\n2. Drain\n## Measured\n## Exit")


def test_a_file_whose_boxes_are_all_no_work_is_told_so(bring, project):
    with refused(project, "nothing_to_import") as caught:
        bring("## Out of scope\n- [ ] Moat")
    assert "1 checkbox under “Out of scope”" in caught.value.message


def test_a_plan_that_is_renumbered_regrouped_and_ticked_keeps_its_todos(read, bring):
    read(PHASES)
    edited = PHASES.replace("- [ ] T001 Dig", "- [x] T001 Dig\n- [ ] T002 Door")
    edited = edited.replace("- [ ] T004 Door\n", "").replace("T002 [P]", "T009 [P]")
    assert read(edited) == [
        *("Phase 1: Ground: 1 of 2 finished", "  T001 Dig: done", "  T002 Door: ready"),
        "Phase 2: Walls (Priority: P1): 0 of 2 finished · after #1",
        *("  T009 North wall: waits with its parent", "  T003 South wall: waits with its parent"),
    ]


def test_a_todo_at_work_waits_for_new_parts_instead_of_becoming_their_parent(read, owner, alice):
    read("- [ ] Roof")
    alice.leases.claim(1)
    assert read("- [ ] Roof\n  - [ ] Order") == ["Roof: after #2", "Order: ready"]


def test_a_dry_run_prints_what_is_ready_and_then_the_tree(loopx, owner, project, folder):
    (folder / "PLAN.md").write_text(PHASES)
    before = dump(project)
    for command in (("import", "PLAN.md"), ("run", "--plan", "PLAN.md")):
        said = loopx(*command, "--dry-run").stdout
        assert "Would add 4 todos and 2 parents" in said and "Phase 3: Roof" in said
        assert "Ready first\n  #2 T001 Dig\n\nThe plan\n  #1 Phase 1" in said
    assert loopx.json("import", "PLAN.md", "--dry-run")["tree"][-1]["after"] == [4, 5]
    assert dump(project) == before


def test_a_dry_run_of_a_plan_needs_no_project_and_leaves_none(loopx, folder):
    (folder / "PLAN.md").write_text(
        STEPS + "Filler.\n" * 5_000 + "### Task 4: Rest\n" + "More.\n" * 9_000
    )
    assert loopx.json("run", "--plan", "PLAN.md", "--dry-run")["to_do"] == 3
    assert not (folder / ".loopx").exists()


def test_the_command_line_sets_a_parent_an_owner_and_a_risk(loopx, owner):
    loopx("todo", "add", "Roof")
    loopx("todo", "add", "Tile", "--parent", "1", "--optional")
    assert (owner.views.todo(2).parent, owner.views.todo(2).is_optional) == (1, True)
    loopx("todo", "update", "2", "--parent", "none", "--for-owner")
    loopx("todo", "update", "1", "--risk", "dangerous")
    assert (owner.views.todo(2).stage, owner.views.todo(1).open_gates) == ("needs_you", 1)


@pytest.mark.parametrize(
    "label", ["Шаг {}: ", "Schritt {}. ", "Paso {} - ", "步骤{}：", "ステップ {}: ", "Adım {}: "]
)
def test_steps_in_another_language(read, label):
    dig, walls, roof = (f"## {label.format(number)}" for number in (1, 2, 3))
    plan = f"{dig}Dig\n{walls}Walls\n### 2a. North\n### 2b. South\n{roof}Roof\n"
    assert read(plan) == ["Dig: ready", "Walls: after #1", "Roof: after #2"]


def test_steps_in_unknown_words_are_said_to_be_left_out(bring):
    plan = "## Vaihe 1: Dig\n## Vaihe 2: Walls\n### 2a. North\n### 2b. South\n"
    assert "Line 1: not taken as work: “Vaihe 1: Dig”." in bring(plan).doubts


def test_numbered_boxes_under_priority_headings_do_not_wait_for_each_other(read, owner):
    plan = "## Low priority\n- [ ] Task 1: Paint\n## High priority\n- [ ] Task 2: Mend the leak\n"
    assert read(plan) == ["Task 1: Paint: ready", "Task 2: Mend the leak: ready"]
    assert owner.views.decision().todo.title == "Task 2: Mend the leak"


@pytest.mark.parametrize("words", ["(future)", "(out of scope for this change)."])
def test_a_numbered_box_that_is_put_off_is_left_out(bring, owner, words):
    plan = f"## Tasks\n- [ ] 1.1 Moat {words}\n- [ ] 1.2 Walls (out of scope: paint)\n"
    assert bring(plan).doubts == ["Line 1: not taken as work: 1 checkbox under “Tasks”."]
    assert [todo.title for todo in owner.views.todos()] == ["1.2 Walls (out of scope: paint)"]


def test_nothing_waits_for_a_group_of_optional_tests(read):
    plan = "- [ ] 1. Test the roof\n  - [ ]* 1.1 In rain\n  - [ ]* 1.2 In snow\n- [ ] 2. Move in\n"
    assert read(plan)[-1] == "2. Move in: ready"


def test_libraries_and_notes_among_the_changes_are_no_work(read):
    plan = "## Changes\n### The parser\n### Python libraries needed:\n### Key porting notes:\n"
    assert read(f"{plan}### Release notes\n") == ["The parser: ready", "Release notes: after #1"]
