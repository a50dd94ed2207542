"""The research lane under the runner."""

from tests.runner.agents import DONE, PASS, result, results


def write(words):
    named = r"""$(sed -n 's/.*not found, run it as `\(.*\)`.*/\1/p' "$PROMPT")"""
    return (
        f"{named} source show 1 > /dev/null && echo 'It \"{words}\" [1].' > RESEARCH.md && {DONE}"
    )


def test_no_critic_is_paid_until_the_sources_are_saved_and_the_citations_hold(
    loopx, owner, agents, run, website
):
    settings = ("--set", "question=How high is the tide?", "--set", f"sites={website.site}")
    loopx(
        "lane", "start", "research", *settings, "--set", "rubric=It names the height.", "--execute"
    )
    assert (results(run()), website.asked) == ([], [])

    owner.gates.approve(2)
    assert results(run()) == []
    owner.gates.approve(owner.views.open_gates()[0].number)  # Once, for all of its steps.
    agents.worker(
        result(summary="I read a lot."),
        result(summary=f"sources: {website.tides}"),
        write("rises by nine metres"),
        write("rises by four metres"),
    )
    agents.critic(PASS)
    ended = run(env={"PATH": "/usr/bin:/bin"})  # The prompt says where `loopx` is.

    assert results(ended) == ["check_failed", "pass", "check_failed", "pass"]
    assert "Give evidence in this form: sources:" in agents.prompts("worker")[1]
    assert "[1] Tides of the North" in agents.prompts("worker")[2]
    assert "'rises by nine metres' is not in source 1" in agents.prompts("worker")[3]
    on_sources, on_draft = agents.prompts("critic")
    assert "[1] begins: Tides of the North Tides The harbour’s" in on_sources
    assert "1 citation of 1 source" in on_draft
    assert "It names the height." in on_draft
    # The critic's pass is the review.
    assert (ended["state"], owner.views.todo(4).status) == ("finished", "dropped")


def test_an_engine_that_cannot_be_kept_offline_gets_no_turn_without_a_yes(loopx, owner, run):
    loopx("lane", "start", "research", "--set", "question=How high is the tide?", "--execute")
    owner.gates.approve(2)

    for _ in range(2):
        assert results(run()) == []
        [gate] = owner.views.open_gates()
        assert "(command) use the network in every step of lane 1?" in gate.question
        owner.gates.reject(gate.number)
        assert owner.views.todo(1).status == "blocked"
        owner.lifecycle.unblock(1)

    assert owner.views.decision().quota.spent_slots == 0
