from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel import InvalidInput
from loopx_kernel.core.rules import scope


@pytest.mark.parametrize(
    ("left", "right", "overlaps"),
    [
        ("src/**", "src/a.py", True),
        ("src", "src/deep/a.py", True),
        ("./src/", "src/*.py", True),
        ("v1.2", "v1.2/notes.md", True),
        ("src/a*.py", "src/*b.py", True),
        ("**/*.py", "docs/**", True),
        ("src/[ab].py", "src/a.py", True),
        (".", "anything.txt", True),
        ("src/**", "src2/**", False),
        ("**/*.py", "**/*.md", False),
        ("**/*.py", "docs/guide.md", False),
        ("src/*.py", "src/deep/a.py", False),
        ("src/[ab].py", "src/c.py", False),
    ],
)
def test_overlap(left, right, overlaps):
    assert scope.overlap([left], [right]) == scope.overlap([right], [left]) == overlaps


def is_within(inner, outer):
    try:
        scope.require_within([inner], [outer])
    except InvalidInput:
        return False
    return True


@pytest.mark.parametrize(
    ("inner", "outer", "within"),
    [
        ("src/csv/**", "src/**", True),
        ("src/*.py", "src", True),
        ("src/test_*.py", "**/*.py", True),
        ("src/**", "src/*", False),
        ("src/*", "src/?", False),
        ("**", "src/**", False),
    ],
)
def test_containment(inner, outer, within):
    assert is_within(inner, outer) == within


GLOBS = st.lists(
    st.sampled_from(["a", "b", "*", "**", "a*", "?", "*.py", "a.py"]), min_size=1, max_size=3
).map("/".join)
PATHS = [
    "/".join([*folders, name])
    for depth in range(4)
    for folders in product(["a", "b", "ab"], repeat=depth)
    for name in ("a", "ab", "a.py", "b.py")
]


@given(GLOBS, GLOBS)
def test_the_rules_agree_with_the_paths_that_globs_allow(left, right):
    ours, theirs = ({path for path in PATHS if scope.allows([g], path)} for g in (left, right))
    if ours & theirs:
        assert scope.overlap([left], [right])
    if is_within(left, right):
        assert ours <= theirs
