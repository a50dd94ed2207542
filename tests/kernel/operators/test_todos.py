import pytest

from loopx_kernel import Conflict, InvalidInput, NotFound
from loopx_kernel.core.model import inputs
from tests.support.state import HOUR, refused


def titles(owner, stage="ready"):
    return [todo.title for todo in owner.views.todos(stage)]


@pytest.mark.parametrize("ref", [1, "1", "#1", "todo_001", "todo_1", " TODO_001 "])
def test_a_todo_answers_to_each_spelling_of_its_id(owner, ref):
    owner.todos.add("Encode")
    assert owner.views.todo(ref).id == "todo_001"


@pytest.mark.parametrize("ref", [2, "todo_x", "-1", "1.0", "²", "9" * 30])
def test_an_unknown_id_is_not_found(project, owner, ref):
    owner.todos.add("Encode")
    with refused(project, "unknown_todo", NotFound):
        owner.views.todo(ref)


def test_a_retried_add_returns_the_same_todo_and_loses_no_difference(owner):
    todo = owner.todos.add("Write\nthe guide", priority=1)
    assert todo.title == "Write the guide"
    assert owner.todos.add_once("Write the guide", priority=1) == (todo, False)
    assert owner.todos.add_once("Write the guide", check_command="true").is_new
    assert owner.todos.add_once("Write the guide", risk="publishing").is_new


def test_dependants_wait_run_and_wait_again(project, owner, alice):
    first = owner.todos.add("First")
    second = owner.todos.add("Second", after=[first.id], priority=0)
    with refused(project, "unmet_dependency"):
        alice.leases.claim(second.id)
    owner.completion.complete(first.id)
    assert titles(owner) == ["Second"]
    owner.lifecycle.reopen(first.id)
    assert titles(owner, "waiting") == ["Second"]
    owner.todos.unlink(second.id, first.id)
    assert titles(owner) == ["Second", "First"]


def test_a_dependency_cycle_is_refused(project, owner):
    a = owner.todos.add("A")
    c = owner.todos.add("C", after=[owner.todos.add("B", after=[a.id]).id])
    for attempt in (
        lambda: owner.todos.link(a.id, a.id),
        lambda: owner.todos.link(a.id, c.id),
        lambda: owner.lifecycle.defer(a.id, f"todo_done:{c.id}"),
    ):
        with refused(project, "dependency_cycle"):
            attempt()


def test_reordering_moves_one_place_and_adopts_a_passed_priority(owner):
    for title, priority in (("A", 1), ("B", 2), ("C", 2), ("D", 2)):
        owner.todos.add(title, priority=priority)
    owner.todos.reorder(4, -1)
    assert titles(owner) == ["A", "B", "D", "C"]
    assert owner.todos.reorder(1, 1).priority == 2
    assert titles(owner) == ["B", "A", "D", "C"]
    owner.todos.reorder(3, 1)
    assert titles(owner) == ["B", "A", "D", "C"]


def test_an_edit_of_a_stale_copy_is_a_conflict(project, owner, alice):
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    owner.todos.edit(todo.id, title="Encode rows", expected_version=todo.version)
    with refused(project, "stale_edit", Conflict):
        owner.todos.edit(todo.id, title="Encode cells", expected_version=todo.version)
    version = owner.views.goal().version
    owner.goals.configure(slots=5)
    with refused(project, "stale_edit"):
        owner.goals.configure(slots=6, expected_version=version)


def test_deferred_todos_wake_by_themselves(owner, alice, clock):
    first = owner.todos.add("First")
    owner.lifecycle.defer(owner.todos.add("On done").id, "todo_done:1")
    owner.lifecycle.defer(owner.todos.add("On time", priority=0).id, "resume_at:1h")
    owner.completion.complete(first.id)
    assert titles(owner) == ["On done"]
    clock.advance(HOUR)
    assert alice.turns.should_run().todo.title == "On time"
    assert owner.lifecycle.defer(2, "todo_done:1").stage == "ready"


@pytest.mark.parametrize("condition", ["soon", "todo_done:", "pr_merged:#0", "monitor_changed:2"])
def test_a_condition_that_could_never_hold_is_refused(project, owner, condition):
    owner.todos.add("One"), owner.todos.add("Two")
    with refused(project, "invalid_condition"):
        owner.lifecycle.defer(1, condition)


def test_an_agent_lifts_only_its_own_block(project, owner, alice, bob):
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    assert alice.lifecycle.block(reason="No fixture").holder is None
    assert owner.views.detail(todo.id).evidence[0].kind == "blocker"
    alice.turns.settle()
    with refused(project, "owner_only"):
        bob.lifecycle.unblock(todo.id)
    assert alice.lifecycle.unblock(todo.id).stage == "ready"


@pytest.mark.parametrize(
    ("title", "fields", "code"),
    [
        ("", {}, "empty_text"),
        (" \n\t", {}, "empty_text"),
        ("x" * 4_001, {}, "too_long"),
        ("x", {"description": "é" * 32_769}, "too_long"),
        ("bad \udcff byte", {}, "invalid_text"),
        ("nul \0", {}, "invalid_text"),
        ("x", {"priority": 5}, "invalid_priority"),
        ("x", {"assignee": "Owner"}, "invalid_id"),
        ("x", {"assignee": "bob", "excluded": ["bob"]}, "invalid_assignee"),
        ("x", {"write_scope": ["../other/**"]}, "invalid_scope"),
        ("x", {"capabilities": list(map(str, range(65)))}, "too_long"),
        ("x", {"colour": "red"}, "invalid_choice"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused(project, owner, title, fields, code):
    with refused(project, code, InvalidInput):
        owner.todos.add(title, **fields)


def test_text_right_at_its_limit_is_kept_whole(owner):
    todo = owner.todos.add("語" * 4_000, description="é" * 32_768)
    assert (len(todo.title), len(todo.description.encode())) == (4_000, 65_536)


def test_a_project_holds_a_million_todos_and_no_more(project, owner):
    with project.writing():
        row = {"number": inputs.MAX_TODOS - 1, "goal_id": "ledger", "title": "Far on", "rank": 0}
        project.db.insert("todos", row | {"created_by": "owner", "created_at": 0})
    assert owner.todos.add("The last").id == "todo_1000000"
    with refused(project, "too_many_todos"):
        owner.todos.add("One more")


def test_a_batch_is_all_or_nothing(project, owner):
    with refused(project, "empty_text"), project.writing():
        owner.todos.add("Fine")
        owner.todos.add("")


def test_a_closed_goal_takes_no_work_until_it_is_reopened(project, owner, alice):
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    owner.goals.finish()
    assert (alice.turns.should_run().state, owner.views.todo(todo.id).holder) == ("closed", None)
    with refused(project, "goal_closed"):
        alice.todos.add("More")
    owner.goals.reopen()
    alice.completion.complete(todo.id, "done")
    assert alice.goals.finish().status == "finished"


def test_with_several_goals_a_call_must_say_which(project, owner, alice):
    todo = owner.todos.add("Encode")
    assert owner.goals.start("Fix the importer's bugs").id == "fix-the-importer"
    with refused(project, "ambiguous_goal"):
        alice.turns.should_run()
    with refused(project, "unknown_todo"):
        project.as_owner("fix-the-importer").views.todo(todo.id)
    alice.turns.start(todo.id)
    assert alice.turns.finish("done", done=True).todo.is_closed
    project.as_owner("fix-the-importer").goals.archive()
    assert owner.views.goal().id == "ledger"
