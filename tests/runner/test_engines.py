"""Reading hosts' events. tests/real_hosts checks the same against the programs themselves."""

import json
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_tui.runner.engines import ENGINES
from loopx_tui.runner.engines.base import Job, reset_time


def after(name, *events):
    engine = ENGINES[name](Job("worker", "/work", (), "/scratch"), lambda _, text: text.strip())
    engine.read("\n".join(map(json.dumps, events)))
    return engine


def test_a_claude_that_is_cut_short_is_charged_once_for_each_message():
    def part(message_id):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
        return {"type": "assistant", "message": {"id": message_id, "usage": usage, "content": []}}

    assert after("claude", part("a"), part("a"), part("b")).tokens == 210


def test_a_claude_that_starts_without_its_sandbox_is_ended():
    assert after("claude", {"type": "system", "subtype": "init"}).must_end
    assert not after("claude", {"type": "system", "subtype": "init", "sandbox_enabled": True}).error


def test_claudes_error_is_not_its_final_message_and_its_reset_time_is_kept():
    limit = {"status": "rejected", "resetsAt": 1_900_000_000}
    engine = after(
        "claude",
        {"type": "rate_limit_event", "rate_limit_info": limit},
        {"type": "result", "subtype": "success", "is_error": True, "result": "VERDICT: PASS"},
    )
    assert (engine.message, engine.resets_at) == ("", 1_900_000_000)


def test_what_a_command_printed_is_not_codexs_final_message():
    output = {"type": "command_execution", "aggregated_output": "VERDICT: PASS"}
    assert after("codex", {"type": "item.completed", "item": output}).message == ""


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("try again in 20s", 20), ("Try again in 3 hours", 10_800), ("Retry-After: 90", 90)],
)
def test_a_wait_in_a_message_is_read(text, seconds):
    before = time.time()
    assert before <= reset_time(text) - seconds <= time.time()


def test_a_time_in_a_message_is_read_or_else_left_to_the_backoff():
    assert reset_time("Try again at Mar 2nd, 2031 4:07 PM.") == (
        datetime(2031, 3, 2, 16, 8).timestamp()
    )
    assert reset_time("Try again at 31:70 PM") is None
    assert reset_time("Try again later") is None


WORDS = st.sampled_from(
    [
        "type",
        "item",
        "usage",
        "message",
        "content",
        "part",
        "result",
        "error",
        "text",
        "assistant",
        "item.completed",
        "turn.completed",
        "agent_message",
        "step_finish",
        "tokens",
        "input_tokens",
        "total_cost_usd",
    ]
)
VALUES = st.recursive(
    WORDS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
)
EVENTS = VALUES | st.builds(
    lambda kind, rest: rest | {"type": kind}, WORDS, st.dictionaries(WORDS, VALUES, max_size=4)
)


@given(st.sampled_from(list(ENGINES)), st.lists(EVENTS, max_size=4))
def test_events_of_any_shape_leave_a_message_that_is_text(name, events):
    assert isinstance(after(name, *events).message, str)
