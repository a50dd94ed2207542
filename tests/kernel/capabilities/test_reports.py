import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from loopx_kernel import CheckFailed
from loopx_kernel.capabilities.reports.prose import Prose, literal
from loopx_kernel.core.model.text import summary
from tests.support.state import DAY, HOUR, dump

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_the_packet_says_what_changed_and_why_then_what_was_decided_and_checked(
    project, owner, alice, bob, folder
):
    owner.goals.configure(objective="Ship CSV export\nAccountants retype it.", check_command="true")
    owner.todos.add("Write `encode_row`", description="Excel needs CRLF.\n\nSee the wiki first.")
    owner.lifecycle.drop(owner.todos.add("Support XLS").id, "Nobody asked")
    owner.gates.choose(alice.gates.ask("Which dialect?", options=["excel", "unix"]).id, 2, "No BOM")
    alice.turns.start()
    owner.evidence.report(1, note="Hurry up")
    alice.receive_notes()
    alice.turns.record_outcome(next_action="Look at the tests")
    alice.lessons.add("The csv module doubles quotes")
    (folder / "encoder.py").write_text("1\n")
    alice.turns.finish(f"Wrote {folder}/encoder.py", done=True, tokens=1_200, cost=0.5)
    owner.completion.complete(owner.todos.add("Buy milk", kind="owner"))
    stuck = owner.todos.add("Stream rows", check_command="false")
    for attempt in range(3):
        bob.turns.start(stuck)
        with pytest.raises(CheckFailed):
            bob.turns.finish(f"Attempt {attempt}", done=True)
    owner.gates.approve(owner.views.open_gates()[0], "Try harder")
    bob.gates.ask("May I drop Python 3.8?", options=["yes", "no"], whole_goal=True)
    before, packet = dump(project), owner.reports.review_packet()
    assert (
        packet.markdown
        == """\
## Ship CSV export

**Why:** Accountants retype it.

### What changed

1 todo was completed.

- **Write `encode_row`** (1 file, +1 −0)
  - Why: Excel needs CRLF.
  - Done: Wrote encoder.py

### What was learnt

- The csv module doubles quotes

### Decisions

- Which dialect?
  - **Answer:** unix: No BOM

### How it was checked

- `true` passed for the todo above.

### Open questions

- May I drop Python 3.8?
  - Options: yes; no

### Not done yet

- Stream rows (its check **fails**)

### Dropped

- Support XLS: Nobody asked

---

2 agents took 4 turns (1,200+ tokens, $0.50+)."""
    )
    assert packet.totals == {
        "open_gates": 1,
        "decisions": 2,
        "completed": 2,
        "open_with_evidence": 1,
        "dropped": 1,
    }
    assert dump(project) == before


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("In /src/my app/cli.py:12, run from /src/my app.", "In cli.py:12, run from .."),
        ("See /src/my app-1/a.py and file:///src/my app/b.py", "See a.py and b.py"),
        ("Log in /var/tmp/run-1/out.log.", "Log in …/out.log."),
        ("HOME=/home/ann PATH=/home/ann/bin:/usr/bin", "HOME=~ PATH=…/bin:…/bin"),
        ("(/Users/ann/x.py) ~/notes/a.md C:\\Users\\ann\\b.txt", "(…/x.py) …/a.md …/b.txt"),
        ("cc -I/home/ann/include", "cc -I…/include"),
        ("GET /api/users/1, and/or 3/4 >/dev/null", "GET /api/users/1, and/or 3/4 >/dev/null"),
        (
            "https://example.com/home/ann/x and src/tmp/a.py",
            "https://example.com/home/ann/x and src/tmp/a.py",
        ),
    ],
)
def test_no_path_of_this_machine_is_published(written, published):
    assert Prose(["/src/my app", "/src/my app-1"])(written) == literal(published, 400)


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


def test_missing_and_stale_proof_is_marked_and_no_output_is_published(owner, alice, bob, folder):
    (folder / "secret").write_text("hunter2")
    alice.completion.complete(
        owner.todos.add("Checked", check_command=f"cat {folder}/secret"), "Ok"
    )
    alice.turns.start(unchecked := owner.todos.add("Unchecked"))
    bob.evidence.verdict(unchecked, False, "It is wrong")
    owner.completion.complete(unchecked)
    (folder / "new.py").touch()
    markdown = owner.reports.review_packet().markdown
    assert markdown.split("### How it was checked\n\n")[1].split("\n\n")[0].splitlines() == [
        "- `cat secret` passed for 1 of the 2 todos above.",
        "- **Files have changed since the last check.**",
        "- **No check passed** for 1 of the 2 todos above: Unchecked.",
        "- **Completed in spite of a failed review:** Unchecked.",
    ]
    assert "### Look twice\n\n- Unchecked: done with no file changed" in markdown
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
            owner.completion.complete(owner.todos.add(f"{n}! {long}", description=long).id, long)
    packet = owner.reports.review_packet()
    assert len(packet.markdown) < 65_536
    assert packet.markdown.count("more left out") == 5
    assert set(packet.totals.values()) == {60}
    for section in packet.markdown.split("### ")[1:]:
        assert "\n- " in section


@given(st.text(st.sampled_from("\\`*_[]()<>!&#;|~$@-+=:/ \nab1é\x1b"), max_size=30) | st.text())
def test_any_text_reads_in_markdown_as_it_was_written(text):
    def unspaced(words):
        return words.replace("\u200b", "").replace(" ", "")

    (inline,) = MARKDOWN.parseInline(f"a {literal(text, 10_000)} z")
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    shown = "".join(
        f"{t.markup}{t.content}{t.markup}" if t.type != "text" else t.content
        for t in inline.children
    )
    assert unspaced(shown) == unspaced(f"a {summary(text, 10_000)} z")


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
