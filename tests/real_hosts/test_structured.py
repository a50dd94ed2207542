"""Structured output, on the real Codex and Claude Code. The model is scripted."""

import json

import pytest

from tests.real_hosts.test_engines import owner, run, said  # noqa: F401
from tests.runner.agents import results

pytestmark = pytest.mark.hosts

REPORT = {"status": "done", "summary": "Wrote it.", "question": "", "options": [], "lessons": []}
PASS = {"reasons": "It holds.", "verdict": "pass", "fixes": []}
FAIL = {"reasons": "It is spelt helo.", "verdict": "fail", "fixes": ["Mend the above"]}


def ending(engine, fields):
    return (
        {"say": json.dumps(fields)}
        if engine == "codex"
        else {"tool": "StructuredOutput", "input": fields}
    )


def schema_in(request):
    if "messages" in request:
        return next(t["input_schema"] for t in request["tools"] if t["name"] == "StructuredOutput")
    assert request["text"]["format"]["strict"]
    return request["text"]["format"]["schema"]


@pytest.mark.parametrize("engine", ["codex", "claude"])
def test_the_schema_reaches_the_model_and_every_field_comes_back(machine, owner, engine):  # noqa: F811
    question = {"status": "question", "question": "Which tongue?", "options": ["English", "Welsh"]}
    script = (REPORT | {"lessons": ["Files end in LF"]}, FAIL, REPORT | question, REPORT, PASS)
    machine.model.play(*(ending(engine, fields) for fields in script))

    assert results(run(machine, engine)) == ["fail", "question"]
    owner.gates.choose(owner.views.open_gates()[0], "Welsh")
    assert results(run(machine, engine)) == ["pass"]

    worker, critic, second_worker, *_ = machine.model.requests
    assert len(machine.model.requests) == len(script)
    assert schema_in(worker)["required"] == list(REPORT)
    assert schema_in(critic)["properties"]["verdict"]["enum"] == ["pass", "fail"]
    for words in ("spelt helo", "Mend the above", "Files end in LF"):
        assert words in json.dumps(second_worker)


def test_a_result_that_never_fits_claudes_schema_is_still_read(machine, owner):  # noqa: F811
    bent = ending("claude", {"status": "completed", "summary": "Wrote it."})
    machine.model.play(*[bent] * 5, ending("claude", PASS))
    assert results(run(machine, "claude")) == ["pass"]
    assert owner.views.detail(1).evidence[-1].text == "Wrote it."


@pytest.mark.parametrize("engine", ["codex", "claude"])
def test_a_sandboxed_critic_can_read_the_rest_of_a_cut_diff(machine, owner, engine):  # noqa: F811
    reading = {"run": f"tail -n 1 {machine.env['TMPDIR']}/loopx-*/change.diff"}
    script = ({"run": "seq 99999 > rows"}, ending(engine, REPORT), reading, ending(engine, PASS))
    machine.model.play(*script)
    assert "+99999" in said(run(machine, engine), "critic", "output")
