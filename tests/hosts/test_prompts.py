import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_tui.hosts.prompts import Request, request_in

TICK, TASK = Request(is_tick=True), Request(is_tick=False)
HEARTBEAT = (
    "<heartbeat>\n  <automation_id>ledger</automation_id>\n"
    "  <instructions>\n{}\n  </instructions>\n</heartbeat>\n"
)


@pytest.mark.parametrize(
    ("prompt", "meaning"),
    [
        ("/loopx tick", TICK),
        ("  $loopx   Tick \r\n", TICK),
        ("/loopx", TICK),
        ("[$loopx](/My Code/.agents/skills/loopx/SKILL.md) tick", TICK),
        ("$loopx tick --goal-id ledger\n\nTake a turn.", Request(True, "ledger")),
        ("/loopx tick --goal-id=ledger", Request(True, "ledger")),
        ("/loopx tick.", TICK),
        ("/loopx --goal-id ledger tick", Request(True, "ledger")),
        ("/loopx --goal-id ledger", Request(True, "ledger")),
        ("/loopx --goal-id ledger\nAdd dark mode", TASK),
        ("/loopx tick --goal ledger", Request(True, is_misspelt=True)),
        ("/loopx tick --goal-id", Request(True, is_misspelt=True)),
        ("/loopx tick \N{EM DASH}goal-id ledger", Request(True, is_misspelt=True)),
        ("/loopx tick the boxes in the form", TASK),
        ("/loopx ticket export", TASK),
        ("/loopx\nShip CSV export", TASK),
        ("/loop 5m /loopx tick", None),
        ("What does /loopx tick do?", None),
        ("/loopxy tick", None),
        ("", None),
        (
            HEARTBEAT.format("$loopx tick --goal-id ledger\n\nUse <b> & go."),
            Request(True, "ledger"),
        ),
        (HEARTBEAT.format("$loopx").replace("\n", "\r\n"), TICK),
        ("<heartbeat><instructions>$loopx tick</instructions></heartbeat>", TICK),
        (HEARTBEAT.format("Water the plants"), None),
        ("Explain " + HEARTBEAT.format("$loopx tick"), None),
        ("Automation: Ledger\nAutomation ID: ledger\nLast run: never\n\n$loopx tick", TICK),
        ("Automation: how does it work?\n\n$loopx tick", None),
    ],
)
def test_what_a_prompt_asks_for(prompt, meaning):
    assert request_in(prompt) == meaning


@given(st.text())
def test_only_a_prompt_that_starts_with_the_skill_is_for_us(text):
    assert request_in(f"Please {text}") is None
    assert request_in(f"/loopx {text}") is not None
