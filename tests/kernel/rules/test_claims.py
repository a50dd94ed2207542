import pytest

from loopx_kernel.core.model.records import OWNER, Actor
from loopx_kernel.core.rules.claims import Candidate, Claimant, require_claimable
from tests.support.records import a_gate, a_goal, a_todo, code_of

NOW = 100
LIVE = {"holder": "bob", "lease_expires": NOW + 1}
LAPSED = {"holder": "bob", "lease_expires": NOW}


@pytest.mark.parametrize(
    ("who", "what", "for_an_agent", "for_the_owner"),
    [
        ({}, Candidate(a_todo()), None, None),
        ({"goal": a_goal(status="paused")}, Candidate(a_todo()), "paused", None),
        ({"goal": a_goal(status="finished")}, Candidate(a_todo()), "goal_closed", "goal_closed"),
        ({"goal": a_goal(roster_fixed=True)}, Candidate(a_todo()), "agent_not_registered", None),
        ({"stopped_by": a_gate()}, Candidate(a_todo()), "gated", "gated"),
        ({"stopped_by": a_gate()}, Candidate(a_todo(kind="owner")), "not_agent_work", None),
        ({}, Candidate(a_todo(), gates=[a_gate()]), "gated", "gated"),
        ({}, Candidate(a_todo(), gates=[a_gate(decision="approve")]), None, None),
        ({}, Candidate(a_todo(kind="gate")), "is_gate", "is_gate"),
        ({}, Candidate(a_todo(status="done")), "todo_closed", "todo_closed"),
        ({}, Candidate(a_todo(status="blocked")), "todo_blocked", "todo_blocked"),
        ({}, Candidate(a_todo(), (), [a_todo()]), "unmet_dependency", "unmet_dependency"),
        ({}, Candidate(a_todo(), (), [a_todo(status="dropped")]), None, None),
        ({}, Candidate(a_todo(**LIVE)), "todo_lease_conflict", "todo_lease_conflict"),
        ({}, Candidate(a_todo(**LAPSED)), None, None),
        ({}, Candidate(a_todo(assignee="bob")), "assigned_to_peer", None),
        ({}, Candidate(a_todo(excluded=("alice",))), "agent_excluded", None),
        ({}, Candidate(a_todo(capabilities=("gpu",))), "missing_capability", None),
        ({}, Candidate(a_todo(capabilities=("shell",))), None, None),
        ({}, Candidate(a_todo(), rivals=[a_todo(**LIVE)]), *["write_scope_conflict"] * 2),
        ({}, Candidate(a_todo(), rivals=[a_todo(**LAPSED)]), None, None),
    ],
)
def test_what_stands_in_the_way_of_a_claim(who, what, for_an_agent, for_the_owner):
    for actor, code in ((Actor("alice"), for_an_agent), (OWNER, for_the_owner)):
        claimant = Claimant(actor, None, a_goal(), None, NOW)._replace(**who)
        assert code_of(require_claimable, claimant, what) == code
