import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.judges.benchmark import parse_timings, read_timings
from loopx_kernel.capabilities.lanes.values import Value
from tests.support import git_repository

TIMINGS = Path(__file__).parent / "timings"


def written(name):
    return (TIMINGS / f"{name}.json").read_text()


def hyperfine(times, name="export"):
    return json.dumps({"results": [{"command": name, "times": times}]})


def judge(baseline, candidate, threshold="5%"):
    arguments = {
        "baseline": Value("a.json", parse_timings(baseline)),
        "candidate": Value("b.json", parse_timings(candidate)),
        "threshold": Value(threshold),
    }
    return JUDGES["benchmark"].decide(arguments, ".")


@pytest.fixture
def repository(tmp_path):
    (git_repository.init(tmp_path) / "test_sum.py").write_text(
        "def test_sum(benchmark):\n    benchmark.pedantic(sum, (range(999),), rounds=5)\n"
    )
    git_repository.commit(tmp_path, "Add a benchmark")
    return tmp_path


@pytest.mark.parametrize("tool", ["hyperfine", "pytest"])
def test_a_regression_is_told_from_noise_in_files_that_the_tools_wrote(tool):
    before, again, slower = (written(f"{tool}-{name}") for name in ("before", "again", "slower"))
    assert judge(before, again).outcome == "noise"
    assert judge(slower, before).outcome == "improvement"
    assert judge(before, slower, threshold="150").outcome == "noise"
    regression = judge(before, slower)
    assert regression.outcome == "regression"
    assert "export" in regression.summary
    assert regression.details[0].startswith("noise") and "import" in regression.details[0]


def test_one_stalled_run_is_no_regression():
    steady = [1.0, 1.01, 0.99, 1.0, 1.02, 0.98, 1.0]
    assert judge(hyperfine(steady), hyperfine([*steady, 30.0])).outcome == "noise"


def test_a_shift_that_is_significant_but_inside_the_spread_is_unclear():
    wide = [1 + step / 1000 for step in range(1000)]
    assert judge(hyperfine(wide), hyperfine([time * 1.1 for time in wide])).outcome == "unclear"


def test_noise_is_seldom_called_a_regression_and_a_real_one_is_seldom_missed():
    draw = random.Random(7).lognormvariate

    def regressions(factor):
        pairs = (
            [hyperfine([scale * draw(0, 0.1) for _ in range(10)]) for scale in (1, factor)]
            for _ in range(300)
        )
        return sum(judge(*pair).outcome == "regression" for pair in pairs) / 300

    assert regressions(1) < 0.04
    assert regressions(1.3) > 0.95


@pytest.mark.parametrize(
    ("baseline", "candidate", "cause"),
    [
        (written("hyperfine-before"), written("pytest-before"), "baseline is from hyperfine"),
        (written("hyperfine-before"), hyperfine([1] * 5), "benchmark named 'import'"),
        (
            written("pytest-before"),
            written("pytest-again").replace("Example CPU", "Another CPU"),
            "another processor",
        ),
    ],
    ids=["tool", "names", "machine"],
)
def test_timings_of_different_things_are_not_compared(baseline, candidate, cause):
    with pytest.raises(ValueError, match=cause):
        judge(baseline, candidate)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (written("hyperfine-failing"), "failed in some runs"),
        (written("hyperfine-before")[:200], "is not JSON"),
        (hyperfine([1] * 4), "at least 5 runs"),
        (hyperfine([0] * 5), "no usable times"),
        (hyperfine([1, 1, 1, 1, 1, 1, 1, float("nan")]), "no usable times"),
        ('{"results": []}', "no benchmarks"),
        ('{"messages": []}', "not from hyperfine"),
        (
            json.dumps({"results": [{"command": n, "times": [1] * 5} for n in range(1001)]}),
            "limit of 1,000 benchmarks",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_timings_that_prove_nothing_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_timings(text)


def test_a_file_past_the_limit_is_refused_unread(repository):
    with open(repository / "huge.json", "wb") as file:
        file.truncate(100 * 1024 * 1024 + 1)
    with pytest.raises(ValueError, match="limit of 100 MB"):
        read_timings(str(repository), "huge.json")


@pytest.mark.parametrize(
    "command",
    [
        ["hyperfine", "-N", "-r", "5", "true", "--export-json"],
        [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-json"],
    ],
    ids=["hyperfine", "pytest-benchmark"],
)
def test_what_the_installed_tools_write_is_kept_small_and_tied_to_the_commit(repository, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([*command, "r.json"], cwd=repository, env=env, check=True, capture_output=True)

    timings = read_timings(str(repository), "r.json")

    assert timings["commit"] == git_repository.git(repository, "rev-parse", "HEAD")
    assert not timings["is_dirty"]
    assert [timing.runs for timing in timings["benchmarks"].values()] == [5]
    assert len(json.dumps(timings)) < 300


def test_timings_older_than_the_code_are_refused_and_edits_are_noted(repository):
    (repository / "test_sum.py").write_text("# edited\n")
    results = shutil.copy(TIMINGS / "hyperfine-before.json", repository / "r.json")
    assert read_timings(str(repository), "r.json")["is_dirty"]

    os.utime(results, (0, 0))
    with pytest.raises(ValueError, match=r"'test_sum\.py' changed after this was measured"):
        read_timings(str(repository), "r.json")


ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.just("id"), inner),
    max_leaves=7,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["hyperfine-before", "pytest-before"]), st.data(), ANY_JSON)
def test_any_value_anywhere_gives_timings_or_a_message(name, data, value):
    report = holder = json.loads(written(name))
    while True:
        key = data.draw(st.sampled_from(list(holder))) if isinstance(holder, dict) else 0
        if not holder[key] or not isinstance(holder[key], dict | list) or data.draw(st.booleans()):
            break
        holder = holder[key]
    holder[key] = value
    try:
        assert judge(json.dumps(report), json.dumps(report)).outcome == "noise"
    except ValueError as error:
        assert type(error) is ValueError


def test_taking_in_timings_runs_no_program_that_the_repository_names(repository):
    git_repository.git(repository, "config", "filter.odd.clean", "touch ran; cat")
    (repository / ".gitattributes").write_text("* filter=odd")
    (repository / "test_sum.py").touch()
    shutil.copyfile(TIMINGS / "hyperfine-before.json", repository / "r.json")
    read_timings(str(repository), "r.json")
    assert not (repository / "ran").exists()
