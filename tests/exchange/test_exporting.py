import csv
import json

import pytest

from loopx_kernel import NotAllowed, Project, Refusal
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui.exchange import exporting
from loopx_tui.exchange.importing import import_export
from tests.support.state import HOUR, dump, refused


@pytest.fixture
def busy(project, owner, alice, bob, bring, clock):
    """A project with something in most tables. Todo 4 is behind gate 7."""
    bring("- [ ] Roof 日本 \x1b[2J\u2028\n  - [ ] Lay\n- [ ] Walls\n")
    owner.todos.add("Deploy", description="- [ ] not a todo\n```\n# nor a goal")
    owner.todos.add("Paint", write_scope=["src/**"], check_command="true")
    owner.todos.link(3, 2)
    owner.monitors.add("Watch CI")
    owner.gates.ask("May we\ndeploy?", todos=[4], options=["now", "later"])
    owner.gates.approve(owner.gates.ask("Slate?", todos=[2]).number, "Yes")
    alice.completion.complete(2, "Laid")
    alice.turns.settle(tokens=900, cost=0.1)
    clock.advance(0.123456)
    bob.leases.claim(5)
    owner.lifecycle.defer(3, "resume_at:1h")
    return project


@pytest.fixture
def saved(tmp_path):
    def saved(records):
        path = tmp_path / "project.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return str(path)

    return saved


@pytest.fixture
def empty(tmp_path, clock):
    (tmp_path / "elsewhere").mkdir()
    with Project.connect(tmp_path / "elsewhere", clock=clock) as project:
        yield project


def edited(records, table, change, **which):
    wanted = {"table": table, **which}.items()
    return [record | change if wanted <= record.items() else record for record in records]


def contents(project):
    # A count that went back to zero leaves a row in the original only.
    return sorted(row for row in dump(project) if not ("stage_counts" in row and ",0);" in row))


def test_an_export_rebuilds_every_row_and_the_work_goes_on(busy, owner, empty, saved, clock):
    import_export(empty.as_owner(), saved(exporting.records(owner)))
    assert contents(empty) == contents(busy)
    clock.advance(2 * HOUR)
    empty.as_owner().gates.choose(7, "now")
    assert empty.as_agent("carol").leases.claim(4).todo.holder == "carol"
    assert empty.as_agent("dave").leases.claim(3).todo.holder == "dave"


def test_a_table_that_the_exporter_has_never_heard_of_comes_along(project, owner, empty, saved):
    for each in (project, empty):
        with each.writing():
            each.db.execute("CREATE TABLE extras (id INTEGER PRIMARY KEY, tags TEXT_LIST)")
    with project.writing():
        project.db.insert("extras", {"tags": ("a", "b")})
    import_export(empty.as_owner(), saved(exporting.records(owner)))
    assert contents(empty) == contents(project)


def test_a_copy_serves_none_of_the_originals_runs(owner, empty, saved):
    settings = RunSettings("codex", "codex")
    owner.runs.open_to_agents(settings, ("codex",))
    run = owner.runs.queue(Work("Build it"), settings)
    owner.runs.move(run.id, "running")
    import_export(empty.as_owner(), saved(exporting.records(owner)))
    assert empty.as_owner().run_views.run(run.id).state == "stopped"
    with pytest.raises(NotAllowed):
        empty.as_agent("alice").runs.request(Work("More"))


def test_importing_an_export_again_or_at_home_changes_nothing(busy, owner, saved):
    path = saved(exporting.records(owner))
    owner.gates.approve(7, note="Now")
    owner.completion.complete(4)
    before = dump(busy)
    assert not import_export(owner, path).is_new
    assert dump(busy) == before


def test_an_export_never_overwrites_another_project(busy, owner, empty, saved):
    empty.as_owner().goals.start("Something else")
    with refused(empty, "project_not_empty"):
        import_export(empty.as_owner(), saved(exporting.records(owner)))


def test_an_edited_export_cannot_finish_a_gated_todo(busy, owner, empty, saved):
    """Failure case: A side door round the gate."""
    records = list(exporting.records(owner))
    for number, code_at_home in ((4, "gated"), (7, "is_gate")):
        path = saved(edited(records, "todos", {"status": "done", "closed_at": 1}, number=number))
        with refused(busy, code_at_home):
            import_export(owner, path)
        with refused(empty, "gated"):
            import_export(empty.as_owner(), path)


def test_an_agent_cannot_rebuild_a_project(busy, owner, empty, saved):
    with refused(empty, "owner_only"):
        import_export(empty.as_agent("alice"), saved(exporting.records(owner)))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda rows: rows[:-1], "was cut short"),
        (lambda rows: rows[:-2] + rows[-1:], "rows, and has"),
        (lambda rows: rows + rows, "after the export's last line"),
        (lambda rows: [{"loopx_export": 999}, *rows[1:]], "newer release"),
        (lambda rows: [rows[0], *rows[2:-1], rows[1], rows[-1]], "out of order"),
        (
            lambda rows: edited(rows, "todos", {"rank": "high"}),
            r"line \d+: rank should be a number",
        ),
        (lambda rows: edited(rows, "todos", {"excluded": "x"}), "should be a list"),
        (lambda rows: edited(rows, "todos", {"priority": 9}), "cannot be stored"),
        (lambda rows: edited(rows, "todos", {"unmet": 0}), "no column 'unmet'"),
        (lambda rows: edited(rows, "todos", {"title": "x" * 4_001}), "too long"),
        (lambda rows: edited(rows, "holds", {"table": "sqlite_master"}), "table must be one of"),
        (lambda rows: edited(rows, "dependencies", {"needs": 99}), "that is missing"),
        (lambda rows: edited(rows, "dependencies", {"needs": 3}), "cycle"),
        (lambda rows: edited(rows, "todos", {"parent": 2}), "cycle"),
    ],
)
def test_a_damaged_export_is_refused_whole(busy, owner, empty, saved, damage, complaint):
    before = dump(empty)
    with pytest.raises(Refusal, match=complaint):
        import_export(empty.as_owner(), saved(damage(list(exporting.records(owner)))))
    assert dump(empty) == before


def test_a_slow_reader_of_an_export_holds_up_no_writer(busy, owner, folder):
    records = exporting.records(owner)
    next(records), next(records)
    with Project.open(folder) as other:
        other.db.timeout = 1
        other.as_owner().todos.add("Meanwhile")
    assert "Meanwhile" not in json.dumps(list(records))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", "\u200b=1", '=a","=b'])
def test_no_csv_cell_can_become_a_formula(owner, text):
    todo = owner.todos.add(text, description=text)
    owner.evidence.report(todo.number, note=text)
    owner.lifecycle.block(todo.number, text)
    [row] = csv.DictReader(exporting.csv_lines(owner))
    assert {row[name] for name in ("title", "description", "evidence", "reason")} == {f"'{text}"}


def test_csv_lists_every_card_with_what_it_waits_for(busy, owner, clock):
    rows = {row["todo_id"]: row for row in csv.DictReader(exporting.csv_lines(owner))}
    assert len(rows) == 8 and "\x1b" not in rows["todo_001"]["title"]
    assert (rows["todo_004"]["after"], rows["todo_008"]["answer"]) == ("todo_007", "approve: Yes")
    assert (rows["todo_005"]["stage"], rows["todo_005"]["claimed_by"]) == ("running", "bob")
    clock.advance(HOUR)
    assert all(not row["claimed_by"] for row in csv.DictReader(exporting.csv_lines(owner)))


def test_markdown_lists_each_goal_and_imports_back_without_a_change(busy, owner, bring):
    text = "".join(exporting.markdown_lines(owner))
    assert text.startswith("# ledger: Ship CSV export")
    assert "- [!] [P2] Deploy\n  todo_004 · after todo_007\n  > - [ ] not a todo\n" in text
    assert "- Gate todo_007 (open): May we deploy?\n" in text and "\x1b" not in text
    done = bring(text.replace("␛", "\x1b"), "report.md")
    assert (done.added, done.updated, done.unchanged) == (0, 0, 6)
    owner.goals.start("Empty", "another")
    assert "".join(exporting.markdown_lines(owner)) == f"# another: Empty\n\n\n{text}"


def test_a_box_ticked_in_an_exported_checklist_completes_that_todo(owner, bring):
    bring("- [ ] Dig\n  Deep\n- [ ] [P1] Pour\n")
    text = "".join(exporting.markdown_lines(owner))
    owner.todos.edit(2, priority=2)
    assert bring(text.replace("[ ] [P2] Dig", "[x] [P2] Dig"), "report.md").updated == 1
    dig, pour = sorted(owner.views.todos())
    assert (dig.status, dig.description, pour.priority) == ("done", "Deep", 2)


def test_the_commands_rebuild_a_project_in_a_bare_folder(busy, loopx, tmp_path):
    exported, bare = loopx("export").stdout, tmp_path / "bare"
    bare.mkdir()
    assert "\x1b" not in exported
    assert "Would rebuild" in loopx("import", "-", "--dry-run", input=exported, cwd=bare).stdout
    assert list(bare.iterdir()) == []
    loopx("import", "-", input=exported[:-30], cwd=bare, code=1)
    assert loopx.json("import", "-", input=exported, cwd=bare)["rows"]["todos"] == 8
    assert loopx("export", cwd=bare).stdout == exported
    assert loopx("export", "--format", "csv").stdout.startswith('"goal_id","todo_id"')
    assert loopx("--format", "markdown", "export").stdout.startswith("# ledger")
    assert "leave out --goal-id" in loopx("export", "--goal-id", "ledger", code=2).stderr
