import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.judges.experiment import read_runs
from loopx_kernel.capabilities.lanes.judges.intervals import (
    confidence_at,
    critical_t,
    mean_interval,
)
from loopx_kernel.capabilities.lanes.values import Value

BASE = [0.80, 0.70, 0.90, 0.60, 0.75]
BETTER = [0.82, 0.73, 0.92, 0.61, 0.77]
CLEAN = {"1": {"val_loss": "0.5"}, "2": {"val_loss": "0.25"}}


def table(**columns):
    columns.setdefault("seed", range(len(next(iter(columns.values())))))
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "\n".join(",".join(map(str, row)) for row in rows)


def judge(baseline, candidate, **settings):
    experiment = JUDGES["experiment"]
    written = {**experiment.defaults, "metric": "acc", "better": "higher", **settings}
    arguments = {name: Value(text) for name, text in written.items()}
    arguments["baseline"] = Value("a.csv", read_runs(baseline))
    arguments["candidate"] = Value("b.csv", read_runs(candidate))
    return experiment.decide(arguments, ".")


@pytest.mark.parametrize(
    ("degrees", "published"), [(1, 12.706), (2, 4.303), (4, 2.776), (9, 2.262), (120, 1.980)]
)
def test_critical_values_match_the_published_table(degrees, published):
    assert critical_t(degrees) == pytest.approx(published, abs=0.0005)


def test_replicating_until_it_wins_promotes_noise_less_than_5_times_in_100():
    noise, promoted = random.Random(1), 0
    for _ in range(1_000):
        gains = [noise.gauss(0, 1) for _ in range(32)]
        looks = (mean_interval(gains[: 2 + 3 * look], confidence_at(look)) for look in range(1, 11))
        promoted += any(interval.low > 0 for interval in looks)
    assert 25 < promoted < 50


def test_the_interval_covers_the_true_mean_95_times_in_100():
    draw = random.Random(1).gauss
    intervals = [mean_interval([draw(3, 2) for _ in range(4)]) for _ in range(2000)]
    assert sum(each.low < 3 < each.high for each in intervals) / 2000 == pytest.approx(0.95, 0.02)


def test_a_steady_gain_is_promoted_with_its_interval_and_method():
    # The differences have mean 0.02 and standard error sqrt(0.00005 / 5); t is 2.776.
    judgment = judge(table(acc=BASE), table(acc=BETTER))
    assert judgment.outcome == "promote"
    assert "change +0.02 (+0.01122 to +0.02878, 95% paired t interval over 5 seeds)" in (
        judgment.summary
    )


def test_runs_are_paired_by_seed_and_not_by_line():
    reversed_rows = table(acc=BETTER[::-1], seed=[4, 3, 2, 1, 0])
    assert judge(table(acc=BASE), reversed_rows) == judge(table(acc=BASE), table(acc=BETTER))


@pytest.mark.parametrize(
    ("candidate", "settings", "advice"),
    [
        ([0.85, 0.66, 0.93, 0.58, 0.78], {}, "replicate"),
        (BASE, {}, "stop"),
        (BETTER, {"better": "lower"}, "stop"),
        ([value - 0.1 for value in BETTER], {"better": "lower"}, "promote"),
        (BETTER, {"min_gain": "0.02"}, "replicate"),
        (BETTER, {"min_gain": "0.05"}, "stop"),
    ],
)
def test_the_advice_follows_from_where_the_interval_lies(candidate, settings, advice):
    assert judge(table(acc=BASE), table(acc=candidate), **settings).outcome == advice


def test_two_seeds_never_promote():
    assert judge(table(acc=[0.1, 0.1]), table(acc=[0.9, 0.9])).outcome == "replicate"


@pytest.mark.parametrize(
    ("guardrails", "advice"),
    [
        ("ms <= 120", "promote"),
        ("ms <= 110", "replicate"),
        ("ms <= 120, ms < 100", "stop"),
        ("ms <= +15%", "promote"),
        ("ms <= 5%", "stop"),
        ("ms >= -1%", "promote"),
    ],
)
def test_a_gain_is_promoted_only_while_every_guardrail_surely_holds(guardrails, advice):
    baseline = table(acc=BASE, ms=[100] * 5)
    candidate = table(acc=BETTER, ms=[108, 112, 110, 109, 111])
    assert judge(baseline, candidate, guardrails=guardrails).outcome == advice


@pytest.mark.parametrize(
    ("candidate", "settings", "cause"),
    [
        (table(acc=BETTER[:4]), {}, "unmatched runs: only the baseline has seed '4'"),
        (table(acc=[*BETTER, 1]), {}, "unmatched runs: only the candidate has seed '5'"),
        (table(acc=BETTER, split=["dev"] * 5), {"match": "Split"}, "has split 'test' in the"),
        (table(f1=BETTER), {}, "b.csv: seed '0' has no 'acc'; it has 'f1'"),
        (table(acc=["nan", *BETTER[1:]]), {}, "b.csv: seed '0': acc: 'nan' is not a number"),
        (table(acc=["1e308", *BETTER[1:]]), {}, "too large"),
        (table(acc=BETTER), {"guardrails": "ms < 1"}, "has no 'ms'"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(candidate, settings, cause):
    with pytest.raises(ValueError, match=cause):
        judge(table(acc=BASE, split=["test"] * 5), candidate, **settings)


@pytest.mark.parametrize(
    "text",
    [
        "seed,val_loss\n1,0.5\n2,0.25",
        'Results\r\n\r\n"Seed";"Val Loss";\r\n1;0.5;\r\n;;\r\n2;0.25;\r\n',
        "val_loss\tseed\n0.5\t1\n# rerun\n0.25\t2\n",
        ",seed,val_loss\n0,1.0,0.5\n1,2.0,0.25\n",
        json.dumps([{"seed": 1, "val_loss": 0.5}, {"seed": 2, "val_loss": 0.25}], indent=2),
        '{"seed": 1, "val_loss": 0.5}\r\n\r\n{"seed": "2", "val_loss": 0.25}\r\n',
    ],
)
def test_results_read_the_same_however_they_were_saved(text):
    assert read_runs(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("acc\n0.5", "no header with a seed column"),
        ("seed,acc\n", "no runs"),
        ("seed,acc\n1,0.5\n1,0.6", "line 3 repeats seed '1'"),
        ("seed,acc\n1,0,5", "line 2 has more cells"),
        ("seed,acc\n1,0.5\nmean,0.5", "line 3 has the seed 'mean'"),
        ("seed,acc\n,0.5", "line 2 has no seed"),
        ("seed,acc,acc\n1,0.5,0.6", "line 2 has two values"),
        ('{"seed": 1}\n{"seed": ', "line 2 is not JSON"),
        ("[1]", "run 1 is not an object"),
        (table(acc=[1] * 1001), "limit of 1,000 seeds"),
    ],
    ids=lambda value: value[:20],
)
def test_results_that_cannot_be_read_name_the_place(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_runs(text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*',;"\n\r\0[]{}:12', "seed", "seed,a\n", '{"seed": 1}'])))
def test_any_text_gives_runs_or_a_message(pieces):
    try:
        assert all(read_runs("".join(pieces)))
    except ValueError as error:
        assert type(error) is ValueError
