import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel import InvalidInput
from loopx_kernel.core.model import text, times


@given(st.integers(0, 4_000_000_000))
def test_a_printed_time_reads_back(seconds):
    assert times.parse_time(times.iso(seconds), 0) == seconds


@given(st.text("0123456789.-+:TZsmhdwe naif", max_size=25))
def test_any_text_is_a_printable_time_or_a_clear_refusal(given_text):
    with suppress(InvalidInput):
        assert times.iso(times.parse_time(given_text, 1e9)).endswith("Z")


@pytest.mark.parametrize(("spelling", "seconds"), [("90s", 90), (" 1.5H ", 5400), ("1w", 604_800)])
def test_durations(spelling, seconds):
    assert times.parse_duration(spelling) == seconds


@pytest.mark.parametrize("spelling", ["", "30", "-1m", "nanm", "infh", "m"])
def test_what_is_no_duration_is_refused(spelling):
    with pytest.raises(InvalidInput):
        times.parse_duration(spelling)


@given(st.text(st.characters(max_codepoint=0x2100, codec="utf-8")), st.integers(3, 40))
def test_shown_text_has_no_controls_and_keeps_its_size(stored, limit):
    assert not [c for c in text.printable(stored) if unicodedata.category(c) == "Cc" and c != "\n"]
    short = text.summary(stored, limit)
    assert len(short.encode()) <= limit
    assert "\n" not in short
