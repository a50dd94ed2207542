"""The whole product at once, through its commands alone.

A seed fixes the dice but not the races, so a failure may take several plays to come again. To
play chosen seeds: `SIMULATION_SEEDS='7 8' LOOPX_SOAK=1 pytest tests/simulation`.
"""

import os
import pickle

import pytest

from tests.simulation import audit
from tests.simulation.damages import DAMAGES, vandalise
from tests.simulation.outcome import Outcome
from tests.simulation.play import ESSENTIALS, Play
from tests.simulation.world import World

pytestmark = pytest.mark.soak
IS_SOAK = bool(os.environ.get("LOOPX_SOAK"))
STEPS, SEEDS = (1_000, range(1, 9)) if IS_SOAK else (150, [1])


@pytest.mark.parametrize("seed", os.environ.get("SIMULATION_SEEDS", "").split() or SEEDS)
def test_the_rules_hold_whatever_happens(seed, tmp_path, home, subtests):
    world = World(tmp_path.resolve(), home, int(seed))
    play = Play(world)
    wanted = play.everything if IS_SOAK else ESSENTIALS
    try:
        outcome = play.play(STEPS, wanted)
    finally:
        world.close()
        print(*world.steps, sep="\n")

    assert audit.objections(outcome) == []
    assert play.missing(wanted) == set()

    sound = pickle.dumps(outcome)
    for spoil, by, says in DAMAGES:
        with subtests.test(spoil.__name__):
            spoil(damaged := pickle.loads(sound))
            assert any(says in objection for objection in by(damaged))

    expected = vandalise(world)
    heard = "\n".join(audit.objections(Outcome.of(world, play.owner)))
    assert [says for says in expected if says not in heard] == []


def test_every_audit_is_shown_a_damaged_outcome():
    assert {by for _, by, _ in DAMAGES} == set(audit.AUDITS)
