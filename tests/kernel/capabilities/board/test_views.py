"""The board's read models."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel import STAGES
from loopx_kernel.capabilities.board.records import Window
from loopx_kernel.capabilities.board.search import EVERYTHING, Search, parse_search
from tests.support.state import DAY, HOUR


def found(owner, search):
    search = parse_search(search) if isinstance(search, str) else search
    pages = owner.board.pages(search, dict.fromkeys(STAGES, Window()))
    return sorted(card.todo.number for page in pages.values() for card in page.cards)


@pytest.fixture
def cards(owner, alice, clock):
    owner.todos.add("Écrire 100% of a_b", priority=0)
    owner.todos.add("Plain [x]* title", description="mentions the BOM", assignee="bob")
    alice.leases.claim(owner.todos.add("Held").number, ttl_seconds=60)
    owner.lifecycle.block(owner.todos.add("Stopped").number)
    owner.gates.ask("May it?", todos=[owner.todos.add("Gated").number])
    owner.completion.complete(owner.todos.add("Finished").number)
    owner.evidence.verdict(2, False, "Not yet")
    clock.advance(61)


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("éCRIRE", [1]),
        ("%", [1]),
        ("_", [1]),
        ("[x]*", [2]),
        ("bom plain", [2]),
        ("'; DROP TABLE todos; --", []),
        ("#3", [3]),
        ("todo_004", [4]),
        ("agent:al", [3]),
        ("agent:bob,alice", [2, 3]),
        ("priority:0 is:ready", [1]),
        ("is:lapsed", [3]),
        ("is:blocked,gated", [4, 5]),
        ("is:gate", [6]),
        ("is:done", [7]),
        ("is:failed", [2]),
        ("is:purple", []),
    ],
)
def test_a_search_finds_what_it_says(owner, cards, typed, numbers):
    assert found(owner, typed) == numbers


def test_words_match_as_a_plain_comparison_would(owner):
    titles = ["aÉ%", "é_*", "A[é]?", "\\a^é-", "]A"]
    for title in titles:
        owner.todos.add(title)

    @given(st.text("aAéÉ%_*?[]^-\\", min_size=1, max_size=3))
    def check(word):
        expected = [n for n, title in enumerate(titles, 1) if word.lower() in title.lower()]
        assert found(owner, Search(words=(word,))) == expected

    check()


@pytest.mark.parametrize("few", [0, 5_000], ids=["walking the index", "sorting the matches"])
@pytest.mark.parametrize("stage", ["ready", "done"])
def test_a_page_is_a_slice_of_its_column_and_finds_a_kept_card(owner, monkeypatch, stage, few):
    monkeypatch.setattr("loopx_kernel.capabilities.board.columns._FEW_MATCHES", few)
    with owner.project.writing():
        for n in range(60):
            todo = owner.todos.add(f"{'odd' if n % 2 else 'even'} {n}", priority=n % 3)
            if stage == "done":
                owner.completion.complete(todo.number)
    for search, word in ((EVERYTHING, ""), (parse_search("odd"), "odd")):
        column = [todo.number for todo in owner.views.todos(stage) if word in todo.title]
        for window in (Window(7, 5), Window(900, 5), Window(0, 5, keep=column[20])):
            page = owner.board.pages(search, {stage: window})[stage]
            assert page.total == len(column)
            assert [card.todo.number for card in page.cards] == column[page.offset :][:5]
        assert page.place_of(column[20]) == 20


def test_the_bars_add_up_to_the_window(owner, alice, clock):
    owner.todos.add("Work")
    for hours, settles in ((30, True), (12.5, True), (0, False)):
        alice.turns.start()
        if settles:
            alice.turns.finish(f"Step {hours}")
        clock.advance(hours * HOUR)
    spending = owner.board.spending(24, 10)
    start, seconds, bars = spending.plot
    assert (seconds, bars[0], bars[-1], sum(map(sum, bars))) == (HOUR, (1, 0), (0, 1), 2)
    assert start <= clock() - 12.5 * HOUR < start + seconds
    assert len(spending.turns) == spending.decision.quota.spent_slots == 2


def test_the_plot_of_a_few_minutes_work_has_a_bar_a_minute(owner, alice, clock):
    owner.todos.add("Work")
    assert owner.board.spending(24, 10).plot.bars == ()
    for step in range(3):
        alice.turns.start()
        alice.turns.finish(f"Step {step}")
        clock.advance(120)
    clock.advance(5 * HOUR)
    assert owner.board.spending(24, 10).plot[1:] == (60, ((1, 0), (0, 0), (1, 0), (0, 0), (1, 0)))


def test_a_long_chain_is_cut_short(owner):
    with owner.project.writing():
        todo = owner.todos.add("Step 0")
        for step in range(1, 100):
            todo = owner.todos.add(f"Step {step}", after=[todo.number])
    causes = owner.board.story(todo.number).causes
    assert [(depth, card.todo.number) for depth, card in causes] == [(n, 99 - n) for n in range(30)]


def test_of_several_goals_the_one_that_needs_the_owner_opens_first(project, owner, clock):
    owner.gates.ask("May I?")
    clock.advance(DAY)
    owner.goals.start("Newer", "newer")
    assert owner.board.first_goal().id == "ledger"
    owner.gates.approve(1)
    project.as_owner("newer").todos.add("Work")
    assert owner.board.first_goal().id == "newer"
