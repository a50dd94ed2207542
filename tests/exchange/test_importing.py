import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.health.store import miscounted
from loopx_kernel.capabilities.transfer import imports
from loopx_kernel.core.model import inputs
from loopx_tui.exchange import importing
from loopx_tui.exchange.importing import MAX_IMPORT_BYTES
from loopx_tui.services.shell_remedies import hint
from tests.support.lanes import start
from tests.support.state import HOUR, dump, refused

URL = "https://github.com/example/shed/issues/"


def board(owner):
    return [(todo.title, todo.status) for todo in sorted(owner.views.todos())]


def needs(owner, ref):
    return [todo.title for todo in owner.views.detail(ref).dependencies]


def bead(name, *after, **values):
    links = [{"depends_on_id": other, "type": "blocks"} for other in after]
    return {"id": name, "title": name.title(), "dependencies": links, **values}


def test_a_checklist_becomes_todos_in_order_and_a_parent_is_done_with_its_parts(
    bring, owner, alice
):
    done = bring("- [ ] Roof\n  - [x] Order\n  - [ ] Lay\n- [ ] [P0] Tarp\n- [-] Skylight\n")
    assert (done.added, list(done.numbers)) == (5, [1, 2, 3, 4, 5])
    assert [todo.title for todo in owner.views.todos("ready")] == ["Tarp", "Lay"]
    assert owner.views.counts() == {
        "needs_you": 0,
        "waiting": 1,
        "ready": 2,
        "running": 0,
        "done": 2,
    }
    alice.completion.complete(3, "Laid")
    assert owner.views.todo(1).status == "done"
    assert [event.kind for event in owner.views.history(4)] == ["todo_added"]


def test_issues_bring_status_priority_comments_and_blockers_listed_later(bring, owner):
    bring(
        [
            bead("roof", "walls", priority=0, notes="Slate"),
            bead("walls"),
            bead("x", status="closed"),
        ]
    )
    roof = owner.views.detail(1)
    assert (roof.todo.priority, roof.todo.stage, needs(owner, 1)) == (0, "waiting", ["Walls"])
    assert [piece.text for piece in roof.evidence] == ["Slate"]
    assert owner.views.todo(3).status == "done"


def test_importing_again_changes_nothing(bring, project):
    text = "# A\n- [ ] Test\n- [ ] Test\n  - [x] Part\n# B\n- [x] Test\n"
    bring(text)
    before = dump(project)
    again = bring(text)
    assert (again.added, again.updated, again.unchanged, dump(project)) == (0, 0, 4, before)
    assert bring(text.upper().replace("\n", "\r\n"), "renamed.md").added == 0


def test_an_item_moved_to_another_section_and_ticked_is_the_same_todo(bring, owner):
    bring("# Now\n- [ ] Dig\n- [ ] Pour\n")
    done = bring("# Now\n- [ ] Pour\n- [ ] Cure\n# Done\n- [x] Dig\n")
    assert (done.added, done.updated, done.unchanged) == (1, 1, 1)
    assert board(owner) == [("Dig", "done"), ("Pour", "open"), ("Cure", "open")]


def test_new_work_is_not_mistaken_for_finished_work_of_the_same_name(bring, owner):
    owner.completion.complete(owner.todos.add("Sweep").number)
    bring("# B\n- [x] Test\n")
    assert bring("# A\n- [ ] Test\n- [ ] Sweep\n# B\n- [x] Test\n").added == 2
    assert bring("# C\n- [ ] Test\n", "other.md").added == 1
    bring([{"number": 1, "title": "Flaky", "state": "CLOSED"}])
    assert bring([{"number": 2, "title": "Flaky", "state": "OPEN"}]).added == 1


def test_a_todo_added_by_hand_is_not_added_twice(bring, owner):
    owner.todos.add("Dig", description="Deep")
    assert bring("- [ ] [P1] Dig\n").added == 0
    assert (owner.views.todo(1).description, owner.views.todo(1).priority) == ("Deep", 1)


def test_a_listing_with_other_fields_makes_no_duplicates_and_keeps_dependencies(bring, owner):
    walls = {"number": 1, "title": "Walls"}
    roof = {"number": 2, "title": "Roof"}
    bring([walls, roof | {"blockedBy": {"nodes": [walls], "totalCount": 1}}])
    assert bring([issue | {"url": f"{URL}{issue['number']}"} for issue in (walls, roof)]).added == 0
    assert needs(owner, 2) == ["Walls"]


def test_a_listing_without_bodies_erases_none_and_two_repositories_stay_apart(bring, owner):
    issue = {"number": 1, "url": f"{URL}1", "title": "Walls"}
    bring([issue | {"body": "Brick"}])
    bring([{"number": 1, "title": "Four walls"}])
    assert (owner.views.todo(1).title, owner.views.todo(1).description[:5]) == (
        "Four walls",
        "Brick",
    )
    bring([issue | {"body": "Stone"}])
    assert owner.views.todo(1).description.startswith("Stone")
    assert bring([issue | {"url": URL.replace("shed", "barn") + "1"}]).added == 1


def test_two_plans_with_a_step_in_common_each_get_it(bring):
    bring("# Shed\n## Steps\n1. Test\n", "shed.md")
    assert bring("# Barn\n## Steps\n1. Test\n", "barn.md").added == 1


@pytest.mark.parametrize(
    ("heading", "name"), [("# Plan", "TODO.md"), ("# Barn", "TODO.md"), ("# Plan", "barn.md")]
)
def test_a_new_plan_gets_a_step_that_a_finished_one_had(bring, owner, clock, heading, name):
    bring("# Plan\n1. Build the shed\n2. Test\n")
    for number in (1, 2):
        owner.completion.complete(number)
    clock.advance(HOUR)
    plan = f"{heading}\n1. Build the barn\n2. Test\n"
    assert bring(plan, name).added == 2
    assert bring(plan, name).unchanged == 2
    assert (board(owner)[3], needs(owner, 4)) == (("Test", "open"), ["Build the barn"])


def test_a_finished_plan_that_grows_is_not_done_again(bring, owner, clock):
    bring("1. Build the shed\n2. Test\n")
    for number in (1, 2):
        owner.completion.complete(number)
    clock.advance(HOUR)
    assert bring("1. Build the shed\n2. Test\n3. Paint\n4. Lock\n5. Sell\n").added == 3


def test_a_number_alone_never_makes_another_repositorys_issue_ours(bring, owner, project):
    bring([{"number": 1, "title": "Walls"}, {"number": 2, "title": "Roof"}])
    barn = [{"number": n, "title": f"Stall {n}", "state": "CLOSED"} for n in (1, 2)]
    with refused(project, "ambiguous_issues"):
        bring(barn)
    assert bring([issue | {"url": f"{URL}{issue['number']}"} for issue in barn]).added == 2
    assert board(owner)[:2] == [("Walls", "open"), ("Roof", "open")]


def test_each_goal_has_its_own_copy_of_a_file(bring, owner, project):
    bring("- [ ] Dig\n")
    owner.goals.start("Another", "other")
    assert bring("- [ ] Dig\n", session=project.as_owner("other")).added == 1


def test_changes_in_the_file_come_over_and_work_done_here_stands(bring, owner):
    bring([bead("a"), bead("b"), bead("c", "b"), bead("d", status="closed"), bead("e")])
    owner.completion.complete(1)
    owner.todos.edit(2, title="Mine", priority=0)
    owner.todos.unlink(3, 2)
    done = bring(
        [
            bead("a"),
            bead("b", title="Theirs", priority=4),
            bead("c", "b", title="Renamed", priority=1),
            bead("d"),
            bead("e", "c", status="blocked"),
        ]
    )
    assert (done.updated, done.kept) == (3, 1)
    assert board(owner) == [
        *(("A", "done"), ("Mine", "open"), ("Renamed", "open"), ("D", "open"), ("E", "blocked"))
    ]
    assert [owner.views.todo(number).priority for number in (2, 3)] == [0, 1]
    assert (needs(owner, 3), needs(owner, 5)) == ([], ["Renamed"])


def test_a_reordered_plan_is_relinked_and_not_a_cycle(bring, owner):
    bring("1. Dig\n2. Pour\n")
    bring("1. Pour\n2. Dig\n")
    assert (needs(owner, 1), needs(owner, 2)) == (["Pour"], [])


def test_a_parent_and_its_parts_can_be_ticked_at_once(bring, owner):
    text = "- [ ] Roof\n  - [ ] Lay\n    - [ ] Cut\n"
    bring(text)
    assert bring(text.replace("[ ]", "[x]")).updated == 3
    assert owner.views.counts()["done"] == 3


def test_a_blocker_that_is_missing_blocks_until_it_is_imported(bring, owner):
    bring([bead("roof", "walls")])
    roof = owner.views.todo(1)
    assert (roof.status, roof.reason) == ("blocked", "It waits for beads/walls, not imported")
    bring([bead("walls")])
    bring([bead("roof", "walls")])
    assert (owner.views.todo(1).status, needs(owner, 1)) == ("open", ["Walls"])


@pytest.mark.parametrize("mark", "x-")
@pytest.mark.parametrize("who", ["owner", "alice"])
@pytest.mark.parametrize("cover", [{"todos": [1]}, {"whole_goal": True}])
def test_an_import_cannot_finish_a_gated_todo(bring, owner, project, request, mark, who, cover):
    """Failure case: A side door round the gate."""
    session = request.getfixturevalue(who)
    bring("- [ ] Deploy\n", session=session)
    owner.gates.ask("May we?", **cover)
    with refused(project, "gated") as caught:
        bring(f"- [ ] New\n- [{mark}] Deploy\n", session=session)
    assert "TODO.md, line 2: " in caught.value.message


def test_ticking_a_gates_question_does_not_answer_it(bring, owner, project):
    """Failure case: A side door round the gate."""
    owner.gates.ask("May we?")
    with refused(project, "is_gate"):
        bring("- [x] May we?\n")


def test_an_import_cannot_lift_a_rejection(bring, owner, project):
    bring("- [!] Deploy\n")
    owner.gates.reject(owner.gates.ask("May we?", todos=[1]).number)
    bring("- [ ] Deploy\n")
    assert owner.views.todo(1).status == "blocked"
    with refused(project, "todo_blocked"):
        bring("- [x] Deploy\n")


def test_an_import_skips_no_check_and_takes_no_lease(bring, owner, alice, project):
    bring("- [ ] Checked\n- [ ] Held\n")
    owner.todos.edit(1, check_command="false")
    alice.leases.claim(2)
    with refused(project, "check_required"):
        bring("- [x] Checked\n")
    for mark in "x-!":
        with refused(project, "todo_lease_conflict"):
            bring(f"- [{mark}] Held\n")


def test_an_agents_import_proves_nothing_and_changes_nothing_of_others(
    bring, alice, owner, project
):
    done = bring("- [ ] Mine\n- [x] Old\n", session=alice)
    assert (done.added, done.left_out, owner.views.todo(1).stage) == (1, 1, "ready")
    with refused(project, "evidence_required"):
        bring("- [x] Mine\n", session=alice)
    bring("- [ ] Theirs\n")
    for edit in ("- [-] Theirs\n", "- [ ] [P4] Theirs\n", "- [ ] Theirs\n  - [ ] First this\n"):
        with refused(project, "owner_only"):
            bring(edit, session=alice)
    owner.agents.register(["bob"])
    with refused(project, "agent_not_registered"):
        bring("- [ ] More\n", session=alice)


@pytest.mark.parametrize(
    ("content", "code", "complaint"),
    [
        ("- [ ] a\n- [ ] " + "x" * 4_001, "too_long", "line 2: The title is too long"),
        ("- [ ] a\n- [ ] b\n  " + "x" * 65_537, "too_long", "line 2: The description is too"),
        ("- [ ] a\n- [ ] [P5] b\n", "invalid_priority", "line 2: The priority must be"),
        ("- [ ] a\n- [ ] b\n- [?] c\n", "unreadable_file", "line 3: "),
        ("Only prose.\n", "nothing_to_import", "no checkboxes"),
        ("", "nothing_to_import", "no checkboxes"),
        (
            [bead("a"), bead("b"), bead("a")],
            "repeated_item",
            "line 3: beads/a is in the file twice",
        ),
        ([bead("a", "b"), bead("b", "c"), bead("c", "b")], "dependency_cycle", "line 2: 'B' would"),
        ([bead("a", "a")], "dependency_cycle", "line 1"),
        ([bead("a"), {"id": "b"}], "unreadable_file", "line 2: title is missing"),
        ([{"name": "package"}], "unknown_kind", "is not a kind of file that can be imported"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_whole_with_its_line(bring, project, content, code, complaint):
    with refused(project, code) as caught:
        bring(content)
    assert complaint in caught.value.message
    assert bring("- [ ] The next import works\n").added == 1


def test_a_cycle_through_a_dependency_made_here_is_refused(bring, owner, project):
    bring([bead("a"), bead("b")])
    owner.todos.link(1, 2)
    with refused(project, "dependency_cycle"):
        bring([bead("a"), bead("b", "a")])


def test_the_limit_on_todos_counts_those_already_there(bring, owner, project, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_TODOS", 3)
    owner.todos.add("Here")
    with refused(project, "too_many_todos"):
        bring("- [ ] a\n- [ ] b\n- [ ] c\n")
    assert bring("- [ ] a\n- [ ] b\n").added == 2


def test_a_file_past_the_size_limit_is_refused_unread(owner, project, tmp_path):
    path = tmp_path / "huge.md"
    path.write_text("- [ ] a\n")
    os.truncate(path, MAX_IMPORT_BYTES + 1)
    with refused(project, "too_long") as caught:
        importing.read_file(str(path))
    assert "200 MB" in caught.value.message


@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 7), max_size=3)), max_size=8))
def test_any_graph_imports_with_the_right_todos_ready(bring, project, owner, graph):
    # Links point backwards, and the file lists them forwards.
    waits = [{other for other in after if other < n} for n, (_, after) in enumerate(graph)]
    beads = [
        bead(f"n{n}", *(f"n{m}" for m in waits[n]), status="closed" if closed else "open")
        for n, (closed, _) in enumerate(graph)
    ]
    with project.writing(preview=True):
        bring(json.dumps(beads[::-1]), "list.json")
        ready = {todo.title for todo in owner.views.todos("ready")}
        assert miscounted(project.db) == []
    is_ready = [
        not done and all(graph[m][0] for m in waits[n]) for n, (done, _) in enumerate(graph)
    ]
    assert ready == {f"N{n}" for n in range(len(graph)) if is_ready[n]}


def test_the_command_previews_reads_a_pipe_and_names_a_missing_file(loopx, owner, project, folder):
    (folder / "TODO.md").write_text("- [ ] Dig \x1b[2J\n")
    before = dump(project)
    preview = loopx("import", "TODO.md", "--dry-run").stdout
    assert "Would add 1 todo" in preview and "Dig ␛[2J" in preview and dump(project) == before
    assert loopx.json("import", "-", input='[{"number": 1, "title": "Piped"}]')["added"] == 1
    assert "The input, line 2:" in loopx("import", "-", input="- [ ] a\n- [?] b", code=1).stderr
    assert "gone.md: No such file" in loopx("import", "gone.md", code=1).stderr
    assert board(owner) == [("Piped", "open")]


def test_a_long_import_shows_its_progress(loopx, owner, folder):
    count = importing.PROGRESS_EVERY
    (folder / "TODO.md").write_text("".join(f"- [ ] Item {n}\n" for n in range(count)))
    assert loopx("import", "TODO.md").stderr == "Read 20,000…\n"
    assert owner.views.counts()["ready"] == count


def test_a_pipe_past_the_limit_is_refused(loopx, project, tmp_path):
    path = tmp_path / "huge"
    path.write_text("- [ ] a\n")
    os.truncate(path, MAX_IMPORT_BYTES + 1)
    with open(path, "rb") as huge:
        refusal = loopx("import", "-", stdin=huge, code=1).stderr
    assert "The input is too large; the limit for an import is 200 MB" in refusal


def test_the_temporary_copy_of_a_pipe_is_never_named(loopx, owner):
    loopx("import", "-", input="- [ ] Roof")
    assert "updated from a pipe" in loopx("history").stdout
    owner.gates.ask("Slate?", todos=[1])
    assert "loopx: The input, line 1:" in loopx("import", "-", input="- [x] Roof", code=1).stderr


def test_the_reply_lists_what_changed_and_not_the_top_of_the_file(loopx, project):
    items = "".join(f"- [ ] Item {number}\n" for number in range(20))
    loopx("import", "-", input=items + "- [ ] Roof")
    said = loopx("import", "-", input=items + "- [x] Roof\n- [ ] Tarp").stdout
    assert "Roof  done" in said and "Tarp  ready" in said
    assert "Item" not in said and "more" not in said


def test_a_file_with_no_items_is_refused_without_waiting_for_the_lock(loopx, project):
    with project.writing():
        refusal = loopx.json("import", "-", input="Only prose.", code=1)
    assert refusal["error_code"] == "nothing_to_import"


@pytest.mark.parametrize("limit", ["MAX_ITEMS_BESIDE_AGENTS", "MAX_CHANGES_BESIDE_AGENTS"])
def test_an_import_that_would_lock_out_a_working_agent_waits_for_its_lease_to_end(
    bring, project, owner, alice, clock, monkeypatch, limit
):
    bring("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n- [ ] e")
    alice.leases.claim(owner.todos.add("Under way").number)
    monkeypatch.setattr(imports, limit, 2)
    assert bring("- [x] a\n- [x] b").updated == 2
    with refused(project, "import_too_long"):
        bring("- [x] c\n- [x] d\n- [x] e")
    clock.advance(HOUR)
    assert bring("- [x] c\n- [x] d\n- [x] e").updated == 3


def test_a_tick_that_lacks_its_check_is_told_how_to_get_it(bring, project, owner, loopx):
    bring("- [ ] Roof")
    owner.goals.configure(check_command="true")
    with refused(project, "check_required") as caught:
        bring("- [x] Roof")
    loopx(*hint(caught.value).split("`")[1].split()[1:])
    assert bring("- [x] Roof").unchanged == 1


def test_a_tick_stands_on_an_earlier_pass_until_a_file_changes(bring, project, owner, folder):
    bring("- [ ] Roof\n- [ ] Tarp")
    owner.goals.configure(check_command="true")
    owner.completion.check(1)
    (folder / "roof.py").write_text("changed")
    owner.completion.check(2)
    with refused(project, "stale_evidence"):
        bring("- [x] Roof\n- [ ] Tarp")
    bring("- [ ] Roof\n- [x] Tarp")
    assert board(owner) == [("Roof", "open"), ("Tarp", "done")]


def test_a_tick_does_not_stand_in_for_a_lane_steps_evidence(bring, project, owner):
    start(owner, "benchmark")
    with refused(project, "evidence_required"):
        bring(f"- [x] {owner.views.todo(1).title}")
