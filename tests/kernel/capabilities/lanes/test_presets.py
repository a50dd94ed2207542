import pytest

from loopx_kernel import Gated, Project
from tests.support.git_repository import commit, git
from tests.support.lanes import start, start_own, write
from tests.support.state import DAY, HOUR, refused

WEEKLY = 'every = "1w"\n[steps.bump]\ntodo = "Bump the dependencies"'


def open_titles(owner, stage):
    return [todo.title for todo in owner.views.todos(stage=stage) if todo.kind != "gate"]


def test_triage_lists_open_gates_stale_claims_and_stuck_todos(owner, alice, bob, clock):
    looping, held, asked, blocked = map(owner.todos.add, ["Loop", "Held", "Asked", "Blocked"])
    for _ in range(3):
        alice.leases.claim(looping.number)
    alice.turns.should_run()
    bob.leases.claim(held.number)
    owner.gates.ask("Which database?", todos=[asked.number])
    owner.lifecycle.block(blocked.number, "No fixture")
    clock.advance(2 * HOUR)

    digest = start(owner, "daily-triage").digest

    assert digest.title == "Triage: 2 open gates, 1 stale claim, 2 stuck todos"
    assert digest.stage == "needs_you"
    for line in (
        "open 2h: Which database?",
        "#2, bob's lease lapsed 1h 15m ago: Held",
        "#1, no progress in its last turns: Loop",
        "#4, blocked by owner (No fixture): Blocked",
    ):
        assert line in digest.description


def test_triage_runs_once_a_day_and_an_unread_digest_is_replaced(owner, clock):
    owner.lifecycle.block(owner.todos.add("Blocked").number)
    steps = start(owner, "daily-triage")
    first = steps.digest
    clock.advance(DAY - 1)
    assert owner.monitors.poll() == []
    clock.advance(1)
    owner.monitors.poll()
    assert steps.digest.number > first.number
    assert open_titles(owner, "needs_you") == ["Triage: 1 stuck todo"]

    owner.completion.complete(steps.digest.number)
    clock.advance(DAY)
    owner.monitors.poll()
    assert open_titles(owner, "needs_you") == ["Triage: 1 stuck todo"]
    assert owner.views.decision().quota.spent_slots == 0


def test_a_day_with_nothing_held_up_makes_no_card(owner, clock):
    steps = start(owner, "daily-triage")
    clock.advance(DAY)
    owner.monitors.poll()
    assert steps.progress.open_todos == [steps.progress.schedule]


def test_ten_missed_periods_run_once_and_the_gap_is_visible(owner, clock):
    """Failure case: Missed or doubled wake-ups."""
    steps = start_own(owner, WEEKLY)
    steps.do(owner, "bump", None)
    clock.advance(11 * 7 * DAY)

    [polled] = owner.monitors.poll()

    assert owner.monitors.poll() == []
    assert open_titles(owner, "ready") == ["Bump the dependencies"]
    assert "10 polls missed" in owner.views.brief(polled.monitor.todo.number)
    clock.advance(7 * DAY)
    assert len(owner.monitors.poll()) == 1


def test_a_clock_set_back_or_another_time_zone_runs_no_second_round(owner, clock, loopx):
    """Failure case: Missed or doubled wake-ups."""
    steps = start_own(owner, WEEKLY.replace("1w", "1d"))
    steps.do(owner, "bump", None)
    for zone in "Pacific/Kiritimati", "Pacific/Pago_Pago":
        loopx("monitor", "poll", env={"TZ": zone})
    clock.advance(-HOUR)
    owner.monitors.poll()
    assert open_titles(owner, "ready") == []


def test_racing_pollers_run_one_round(folder, clock, loopx):
    """Failure case: Missed or doubled wake-ups."""
    clock.advance(-8 * DAY)
    with Project.connect(folder, clock=clock) as project:
        owner = project.as_owner()
        owner.goals.start("Keep up", "ledger")
        start_own(owner, WEEKLY).do(owner, "bump", None)
        for poller in [loopx.start("monitor", "poll") for _ in range(4)]:
            poller.communicate()
        assert [todo.status for todo in owner.views.todos() if todo.step] in (
            ["open", "done"],
            ["done", "open"],
        )


def test_a_round_that_is_being_worked_on_is_left_alone(owner, alice, clock):
    steps = start_own(owner, WEEKLY)
    claimed = alice.leases.claim().todo
    clock.advance(7 * DAY)
    owner.monitors.poll()
    assert (steps.bump.number, steps.bump.status) == (claimed.number, "open")


def test_a_stopped_preset_never_runs_again(owner, clock):
    start_own(owner, WEEKLY)
    assert owner.lanes.stop("ours").open_todos == []
    clock.advance(30 * DAY)
    assert owner.monitors.poll() == []


def test_a_preset_monitor_added_by_hand_fails_and_makes_nothing(owner):
    start_own(owner, WEEKLY)
    owner.monitors.add("Impostor", "preset", "1")
    assert [polled.outcome for polled in owner.monitors.poll()] == ["failed"]


def test_release_notes_cover_commits_and_todos_since_the_tag(owner, folder, clock):
    clock.advance(-HOUR)
    owner.completion.complete(owner.todos.add("Write the encoder").number)
    commit(folder, "Add the encoder")
    git(folder, "tag", "v1.0")
    clock.advance(2 * HOUR)
    owner.completion.complete(owner.todos.add("Stream rows").number)
    owner.lifecycle.drop(owner.todos.add("Rewrite it all").number)
    commit(folder, "Fix quoting")

    steps = start(owner, "changelog-draft")

    notes = steps.publish
    assert (notes.title, notes.kind) == ("Publish the release notes: 1 commit since v1.0", "owner")
    assert "- Fix quoting" in notes.description and "- Stream rows" in notes.description
    assert "encoder" not in notes.description and "Rewrite" not in notes.description

    owner.completion.complete(notes.number)
    for _ in range(2):
        clock.advance(DAY)
        owner.monitors.poll()
    assert open_titles(owner, "needs_you") == []
    commit(folder, "Add a flag")
    clock.advance(DAY)
    owner.monitors.poll()
    assert "- Add a flag" in steps.publish.description


def test_an_agent_cannot_publish_the_notes(project, owner, alice, folder):
    commit(folder, "Add the encoder")
    steps = start(alice, "changelog-draft")
    with refused(project, "not_agent_work"):
        steps.do(alice, "publish", "Published")


def test_release_notes_need_a_commit(project, owner):
    with refused(project, "read_failed"):
        start(owner, "changelog-draft")


def test_pr_watch_turns_failures_into_todos_at_no_cost_until_the_merge(github, owner, clock):
    steps = start(owner, "pr-watch", pr="42")

    def poll(**pull_request):
        github.pull_request(42, **pull_request)
        clock.advance(DAY)
        [polled] = owner.monitors.poll()
        return polled.follow_up

    assert poll(checks={"tests": None}) is None
    failure = poll(checks={"tests": "FAILURE"})
    assert failure.stage == "ready" and "check tests failed" in owner.views.brief(failure.id)
    assert poll(checks={"tests": "FAILURE"}) is None
    owner.completion.complete(failure.number)
    assert poll(checks={"tests": "SUCCESS"}) is None
    objection = poll(reviews=[("reviewer", "CHANGES_REQUESTED", "Quote newlines")])
    assert "Quote newlines" in owner.views.brief(objection.id)
    assert poll(state="MERGED") is None
    assert steps.watch.status == "done"
    assert owner.views.decision().quota.spent_slots == 0


def test_a_long_digest_and_long_notes_say_that_there_is_more(project, owner, folder):
    commit(folder, "Start")
    with project.writing():
        for number in range(151):
            owner.completion.complete(owner.todos.add(f"Done {number}").number)
        for number in range(21):
            owner.lifecycle.block(owner.todos.add(f"Blocked {number}").number)
    digest = start(owner, "daily-triage").digest.description
    notes = start(owner, "changelog-draft").publish.description
    assert (digest.count("Blocked"), notes.count("- Done")) == (20, 150)
    assert "- and more" in digest and "- and older ones" in notes


@pytest.fixture
def mend(github, owner, alice, clock):
    """Fails the named check of pull request 42, and has an agent finish the follow-up."""

    def mend(check):
        github.pull_request(42, checks={check: "FAILURE"})
        clock.advance(DAY)
        [polled] = owner.monitors.poll()
        return alice.completion.complete(polled.follow_up.number, f"Mended {check}")

    return mend


def test_a_mend_is_pushed_only_as_the_owner_approved_it(mend, project, owner, alice, folder):
    steps = start(owner, "pr-watch", pr="42")
    assert mend("lint").judgment == "Next is #3: Update pull request 42"
    with refused(project, "gated"):
        alice.leases.claim(steps.push.number)
    assert "pull request 42, and its reviews answered? Mended lint" in steps.approve().question

    write(folder, "extra.txt", "nobody has read this")
    with pytest.raises(Gated):
        steps.do(alice, "push", "Pushed")
    steps.approve()
    assert steps.do(alice, "push", "Pushed").todo.status == "done"


@pytest.mark.parametrize("answer", [None, "approve", "reject"])
def test_each_mend_needs_an_approval_of_its_own(mend, owner, answer):
    steps = start(owner, "pr-watch", pr="42")
    mend("lint")
    first = steps.push
    if answer:
        owner.gates.answer(owner.views.open_gates()[0].number, answer)

    mend("tests")

    [gate] = owner.views.open_gates()
    assert "Mended tests" in gate.question and owner.views.held_by(gate) == [steps.push]
    assert owner.views.todo(first.number).status == "dropped"


def test_a_follow_up_that_is_replaced_still_leads_to_the_gate(github, owner, alice):
    steps = start(owner, "pr-watch", pr="42")
    github.pull_request(42, checks={"lint": "FAILURE"})
    owner.monitors.poll()
    replacement = alice.lifecycle.supersede(alice.leases.claim().todo.number, "Mend and push")
    alice.completion.complete(replacement.number, "Mended")
    assert steps.push.open_gates == 1


def test_ending_a_watch_by_hand_asks_for_no_push(owner):
    steps = start(owner, "pr-watch", pr="42")
    owner.completion.complete(steps.watch.number)
    assert steps.progress.open_todos == []
