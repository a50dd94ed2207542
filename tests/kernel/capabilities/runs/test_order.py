"""Which todo a fleet takes first, and whether a plan leaves room for several workers."""

import pytest

from loopx_kernel.capabilities.runs import store
from loopx_kernel.capabilities.runs.records import RunSettings, Work


def queued(owner):
    return owner.runs.queue(Work("All"), RunSettings("codex", "codex"))


def phases(owner, *sizes):
    """Each phase comes after the last, as in an imported plan. Returns their todos."""
    before, made = [], []
    for size in sizes:
        before = [owner.todos.add(f"Phase {len(made)}", after=before)]
        made.append([owner.todos.add(f"Task {n}", parent=before[0]).number for n in range(size)])
    return made


def test_what_waits_for_a_parent_waits_for_each_todo_that_it_needs(owner):
    plain, linked = owner.todos.add("Plain"), owner.todos.add("Linked")
    owner.todos.add("Then", after=[linked])
    first, _, _ = phases(owner, 2, 1, 1)
    extra = owner.todos.add("Extra", parent=owner.views.todo(first[0]).parent, is_optional=True)
    run = queued(owner)

    with owner.project.reading():
        order = store.most_pressing(owner.project.db, run)

    assert order == [*first, linked.number, plain.number, extra.number]


@pytest.mark.parametrize(
    ("sizes", "is_chain"), [((1, 1, 1), True), ((1, 2, 1), False), ((2,), False), ((1,), False)]
)
def test_a_plan_is_one_chain_only_if_no_two_todos_can_run_together(owner, sizes, is_chain):
    phases(owner, *sizes)
    assert owner.run_views.is_one_chain(queued(owner)) is is_chain
