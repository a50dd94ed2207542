import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.catalog import lane_files, survey
from loopx_kernel.capabilities.lanes.parsing import parse_lane

ONE_STEP = 'title = "Ship"\n[steps.build]\ntodo = "Build it"\n'
REVIEWED = ONE_STEP + 'evidence.verdict = { choices = ["pass", "fail"] }\n'
NEXT = '[steps.ship]\ntodo = "Ship it"\n'
WATCH = '[steps.watch]\nmonitor = "Watch"\nafter = ["build"]\n'
PR_WATCH = WATCH + 'provider = "github"\ntarget = "42"\n'
EACH = PR_WATCH + '[steps.push]\ntodo = "Push"\nafter = ["watch"]\neach_follow_up = true\n'
BUILT_IN = {file.name: file.load() for file in lane_files(None, None)}


def save(folder, name, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_six_lanes_and_three_presets_are_built_in():
    assert {name: lane.is_preset for name, lane in BUILT_IN.items()} == {
        "benchmark": False,
        "content-ops": False,
        "issue-fix": False,
        "ml-experiment": False,
        "research": False,
        "value-connectors": False,
        "changelog-draft": True,
        "daily-triage": True,
        "pr-watch": True,
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("title = ", "not TOML: Invalid value"),
        ('[steps.a]\ntodo = "A"', "title: is required"),
        ('title = "T"', "steps: a lane needs a step"),
        ('titel = "T"', "titel: unknown key 'titel'; did you mean title?"),
        ('title = "T"\n[[steps]]\ntodo = "A"', "steps: must be named tables"),
        ('title = "T"\n[steps.Big]\ntodo = "A"', "steps.Big: a name is"),
        ('title = "T"\nsteps.a = "A"', "steps.a: must be a table"),
        ('title = ["T"]', "title: must be text"),
        ('every = "often"\n' + ONE_STEP, "every: "),
        (ONE_STEP + 'afer = ["x"]', "steps.build.afer: unknown key 'afer'; did you mean after?"),
        (ONE_STEP + 'after = ["build"]', "steps.build.after: unknown earlier step 'build'"),
        (ONE_STEP + 'after = ["ship"]\n' + NEXT, "steps.build.after: unknown earlier step"),
        (ONE_STEP + "after = [1]", "steps.build.after: must be a list"),
        (ONE_STEP + 'priority = "urgent"', "steps.build.priority: unknown value"),
        (ONE_STEP + 'owner = "yes"', "steps.build.owner: must be true or false"),
        (ONE_STEP + "must_fail = true", "steps.build.must_fail: needs a check"),
        (ONE_STEP + 'approves = "a.b"', "steps.build.approves: needs a gate"),
        (ONE_STEP + NEXT + "each_follow_up = true", "steps.ship.each_follow_up: needs an after"),
        (ONE_STEP + EACH + 'not_by = ["build"]', "steps.push.each_follow_up: cannot go with"),
        (ONE_STEP + EACH + NEXT + 'after = ["push"]', "steps.ship.after: cannot name a step"),
        (ONE_STEP + 'check = "make {{it}}"', "steps.build.check: unknown placeholder 'it'"),
        (ONE_STEP + 'evidence.x = { type = "command" }', "steps.build.evidence.x.type: unknown"),
        (ONE_STEP + "evidence.summary = {}", "steps.build.evidence.summary: that name is taken"),
        (ONE_STEP + 'judge = { name = "vibes" }', "steps.build.judge.name: unknown value"),
        (ONE_STEP + 'judge = { name = "readback" }', "steps.build.judge.draft: is required"),
        (
            ONE_STEP + 'judge = { name = "readback", draft = "a.md", copy = "b.md" }',
            "steps.build.judge.draft: must name evidence of type file",
        ),
        (
            ONE_STEP + 'judge = { name = "value", measured = 1, success = "lots", kill = "< 1" }',
            "steps.build.judge.success: 'lots' is not a comparison",
        ),
        (REVIEWED + 'back.failed = "build"', "steps.build.back.failed: unknown outcome"),
        (REVIEWED + NEXT + 'when = "build.pass"', "steps.ship.when: unknown earlier outcome"),
        (REVIEWED + NEXT + 'when = "build"', "steps.ship.when: must be a step and its outcome"),
        (ONE_STEP + NEXT + 'not_by = ["build"]', "steps.ship.not_by: unknown earlier step"),
        (
            REVIEWED + NEXT + 'after = "build"\nunchanged = ["build.verdict"]',
            "steps.ship.unchanged: unknown earlier file",
        ),
        (ONE_STEP + WATCH + 'provider = "file"', "steps.watch.target: is required"),
        (ONE_STEP + '[inputs]\nn = { type = "integer", default = "x" }', "inputs.n.default: 'x'"),
        (ONE_STEP + '[reads.r]\nprovider = "command"', "reads.r.provider: unknown value"),
    ],
)
def test_a_mistake_is_named_by_its_key(source, message):
    with pytest.raises(ValueError, match=f"^{re.escape(message)}"):
        parse_lane("ship", "user", source)


@pytest.mark.parametrize(
    "source",
    [
        REVIEWED + NEXT + 'after = ["build"]\ncheck = "echo {{build.verdict}}"',
        REVIEWED + WATCH + 'provider = "command"\ntarget = "echo {{build.verdict}}"',
        ONE_STEP + 'check = "sh -c {{r.body}}"\n[reads.r]\nprovider = "github"\ntarget = "1"',
        ONE_STEP + '[inputs.a]\ndefault = "{{r.digest}}"\n[reads.r]\nprovider = "triage"',
        ONE_STEP + '[inputs]\na = {}\nrun = { type = "command", default = "echo {{a}}" }',
    ],
)
def test_evidence_and_raw_values_cannot_be_written_into_a_command(source):
    with pytest.raises(ValueError, match="unknown placeholder"):
        parse_lane("ship", "user", source)


def test_a_risky_step_gets_a_gate_though_the_file_names_none():
    lane = parse_lane("ship", "user", ONE_STEP + 'risk = "publishing"')
    assert "Build it" in lane.steps["build"].gate


def test_a_broken_file_is_named_and_hides_no_other_lane(tmp_path):
    save(tmp_path / ".loopx-lanes", "broken.toml", ONE_STEP + "colour = 1")
    save(tmp_path / ".loopx-lanes", "ours.toml", ONE_STEP)
    save(tmp_path / "config/lanes", "Mine.TOML", ONE_STEP)

    lanes, [mistake] = survey(str(tmp_path), str(tmp_path / "config"))

    assert [(lane.name, lane.origin) for lane in lanes[9:]] == [
        ("mine", "user"),
        ("ours", "project"),
    ]
    assert mistake.startswith(f"{tmp_path}/.loopx-lanes/broken.toml: steps.build.colour: ")


def test_a_project_file_cannot_take_the_place_of_a_built_in_lane(tmp_path):
    save(tmp_path / ".loopx-lanes", "issue-fix.toml", ONE_STEP)
    lanes, [mistake] = survey(str(tmp_path), None)
    assert {lane.origin for lane in lanes} == {"built-in"}
    assert "a built-in lane has that name" in mistake


def test_a_file_saved_on_windows_is_the_same_lane(tmp_path):
    source = BUILT_IN["issue-fix"].source
    save(tmp_path / "lanes", "copy.toml", source.replace("\n", "\r\n").encode("utf-8-sig"))
    lanes, mistakes = survey(None, str(tmp_path))
    assert (lanes[-1].steps, mistakes) == (BUILT_IN["issue-fix"].steps, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ONE_STEP.encode("utf-16"), "not UTF-8"),
        (b" \n", "empty"),
        (ONE_STEP.ljust(256 * 1024 + 1), "limit of 256 KB"),
        (ONE_STEP + "".join(f'[steps.s{n}]\ntodo = "A"\n' for n in range(200)), "limit of 200"),
        ("a = " + "[" * 50_000, "not TOML"),
        (ONE_STEP.replace("Ship", "s" * 16_001), "title: must be text of at most 16,000"),
    ],
    ids=["utf-16", "empty", "size", "steps", "nesting", "value"],
)
def test_a_file_that_cannot_be_a_lane_says_why(tmp_path, content, cause):
    save(tmp_path / "lanes", "odd.toml", content)
    [mistake] = survey(None, str(tmp_path))[1]
    assert cause in mistake


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(sorted(BUILT_IN)),
    st.integers(0, 100),
    st.sampled_from(["1", "true", '""', "[]", "[[]]", "{}", "{ a = {} }", '"{{x}}"', "2027-01-01"]),
)
def test_any_value_under_any_key_gives_a_lane_or_a_named_mistake(name, position, value):
    lines = BUILT_IN[name].source.splitlines()
    keyed = [at for at, line in enumerate(lines) if re.match(r'[\w.]+ = (?!""")', line)]
    at = keyed[position % len(keyed)]
    lines[at] = f"{lines[at].partition(' = ')[0]} = {value}"
    try:
        assert parse_lane(name, "user", "\n".join(lines)).steps
    except ValueError as error:
        assert re.match(r"[\w.]+: \S", str(error))


def test_a_misspelt_fact_is_named_before_its_monitor_is_due(tmp_path):
    (tmp_path / "lanes").mkdir()
    (tmp_path / "lanes/ship.toml").write_text(ONE_STEP + PR_WATCH + 'until = "closd"')
    [mistake] = survey(None, str(tmp_path))[1]
    assert mistake.endswith("steps.watch.until: unknown fact 'closd'; did you mean closed?")
