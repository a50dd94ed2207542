import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.capabilities.monitors.github_targets import GitHubTarget, parse_target
from loopx_kernel.model.readback import Probe
from tests.support.fake_github import HOST, REPOSITORY


@pytest.fixture
def look(github, tmp_path):
    return lambda target, timeout=60: providers.read(
        "github", Probe(target, str(tmp_path), timeout)
    )


@pytest.mark.parametrize(
    "target",
    ["42", "#42", "pr:42", f"{REPOSITORY}#42", f"http://{HOST}/{REPOSITORY}/pull/42/files"],
)
def test_a_pull_request_is_read_however_it_is_named(github, look, target):
    github.pull_request(42, checks={"test": "SUCCESS", "docs": "SKIPPED"})
    readback = look(target)
    assert readback.text.startswith("Pull request #42 is open, checks passing: Stream rows")
    assert readback.facts["needs_work"] == []


def test_a_failed_check_and_a_requested_change_need_work(github, look):
    reviews = [("reviewer", "CHANGES_REQUESTED", "Add a test"), ("reviewer", "COMMENTED", "Ping")]
    github.pull_request(42, checks={"lint": "FAILURE", "test": None}, reviews=reviews)
    assert look("42").facts["needs_work"] == [
        "check lint failed on aaaaaaaaaaaa",
        "reviewer requested changes: Add a test",
    ]


def test_a_rerun_replaces_its_check_and_commit_statuses_count(github, look):
    github.pull_request(
        42,
        checks={"test": "SUCCESS"},
        earlier_checks={"test": "FAILURE"},
        statuses={"deploy": "ERROR", "scan": "PENDING"},
    )
    assert look("42").facts["needs_work"] == ["check deploy failed on aaaaaaaaaaaa"]


def test_a_pass_for_one_event_does_not_hide_a_failure_for_another(github, look):
    github.pull_request(42, push_checks={"test": "FAILURE"}, checks={"test": "SUCCESS"})
    facts = look("42").facts
    assert (facts["passing"], facts["needs_work"]) == (False, ["check test failed on aaaaaaaaaaaa"])


@pytest.mark.parametrize(
    ("results", "overall"),
    [
        (["SUCCESS", "CANCELLED"], "cancelled"),
        (["CANCELLED", None], "pending"),
        (["SUCCESS", "STALE"], "pending"),
        (["SKIPPED", "NEUTRAL"], "passing"),
        (["CANCELLED", None, "TIMED_OUT"], "failing"),
        (["SUCCESS"] * 250 + ["ACTION_REQUIRED"], "failing"),
    ],
)
def test_the_worst_check_gives_the_result_and_only_a_failure_needs_work(
    github, look, results, overall
):
    github.pull_request(42, checks={f"job {index}": each for index, each in enumerate(results)})
    facts = look("42").facts
    assert (facts["checks"], facts["passing"]) == (overall, overall == "passing")
    assert len(facts["needs_work"]) == (overall == "failing")


def test_an_approval_withdraws_the_same_reviewers_objection(github, look):
    reviews = [("reviewer", "CHANGES_REQUESTED", "Add a test"), ("reviewer", "APPROVED", "")]
    github.pull_request(42, reviews=reviews)
    facts = look("42").facts
    assert (facts["approved"], facts["needs_work"], facts["checks"]) == (True, [], "none")


def test_only_the_last_check_to_pass_is_a_change(github, look):
    digests = []
    for lint, test in [(None, None), ("SUCCESS", None), ("SUCCESS", "SUCCESS")]:
        github.pull_request(42, checks={"lint": lint, "test": test})
        digests.append(look("42").digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_merged_pull_request_is_closed_and_needs_no_work(github, look):
    github.pull_request(42, state="MERGED", checks={"lint": "FAILURE"})
    facts = look("42").facts
    assert (facts["merged"], facts["closed"], facts["needs_work"]) == (True, True, [])


def test_an_issue_is_read_and_a_comment_changes_it(github, look):
    github.issue(7, body="Run it twice.", labels=["bug"])
    before = look("issue:7")
    github.issue(7, body="Run it twice.", labels=["bug"], comments=[("reporter", "Still there")])
    after = look("issue:7")
    assert (before.facts["body"], before.facts["labels"]) == ("Run it twice.", ["bug"])
    assert "reporter: Still there" in after.text
    assert before.digest != after.digest


def test_forced_colour_does_not_spoil_the_reply(github, look, monkeypatch):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    github.pull_request(42)
    assert look("42").status == "seen"


@pytest.mark.parametrize(("status", "cause"), [(200, "Could not resolve"), (401, "401")])
def test_an_error_from_github_is_a_failure_that_names_its_cause(github, look, status, cause):
    github.status = status
    readback = look("42")
    assert readback.status == "failed"
    assert cause in readback.text


def test_a_github_that_never_answers_times_out(github, look):
    github.is_answering.clear()
    assert look("42", timeout=0.3).status == "timed_out"


def test_a_host_that_the_user_did_not_choose_is_never_asked(github, look, monkeypatch):
    github.pull_request(42)
    monkeypatch.delenv("GH_HOST")
    readback = look(f"http://{HOST}/{REPOSITORY}/pull/42")
    assert (readback.status, github.requests) == ("failed", [])
    assert "GH_HOST" in readback.text


def test_a_missing_gh_is_named(look, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "gh is not installed" in look("42").text


@pytest.mark.parametrize("text", ["", "0", "--web", "-a/b#1", "a/b", "42; ls", "branch:42", "٤٢"])
def test_anything_else_is_no_target(text):
    assert parse_target(text) is None


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.sampled_from([("pr", "pull"), ("issue", "issues")]),
    st.from_regex(r"[a-z][a-z0-9-]{0,8}/[a-z0-9._-]{1,8}", fullmatch=True),
    st.integers(1, 10**9),
)
def test_a_url_and_its_short_form_name_the_same_thing(kinds, repository, number):
    kind, path = kinds
    expected = GitHubTarget(kind, number, repository, None)
    assert parse_target(f" {kind}:{repository}#{number}\n".upper()) == expected
    url = f"https://{HOST}/{repository}/{path}/{number}#comment-1"
    assert parse_target(url) == expected._replace(host=HOST)
