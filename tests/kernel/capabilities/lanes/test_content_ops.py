import hashlib

import pytest

from loopx_kernel import Gated
from tests.support.lanes import start, write
from tests.support.state import dump, refused

DRAFT = "# Export\n\nRows now stream.\n"
EDITED = DRAFT + "It is also free.\n"
PUBLISHED = "url: https://example.com/export"


@pytest.fixture
def steps(owner, alice, bob, folder):
    """At the publish gate."""
    steps = start(alice, "content-ops", topic="CSV export", channel="the blog")
    steps.do(alice, "sources", "sources: https://example.com/rfc4180")
    write(folder, "post.md", DRAFT)
    steps.do(alice, "draft", "file: post.md")
    assert owner.views.open_gates() == []
    steps.do(bob, "review", "verdict: pass\nnotes: the claims hold")
    return steps


def short_hash(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def test_the_gate_shows_the_draft_and_its_hash(steps, owner):
    [gate] = owner.views.open_gates()
    assert f"post.md, sha256 {short_hash(DRAFT)}" in gate.question
    assert gate.kind == "approval" and DRAFT.strip() not in gate.context
    assert DRAFT.strip() in gate.output and "https://example.com/rfc4180" in gate.context


def test_an_approved_draft_is_published_and_read_back(steps, alice, folder):
    steps.approve()
    steps.do(alice, "publish", PUBLISHED)
    assert "https://example.com/export" in steps.brief("readback")
    write(folder, "page.html", "<h1>Export</h1><p>Rows now stream.</p>")
    steps.do(alice, "readback", "copy: page.html")
    assert steps.progress.open_todos == []


@pytest.mark.parametrize(
    "route",
    [
        lambda agent, number: agent.leases.claim(number),
        lambda agent, number: agent.leases.claim(),
        lambda agent, number: agent.leases.acquire(number, "key"),
        lambda agent, number: agent.completion.complete(number, PUBLISHED),
        lambda agent, number: agent.project.as_owner().completion.complete(number, PUBLISHED),
    ],
    ids=["claim", "claim the best", "acquire", "complete", "owner completes"],
)
def test_an_edit_after_approval_asks_again(steps, owner, alice, folder, route):
    steps.approve()
    write(folder, "post.md", EDITED)

    with pytest.raises(Gated):
        route(alice, steps.publish.number)

    [gate] = owner.views.open_gates()
    assert short_hash(EDITED) in gate.question and "has been edited" in gate.question
    steps.approve()
    steps.do(alice, "publish", PUBLISHED)


def test_an_edit_while_the_gate_is_open_is_not_covered_by_its_approval(steps, alice, folder):
    write(folder, "post.md", EDITED)
    steps.approve()
    assert not alice.turns.start().should_run
    assert short_hash(EDITED) in steps.approve().question


def test_an_edit_by_whoever_holds_the_step_asks_again(steps, owner, alice, folder):
    steps.approve()
    alice.turns.start()
    write(folder, "post.md", EDITED)
    with pytest.raises(Gated):
        alice.turns.finish(PUBLISHED, done=True)
    assert len(owner.views.open_gates()) == 1


def test_a_draft_that_is_gone_blocks_the_step_and_nothing_else(steps, owner, alice, folder):
    steps.approve()
    other = owner.todos.add("Something else")
    (folder / "post.md").unlink()
    assert alice.leases.claim().todo.number == other.number
    assert (steps.publish.status, steps.publish.reason) == (
        "blocked",
        "post.md is missing or empty.",
    )


def test_a_rejection_stands_even_if_the_step_is_unblocked(steps, project, owner, alice):
    owner.gates.reject(owner.views.open_gates()[0].number, "Too long")
    assert steps.publish.status == "blocked"
    owner.lifecycle.unblock(steps.publish.number)
    with pytest.raises(Gated):
        alice.leases.claim(steps.publish.number)


def test_a_page_that_differs_sends_publishing_back_to_the_owner(steps, owner, alice, folder):
    steps.approve()
    steps.do(alice, "publish", PUBLISHED)
    write(folder, "page.html", "<h1>Export</h1><p>Rows now scream.</p>")
    steps.do(alice, "readback", "copy: page.html")
    assert steps.publish.open_gates == 1
    assert "lacks 'Rows now stream.'" in steps.brief("publish")


def test_the_draft_cannot_be_bent_to_fit_the_page(steps, project, alice, folder):
    steps.approve()
    steps.do(alice, "publish", PUBLISHED)
    for name in "post.md", "page.html":
        write(folder, name, EDITED)
    with refused(project, "stale_evidence"):
        steps.do(alice, "readback", "copy: page.html")


def test_a_file_that_is_not_prose_is_hashed_but_never_quoted(owner, alice, bob, folder):
    steps = start(alice, "content-ops", topic="Keys")
    write(folder, ".env", "TOKEN=made-up")
    steps.do(alice, "sources", "sources: .env")
    steps.do(alice, "draft", "file: .env")
    steps.do(bob, "review", "verdict: pass; notes: fine")
    assert owner.views.open_gates() and "made-up" not in "".join(dump(owner.project))
