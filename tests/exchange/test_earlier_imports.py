"""Importing again the files that the first release read otherwise.

It made `plans-1.jsonl.gz` by importing these three, after which the owner completed #1 to #3 and
#7, alice claimed #6, and "Announce" (#15) was added after #5.
"""

import gzip
from pathlib import Path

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


def test_work_is_neither_repeated_nor_lost(folder, tmp_path, clock):
    export = tmp_path / "export.jsonl"
    export.write_bytes(
        gzip.decompress((Path(__file__).parents[1] / "formats/plans-1.jsonl.gz").read_bytes())
    )
    with Project.connect(folder, clock=clock) as project:
        owner = project.as_owner()
        import_export(owner, str(export))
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
