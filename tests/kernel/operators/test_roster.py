"""Each operator asks the roster for itself, so each is tried by an agent that was left off it."""

import pytest

from loopx_kernel import Successor
from loopx_kernel.capabilities.transfer.records import Document
from tests.support.state import refused


@pytest.fixture(autouse=True)
def left_off(owner, alice):
    """Alice added todos, took one and stopped another before the roster was fixed without her."""
    for title in ("Hers", "Spare", "Stopped", "Done"):
        alice.todos.add(title)
    alice.completion.complete(4, "Done")
    alice.lifecycle.block(3, "Later")
    owner.goals.configure(check_command="true")
    owner.monitors.add("Watch the vendor")
    alice.turns.start(1)
    owner.agents.register(["bob"])


@pytest.mark.parametrize(
    "act",
    [
        lambda alice: alice.turns.should_run(),
        lambda alice: alice.turns.start(),
        lambda alice: alice.turns.finish("Done", done=True),
        lambda alice: alice.leases.claim(2),
        lambda alice: alice.leases.claim(1, write_scope=["src"]),
        lambda alice: alice.leases.acquire(2, "key"),
        lambda alice: alice.leases.renew(),
        lambda alice: alice.leases.transfer(1, "bob"),
        lambda alice: alice.completion.check(),
        lambda alice: alice.completion.complete(2, "Done", successors=[Successor("Next")]),
        lambda alice: alice.evidence.verdict(2, True, "Fine"),
        lambda alice: alice.gates.ask("May I?"),
        lambda alice: alice.messages.send("Hello"),
        lambda alice: alice.todos.add("Another"),
        lambda alice: alice.todos.edit(2, title="Renamed"),
        lambda alice: alice.todos.link(2, 1),
        lambda alice: alice.lifecycle.block(2),
        lambda alice: alice.lifecycle.defer(2),
        lambda alice: alice.lifecycle.unblock(3),
        lambda alice: alice.lifecycle.drop(2),
        lambda alice: alice.lifecycle.supersede(2, "Other"),
        lambda alice: alice.agents.declare(["gpu"]),
        lambda alice: alice.agents.acknowledge_schedule("FREQ=DAILY"),
        lambda alice: alice.monitors.add("Another watch"),
        lambda alice: alice.monitors.report(5, "digest"),
        lambda alice: alice.imports.bring(Document([]), "plan.md"),
    ],
)
def test_an_agent_off_the_roster_changes_nothing(project, alice, act):
    with refused(project, "agent_not_registered"):
        act(alice)


def test_it_can_still_end_its_turn_and_stop_the_loop(alice):
    assert alice.turns.finish("Half of it", cost=2).turn.cost == 2
    assert alice.leases.release().holder is None
    assert [goal.status for goal in alice.goals.pause()] == ["paused"]
