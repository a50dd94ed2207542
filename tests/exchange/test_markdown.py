import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange.plans.markdown import read_markdown

CLEAN = """\
# Kitchen

## This week
- [ ] [P1] Fit the `sink[0]`
  Mind the old pipe.

  It leaks.
  - [x] Measure
  - [ ] Cut
- [x] Paint

## Some day
- [-] Skylight
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("markdown") / "list.md"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sorted(read_markdown(str(path)).items)

    return read


def meaning(todos):
    titles = {todo.ref: todo.title for todo in todos}
    return [
        (t.key, t.title, t.status, t.priority, t.description.split(), titles.get(t.parent))
        for t in todos
    ]


def test_a_checklist_gives_titles_status_priority_descriptions_and_nesting(read):
    sink, measure, cut, paint, skylight = read(CLEAN)
    assert (sink.title, sink.priority, sink.status) == ("Fit the `sink[0]`", 1, "open")
    assert sink.description == "Mind the old pipe.\n\nIt leaks."
    assert (measure.status, measure.parent, cut.parent) == ("done", sink.ref, sink.ref)
    assert cut.description == ""
    assert (paint.parent, paint.priority, skylight.status) == (None, None, "dropped")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("\n  ", "\n\t").replace("- [", "-\t["),
        CLEAN.replace("[x]", "[X]").replace("[P1]", "[p1]"),
        CLEAN.replace("[ ]", "[]").replace("[x]", "[ x ]").replace("- [", "-["),
        CLEAN.replace("[ ]", "[\xa0]").replace("[x]", "[✔️]"),
        CLEAN.replace("[ ]", r"\[ \]"),
        CLEAN.replace("[P1]", "**P1:**"),
        CLEAN.replace("- [", "["),
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n- [", "\n\ufeff\x1b[32m- ["),
        *(CLEAN.replace("- [", f"{bullet} [") for bullet in ("*", "+", "•", "–", "1.", "7)")),
    ],
)
def test_a_checklist_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert meaning(read(saved)) == meaning(read(CLEAN))


def test_links_citations_code_and_comments_are_not_todos(read):
    todos = read(
        "- [x](https://example.com)\n- [a link](x)\n- [1] A source\n[x]: https://example.com\n"
        "````\n```\n- [ ] code\n````\n~~~md\n- [ ] code\n~~~\n"
        "<!-- - [ ] gone -->\n<!--\n- [ ] gone\n-->\n- [ ]\n- [ ] Real <!-- aside\n> - [ ] Quoted\n"
    )
    assert [todo.title for todo in todos] == ["Real <!-- aside", "Quoted"]


def test_prose_after_a_list_is_not_the_last_items_description(read):
    [todo] = read("- [ ] Wrapped\nonto this line\n\nA closing remark.\n")
    assert todo.description == "onto this line"


@pytest.mark.parametrize(
    "plan",
    [
        "# Plan\n## Risks\n1. Rain\n## Step 1: Dig\nDeep.\n## Step 2 – Pour\n## Notes\nNone.\n",
        "# Plan\n### 1. Dig\nDeep.\n### 2) Pour\n",
        "# Plan\n## Risks\n1. Rain\n## STEPS\n1. Dig\n   Deep.\n2. Pour\n",
        "Do this:\n\n1. Dig\n   Deep.\n2. Pour\n",
    ],
)
def test_a_plans_steps_wait_for_one_another(read, plan):
    dig, pour = read(plan)
    assert (dig.title, dig.description, dig.after) == ("Dig", "Deep.", ())
    assert (pour.title, [blocker.ref for blocker in pour.after]) == ("Pour", [dig.ref])


def test_plain_bullets_count_only_under_a_heading_that_calls_them_tasks(read):
    assert read("# Features\n- Fast\n- Small\n") == []
    todos = read("# Features\n- Fast\n# To do\n- Dig\n- Pour\n")
    assert [(todo.title, todo.after) for todo in todos] == [("Dig", ()), ("Pour", ())]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"- [ ] a\n- [ ] caf\xe9\n", "line 2: this is not UTF-8"),
        ("- [ ] a\n".encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("- [ ] a\n- [?] b\n", r"line 2: \[\?\] is not a known checkbox"),
        ("- [ ] a\n```\n- [ ] b\n", "line 2: this code fence never closes"),
        ("- [ ] a\n<!--\n- [ ] b\n", "line 2: this comment never closes"),
        ("<<<<<<< HEAD\n- [ ] a\n=======\n- [x] a\n>>>>>>> other\n", "line 1: .*merge conflict"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line_and_cause(read, content, complaint):
    with pytest.raises(Unreadable, match=complaint):
        read(content)


TITLES = st.from_regex(r"[a-oA-Oé日][\w `<>\[\]#*|-]{0,20}\w", fullmatch=True)
ITEMS = st.tuples(st.integers(0, 3), st.sampled_from("-*+"), st.sampled_from(" xX"), TITLES)


@given(st.lists(ITEMS, max_size=12), st.sampled_from(["  ", "    ", "\t"]))
def test_any_nested_checklist_reads_back_as_written(read, items, indent):
    lines, expected, ancestors = [], [], []
    for number, (depth, bullet, mark, title) in enumerate(items, 1):
        del ancestors[depth:]
        lines.append(f"{indent * len(ancestors)}{bullet} [{mark}] {title}")
        expected.append((title, mark != " ", ancestors[-1] if ancestors else None))
        ancestors.append(str(number))
    todos = read("\n".join(lines))
    assert [(t.title, t.parent) for t in todos] == [(title, up) for title, _, up in expected]
    parents = {todo.parent for todo in todos}
    for todo, (_, is_ticked, _) in zip(todos, expected, strict=True):
        assert todo.ref in parents or (todo.status == "done") == is_ticked


PIECES = ["- ", "[ ]", "[x]", "[", "]", "1. ", "# ", "Step 1", "```", "<!--", "-->", "> ", "\t"]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n", "[P1]", "**", "a"]), max_size=25))
def test_any_text_is_refused_or_gives_todos_whose_links_lead_somewhere(read, pieces):
    with contextlib.suppress(Unreadable):
        todos = read("".join(pieces))
        links = {t.parent for t in todos if t.parent} | {b.ref for t in todos for b in t.after}
        assert links <= {todo.ref for todo in todos}


@pytest.mark.parametrize(
    "plan",
    [
        "## Tasks\n- Dig\n### Roof\n- Tile\n## Risks\n- Rain",
        "# TODO\n- Dig\n- Tile\n## Risks\n- Rain",
        "Shed\n====\n\nTasks\n-----\n- Dig\n- Tile\n\nRisks\n-----\n- Rain\n\nThe end",
        "Step 1: Dig\n---\nDeep.\n\nStep 2: Tile\n---\n",
        "---\ntitle: Shed\n---\n- [ ] Dig\n---\n- [ ] Tile",
    ],
)
def test_subheadings_and_underlined_headings_are_followed(tmp_path, plan):
    (tmp_path / "plan.md").write_text(plan)
    assert [todo.title for todo in read_markdown(str(tmp_path / "plan.md")).items] == [
        "Dig",
        "Tile",
    ]
