"""The research lane, as a host's agents take it through the command line."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from loopx_kernel.capabilities.lanes.parsing import parse_lane

GOOD = 'Its “spring tide rises by four\nmetres” [1], and ports "publish their tide tables" [2].\n'


@pytest.fixture
def lane(loopx, owner, website):
    """Started, and waiting at its gate, #2. The draft is #3, and its review #4."""
    settings = ("--set", "question=How high is the tide?", "--set", f"sites={website.site}")
    loopx("lane", "start", "research", *settings, "--execute")


@pytest.fixture
def done(loopx):
    def complete(number, evidence, agent="ada", code=0):
        ended = loopx(
            "todo", "complete", number, "--agent-id", agent, "--evidence", evidence, code=code
        )
        return ended.stdout + ended.stderr

    return complete


@pytest.fixture
def gathered(loopx, lane, done, website):
    loopx("gate", "answer", 2, "--approve")
    return done(1, f"sources:\n- [Tides]({website.tides})\n- {website.ports}, {website.tides}#top.")


def rewrite_sources(folder, sql):
    with closing(sqlite3.connect(folder / ".loopx/state.db")) as store, store:
        store.execute(sql)


def test_nothing_is_fetched_until_the_owner_agrees(loopx, lane, done, website):
    assert f"Uses the network ({website.site}). May" in loopx("gate", "list").stdout
    done(1, f"sources: {website.tides}", code=1)
    assert website.asked == []


def test_sources_are_saved_with_their_address_and_hash(loopx, gathered, website):
    saved = loopx.json("source", "list")["sources"]
    assert [(s["number"], s["address"].partition("#")[0], s["title"]) for s in saved] == [
        (1, website.tides, "Tides of the North"),
        (2, website.ports, "A Survey of Ports"),
    ]
    text = loopx("source", "show", 1).stdout
    assert text.endswith("Tides\nThe harbour’s spring tide rises by four metres, twice a month.\n")
    assert hashlib.sha256(text.encode()).hexdigest() == saved[0]["sha256"]
    assert "No file changed" not in gathered
    brief = loopx("turn", "start", "--agent-id", "bo").stdout
    for place in (gathered, brief):
        assert (
            f"[2] A Survey of Ports - {website.ports} (sha256 {saved[1]['sha256'][:12]})" in place
        )
    assert "from 1 to 2" in loopx("source", "show", 3, code=1).stderr
    assert "lane's number" in loopx("source", "list", "--lane", 10**20, code=1).stderr


def test_a_page_that_cannot_be_fetched_is_named_and_cannot_be_cited(loopx, lane, done, website):
    loopx("gate", "answer", 2, "--approve")
    missing = f"http://{website.site}/missing"
    assert "gives no http" in done(1, "sources: notes.md", code=1)
    assert f"{missing}: the site answered HTTP 404" in done(1, f"sources: {missing}", code=1)
    assert f"Not saved: {missing}" in done(1, f"sources: {missing} {website.ports}")
    assert [s["number"] for s in loopx.json("source", "list")["sources"]] == [1]


def test_an_invented_quotation_is_refused_and_true_ones_go_to_review(loopx, folder, gathered, done):
    (folder / "RESEARCH.md").write_text("# Tides\n\n" + GOOD.replace("four", "nine"))
    fault = "line 3: 'spring tide rises by nine metres' is not in source 1"
    assert fault in loopx("source", "check", "RESEARCH.md", code=1).stdout
    assert fault in done(3, "Written.", code=1)

    (folder / "RESEARCH.md").write_text(GOOD)
    assert "2 citations of 2 sources" in loopx("source", "check", "RESEARCH.md").stdout
    assert "2 citations of 2 sources" in done(3, "Written.")
    done(4, "verdict: pass; notes: Mine.", code=1)  # Not by its author.

    (folder / "RESEARCH.md").write_text(GOOD + '"Added after the check" [1]')
    assert "is not what it was" in done(4, "verdict: pass; notes: Fine.", "bo", code=1)
    (folder / "RESEARCH.md").write_text(GOOD)
    done(4, "verdict: pass; notes: Fine.", "bo")
    assert loopx.json("lane", "status", 1)["open"] is False


def test_more_sources_take_a_new_approval_and_keep_their_numbers(
    loopx, folder, gathered, done, website
):
    (folder / "RESEARCH.md").write_text(GOOD)
    done(3, "Written.")
    done(4, "verdict: more-sources; notes: What of neap tides?", "bo")
    neaps = website.add("/neaps", "Neap tides are weak.")
    done(1, f"sources: {neaps}", code=1)
    loopx("gate", "answer", 5, "--approve")
    done(1, f"sources: {neaps} {website.ports}")
    titles = [source["title"] for source in loopx.json("source", "list")["sources"]]
    assert titles == ["Tides of the North", "A Survey of Ports", "Neap tides are weak."]


@pytest.mark.parametrize(
    "sql", ["UPDATE sources SET output = replace(output, 'four', 'nine')", "DELETE FROM sources"]
)
def test_a_source_that_was_edited_in_the_store_is_noticed(loopx, folder, gathered, done, sql):
    rewrite_sources(folder, sql)
    (folder / "RESEARCH.md").write_text(GOOD.replace("four", "nine"))
    assert "source 1 has been changed" in done(3, "Written.", code=1)
    assert "source 1 has been changed" in loopx("source", "show", 1, code=1).stderr


def test_the_owner_can_check_against_the_live_pages(loopx, folder, gathered, website):
    (folder / "RESEARCH.md").write_text(GOOD)
    live = ("source", "check", "RESEARCH.md", "--live")
    loopx(*live)
    website.add("/tides", "The spring tide rises by two metres.")
    assert "is not in source 1" in loopx(*live, code=1).stdout
    loopx(*live[:-1])
    asked = len(website.asked)
    loopx(*live, "--agent-id", "ada", code=1)
    assert len(website.asked) == asked


def test_sources_survive_an_export_and_are_never_published(loopx, folder, gathered, tmp_path):
    assert "four metres" not in loopx("review-packet").stdout + loopx("history").stdout
    (tmp_path / "all.json").write_text(loopx("export").stdout)
    (other := tmp_path / "other").mkdir()
    loopx("import", tmp_path / "all.json", cwd=other)
    assert loopx("source", "show", 1, cwd=other).stdout == loopx("source", "show", 1).stdout


def test_a_replacement_for_the_step_does_not_inherit_the_network(loopx, owner, lane):
    step = owner.views.todo(1)
    assert not owner.lanes.has_network(step)
    owner.gates.approve(2)
    assert (owner.lanes.has_network(step), owner.lanes.has_network(owner.views.todo(3))) == (
        True,
        False,
    )
    loopx("todo", "claim", 1, "--agent-id", "ada")
    loopx("todo", "supersede", 1, "--text", "Something else", "--reason", "No", "--agent-id", "ada")
    assert not owner.lanes.has_network(owner.views.todo(5))


def test_a_lane_of_ones_own_cannot_have_pages_or_the_network_without_a_gate():
    lane = 'title = "Mine"\n[steps.a]\ntodo = "Look"\nevidence.found = { type = "pages" }\n'
    with pytest.raises(ValueError, match="needs a step with network"):
        parse_lane("mine", "user", lane)
    with pytest.raises(ValueError, match="neither a site"):
        parse_lane("mine", "user", lane + 'network = "a/b"')
    assert parse_lane("mine", "user", lane + 'network = "any"').steps["a"].gate
