"""Importing again the files that the first release read otherwise.

It made `plans-1.jsonl.gz` by importing these three, after which the owner completed #1 to #3 and
#7, alice claimed #6, and "Announce" (#15) was added after #5. It made `checklist-1.jsonl.gz` by
importing `CHECKLIST`, after which the owner completed #2.
"""

import gzip
from pathlib import Path

import pytest

from loopx_kernel import Project
from loopx_tui.exchange.importing import import_export, read_file

PLANS = {
    "steps.md": """\
# Shed
### Task 1: Dig
- [ ] Mark
- [ ] Commit
### Task 2: Pour
- [ ] Mix
- [ ] Tip
- [ ] Commit
### Task 3: Roof
- [ ] Tile
""",
    "phases.md": """\
# Barn
## Phase 1: Ground
- [ ] T001 [P] Level
## Phase 2: Walls
- [ ] T002 **Frame**
  - [ ] Saw
- [ ] T003 Clad
## Success criteria
- [ ] It stands
""",
    "sections.md": "# Hut\n## 1. Purpose\n## 2. Work\n### Milestone 1: Plan\n## 3. Future work\n",
}
CHECKLIST = """\
- [ ] T001 Dig
- [ ] T002 Mix (depends on T001)
- [ ] T003 Pour (depends on T002)
- [ ] Paint (blocked by Dig)
- [ ] Paint (blocked by Pour)
"""


@pytest.fixture
def restore(folder, tmp_path, clock):
    """The owner of the project that this export holds."""
    with Project.connect(folder, clock=clock) as project:

        def restore(name):
            export = tmp_path / "export.jsonl"
            export.write_bytes(gzip.decompress((Path(__file__).parents[1] / name).read_bytes()))
            import_export(project.as_owner(), str(export))
            return project.as_owner()

        yield restore


def test_work_is_neither_repeated_nor_lost(folder, restore):
    owner = restore("formats/plans-1.jsonl.gz")
    for is_again in (False, True):
        for name, text in PLANS.items():
            (folder / name).write_text(text)
            done = owner.imports.bring(read_file(str(folder / name)), str(folder / name))
            assert is_again == (done.added + done.updated + done.retired == 0)
    todos = {todo.title: todo for todo in owner.views.todos()}
    work = {title for title, t in todos.items() if not (t.is_closed or t.children)}
    assert work == {"Pour", "Tile", "Roof", "T002 Frame", "T003 Clad", "Plan", "Announce"}
    assert (todos["Dig"].status, todos["Phase 1: Ground"].status) == ("done", "done")
    assert (todos["T002 Frame"].number, todos["Tile"].holder) == (8, "alice")
    assert "Done already: #3 Mix" in owner.views.brief(todos["Pour"])
    for later, earlier in (("Announce", "Pour"), ("Roof", "Tile")):
        assert todos[earlier] in owner.views.detail(todos[later]).dependencies


def test_a_checklist_keeps_its_todos_when_their_titles_lose_their_brackets(folder, restore):
    owner, path = restore("exchange/checklist-1.jsonl.gz"), folder / "list.md"
    path.write_text(CHECKLIST)
    for updated in (4, 0):
        done = owner.imports.bring(read_file(str(path)), str(path))
        assert (done.added, done.updated, done.retired) == (0, updated, 0)
    assert sorted((todo.number, todo.title, todo.status) for todo in owner.views.todos()) == [
        *((1, "T001 Dig", "open"), (2, "T002 Mix", "done"), (3, "T003 Pour", "open")),
        *((4, "Paint", "open"), (5, "Paint", "open")),
    ]
    assert 3 in [todo.number for todo in owner.views.detail(5).dependencies]
