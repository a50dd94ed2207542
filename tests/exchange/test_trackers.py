import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.transfer.records import Blocker, Unreadable
from loopx_tui.exchange.reading import Fields
from loopx_tui.exchange.trackers import bead, github_issue

URL = "https://github.com/example/shed/issues/"


def issue(**values):
    return github_issue(Fields("gh.json", 3, {"number": 2, "title": "Roof", **values}))


def beaded(**values):
    return bead(Fields("issues.jsonl", 3, {"id": "sh-2", "title": "Roof", **values}), [])


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ({}, "open"),
        ({"state": "OPEN", "stateReason": "REOPENED", "closedAt": "2026-01-01T00:00:00Z"}, "open"),
        ({"STATE": " Closed ", "stateReason": "COMPLETED"}, "done"),
        ({"state": "CLOSED", "stateReason": "NOT_PLANNED"}, "dropped"),
        ({"closed": True}, "done"),
        ({"closedAt": "0001-01-01T00:00:00Z"}, "open"),
        ({"state": "OPEN", "labels": [{"name": "Blocked"}]}, "blocked"),
    ],
)
def test_a_github_issues_state_comes_over(values, status):
    assert issue(**values).status == status


@pytest.mark.parametrize(
    ("labels", "priority"),
    [
        (["bug", "p2p", "high-contrast"], None),
        (["P3", "p0-critical"], 0),
        (["priority: High"], 1),
        (["priority/P4"], 4),
        (["low priority"], 3),
    ],
)
def test_a_github_issues_priority_comes_from_its_labels(labels, priority):
    assert issue(labels=[{"name": name} for name in labels]).priority == priority


def test_only_blocking_links_between_github_issues_become_dependencies():
    walls = {"number": 1, "url": URL + "1", "state": "CLOSED"}
    links = {"blockedBy": {"nodes": [walls], "totalCount": 1}, "parent": {"number": 9}}
    assert issue(url=URL + "2", **links).after == (Blocker(issue(url=URL + "1").ref, True),)
    assert issue(**links).after == (Blocker(issue(number=1).ref, True),)


def test_a_bead_brings_its_status_priority_text_and_blocking_links():
    links = [
        {"depends_on_id": "SH-1", "type": "Blocks"},
        {"depends_on_id": "sh-8", "type": "parent-child"},
        {"depends_on_id": "sh-9", "type": "discovered-from"},
    ]
    todo = beaded(
        status="In Progress",
        priority=0.0,
        description="Slate.",
        acceptance_criteria="Dry.",
        dependencies=links,
        comments=[{"author": "roofer", "text": "Ordered"}],
    )
    assert (todo.status, todo.priority, todo.notes) == ("open", 0, ("roofer: Ordered",))
    assert todo.after == (Blocker(beaded(id="sh-1").ref),)
    assert todo.description == "Slate.\n\n## Acceptance criteria\n\nDry.\n\nFrom beads sh-2"


@pytest.mark.parametrize("status", ["awaiting_qa", "review"])
def test_a_teams_own_status_comes_in_blocked(status):
    todo = beaded(status=status)
    assert todo.status == "blocked" and status in todo.reason


def test_an_open_beads_gate_is_not_offered_as_work():
    assert beaded(issue_type="gate", status="open").status == "blocked"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"priority": 5}, "priority should be one of 0"),
        ({"title": " "}, "title is missing"),
        ({"title": "\ud800"}, "title should be text"),
        ({"created_at": "01/02/2026"}, "created_at should be a time"),
        ({"dependencies": "sh-1"}, "dependencies should be a list"),
    ],
)
def test_a_bad_value_is_refused_with_its_line_and_name(values, complaint):
    with pytest.raises(Unreadable, match=f"issues.jsonl, line 3: {complaint}"):
        beaded(**values)


NAMES = st.sampled_from(
    [
        *("title", "state", "status", "labels", "blockedBy", "nodes", "totalCount", "comments"),
        *("author", "dependencies", "priority", "closedAt", "created_at", "url", "name", "closed"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize("read", [issue, beaded])
@given(values=st.dictionaries(NAMES, VALUES, max_size=2))
def test_any_record_is_refused_or_gives_a_sound_todo(read, values):
    with contextlib.suppress(Unreadable):
        todo = read(**values)
        assert todo.title and todo.priority in (None, 0, 1, 2, 3, 4)
