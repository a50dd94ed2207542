"""An agent cannot leave behind what the owner has set by starting another goal."""

import pytest

from tests.support.state import refused


def start(project, goal_id="fresh", **settings):
    agent = project.as_agent("alice", goal_id)
    agent.goals.start("Finish the export", **settings)
    agent.todos.add("Write the encoder")
    return agent


def test_it_shares_the_check_the_scope_and_what_is_left_of_the_budget(project, owner, alice):
    owner.goals.configure(max_cost=6, check_command="make test", write_scope=["src/**"])
    owner.todos.add("Write the encoder")
    alice.turns.start()
    alice.turns.finish("Begun", cost=5)
    agent = start(project)
    goal = agent.views.goal()
    assert (goal.check_command, goal.write_scope) == ("make test", ("src/**",))
    agent.turns.start()
    agent.turns.finish("Begun", cost=5)
    assert agent.turns.should_run().state == "capped"
    assert start(project, "third").turns.should_run().state == "capped"

    project.as_owner("fresh").goals.configure(slots=7)
    assert agent.views.decision().quota.budget.max_cost == 6
    assert project.as_owner("ledger").views.decision().quota.budget.slots == 100


def test_what_the_owner_sets_later_reaches_it_too(project, owner):
    owner.goals.configure(max_turns=9)
    agent, own = start(project), start(project, "own")
    project.as_owner("own").goals.configure(check_command="make lint")
    project.as_owner("ledger").goals.configure(check_command="make test")
    assert [s.views.goal().check_command for s in (agent, own)] == ["make test", "make lint"]


def test_it_may_narrow_the_scope_but_not_leave_it(project, owner):
    owner.goals.configure(write_scope=["src/**"])
    with refused(project, "outside_goal_scope"):
        start(project, write_scope=["**"])
    assert start(project, write_scope=[]).views.goal().write_scope == ("src/**",)
    assert start(project, "csv", write_scope=["src/csv"]).turns.should_run().should_run


def test_where_the_owners_goals_differ_it_waits_for_the_owner(project, owner):
    owner.goals.configure(max_turns=0)
    owner.goals.start("Another", "another", check_command="true")
    agent = start(project)
    decision = agent.turns.should_run()
    assert (decision.state, decision.gate.kind) == ("gated", "new_goal")
    owner.gates.approve(decision.gate)
    assert agent.turns.should_run().should_run


@pytest.mark.parametrize(("closer", "state"), [("alice", "gated"), ("owner", "ready")])
def test_finishing_the_bounded_goal_first_is_no_way_round(project, owner, alice, closer, state):
    owner.goals.configure(max_turns=1)
    alice.completion.complete(owner.todos.add("Write the encoder"), "Written")
    {"alice": alice, "owner": owner}[closer].goals.finish()
    assert start(project).turns.should_run().state == state
