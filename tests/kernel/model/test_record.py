import copy
import pickle
from typing import NamedTuple

import pytest

from loopx_kernel.model.record import Record


class Ours(Record):
    name: str
    count: int = 1


class Theirs(NamedTuple):
    name: str
    count: int = 1


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: kind("a"),
        lambda kind: kind("a", 2).count,
        lambda kind: kind(count=2, name="a"),
        lambda kind: kind._make(["a", 2])._replace(count=3)._asdict(),
        lambda kind: (kind._fields, kind._field_defaults, kind.__match_args__),
        lambda kind: repr(kind("a")).removeprefix(kind.__name__),
        lambda kind: pickle.loads(pickle.dumps(copy.deepcopy(kind("a")))).name,
        lambda kind: hash(kind("a")),
    ],
)
def test_a_record_behaves_as_a_named_tuple(use):
    assert use(Ours) == use(Theirs)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Ours(),
        lambda: Ours("a", 1, 2),
        lambda: Ours("a", name="b"),
        lambda: Ours("a", size=2),
        lambda: Ours("a")._replace(size=2),
        lambda: setattr(Ours("a"), "name", "b"),
    ],
)
def test_a_record_refuses_what_a_named_tuple_would(misuse):
    with pytest.raises((TypeError, AttributeError)):
        misuse()
