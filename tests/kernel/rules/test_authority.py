import pytest

from loopx_kernel.capabilities import messages
from loopx_kernel.core.model.records import OWNER, Actor
from loopx_kernel.core.rules import authority as acts
from tests.support.records import a_todo, a_turn, code_of

ALICE = Actor("alice")
EVERY_ACT = {name: act for name, act in vars(acts).items() if isinstance(act, acts.Act)}
EVERY_ACT["SEND_MESSAGE"] = messages.SEND
OPEN_TO_ANY_AGENT = {
    *("PAUSE", "END_TURN", "FINISH_GOAL", "ADD_TODO", "ASK", "REVIEW", "TAKE_TURN", "DECLARE"),
    *("ACKNOWLEDGE", "SEND_MESSAGE"),
}
ON_ITS_OWN_TODO = {"EDIT", "LINK", "BLOCK", "DEFER", "DROP", "SUPERSEDE"}
AS_HOLDER = {"WRITE_BACK", "HOLD", *ON_ITS_OWN_TODO}
AS_AUTHOR = {"GIVE_UP_ON", "DESCRIBE", "GROUP_UNDER"}
A_PEERS = {"assignee": "bob", "status": "blocked", "stopped_by": "bob"}


def allowed(actor, todo, turn=None):
    return {n for n, act in EVERY_ACT.items() if not code_of(acts.require, act, actor, todo, turn)}


@pytest.mark.parametrize(
    ("fields", "more"),
    [
        ({}, set()),
        ({"holder": "bob"}, set()),
        ({"holder": "alice"}, AS_HOLDER),
        ({"created_by": "alice"}, AS_AUTHOR | ON_ITS_OWN_TODO),
        ({"created_by": "alice", "holder": "bob"}, AS_AUTHOR),
        ({"created_by": "alice", "excluded": ("alice",)}, AS_AUTHOR),
        ({"assignee": None}, {"REASSIGN"}),
        ({"assignee": "alice"}, {"REASSIGN"}),
        ({"stopped_by": "alice"}, {"CHANGE_STOP"}),
    ],
)
def test_all_that_an_agent_may_do(fields, more):
    assert allowed(ALICE, a_todo(**A_PEERS | fields)) == OPEN_TO_ANY_AGENT | more


@pytest.mark.parametrize(("settled_at", "more"), [(None, AS_HOLDER), (5, set())])
def test_an_agent_that_gave_its_todo_up_holds_it_until_its_turn_is_settled(settled_at, more):
    turn = a_turn(agent="alice", settled_at=settled_at)
    assert allowed(ALICE, a_todo(**A_PEERS), turn) == OPEN_TO_ANY_AGENT | more


def test_the_owner_may_do_all_but_act_as_an_agent():
    refused = EVERY_ACT.keys() - allowed(OWNER, a_todo(holder="bob"))
    assert refused == {"END_TURN", "TAKE_TURN", "DECLARE", "ACKNOWLEDGE", "SEND_MESSAGE"}


@pytest.mark.parametrize(
    ("act", "actor", "holder", "code"),
    [
        (acts.ANSWER, ALICE, "alice", "owner_only"),
        (acts.TAKE_TURN, OWNER, None, "agent_only"),
        (acts.WRITE_BACK, ALICE, None, "not_holder"),
        (acts.WRITE_BACK, ALICE, "bob", "todo_lease_conflict"),
    ],
)
def test_a_refusal_says_what_is_lacking(act, actor, holder, code):
    assert code_of(acts.require, act, actor, a_todo(holder=holder)) == code


def test_off_the_roster_an_agent_can_only_stop_the_loop_or_end_its_turn():
    unbound = {name for name, act in EVERY_ACT.items() if not act.needs_roster}
    assert unbound == {"PAUSE", "END_TURN", "WRITE_BACK"}
