"""What holds for every lane, shown on small ones of a user's own."""

import pytest

from loopx_kernel import Gated
from loopx_kernel.capabilities.lanes import catalog
from loopx_kernel.core.model import inputs
from tests.support.lanes import start, start_own, write
from tests.support.state import dump, refused

RELEASE = """
[steps.build]
todo = "Build"
evidence.size = { type = "integer" }
[steps.ship]
todo = "Ship"
after = ["build"]
risk = "production"
"""
CHECKED = """
[inputs]
word = {}
[steps.say]
todo = "Say {{word}}"
check = 'printf %s "{{word}}" > .loopx/said'
"""
WATCHING = '[steps.w]\nmonitor = "W"\nprovider = "command"\ntarget = "date"'


def in_project(folder, source):
    write(folder, ".loopx-lanes/ours.toml", f'title = "Ours"\n{source}')
    return catalog.find("ours", str(folder), None)


def test_a_preview_shows_every_card_and_writes_nothing(project, owner):
    before = dump(project)
    previewed = owner.lanes.start(catalog.find("benchmark", None, None), preview=True)
    assert dump(project) == before
    assert previewed.progress == start(owner, "benchmark").progress


def test_a_start_that_fails_at_its_last_card_leaves_none(project, owner, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_TODOS", 2)
    with refused(project, "too_many_todos"):
        start(owner, "benchmark")


def test_starting_twice_makes_one_set_of_cards_until_the_first_is_over(owner):
    first = start(owner, "benchmark").progress
    assert not start(owner, "benchmark").started.is_new
    assert start(owner, "benchmark", change="another").started.is_new
    owner.lanes.stop(first.id)
    assert start(owner, "benchmark").started.is_new


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, "missing_input"),
        ({"pr": " "}, "missing_input"),
        ({"pr": "42", "prr": "1"}, "unknown_input"),
        ({"pr": "--web"}, "invalid_input"),
        ({"pr": "42", "every": "0s"}, "invalid_input"),
        ({"pr": "4" * 4001}, "too_long"),
        ({"pr": "4\udcff"}, "invalid_text"),
    ],
)
def test_a_bad_input_is_refused(project, owner, settings, code):
    with refused(project, code):
        start(owner, "pr-watch", **settings)


def test_a_value_stays_text_in_a_check(owner, alice, folder):
    word = "a\"; touch ran; echo $(touch ran) '"
    start_own(owner, CHECKED, word=word).do(alice, "say", "Said it")
    assert (folder / ".loopx/said").read_text() == word
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("source", [CHECKED, WATCHING + "\n[inputs]\nword = {}"])
def test_commands_from_the_project_run_only_once_the_owner_has_seen_them(
    project, owner, alice, folder, source
):
    lane, settings = in_project(folder, source), {"word": "hello"}
    code = owner.lanes.start(lane, settings, preview=True).allow_code
    with refused(project, "owner_only"):
        alice.lanes.start(lane, settings, allow=code)
    with refused(project, "commands_not_allowed"):
        owner.lanes.start(lane, settings)
    swapped = in_project(folder, source.replace("printf", "echo").replace("date", "id"))
    with refused(project, "commands_not_allowed"):
        owner.lanes.start(swapped, settings, allow=code)

    owner.lanes.start(lane, settings, allow=code)

    assert owner.lanes.start(lane, {"word": "again"}).is_new
    with refused(project, "commands_not_allowed"):
        owner.lanes.start(swapped, settings)


def test_editing_the_file_does_not_change_a_lane_that_has_started(project, owner, alice, folder):
    alice.lanes.start(in_project(folder, RELEASE))
    in_project(folder, RELEASE.replace("evidence.", "# "))
    with refused(project, "evidence_shape"):
        alice.completion.complete(1, "Built")


def test_a_step_without_its_evidence_is_refused_on_every_route(project, owner, alice):
    steps = start_own(alice, RELEASE)
    number = alice.turns.start().decision.todo.number
    alice.evidence.report(observation="Built")
    for route in (
        lambda: alice.completion.complete(number),
        lambda: alice.completion.complete(number, "size: large"),
        lambda: alice.turns.finish("Built", done=True),
        lambda: owner.completion.complete(number),
    ):
        with refused(project, "evidence_shape") as caught:
            route()
        assert caught.value.hint == "Give evidence in this form: size: <integer>"
    with refused(project, "owner_only"):
        alice.lifecycle.drop(number)

    replacement = alice.lifecycle.supersede(number, "Build it another way")
    with refused(project, "evidence_shape"):
        alice.completion.complete(replacement.number, "Built")
    alice.leases.claim(replacement.number)
    alice.evidence.report(observation="size: 12")
    alice.completion.complete()
    assert steps.ship.open_gates == 1


@pytest.mark.parametrize("way_round", ["drop", "unlink"])
def test_a_gated_step_asks_however_it_came_to_be_next(owner, alice, way_round):
    """Failure case: A side door round the gate."""
    steps = start_own(owner, RELEASE)
    if way_round == "drop":
        owner.lifecycle.drop(steps.build.number)
    else:
        owner.todos.unlink(steps.ship.number, steps.build.number)
    with pytest.raises(Gated):
        steps.do(alice, "ship", "Shipped")
    steps.approve()
    steps.do(alice, "ship", "Shipped")


def test_stopping_drops_the_cards_and_closes_their_gate(project, owner, alice):
    steps = start_own(alice, RELEASE)
    steps.do(alice, "build", "size: 1")
    with refused(project, "owner_only"):
        alice.lanes.stop("ours")
    owner.lanes.stop("ours")
    assert (steps.build.status, steps.ship.status) == ("done", "dropped")
    assert owner.views.open_gates() == []


def test_branches_that_were_ruled_out_are_dropped_and_the_others_join(owner, alice):
    steps = start_own(
        owner,
        """
        steps.look = { todo = "Look", evidence.verdict = { choices = ["small", "big"] } }
        steps.patch = { todo = "Patch", after = "look", when = "look.small" }
        steps.design = { todo = "Design", after = "look", when = "look.big" }
        steps.rewrite = { todo = "Rewrite", after = "design", risk = "dangerous" }
        steps.test = { todo = "Test", after = ["patch", "rewrite"] }
        """,
    )
    steps.do(alice, "look", "verdict: small")
    steps.do(alice, "patch", "Patched")
    assert (steps.design.status, steps.rewrite.status) == ("dropped", "dropped")
    assert steps.test.stage == "ready"
    assert owner.views.open_gates() == []


def test_a_step_can_wait_for_a_monitor_to_end(owner, folder, clock):
    steps = start_own(
        owner,
        """
        steps.wait = { monitor = "Wait", provider = "file", target = "out", until = "exists" }
        steps.use = { todo = "Use it", after = "wait" }
        """,
    )
    owner.monitors.poll()
    assert steps.use.stage == "waiting"
    write(folder, "out", "Here")
    clock.advance(600)
    owner.monitors.poll()
    assert steps.use.stage == "ready"


def test_an_unknown_provider_is_named_by_file_and_key(project, folder):
    with refused(project, "invalid_lane") as caught:
        in_project(folder, WATCHING.replace("command", "gihub"))
    assert "ours.toml: steps.w.provider: unknown provider 'gihub'; did you mean github?" in str(
        caught.value
    )


def test_evidence_that_spells_what_no_store_can_hold_is_still_taken(owner, alice):
    steps = start_own(
        owner, RELEASE.replace('{ type = "integer" }', "{}") + 'gate = "{{build.size}}?"'
    )
    steps.do(alice, "build", r'{"size": "1\u0000\ud800"}')
    assert steps.approve().question == "1??"
