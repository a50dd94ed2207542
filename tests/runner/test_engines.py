"""Reading hosts' events. tests/real_hosts checks the same against the programs themselves."""

import json
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui.runner.engines import ENGINES, no_sandbox, usable
from loopx_tui.runner.engines.base import EventEngine, Job
from loopx_tui.runner.engines.troubles import Ending, reset_time
from loopx_tui.runner.serving import serve
from loopx_tui.runner.supervisor import Halt


def after(name, *events):
    engine = ENGINES[name](
        Job("worker", "/work", (), "/scratch", "/private"), lambda _, text: text.strip()
    )
    engine.read("\n".join(map(json.dumps, events)))
    return engine


class Parrot(EventEngine):
    name, install, sign_in = "echo", "apt install coreutils", "It needs no sign-in."
    reports_tokens = True

    def argv(self):
        text = 'LOOP_RESULT {"status": "done"}' if self.job.role == "worker" else "VERDICT: PASS"
        return ["echo", json.dumps({"text": text, "tokens": 7})]

    def take(self, event):
        self.message, self.tokens = event["text"], event["tokens"]


@pytest.mark.parametrize(("cap", "tokens"), [({"max_tokens": 100}, 14), ({"max_cost": 1}, 0)])
def test_a_new_engine_is_one_class_and_is_taken_at_its_word(
    project, owner, monkeypatch, cap, tokens
):
    monkeypatch.setitem(ENGINES, Parrot.name, Parrot)
    owner.goals.configure(**cap)
    owner.todos.add("Greet")
    run = owner.runs.queue(Work("All"), usable(RunSettings("echo", "echo")))

    run = serve(project, run, Halt(), print)

    assert (run.state, run.tokens) == ("finished" if tokens else "waiting", tokens)
    assert "No sandbox for echo" in no_sandbox(run.settings)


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


def command_that_printed(line, exit_code=1):
    engine = ENGINES["command"](Job("worker", "/work", (), "/scratch", "/private"), print)
    engine.read_errors(line)
    return engine.failure(exit_code)[0]


@pytest.mark.parametrize(
    "line",
    [
        "1 failed, 429 passed",
        "429 passed, 1 failed in 3.1s",
        "FAILED tests/login_test.py",
        "FAILED tests/test_api.py::test_rate_limit - HTTPError: 429 Too Many Requests",
        "AssertionError: 401 Unauthorized",
        "Expected status 200, got status 503",
        "src/login/view.c:401:7: error: 'overloaded' undeclared",
        "error: call of overloaded 'f(int)' is ambiguous",
        "Found 401 errors in 12 files",
        "500 files would be reformatted",
        "Error: 429 problems",
        "make: *** [Makefile:529: all] Error 2",
        "GET /login is not implemented",
        "I could not finish the rate limiter",
        "  ✗ answers 429 Too Many Requests",
        "error: invalid api key format in config.rs",
        "requests.exceptions.HTTPError: 401 Client Error: Unauthorized for url: /me",
        "Error: Request failed with status code 500",
        "Error: 401 Unauthorized at GET /me",
        "Error 500: template not found",
        "error: user is not logged in",
        "jwt.ExpiredSignatureError: token has expired",
        "RuntimeError: the queue is at capacity",
        "Error: rate limit exceeded for user 42",
        "psycopg.OperationalError: connection failed: Connection refused",
        "error: missing environment variable DATABASE_URL",
        "error: invalid api key in src/openai.rs",
    ],
)
def test_what_a_command_says_about_the_work_is_the_todos_failure(line):
    assert command_that_printed(line) is Ending.FAILED


@pytest.mark.parametrize(
    ("line", "how"),
    [
        ("429", Ending.UNAVAILABLE),
        ("HTTP 429", Ending.UNAVAILABLE),
        ("Error: 429 Too Many Requests", Ending.UNAVAILABLE),
        ("HTTP/1.1 503 Service Unavailable", Ending.UNAVAILABLE),
        ("Error: 529 Overloaded", Ending.UNAVAILABLE),
        ("ERROR: exceeded retry limit, last status: 429 Too Many Requests", Ending.UNAVAILABLE),
        ("HTTPError: 503 Server Error for url: https://api.openai.com/v1", Ending.UNAVAILABLE),
        ("You've hit your usage limit. Try again at 4:07 PM.", Ending.UNAVAILABLE),
        ("API Error: 401", Ending.SIGNED_OUT),
        ("401 Unauthorized", Ending.SIGNED_OUT),
        ("Error: invalid API key", Ending.SIGNED_OUT),
        ("Could not load credentials from any providers", Ending.SIGNED_OUT),
        ("Error: rate limit exceeded", Ending.UNAVAILABLE),
        ("openai.APIStatusError: Error code: 503 - {'error': {}}", Ending.UNAVAILABLE),
        ("API Error: 529 Overloaded", Ending.UNAVAILABLE),
        ("ERROR: Selected model is at capacity. Please try a different model.", Ending.UNAVAILABLE),
        ("ERROR: stream disconnected before completion", Ending.UNAVAILABLE),
        ("You're out of extra usage · resets 5pm", Ending.UNAVAILABLE),
        ("Request timed out", Ending.UNAVAILABLE),
        ('{"is_error": true, "api_error_status": 401, "result": "No."}', Ending.SIGNED_OUT),
        ("Invalid API key · Please run /login", Ending.SIGNED_OUT),
        ("The security token included in the request is expired", Ending.SIGNED_OUT),
        ("Credit balance is too low", Ending.UNPAID),
        ("Your workspace is out of credits.", Ending.UNPAID),
        ("You hit your spend cap set in your workspace.", Ending.UNPAID),
        ("You've hit your monthly spend limit", Ending.UNPAID),
    ],
)
def test_what_a_command_says_about_its_provider_is_not(line, how):
    assert command_that_printed(line) is how


def test_a_command_can_ask_to_be_waited_for_with_its_exit_code():
    assert command_that_printed("1 failed", exit_code=75) is Ending.UNAVAILABLE


def test_claudes_codes_outrank_its_wording():
    def ending(*events, **fields):
        result = {"type": "result", "is_error": True, "result": "Please run /login", **fields}
        return after("claude", *events, result).failure(1)[0]

    def limit(status):
        return {"type": "rate_limit_event", "rate_limit_info": {"status": status}}

    assert ending(api_error_status=503) is Ending.UNAVAILABLE
    assert ending(limit("rejected")) is Ending.UNAVAILABLE
    assert ending(limit("rejected"), limit("allowed")) is Ending.SIGNED_OUT


def test_an_error_that_nobody_knows_is_waited_out():
    failed = {"type": "turn.failed", "error": {"message": "Something new"}}
    assert after("codex", failed).failure(1) == (Ending.UNAVAILABLE, "Something new")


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
