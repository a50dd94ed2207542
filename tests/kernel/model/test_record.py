import copy
import pickle
from typing import NamedTuple

import pytest

from loopx_kernel import Decision, Goal, Todo
from loopx_kernel.capabilities.monitors.records import Monitor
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


RELEASED_FIELDS = {
    Goal: "id objective status reason write_scope check_command check_seconds notify_command "
    "stuck_limit lease_seconds budget_id next_action roster_fixed created_by created_at "
    "changed_at last_change version",
    Decision: "state reason goal todo gate due_monitor quota hint counts at",
    Todo: "number id goal_id kind title description priority rank status stage reason stopped_by "
    "resume_when wake_at assignee excluded capabilities write_scope check_command risk label step "
    "follows superseded_by created_by created_at closed_by closed_at version holder leased_at "
    "lease_expires lease_seconds lease_version lease_key lease_scope last_turn judged_after "
    "waived_verdict stuck unmet open_gates",
    Monitor: "todo provider target cadence_seconds timeout_seconds expires_at follow_up act_on "
    "until digest raised polls polled_at outcome seen quiet_polls failures",
}


@pytest.mark.parametrize("record", RELEASED_FIELDS, ids=lambda record: record.__name__)
def test_a_public_record_gains_fields_only_at_its_end(record):
    released = tuple(RELEASED_FIELDS[record].split())
    assert record._fields[: len(released)] == released
