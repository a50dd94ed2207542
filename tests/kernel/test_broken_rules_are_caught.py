"""Each rule is broken on purpose, to see the state machine notice."""

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.kernel.test_landing_rules_hold import Landing
from tests.kernel.test_rules_hold import Kernel


def nothing(*args, **kwargs):
    return None


BREAKAGES = {
    1: ("loopx_kernel.core.rules.claims.overlapping", lambda *args: []),
    2: ("loopx_kernel.core.store.gates.stopping", nothing),
    3: ("loopx_kernel.core.rules.authority.require", nothing),
    4: ("loopx_kernel.core.rules.proof.check_for", nothing),
    5: ("loopx_kernel.core.rules.budget.exhaustion", nothing),
    6: ("loopx_kernel.core.rules.proof.is_stuck", lambda *args: False),
    7: ("loopx_kernel.core.transaction.Transaction.log", nothing),
    8: ("loopx_tui.cli.layout.printable", str),
    9: ("loopx_kernel.core.rules.proof.check_for", nothing),
    10: ("loopx_kernel.capabilities.changes.owners_checkout.find", nothing),
}


@pytest.mark.parametrize("number", BREAKAGES)
def test_the_state_machine_catches_a_broken_rule(number, monkeypatch):
    monkeypatch.setattr(*BREAKAGES[number])
    search = settings(
        max_examples=500,
        stateful_step_count=40,
        phases=[Phase.generate],
        derandomize=True,
        report_multiple_bugs=False,
    )
    with pytest.raises(AssertionError, match=rf"rule {number}\b"):
        run_state_machine_as_test(Kernel if number < 9 else Landing, settings=search)
