"""The real SDK against a fake Base on loopback."""

import sys
from pathlib import Path

import pytest

from loopx_kernel import Project, Refusal
from loopx_kernel.system import locks
from loopx_tui.exchange.lark import base, table
from loopx_tui.exchange.lark.sync import LarkKanban, parse_address
from tests.exchange.fake_lark import APP_SECRET, BASE_TOKEN, FakeLark, Fault
from tests.support.state import dump


@pytest.fixture
def lark(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with FakeLark() as lark:
        yield lark


@pytest.fixture
def waits():
    return []


@pytest.fixture
def kanban(lark, owner, waits):
    kanban = LarkKanban(owner, lark.environment, waits.append)
    kanban.setup(BASE_TOKEN)
    return kanban


def backlog(bring, count):
    bring("".join(f"- [ ] Item {n}\n" for n in range(count)))


def tasks(lark):
    return sorted(row["Task"] for row in lark.rows)


def test_a_project_of_the_same_name_does_not_take_over_the_table(kanban, lark, owner, tmp_path):
    owner.todos.add("Ours")
    kanban.sync(execute=True)
    (twin := tmp_path / "elsewhere" / "ledger").mkdir(parents=True)
    with Project.connect(twin) as project:
        theirs = LarkKanban(project.as_owner(), lark.environment)
        with pytest.raises(Refusal, match="already holds cards"):
            theirs.setup(BASE_TOKEN)
        named = theirs.setup(BASE_TOKEN, name="LoopX ledger")
    assert named.table_id == kanban.setup(BASE_TOKEN).table_id


def test_setup_makes_the_table_and_kanban_view_once_and_mends_them(kanban, lark):
    selects = [field["field_name"] for field in lark.table["fields"] if field["type"] == 3]
    assert (lark.table["name"], selects[0]) == ("LoopX ledger", "Status")
    removed = lark.table["fields"].pop()
    lark.page_limit = 2
    kanban.setup(BASE_TOKEN)
    assert lark.table["fields"].count(removed) == 1
    assert [view["view_type"] for view in lark.table["views"]] == ["grid", "kanban"]


def test_sync_previews_and_then_sends_only_what_changed(kanban, lark, owner, alice):
    owner.todos.add("Dig")
    owner.todos.add("Pour", priority=1)
    owner.gates.ask("How deep?", todos=[2])
    assert len(kanban.sync().create) == 3 and lark.rows == []
    alice.leases.claim(1)
    kanban.sync(execute=True)
    assert {row["Task"]: (row["Status"], row.get("Claimed By")) for row in lark.rows} == {
        "Dig": ("Running", "alice"),
        "Pour": ("Waiting", None),
        "How deep?": ("Needs you", None),
    }
    lark.calls.clear()
    assert kanban.sync(execute=True).unchanged == 3
    alice.completion.complete(1, "Dug")
    kanban.sync(execute=True)
    [update] = lark.sent("batch_update")
    assert [r["fields"] for r in update["records"]] == [{"Status": "Done", "Claimed By": None}]
    assert lark.sent("batch_create") == []


def test_lark_is_never_authoritative_and_its_other_rows_are_left(kanban, lark, bring, project):
    backlog(bring, 2)
    kanban.sync(execute=True)
    records = lark.table["records"]
    first, second = records
    records[first]["Status"] = "Done"
    del records[second]
    records["theirs"] = {"Task": "Typed in Lark"}
    before = dump(project)
    kanban.sync(execute=True)
    assert (records[first]["Status"], dump(project)) == ("Ready", before)
    assert tasks(lark) == ["Item 0", "Item 1", "Typed in Lark"]


def test_evidence_goes_only_when_the_owner_asks(kanban, lark, owner, alice, project):
    owner.todos.add("Dig", description="private")
    alice.completion.complete(1, "private result")
    owner.gates.reject(owner.gates.ask("Again?", agent="bob").number, "private answer")
    kanban.sync(execute=True)
    assert "private" not in str(lark.calls)
    with pytest.raises(Refusal, match="Only the owner"):
        LarkKanban(alice, lark.environment).sync(execute=True, with_evidence=True)
    with pytest.raises(Refusal, match="Only the owner"):
        LarkKanban(alice, lark.environment).setup(BASE_TOKEN)
    kanban.sync(execute=True, with_evidence=True)
    assert {row["Evidence"] for row in lark.rows} == {"private result", "reject: private answer"}
    kanban.sync(execute=True)
    assert "private" not in str(lark.rows)
    assert all(
        APP_SECRET.encode() not in f.read_bytes() for f in Path(project.state_folder).glob("*.*")
    )


def test_a_large_project_goes_in_batches_and_is_read_in_pages(kanban, lark, bring):
    backlog(bring, 1_001)
    kanban.sync(execute=True)
    assert [len(body["records"]) for body in lark.sent("batch_create")] == [500, 500, 1]
    assert kanban.sync(execute=True).unchanged == len(lark.rows) == 1_001


@pytest.mark.parametrize(
    ("fault", "waited"),
    [
        (Fault(99991400, 429, (("X-Ogw-Ratelimit-Reset", "7"),)), [7]),
        (Fault(99991400, 400, (("x-ogw-ratelimit-reset", "86400"),)), [60]),
        *((Fault(code), [0.5]) for code in (1254290, 1254291, 1254607)),
        (Fault(1255040, 504, applied=True), [0.5]),
        (Fault(status=0, applied=True), [0.5]),
        (Fault(status=502, html=True), [0.5]),
        (Fault(html=True), [0.5]),
    ],
)
def test_a_passing_error_is_waited_out_without_duplicates(
    kanban, lark, bring, waits, fault, waited
):
    backlog(bring, 2)
    lark.faults["batch_create"] = [fault]
    kanban.sync(execute=True)
    assert (tasks(lark), waits) == (["Item 0", "Item 1"], waited)


def test_a_token_that_lark_ends_is_replaced(kanban, lark, bring):
    backlog(bring, 1)
    lark.faults["batch_create"] = [Fault(99991663, 400)]
    lark.calls.clear()
    kanban.sync(execute=True)
    assert (len(lark.sent("internal")), tasks(lark)) == (2, ["Item 0"])


def test_an_error_inside_http_200_fails_at_once_and_a_lasting_one_in_the_end(kanban, lark, bring):
    backlog(bring, 1)
    lark.faults["batch_create"] = [Fault(1254302), *[Fault(1254290)] * 50]
    with pytest.raises(Refusal, match=r"1254302.*edit rights"):
        kanban.sync(execute=True)
    assert len(lark.sent("batch_create")) == 1
    with pytest.raises(Refusal, match="1254290"):
        kanban.sync(execute=True)
    assert len(lark.sent("batch_create")) == 1 + base.ATTEMPTS


def test_an_interrupted_sync_resumes_without_duplicates(kanban, lark, bring, owner):
    def interrupt(_):
        raise KeyboardInterrupt

    backlog(bring, 1_001)
    lark.faults["batch_create"] = [None, Fault(status=0, applied=True)]
    with pytest.raises(KeyboardInterrupt):
        LarkKanban(owner, lark.environment, interrupt).sync(execute=True)
    assert len(kanban.sync(execute=True).create) == 1
    assert len(set(tasks(lark))) == len(lark.rows) == 1_001


def test_a_row_whose_answer_was_lost_and_that_was_then_deleted_comes_back(kanban, lark, bring):
    backlog(bring, 1)
    lark.faults["batch_create"] = [Fault(1254002, applied=True)]
    with pytest.raises(Refusal):
        kanban.sync(execute=True)
    kanban.sync(execute=True)
    lark.table["records"] = {"theirs": {"Task": "Typed in Lark"}}
    kanban.sync(execute=True)
    assert tasks(lark) == ["Item 0", "Typed in Lark"]


def test_rows_that_the_app_may_not_read_are_not_sent_again(kanban, lark, bring):
    backlog(bring, 1)
    kanban.sync(execute=True)
    lark.hides_rows = True
    with pytest.raises(Refusal, match="looks empty"):
        kanban.sync(execute=True)
    assert len(lark.rows) == 1


def test_two_syncs_do_not_overlap(kanban, project):
    with open(Path(project.state_folder, "lark.json.lock")) as held:
        locks.wait_for(held.fileno())
        with pytest.raises(Refusal, match="Another sync"):
            kanban.sync(execute=True)


def test_more_rows_than_a_table_holds_are_refused_before_any_is_sent(kanban, lark, bring):
    backlog(bring, table.MAX_ROWS + 1)
    with pytest.raises(Refusal, match="at most 20,000 rows"):
        kanban.sync(execute=True)
    assert lark.rows == []


def test_what_is_missing_or_wrong_is_named(lark, owner, monkeypatch):
    def complaint(**changes):
        with pytest.raises(Refusal) as caught:
            LarkKanban(owner, lark.environment | changes).setup(BASE_TOKEN)
        return str(caught.value)

    with pytest.raises(Refusal, match="not linked"):
        LarkKanban(owner, lark.environment).sync()
    assert "Set LARK_APP_SECRET" in complaint(LARK_APP_SECRET="")
    assert "refused the sign-in" in complaint(LARK_APP_SECRET="wrong")
    assert "with no path" in complaint(LARK_ORIGIN=f"{lark.origin}/path")
    monkeypatch.setitem(sys.modules, "lark_oapi", None)
    assert "loopx-tui[lark]" in complaint()


def test_a_base_is_named_by_its_token_or_its_address():
    assert parse_address("bascnA1") == ("bascnA1", "lark")
    assert parse_address("https://team.feishu.cn/base/bascnA1?table=t") == ("bascnA1", "feishu")
    for address in ("https://team.feishu.cn/wiki/abc", "../other", ""):
        with pytest.raises(Refusal, match="does not name a Base"):
            parse_address(address)


def test_the_commands_set_up_preview_and_send(lark, loopx, owner):
    owner.todos.add("Dig")
    loopx("lark-kanban", "setup", "--base", BASE_TOKEN, env=lark.environment)
    assert "+ ledger:todo_001 Dig" in loopx("lark-kanban", "sync", env=lark.environment).stdout
    assert lark.rows == []
    assert loopx.json("lark-kanban", "sync", "--execute", env=lark.environment)["created"] == 1
    assert tasks(lark) == ["Dig"]


def test_a_link_that_names_no_service_is_not_guessed_at(kanban, folder):
    link = folder / ".loopx/lark.json"
    link.write_text(link.read_text().replace('"service": "lark",', ""))
    with pytest.raises(Refusal, match="service is missing"):
        kanban.sync()
