import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.board.search import EVERYTHING, Search, parse_search


@pytest.mark.parametrize(
    ("typed", "search"),
    [
        ('csv "new line" http://x', Search(words=("csv", "new line", "http://x"))),
        ("Agent:Codex,claude", Search(agents=("codex", "claude"))),
        ("priority:P0,1 PRIORITY:4", Search(priorities=(0, 1, 4))),
        ("is:gate is:r", Search(states=(("gate",), ("ready", "running")))),
        ('"still typ', Search(words=("still typ",))),
        ("is: agent: priority:p", EVERYTHING),
    ],
)
def test_terms_are_read_as_they_are_typed(typed, search):
    assert parse_search(typed) == search


@pytest.mark.parametrize("typed", ["priority:5", "is:purple", "word " * 17])
def test_what_can_never_match_is_explained(typed):
    assert parse_search(typed).mistake


@given(st.lists(st.sampled_from(["is:", "agent:", "priority:", '"', " ", ",", "p", "1", "é"])))
def test_whatever_is_typed_gives_terms_that_were_in_it(pieces):
    typed = "".join(pieces)
    search = parse_search(typed)
    assert all(term and term in typed for term in (*search.words, *search.agents))
