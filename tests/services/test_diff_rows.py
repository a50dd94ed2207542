"""Patches that git really wrote, read into rows."""

import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from loopx_tui.services.diffs import pieces, syntax, words
from loopx_tui.services.diffs.visible import marked, visible_path


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")

    def read(old, new, context=3):
        for name, content in (("old", old), ("new", new)):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        argv = ["git", "diff", "--no-index", "--text", f"-U{context}", "old", "new"]
        return pieces.read(subprocess.run(argv, cwd=folder, capture_output=True).stdout)

    return read


def rows_of(found):
    return [row for piece in found for row in piece.rows]


LINES = st.sampled_from(
    ["", "a", "b c", "-- x", "++ y", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ N"]
)
RUNS = st.lists(st.tuples(LINES, st.sampled_from([1, 2, 9, 70, 150])), max_size=5)
FILES = st.tuples(RUNS, st.booleans())


@given(FILES, FILES, st.sampled_from([0, 3, 10**6]))
@example(([("a", 150)], False), ([("b c", 70)], False), 3)
def test_every_row_is_the_line_that_its_numbers_name(read, old, new, context):
    def text(runs, has_newline):
        return "\n".join(line for line, n in runs for _ in range(n)) + "\n" * has_newline

    was, now = text(*old), text(*new)
    found = read(was, now, context)
    rows = rows_of(found)
    for side, content in (("old", was), ("new", now)):
        numbers = [getattr(row, side) for row in rows if getattr(row, side)]
        lines = content.splitlines()
        assert numbers == sorted(set(numbers))
        assert [row.text for row in rows if getattr(row, side)] == [lines[n - 1] for n in numbers]
        assert numbers == [n for piece in found for n in getattr(piece.header, side)]
    balance = sum({"added": 1, "removed": -1, "context": 0}[row.kind] for row in rows)
    assert balance == len(now.splitlines()) - len(was.splitlines())
    for piece in found:
        assert len(piece.rows) <= 120
        paired = {place for pair in piece.pairs for place in pair} - {None}
        assert paired == set(range(len(piece.rows)))


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[2J\x07\x7f", "␛[2J␇␡"),
        ("a\rb\x0cc\0", "a␍b␌c␀"),
        ("\x9b1m\x85", "<U+009B>1m<U+0085>"),
        ("if \u202eadmin\u2066", "if <U+202E>admin<U+2066>"),
        ("a\u200b\u200f\u061c\u2028b", "a<U+200B><U+200F><U+061C><U+2028>b"),
        ("x\U000e0041\ufe01\u3164\ufe0f", "x<U+E0041><U+FE01><U+3164><U+FE0F>"),
        (b"caf\xe9", "caf<0xE9>"),
        ("\tné 日本 [bold]x[/] ⚠\ufe0f", "    né 日本 [bold]x[/] ⚠\ufe0f"),
    ],
)
def test_what_would_act_or_hide_is_shown(read, raw, shown):
    (row,) = rows_of(read("", raw + (b"\n" if isinstance(raw, bytes) else "\n")))
    assert row.text == shown


def test_a_sign_can_be_told_from_text_that_looks_like_one():
    assert marked("<U+202E> \u202e") == ("<U+202E> <U+202E>", ((9, 17),))
    assert visible_path("a\tb\n.py") == "a␉b␊.py"


def test_windows_line_ends_and_a_byte_order_mark_show_only_where_they_change(read):
    def texts(old, new):
        return [row.text for row in rows_of(read(old, new))]

    assert texts("\ufeffa\r\nb\r\n", "\ufeffa\r\nc") == texts("a\nb\n", "a\nc") == ["a", "b", "c"]
    assert texts("a\n", "a\r\n") == ["a", "a␍"]
    assert texts("a\n", "\ufeffa\n") == ["a", "<U+FEFF>a"]


def test_a_missing_last_newline_is_noted_on_its_line(read):
    assert [row.lacks_newline for row in rows_of(read("a\nb", "a\nb\n"))] == [False, True, False]


def changed(old, new):
    both = zip((old, new), words.changed(old, new), strict=True)
    return [[line[start:end] for start, end in ranges] for line, ranges in both]


def test_whole_words_are_marked():
    assert changed("total = price * count", "total = prices * count + tax") == [
        ["price"],
        ["prices", " + tax"],
    ]
    assert changed("    return None", "    raise ValueError(text)") == [[], []]
    long = "x," * 100_000
    assert changed(f"{long}old,{long}", f"{long}new,{long}") == [["old"], ["new"]]


def test_like_lines_face_each_other_when_their_numbers_differ():
    old = ["rows = load(path)", "return write(rows)"]
    new = ["# Streams.", "check(mode)", "rows = load(path, mode)", "return write(rows, mode)"]
    assert words.pairs(old, new) == [(None, 0), (None, 1), (0, 2), (1, 3)]


def roles(found, path):
    syntax.prepare(path)
    rows = rows_of(found)
    return {
        row.text[at:].split()[0]: role
        for row, runs in zip(rows, syntax.colours(rows, path), strict=True)
        for at, role in runs
    }


@pytest.mark.parametrize(
    ("path", "start", "end"), [("a.py", '"""Long.', '"""'), ("a/b.c", "/* Long.", "*/")]
)
def test_code_keeps_its_colours_after_a_comment_that_began_above_the_hunk(read, path, start, end):
    head = f"{start}\n" + "Words.\n" * 9 + f"{end}\n"
    found = roles(read(f"{head}return 1\n", f"{head}return 2\n"), path)
    assert (found["return"], found["2"]) == ("keyword", "number")
    assert found["Words."] in ("comment", "string")


@pytest.mark.parametrize(
    ("path", "language"),
    [
        *(("a.py", "python"), ("src/a.ts", "typescript"), ("a.js", "javascript"), ("a.rs", "rust")),
        *(("Makefile", "make"), ("a/Dockerfile", "docker"), ("README.MD", "markdown")),
        *(("a.go", "go"), ("a.json", "json"), ("a.yml", "yaml"), ("a.toml", "toml"), ("a.c", "c")),
        *(("a.sh", "bash"), ("a.rb", "ruby"), ("a.java", "java"), ("a.txt", ""), ("LICENSE", "")),
    ],
)
def test_a_files_language(path, language):
    assert syntax.language(path) == language
