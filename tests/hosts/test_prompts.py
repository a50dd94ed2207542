import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_tui.hosts import codex
from loopx_tui.hosts.hooks import request_in

TICK, TASK, OTHER = ("tick", None), ("task", None), ("other", None)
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
        ("$loopx tick --goal-id ledger\n\nTake a turn.", ("tick", "ledger")),
        ("/loopx tick --goal-id=ledger", ("tick", "ledger")),
        ("/loopx tick.", TICK),
        ("/loopx --goal-id ledger tick", ("tick", "ledger")),
        ("/loopx --goal-id ledger", ("tick", "ledger")),
        ("/loopx --goal-id ledger\nAdd dark mode", TASK),
        ("/loopx tick --goal ledger", ("misspelt", None)),
        ("/loopx tick --goal-id", ("misspelt", None)),
        ("/loopx tick \N{EM DASH}goal-id ledger", ("misspelt", None)),
        ("/loopx tick the boxes in the form", TASK),
        ("/loopx ticket export", TASK),
        ("/loopx\nShip CSV export", TASK),
        ("/loop 5m /loopx tick", OTHER),
        ("What does /loopx tick do?", OTHER),
        ("/loopxy tick", OTHER),
        ("", OTHER),
        (
            HEARTBEAT.format("$loopx tick --goal-id ledger\n\nUse <b> & go."),
            ("tick", "ledger"),
        ),
        (HEARTBEAT.format("$loopx").replace("\n", "\r\n"), TICK),
        ("<heartbeat><instructions>$loopx tick</instructions></heartbeat>", TICK),
        (HEARTBEAT.format("Water the plants"), OTHER),
        ("Explain " + HEARTBEAT.format("$loopx tick"), OTHER),
        ("Automation: Ledger\nAutomation ID: ledger\nLast run: never\n\n$loopx tick", TICK),
        ("Automation: how does it work?\n\n$loopx tick", OTHER),
    ],
)
def test_what_a_prompt_asks_for(prompt, meaning):
    assert request_in(codex.HOST.typed(prompt)) == meaning


@given(st.text())
def test_only_a_prompt_that_starts_with_the_skill_is_for_us(text):
    assert request_in(f"Please {text}") == OTHER
    assert request_in(f"/loopx {text}") != OTHER
