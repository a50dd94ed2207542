import shlex
import sys
import time
from datetime import UTC, datetime

import pytest

from loopx_kernel import Conflict, InvalidInput, Project
from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.capabilities.monitors.records import FACTS
from loopx_kernel.core.model import inputs
from loopx_kernel.model.readback import Probe
from tests.support.fake_github import REPOSITORY
from tests.support.git_repository import commit
from tests.support.state import DAY, HOUR, MINUTE, dump, refused

CADENCE = 10 * MINUTE


@pytest.fixture
def show(folder):
    """Sets what the watched command prints."""
    (folder / "status").write_text("red")
    return (folder / "status").write_text


@pytest.fixture
def watch(owner, show):
    def watch(command="cat status", **settings):
        settings.setdefault("cadence_seconds", CADENCE)
        return owner.monitors.add("The build", "command", command, **settings).monitor.todo

    return watch


@pytest.fixture
def poll(owner, clock):
    """Moves the clock on to the next poll, and makes it."""

    def poll():
        clock.now = max(clock.now, owner.monitors.next_poll_at())
        (polled,) = owner.monitors.poll()
        return polled

    return poll


def evidence(owner, todo):
    pieces = owner.views.detail(todo.id).evidence[::-1]
    return [(piece.kind, piece.text, *filter(None, [piece.output])) for piece in pieces]


def proposals(owner, todo):
    events = owner.views.history(todo.id)
    return [(e.kind, e.data["transition"]) for e in events if e.kind.startswith("proposal_")]


def deferred(owner, condition):
    return owner.lifecycle.defer(owner.todos.add(f"After {condition}").id, condition)


def meanwhile(statement):
    """A command that acts as the owner while it is itself being waited for."""
    program = f"from loopx_kernel import Project; Project.open().as_owner().{statement}"
    return shlex.join([sys.executable, "-c", program])


def test_a_change_becomes_evidence_and_a_follow_up_at_no_cost(owner, alice, watch, show, poll):
    monitor = watch(priority="P0", assignee="alice", write_scope=["src/**"])
    show("green")
    polled = poll()
    assert evidence(owner, monitor) == [
        ("observation", "first seen", "red"),
        ("observation", "changed", "green"),
    ]
    assert proposals(owner, monitor) == [
        ("proposal_accepted", "baseline"),
        ("proposal_accepted", "changed"),
    ]
    decision = alice.turns.should_run()
    assert decision.todo == polled.follow_up
    assert (decision.todo.priority, decision.todo.write_scope) == (0, ("src/**",))
    assert "> green" in alice.views.brief()
    assert (decision.quota.spent_slots, decision.quota.budget.turns) == (0, 0)


def test_unchanged_polls_lengthen_the_wait_and_a_change_resets_it(
    owner, alice, clock, watch, show, poll
):
    """Failure case: Waiting as a hot loop."""
    monitor = watch(follow_up=False)
    last_change = owner.views.goal().last_change
    waits = [poll().monitor.due_at - clock.now for _ in range(5)]
    assert waits == [CADENCE, 2 * CADENCE, 4 * CADENCE, 4 * CADENCE, 4 * CADENCE]
    assert owner.monitors.poll() == []
    assert (len(evidence(owner, monitor)), owner.views.goal().last_change) == (1, last_change)
    decision = alice.turns.should_run()
    assert (decision.should_run, decision.hint.wait_seconds) == (False, 4 * CADENCE + 1)
    show("green")
    assert poll().monitor.due_at - clock.now == CADENCE
    assert alice.turns.should_run().hint.wait_seconds == CADENCE + 1


def test_ten_missed_polls_are_one_catch_up_that_shows_the_gap(owner, clock, watch, poll):
    """Failure case: Missed or doubled wake-ups."""
    monitor = watch()
    poll()
    clock.advance(11 * CADENCE)
    (polled,) = owner.monitors.poll()
    assert (polled.missed, owner.monitors.poll()) == (10, [])
    assert owner.views.history(monitor.id)[-1].text == "no change (1h 40m late, 10 polls missed)"


def test_neither_a_time_zone_nor_daylight_saving_grants_a_second_day(
    owner, alice, clock, watch, poll
):
    """Failure case: Missed or doubled wake-ups."""
    clock.now = datetime(2027, 11, 7, 5, 30, tzinfo=UTC).timestamp()  # New York falls back at 6.
    owner.goals.configure(slots=1)
    owner.todos.add("Work")
    watch(cadence_seconds=DAY)
    poll()
    alice.turns.start()
    alice.turns.finish("A first slice")
    try:
        for zone in ("America/New_York", "Pacific/Kiritimati", "Pacific/Pago_Pago"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("TZ", zone)
                time.tzset()
                clock.advance(7 * HOUR)
                assert (alice.turns.should_run().state, owner.monitors.poll()) == ("throttled", [])
    finally:
        time.tzset()
    clock.advance(3 * HOUR + 1)
    assert (alice.turns.should_run().state, len(owner.monitors.poll())) == ("ready", 1)


def test_a_failing_provider_is_never_no_change_and_hides_no_change(
    owner, folder, watch, show, poll
):
    monitor = watch("cat status 2>/dev/null")
    (folder / "status").unlink()
    failures = [poll(), poll()]
    assert [(p.outcome, p.monitor.quiet_polls, p.follow_up) for p in failures] == [
        ("failed", 0, None)
    ] * 2
    assert evidence(owner, monitor)[1:] == [("blocker", "poll failed with exit 1")]
    show("green")
    recovered = poll()
    assert (recovered.outcome, recovered.monitor.failures) == ("changed", 0)


def test_a_hanging_provider_is_reported_as_that(owner, watch, poll):
    watch("sleep 600", timeout_seconds=0.1)
    polled = poll()
    assert (polled.outcome, polled.has_failed, polled.monitor.digest) == ("timed_out", True, None)


def test_changes_share_a_follow_up_until_someone_takes_it(owner, alice, watch, show, poll):
    watch()
    show("amber")
    first = poll().follow_up
    show("green")
    assert poll().follow_up.id == first.id
    assert [output for *_, output in evidence(owner, first)] == ["> amber", "> green"]
    alice.leases.claim(first.id)
    show("red")
    assert poll().follow_up.id != first.id


def test_only_a_change_wakes_what_is_deferred_on_the_monitor(owner, watch, show, poll):
    sleeper = deferred(owner, f"monitor_changed:{watch(follow_up=False).id}")
    assert poll().woken == ()
    show("green")
    assert [todo.id for todo in poll().woken] == [sleeper.id]
    assert owner.views.todo(sleeper.id).stage == "ready"


def test_a_monitor_ends_when_its_fact_comes_true(owner, folder, poll):
    added = owner.monitors.add("The dump", "file", "dump.sql", until="exists", follow_up="Load it")
    later = owner.todos.add("Announce it", after=[added.monitor.todo.id])
    (folder / "dump.sql").write_text("")
    polled = poll()
    assert (polled.monitor.todo.status, polled.follow_up.title) == ("done", "Load it")
    assert (owner.views.todo(later.id).stage, owner.monitors.next_poll_at()) == ("ready", None)


def test_a_misspelt_fact_is_refused_with_the_real_ones(owner):
    with pytest.raises(InvalidInput, match="no fact named 'exits'; it has exists"):
        owner.monitors.add("The dump", "file", "dump.sql", until="exits")
    assert owner.monitors.every() == []


def test_a_fact_that_only_issues_have_fails_the_poll_of_a_pull_request(owner, github):
    github.pull_request(42)
    monitor = owner.monitors.add("PR 42", "github", "42", act_on="comments").monitor
    assert (monitor.outcome, "no fact is named 'comments'" in monitor.seen) == ("failed", True)


def test_the_facts_that_may_be_named_are_those_that_the_providers_give(github, folder):
    github.pull_request(42)
    github.issue(7)
    commit(folder, "First")
    targets = {"command": ["true"], "file": ["a"], "git": ["main"], "github": ["42", "issue:7"]}
    for provider in providers.BUILT_IN:
        seen = [providers.read(provider, Probe(t, str(folder), 60)) for t in targets[provider]]
        assert {fact for readback in seen for fact in readback.facts} == set(FACTS[provider])


def test_dropping_a_monitor_puts_what_slept_on_it_to_the_owner(project, owner, watch):
    monitor = watch()
    sleeper = deferred(owner, f"monitor_changed:{monitor.id}")
    owner.lifecycle.drop(monitor.id)
    (gate,) = owner.views.open_gates()
    assert f"was closed before it saw a change. May {sleeper.name} go ahead" in gate.question
    assert owner.views.counts()["ready"] == 0
    owner.gates.approve(gate.id)
    assert owner.views.todo(sleeper.id).stage == "ready"
    with refused(project, "todo_closed"):
        owner.lifecycle.defer(sleeper.id, f"monitor_changed:{monitor.id}")


def test_a_change_before_a_later_first_poll_does_not_slip_past(owner, clock, watch, show, poll):
    watch(due_at=clock.now + HOUR)
    assert owner.monitors.next_poll_at() == clock.now + HOUR
    show("green")
    assert poll().outcome == "changed"


def test_a_path_below_a_file_does_not_exist_yet(owner, show):
    assert "does not exist" in owner.monitors.add("Below", "file", "status/a").monitor.output


def test_a_follow_up_has_its_monitors_label(watch, show, poll):
    watch(label="ci")
    show("green")
    assert poll().follow_up.label == "ci"


def test_an_agent_cannot_look_outside_through_a_link(project, owner, alice, folder, tmp_path):
    (tmp_path / "private").write_text("1234")
    later = alice.monitors.add("Later a link", "file", "link").monitor
    (folder / "link").symlink_to(tmp_path / "private")
    with refused(project, "owner_only"):
        alice.monitors.add("A link", "file", "link")
    (polled,) = owner.monitors.poll(later.todo.id)
    assert (polled.outcome, polled.monitor.digest) == ("failed", "absent")
    assert owner.monitors.add("Mine", "file", "link").monitor.outcome == "baseline"
    assert alice.monitors.add("Inside", "file", str(folder / "a")).monitor.outcome == "baseline"


def test_an_expired_monitor_closes_and_the_owner_decides_for_what_waited(owner, clock, watch, poll):
    monitor = watch(expires_at=clock.now + MINUTE)
    waiting = [
        deferred(owner, f"monitor_changed:{monitor.id}"),
        deferred(owner, f"todo_done:{monitor.id}"),
        owner.todos.add("Later", after=[monitor.id]),
    ]
    assert [poll().outcome, poll().outcome] == ["unchanged", "expired"]
    (gate,) = owner.views.open_gates()
    assert (owner.views.todo(monitor.id).status, owner.views.counts()["ready"]) == ("dropped", 0)
    owner.gates.approve(gate.id)
    assert [owner.views.todo(todo.id).stage for todo in waiting] == ["ready"] * 3
    owner.lifecycle.reopen(monitor.id)
    assert poll().outcome == "unchanged"


def test_a_tick_expires_a_monitor_that_nobody_polls(owner, alice, clock):
    monitor = owner.monitors.add("The vendor's reply").monitor
    clock.advance(30 * DAY)
    assert alice.turns.should_run().state == "idle"
    assert owner.views.todo(monitor.todo.id).reason == "expired"


@pytest.mark.parametrize(
    ("hold", "code"),
    [
        (lambda owner, id: owner.goals.pause(), "paused"),
        (lambda owner, id: owner.gates.ask("May it?", todos=[id]), "gated"),
        (lambda owner, id: owner.lifecycle.block(id), "todo_blocked"),
        (lambda owner, id: owner.lifecycle.drop(id), "todo_closed"),
    ],
)
def test_a_monitor_that_is_held_back_runs_nothing(project, owner, folder, clock, watch, hold, code):
    monitor = watch("touch ran")
    (folder / "ran").unlink()
    hold(owner, monitor.id)
    clock.advance(HOUR)
    assert (owner.monitors.poll(), owner.monitors.next_poll_at()) == ([], None)
    with refused(project, code):
        owner.monitors.poll(monitor.id)
    assert not (folder / "ran").exists()


def test_a_released_monitor_is_due_at_once(owner, clock, watch, poll):
    monitor = watch()
    poll()
    owner.lifecycle.block(monitor.id)
    owner.lifecycle.unblock(monitor.id)
    assert [polled.missed for polled in owner.monitors.poll()] == [0]


def test_a_monitor_deferred_until_a_time_needs_no_tick_to_wake(owner, clock, watch):
    owner.lifecycle.defer(watch().id, "resume_at:1h")
    assert owner.monitors.next_poll_at() == clock.now + HOUR
    clock.advance(HOUR)
    assert len(owner.monitors.poll()) == 1


def test_a_pause_during_a_poll_has_its_proposal_refused(project, owner, watch, poll):
    with project.writing():  # So that it takes no first look.
        monitor = watch(meanwhile("goals.pause()"))
    polled = poll()
    assert (polled.outcome, polled.monitor.polls, evidence(owner, monitor)) == ("refused", 0, [])
    assert proposals(owner, monitor) == [("proposal_refused", "baseline")]


def test_a_change_that_cannot_be_acted_on_backs_off_and_is_not_lost(watch, show, poll, clock):
    watch()
    show("green")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "MAX_TODOS", 1)
        polled = poll()
    assert (polled.outcome, polled.monitor.due_at) == ("failed", clock.now + CADENCE)
    assert poll().follow_up is not None


def test_of_two_racing_pollers_one_is_accepted(owner, folder, watch, show, poll):
    rival = meanwhile("monitors.poll(1)")
    monitor = watch(f"if rm race 2>/dev/null; then {rival}; fi; cat status")
    show("green")
    (folder / "race").touch()
    assert poll().outcome == "refused"
    assert proposals(owner, monitor)[1:] == [
        ("proposal_accepted", "changed"),
        ("proposal_refused", "changed"),
    ]
    assert owner.views.counts()["ready"] == 1


def test_a_check_goes_the_same_way_as_a_poll(owner):
    passing = owner.todos.add("Passes", check_command="true")
    owner.completion.complete(passing.id)
    assert proposals(owner, passing) == [("proposal_accepted", "check_passed")]
    dropped = owner.todos.add("Dropped meanwhile", check_command=meanwhile("lifecycle.drop(2)"))
    with pytest.raises(Conflict, match="already dropped"):
        owner.completion.complete(dropped.id)
    assert proposals(owner, dropped) == [("proposal_refused", "check_passed")]
    assert evidence(owner, dropped) == []


def test_a_poll_from_a_linked_worktree_looks_at_the_main_checkout(folder, tmp_path, clock, watch):
    watch()
    with Project(str(folder), str(tmp_path), clock) as from_worktree:
        assert [p.outcome for p in from_worktree.as_agent("bob").monitors.poll()] == ["unchanged"]


def test_adding_twice_adds_once_and_a_preview_runs_nothing(project, owner, folder, watch):
    before = dump(project)
    with project.writing(preview=True):
        watch("touch ran")
    assert (dump(project), (folder / "ran").exists()) == (before, False)
    assert watch().id == watch().id != watch("date").id


@pytest.mark.parametrize(
    ("provider", "target"),
    [("command", "touch ran"), ("preset", "daily-triage"), ("file", "../a"), ("file", "~/a")],
)
def test_an_agent_cannot_choose_what_is_run_or_look_outside(project, alice, provider, target):
    with refused(project, "owner_only"):
        alice.monitors.add("Mine", provider, target)


@pytest.mark.parametrize(
    ("provider", "target", "settings", "code"),
    [
        ("gitlab", "1", {}, "invalid_choice"),
        ("github", "main", {}, "invalid_monitor"),
        ("file", " ", {}, "empty_text"),
        ("file", "a" * 4_001, {}, "too_long"),
        ("file", "a", {"cadence_seconds": 0.9}, "invalid_number"),
        ("file", "a", {"cadence_seconds": 366 * DAY + 1}, "invalid_number"),
        ("file", "a", {"cadence_seconds": float("nan")}, "invalid_number"),
        ("file", "a", {"timeout_seconds": HOUR + 1}, "invalid_number"),
        ("file", "a", {"expires_at": 1}, "invalid_monitor"),
        ("reported", "", {"until": "merged"}, "invalid_monitor"),
    ],
)
def test_a_monitor_that_could_not_work_is_refused(project, owner, provider, target, settings, code):
    with refused(project, code):
        owner.monitors.add("Bad", provider, target, **settings)


def test_reported_results_back_off_and_a_retried_change_counts_once(owner, alice, clock):
    monitor = alice.monitors.add("The vendor's reply", cadence_seconds=CADENCE).monitor.todo
    assert owner.monitors.poll() == []
    quiet = [alice.monitors.report(monitor.id, "a").monitor for _ in range(2)]
    assert [(m.quiet_polls, m.due_at - clock.now) for m in quiet] == [
        (1, CADENCE),
        (2, 2 * CADENCE),
    ]
    change = {"text": "They said yes", "is_material": True, "follow_up": "Sign it"}
    assert alice.monitors.report(monitor.id, "b", **change).follow_up.title == "Sign it"
    alice.leases.claim()
    assert alice.monitors.report(monitor.id, "b", **change).follow_up is None
    assert evidence(owner, monitor) == [("observation", "changed\nThey said yes")]
    assert alice.monitors.report(monitor.id, "c").outcome == "changed"


def test_nobody_reports_for_a_provider_or_for_a_peer(project, owner, alice, watch):
    polled, assigned = watch(), owner.monitors.add("Bob's", assignee="bob").monitor.todo
    with refused(project, "has_provider"):
        alice.monitors.report(polled.id, "forged", is_material=True)
    with refused(project, "owner_only"):
        alice.monitors.report(assigned.id, "a")


def test_only_something_new_to_mend_in_a_pull_request_makes_work(owner, alice, github, poll):
    github.pull_request(42, checks={"lint": "FAILURE", "test": None})
    owner.monitors.add("PR 42", "github", "42", act_on="needs_work", until="closed")
    assert "check lint failed" in alice.views.brief(alice.leases.claim().todo.id)
    github.pull_request(42, checks={"lint": "FAILURE", "test": "SUCCESS"})
    assert poll().outcome == "unchanged"
    github.pull_request(42, head="b" * 40, checks={"lint": None})
    pushed = poll()
    assert (pushed.outcome, pushed.follow_up) == ("changed", None)
    github.pull_request(42, head="b" * 40, checks={"lint": "FAILURE"})
    assert poll().follow_up is not None
    github.pull_request(42, state="MERGED")
    polled = poll()
    assert (polled.outcome, polled.follow_up, polled.monitor.todo.status) == ("ended", None, "done")


@pytest.mark.parametrize("name", ["#42", f"{REPOSITORY}#42"])
def test_a_todo_deferred_until_a_merge_needs_no_monitor_of_the_users(owner, github, poll, name):
    github.pull_request(42)
    sleeper = deferred(owner, f"pr_merged:{name}")
    assert poll().woken == ()
    github.pull_request(42, state="MERGED")
    assert [todo.id for todo in poll().woken] == [sleeper.id]
    assert (owner.monitors.every(), owner.monitors.next_poll_at()) == ([], None)
    assert [todo.id for todo in owner.views.todos("ready")] == [sleeper.id]


def test_a_pull_request_closed_unmerged_releases_nothing_unasked(owner, github, poll):
    github.pull_request(42, state="CLOSED")
    sleeper = deferred(owner, "pr_merged:#42")
    poll()
    (gate,) = owner.views.open_gates()
    assert "closed without being merged" in gate.question
    assert [todo.id for todo in owner.views.held_by(gate)] == [sleeper.id]


def test_another_repositorys_merge_wakes_nothing(owner, github):
    github.pull_request(42, state="MERGED")
    sleeper = deferred(owner, "pr_merged:example/other#42")
    owner.monitors.add("Ours", "github", "42")
    owner.monitors.poll()
    assert owner.views.todo(sleeper.id).status == "deferred"
