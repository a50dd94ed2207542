"""A review, where it meets imports, parents and corrections."""

from loopx_kernel.capabilities.transfer.records import Document, ImportedTodo
from loopx_tui.services.diffs import standing
from tests.support.changes import write
from tests.support.state import refused

ITEM = ImportedTodo(line=1, ref="a", key="a", title="Write the encoder")
TICKED = Document([ITEM._replace(status="done")])


def test_an_agents_tick_in_a_plan_is_no_way_round_a_review(project, owner, alice, folder):
    owner.goals.configure(review=True)
    alice.imports.bring(Document([ITEM]), "plan.md")
    todo = alice.turns.start().todo
    write(folder, {"encoder.py": "1\n"})
    alice.evidence.report(observation="It is written")

    with refused(project, "not_reviewed"):
        alice.imports.bring(TICKED, "plan.md")

    alice.leases.release()
    owner.imports.bring(TICKED, "plan.md")
    assert owner.views.todo(todo).status == "done"


def test_a_parent_is_not_sent_back_since_nothing_would_close_it_again(project, owner, alice):
    parent = owner.todos.add("Phase 1")
    alice.turns.start(owner.todos.add("Write the encoder", parent=parent))
    alice.turns.finish("It is written", done=True)

    with refused(project, "is_parent"):
        owner.reviews.send_back(parent, "Do it again")


def test_its_author_can_correct_a_report_that_the_owner_is_about_to_accept(
    project, owner, alice, bob, folder
):
    owner.goals.configure(review=True)
    todo = alice.turns.start(owner.todos.add("Write the encoder")).todo
    write(folder, {"encoder.py": "1\n"})
    alice.turns.finish("All tests pass", done=True)

    alice.evidence.report(todo, observation="I ran only some of them")
    with refused(project, "todo_handed_on"):
        bob.evidence.report(todo, observation="Nor did I")

    assert owner.changes.of(todo).state == "review"
    shown = [piece.text for piece in standing.read(owner, todo.number).evidence]
    assert shown == ["All tests pass", "I ran only some of them"]

    owner.reviews.send_back(todo, "Run them all")
    alice.turns.start(todo)
    alice.turns.finish("Now all have run", done=True)
    shown = [piece.text for piece in standing.read(owner, todo.number).evidence]
    assert shown == ["Now all have run"]
