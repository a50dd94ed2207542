import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange import reading
from loopx_tui.exchange.reading import MAX_RECORD_CHARS, read_lines, read_objects


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "in.json"

    def saved(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return saved


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)
OBJECTS = st.lists(st.dictionaries(st.text(max_size=5), VALUES, max_size=3), max_size=4)


@given(OBJECTS, st.booleans(), st.sampled_from([None, 2]), st.booleans(), st.integers(1, 9))
def test_objects_read_back_wherever_the_chunks_break(saved, objects, array, indent, escape, chunk):
    dumped = [json.dumps(value, indent=indent, ensure_ascii=escape) for value in objects]
    text = "[" + ",\n".join(dumped) + "]" if array else "\n".join(dumped)
    lines = [1 + sum(one.count("\n") + 1 for one in dumped[:n]) for n in range(len(dumped))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_CHUNK_CHARS", chunk)
        assert list(read_objects(saved(text))) == list(zip(lines, objects, strict=True))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"a": 1}\n{"a": }\n{"a": 3}', "line 2: this is not valid JSON"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 2: this is not valid JSON"),
        ('{"a": 1}\n{"a": "cut', r"line 2: this is not valid JSON \(Unterminated string\)"),
        ('[{"a": 1},\n{"a": 2}', "line 2: the file ends before its closing"),
        ('{"a": 1}\n\n42\n', "line 3: expected a JSON object, found '42'"),
        (b'{"a": 1}\n{"a": "\xe9"}', "line 2: this is not UTF-8"),
        pytest.param('{"a":' + "[" * 200_000, "line 1: this JSON is too deep", id="deep"),
        pytest.param('{"a":' + "9" * 5000 + "}", "line 1: .*too large", id="digits"),
    ],
)
def test_broken_json_is_refused_with_its_line_and_cause(saved, content, complaint):
    with pytest.raises(Unreadable, match=complaint):
        list(read_objects(saved(content)))


@pytest.mark.parametrize("read", [read_lines, read_objects])
def test_an_endless_entry_is_refused(saved, read):
    with pytest.raises(Unreadable, match="line 1: one entry is longer than 16,000,000"):
        list(read(saved('{"a": "' + "x" * MAX_RECORD_CHARS)))
