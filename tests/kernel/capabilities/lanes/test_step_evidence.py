import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.evidence import read_evidence, template
from loopx_kernel.capabilities.lanes.records import Field


def field(name, type="text", choices=()):
    return Field(name, type, "", choices, None, None)


REVIEW = [field("verdict", choices=("pass", "fail")), field("review_notes")]


def texts(fields, text, workdir="."):
    return {name: each.text for name, each in read_evidence(fields, text, {}, str(workdir)).items()}


@pytest.mark.parametrize(
    "text",
    [
        "verdict: pass\nreview_notes: a: b; c",
        "I read it all.\r\n\r\nVerdict: PASS.\r\nReview notes: a: b; c\r\n",
        "- **Verdict:** `pass`\n- **review_notes**: a: b; c",
        "review_notes=a: b; c; verdict=pass",
        '{"verdict": "pass", "review_notes": "a: b; c"}',
    ],
)
def test_values_are_found_as_people_and_models_write_them(text):
    assert texts(REVIEW, text) == {"verdict": "pass", "review_notes": "a: b; c"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("looks good", "gives no verdict and no review_notes"),
        ("verdict: pass\nreview_notes:", "gives no review_notes"),
        ("verdict: pass or fail\nreview_notes: x", "verdict: 'pass or fail' is not one of"),
        ("verdict: pass\nreview_notes: x\nverdict: fail", "gives verdict twice"),
        (template(REVIEW), "still the placeholder"),
        ('{"verdict": ', "not JSON"),
    ],
)
def test_evidence_of_the_wrong_shape_says_what_is_wrong(text, cause):
    with pytest.raises(ValueError, match=cause):
        texts(REVIEW, text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("number", text) for text in ("nan", "1e999", "1,5", "1_000")),
        ("integer", "1.5"),
        ("url", "example.com"),
        ("pull-request", "issue:7"),
        ("sources", "my own memory"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(kind, text):
    with pytest.raises(ValueError, match=r"^x: "):
        texts([field("x", kind)], f"x: {text}")


def test_sources_are_addresses_or_files(tmp_path):
    (tmp_path / "notes.md").write_text("Notes")
    found = texts([field("x", "sources")], "x:\n- https://example.com/a,\n- notes.md", tmp_path)
    assert found == {"x": "https://example.com/a, notes.md"}


def test_a_file_must_lie_in_the_working_tree_and_hold_something(tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    (tmp_path / "other").write_text("Not ours")
    (tree / "link").symlink_to(tmp_path / "other")
    (tree / "empty").touch()
    (tree / "my post.md").write_text("Ours")
    fields = [field("file", "file")]

    assert texts(fields, f"file: {tree}/my post.md", tree) == {"file": "my post.md"}
    for path, cause in [
        *((path, "outside") for path in ("../other", "link", tmp_path / "other")),
        ("empty", "is empty"),
        ("missing", "no file"),
        (".", "no file"),
    ]:
        with pytest.raises(ValueError, match=cause):
            texts(fields, f"file: {path}", tree)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*':;=\n*`{}"', "verdict", "REVIEW NOTES", "pass", " ", "ſ"])))
def test_any_text_gives_whole_evidence_or_a_message(pieces):
    try:
        found = texts(REVIEW, "verdict: pass\n" * (len(pieces) % 2) + "".join(pieces))
    except ValueError as error:
        assert "\n" not in str(error)
    else:
        assert found["verdict"] == "pass" and found["review_notes"]


@pytest.mark.parametrize(("kind", "megabytes"), [("metrics", 1), ("file", 100)])
def test_a_file_just_past_its_limit_is_refused_unread(tmp_path, kind, megabytes):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(megabytes * 1024 * 1024 + 1)
    with pytest.raises(ValueError, match=f"limit of {megabytes} MB"):
        texts([field("x", kind)], "x: large", tmp_path)
