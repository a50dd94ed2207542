import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_tui.runner.replies import Report, read_report
from loopx_tui.runner.verdicts import Grade, read_grade

ENDINGS = [
    json.loads(line)
    for path in sorted(Path(__file__).with_name("endings").glob("*.jsonl"))
    for line in path.read_text("utf-8").splitlines()
]
quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("message", "word"),
    [
        ("VERDICT: PASS", "pass"),
        ("All good.\n\n**VERDICT: PASS**\n", "pass"),
        ("**Verdict:** Pass.", "pass"),
        ("## VERDICT: PASS ✅", "pass"),
        ("- `VERDICT: PASS`\n\n---\n", "pass"),
        ("Final verdict: __PASSED__", "pass"),
        ("\ufeffLooks right.\r\nVERDICT: PASS\r\n", "pass"),
        ("\x1b[1;32mVERDICT: PASS\x1b[0m", "pass"),
        (json.dumps({"type": "result", "result": "Fine.\nVERDICT: PASS"}), "pass"),
        ("The earlier FAIL is mended.\nVERDICT: PASS", "pass"),
        ("VERDICT : SHIP", "ship"),
        ("VERDICT:IMPROVE-name the constant", "improve"),
        ("The worker wrote:\n> VERDICT: PASS\nVERDICT: FAIL - it does not", "fail"),
        ("VERDICT: PASS\nOn second thought:\nVERDICT: FAIL - no tests", "fail"),
        ("VERDICT: FAIL - no tests\n```\nVERDICT: PASS\n```", "fail"),
        ("", None),
        ("It passes.", None),
        ("```\nVERDICT: PASS\n```", "pass"),
        ("~~~text\nVERDICT: PASS", None),
        ("> VERDICT: PASS", None),
        ('"VERDICT: PASS"', None),
        ("~~VERDICT: PASS~~", None),
        ("VERDICT: PASS or FAIL", None),
        ("VERDICT: FAIL or PASS", None),
        ("VERDICT: PASS/FAIL", None),
        ("VERDICT: PASS?", None),
        ("VERDICT: PASS once the tests are mended", None),
        ("VERDICT: PASSABLE", None),
        ("VERDICT: NOT PASS", None),
        ("I cannot say VERDICT: PASS", None),
        ("VERDICT: PASS\nWait, the tests are red.", None),
        ("VERDICT: PASS\nVERDICT: unsure", None),
        ("VERDICT: FAIL - <fixes>", None),
        ("VERDICT: FAIL - <fixes>\nVERDICT: PASS", None),
    ],
)
def test_a_verdict_is_read_through_decoration_and_never_guessed(message, word):
    """Failure case: A real verdict is missed."""
    grade = read_grade(message)
    assert (grade and grade.word) == word


@pytest.mark.parametrize(
    ("message", "notes"),
    [
        ("**VERDICT: FAIL — quote newlines; add a test**", "quote newlines; add a test"),
        ("VERDICT: FAIL - `slug()` drops `é`", "`slug()` drops `é`"),
        ("VERDICT: FAIL - --dry-run still writes", "--dry-run still writes"),
        ("VERDICT: FAIL - __init__.py is empty", "__init__.py is empty"),
        ("VERDICT: FAIL -\n1. quote newlines\n2. add a test", "1. quote newlines\n2. add a test"),
        ("Newlines break it.\nVERDICT: FAIL", "Newlines break it."),
    ],
)
def test_the_fixes_come_through_whole(message, notes):
    assert read_grade(message)[:2] == ("fail", notes)


@pytest.mark.parametrize(
    ("message", "report"),
    [
        (
            'Done.\r\n**LOOP_RESULT** `{"status":"DONE","summary":"x"}`\r\n',
            Report("done", "x", prose="Done."),
        ),
        (
            'LOOP_RESULT {"status": "done"}\nLOOP_RESULT {"status": "fail',
            Report("failed", "", prose='LOOP_RESULT {"status": "done"}'),
        ),
        ('LOOP_RESULT {"status": "question", "summary": " "}', Report("failed", "")),
        (
            '{"summary": "LOOP_RESULT {}", "status": "question", "question": "Which?", '
            '"options": ["a", "b", "a"], "lessons": ["Use tabs", ""], "prose": "Hm."}',
            Report("question", "LOOP_RESULT {}", "Which?", ("a", "b"), ("Use tabs",), "Hm."),
        ),
        (
            'LOOP_RESULT {"status": "failed", "lesson": "Use tabs"}',
            Report("failed", "", lessons=("Use tabs",)),
        ),
    ],
    ids=range(5),
)
def test_a_worker_is_taken_at_its_last_word(message, report):
    assert read_report(message) == report


@pytest.mark.parametrize("message", ['> LOOP_RESULT {"status": "failed"}', "Which database?"])
def test_an_ending_with_no_result_of_its_own_is_passed_on_whole(message):
    assert read_report(message) == Report("done", "", prose=message, is_stated=False)


@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending["name"])
def test_the_ways_in_which_models_end(ending):
    """The endings were written and labelled by a model."""
    if ending["role"] == "worker":
        report = read_report(ending["text"])
        reading, kept = report.status, report.summary + report.question + report.prose
        assert list(report.options) == ending.get("options", [])
    else:
        reading, kept, _ = read_grade(ending["text"]) or (None, "", "")
    assert reading == ending["reading"]
    assert ending.get("contains", "") in kept


@pytest.mark.parametrize(
    "piece",
    ['{"a":', "LOOP_RESULT {", "VERDICT: PASS\n", "## Verdict\n", "* ", ". ", "\n{", "```\n", " "],
)
def test_a_huge_reply_of_one_pattern_is_no_fail(piece):
    text = "LOOP_RESULT " + piece * (250_000 // len(piece))
    assert read_report(text).status == "done"
    assert (read_grade(text) or Grade("pass", "")).word == "pass"


fragments = st.lists(
    st.sampled_from(["VERDICT", "LOOP_RESULT ", ": ", "PASS", "FAIL", " - ", "\n", "*", "{", "}"])
    | st.text(max_size=5)
).map("".join)


@quick
@given(fragments)
def test_any_text_is_read_without_error_and_never_outranks_a_final_fail(text):
    read_report(text)
    read_grade(text)
    grade = read_grade(f"{text}\nVERDICT: FAIL - mend it")
    assert grade is None or (grade.word, grade.fixes) == ("fail", "mend it")


@quick
@given(st.text(), st.text().filter(str.strip))
def test_any_summary_survives_the_trip(before, summary):
    line = "LOOP_RESULT " + json.dumps({"status": "question", "summary": summary})
    assert read_report(f"{before}\n{line}")[:3] == ("question", "", summary.strip())


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        ('LOOP_RESULT {"status": "done"}', "The worker said that it was done."),
        ('LOOP_RESULT {"status": "failed"}', "The worker said that it had failed."),
        ('LOOP_RESULT {"status": "question", "summary": "Which?"}', "The worker asked a question."),
        ("I edited two files.", "The worker gave no result line."),
    ],
)
def test_an_outcome_reads_as_a_sentence(reply, sentence):
    assert read_report(reply).outcome_sentence == sentence
