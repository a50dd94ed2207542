import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopx_kernel import CheckFailed
from loopx_kernel.capabilities.reports.packet import literal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import iso
from tests.support.state import DAY, HOUR, dump

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_the_packet_holds_decisions_evidence_open_gates_and_spend(
    project, owner, alice, bob, clock
):
    owner.goals.configure(check_command="true")
    owner.todos.add("Write the encoder")
    owner.lifecycle.drop(owner.todos.add("Support XLS").id, "Nobody asked")
    owner.gates.choose(alice.gates.ask("Which dialect?", options=["excel", "unix"]).id, 2, "No BOM")
    alice.turns.start()
    alice.turns.finish("41 tests pass", done=True, tokens=1_200, cost=0.5)
    owner.todos.add("Stream rows")
    bob.turns.start()
    bob.evidence.report(note="Halfway")
    bob.gates.ask("May I drop Python 3.8?", options=["yes", "no"])
    before, now = dump(project), iso(clock.now)
    assert (
        owner.reports.review_packet().markdown
        == f"""\
## Review of ledger

**Objective:** Ship CSV export without breaking imports

From the start to {now}. The goal is active: 1 for you, 1 waiting, 1 done, 1 dropped, \
1 gate answered.

### Open gates (1)

- `todo_005` May I drop Python 3.8?
  - Asked by `bob`, {now}
  - Options: yes; no

### Decisions (1)

- `todo_003` Which dialect?
  - Asked by `alice`, {now}
  - **Answer**, {now}: unix: No BOM

### Completed (1)

- `todo_001` Write the encoder (by `alice`)
  - Observation by `alice`: 41 tests pass
  - Check passed: true

### Evidence on open todos (1)

- `todo_004` Stream rows (open)
  - Note by `bob`: Halfway

### Dropped (1)

- `todo_002` Support XLS (by `owner`): Nobody asked

### Spend

| Agent | Turns | Slots | Unsettled | Tokens | Cost |
|---|--:|--:|--:|--:|--:|
| `alice` | 1 | 1 | 0 | 1,200 | $0.50 |
| `bob` | 1 | 1 | 1 | unknown | unknown |
| **All 2 agents** | 2 | 2 | 1 | 1,200+ | $0.50+ |"""
    )
    assert dump(project) == before


def test_since_leaves_out_the_past_but_no_open_gate(owner, alice, clock):
    old, new, held = (owner.todos.add(title) for title in ("Old work", "New work", "Held"))
    owner.gates.ask("An old question?", todos=[held.id])
    owner.gates.approve(owner.gates.ask("An old decision?").id)
    for todo in (old, new):
        clock.advance(DAY)
        alice.turns.start(todo.id)
        alice.turns.finish("Did it", done=True, cost=1)
    packet = owner.reports.review_packet(clock.now - HOUR)
    shown = [text in packet.markdown for text in ("Old work", "decision?", "New work", "question?")]
    assert (shown, packet.spend.cost) == ([False, False, True, True], 1)


def test_stale_proof_is_marked_and_no_commands_output_is_published(owner, alice, folder):
    (folder / "secret").write_text("hunter2")
    owner.monitors.add("The vault", "command", "cat secret")
    owner.todos.add("Work", check_command="cat secret; false")
    with pytest.raises(CheckFailed):
        alice.completion.complete(2, "It should pass")
    (folder / "new.py").touch()
    markdown = owner.reports.review_packet().markdown
    assert "Check **failed** (files have changed since): cat secret; false" in markdown
    assert "hunter2" not in markdown and str(folder) not in markdown


def test_a_huge_goal_fits_a_pull_request_and_says_what_was_left_out(project, owner):
    long = "#1" * 1_990
    with project.writing():
        owner.goals.configure(objective=long)
        for n in range(60):
            owner.gates.ask(f"{n} {long}", agent="alice")
            owner.gates.approve(owner.gates.ask(f"{n}? {long}").id, long)
            owner.lifecycle.drop(owner.todos.add(f"{n} {long}").id, long)
            owner.evidence.report(owner.todos.add(f"{n}. {long}").id, note=long)
            owner.completion.complete(owner.todos.add(f"{n}! {long}").id, long)
    packet = owner.reports.review_packet()
    assert len(packet.markdown) < 65_536
    assert packet.markdown.count("more left out") == 5
    assert set(packet.totals.values()) == {60}
    for section in packet.markdown.split("### ")[1:-1]:
        assert "- `todo_" in section


@given(st.text(st.sampled_from("\\`*_[]()<>!&#;|~$@-+=:/ \nab1é\x1b"), max_size=30) | st.text())
def test_any_text_reads_in_markdown_as_it_was_written(text):
    (inline,) = MARKDOWN.parseInline(f"a {literal(text, 10_000)} z")
    assert {token.type for token in inline.children} == {"text"}
    shown = "".join(token.content for token in inline.children)
    assert shown.replace("\u200b", "") == f"a {summary(text, 10_000)} z".replace("\u200b", "")


def test_text_neither_summons_people_nor_closes_issues():
    assert literal("@team fixes #12 in todo_012", 99) == "@&#8203;team fixes #&#8203;12 in todo_012"


def test_the_score_rises_as_each_remedy_is_followed(owner, alice):
    def score():
        ready = owner.reports.ready_score()
        assert all(bool(part.remedy) != part.is_met for part in ready.parts)
        return ready.score, ready.grade

    assert score() == (0, "not_ready")
    owner.todos.add("Work")
    assert score() == (30, "not_ready")
    owner.goals.configure(check_command="true")
    assert score() == (55, "needs_setup")
    owner.goals.configure(write_scope=["src/**"], notify_command="true")
    assert score() == (75, "mostly_ready")
    assert owner.reports.ready_score(has_adapter=True).score == 90
    alice.turns.start()
    alice.turns.finish("A first slice")
    assert score() == (100, "ready")
    owner.goals.pause()
    assert score() == (70, "partially_ready")
