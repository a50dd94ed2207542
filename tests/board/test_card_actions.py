"""Each thing that the owner can do to a card, by key, judged by the kernel's state."""

import psutil
import pytest
from textual import events

from tests.support.state import HOUR


@pytest.fixture
def todo(owner):
    return owner.todos.add("Write the encoder", description="As RFC 4180 says")


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Sets $EDITOR to a shell script, which gets the file as $1."""

    def use(script):
        (tmp_path / "my editor").write_text(script)
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", f"sh '{tmp_path / 'my editor'}'")

    return use


async def test_a_card_typed_in_one_burst_arrives_whole(board, owner, monkeypatch):
    monkeypatch.setattr("loopx_tui.board.app._WAIT_FOR_SCREEN_SECONDS", 30)
    async with board() as b:
        b.send("n", *"Quit Lazily, x", "tab", *"Some more", "tab", "0", "enter")
        await b.settle()
        added = owner.views.todo(1)
        assert (added.title, added.description, added.priority) == (
            "Quit Lazily, x",
            "Some more",
            0,
        )
        assert (b.has_dialog, b.selected) == (False, 1)


async def test_a_new_card_takes_scope_capabilities_dependencies_and_risk(board, owner, todo):
    async with board() as b:
        await b.press("n")
        await b.fill(
            title="Publish",
            after="#1",
            assignee="alice",
            check_command="make test",
            write_scope='src/**, "my docs/*.md"',
            capabilities="gpu network",
            risk="publishing",
        )
    detail = owner.views.detail(2)
    assert detail.todo.write_scope == ("src/**", "my docs/*.md")
    assert detail.todo.capabilities == ("gpu", "network")
    assert (detail.todo.assignee, detail.check_command) == ("alice", "make test")
    assert [other.number for other in detail.dependencies] == [1]
    assert len(detail.gates) == 1


async def test_a_refused_form_stays_open_with_what_was_typed(board, owner):
    async with board() as b:
        await b.press("n")
        await b.fill(title="Keep me", after="99")
        assert "There is no todo 99" in b.text
        await b.fill(title="x" * 4_001, after="")
        assert "4,000" in b.text
        await b.fill(title="Keep me", kind="me")
    assert (owner.views.todo(1).title, owner.views.todo(1).kind) == ("Keep me", "owner")


async def test_escape_asks_before_it_discards_typed_text(board, owner):
    async with board() as b:
        await b.press("n", "x", "escape")
        assert "again discards it" in b.text
        await b.press("escape")
        assert not b.has_dialog
    assert owner.views.todos() == []


async def test_an_edit_of_a_stale_copy_is_a_conflict_and_loses_neither_side(board, owner, todo):
    async with board() as b:
        await b.press("e")
        owner.todos.edit(1, description="Changed elsewhere")
        await b.fill(title="Write the CSV encoder")
        assert "Someone else changed" in b.text
        assert owner.views.todo(1).title == "Write the encoder"
        await b.press("ctrl+s")
    edited = owner.views.todo(1)
    assert (edited.title, edited.description) == ("Write the CSV encoder", "Changed elsewhere")


async def test_the_description_is_edited_in_the_users_editor(board, owner, todo, editor):
    editor('echo ", and more" >> "$1"')
    async with board() as b:
        await b.press("E")
        assert owner.views.todo(1).description == "As RFC 4180 says, and more"
        await b.press("e", "tab", "ctrl+g", "ctrl+s")
        assert owner.views.todo(1).description == "As RFC 4180 says, and more, and more"


async def test_an_editor_that_fails_changes_nothing(board, owner, todo, editor):
    editor('echo lost > "$1"; exit 3')
    async with board() as b:
        await b.press("E")
        assert "status 3" in b.toasts[-1]
    assert owner.views.todo(1).description == "As RFC 4180 says"


async def test_text_from_the_editor_that_is_refused_is_kept_in_a_form(board, owner, todo, editor):
    editor('yes "a long line of text" | head -n 4000 > "$1"')
    async with board() as b:
        await b.press("E")
        assert "64 KB" in b.text
        assert "a long line of text" in b.text


async def test_dependencies_are_replaced_and_a_cycle_is_refused(board, owner, todo):
    two, three = owner.todos.add("Two"), owner.todos.add("Three")
    async with board() as b:
        await b.press("d")
        await b.fill(after="2, todo_003")
        await b.press("d")
        await b.fill(after="3")
        assert owner.views.detail(1).dependencies == [three]
        await b.go_to(three)
        await b.press("d")
        await b.fill(after=f"{two.number} 1")
        assert "cycle" in b.text
    assert owner.views.detail(3).dependencies == []


async def test_a_card_is_assigned_and_freed(board, owner, todo):
    async with board() as b:
        await b.press("@")
        await b.fill(agent="codex")
        assert owner.views.todo(1).assignee == "codex"
        assert "for codex" in b.text
        await b.press("@")
        await b.fill(agent="")
    assert owner.views.todo(1).assignee is None


@pytest.mark.parametrize(("key", "field"), [("@", "agent"), ("e", "assignee")])
async def test_assigning_a_held_card_hands_over_its_lease(board, owner, alice, todo, key, field):
    alice.leases.claim(1)
    async with board() as b:
        await b.press(key)
        await b.fill(**{field: "bob"})
        assert (owner.views.todo(1).assignee, owner.views.todo(1).holder) == ("bob", "bob")
        await b.press("u")
    assert (owner.views.todo(1).assignee, owner.views.todo(1).holder) == (None, "alice")
    assert alice.turns.finish("Written", done=True).todo.status == "done"


@pytest.mark.parametrize(
    "stop", [lambda owner: owner.goals.pause(), lambda owner: owner.gates.ask("Go on?", todos=[1])]
)
async def test_a_held_card_is_assigned_even_while_nobody_may_take_it(
    board, owner, alice, todo, stop
):
    alice.leases.claim(1)
    stop(owner)
    async with board() as b:
        await b.go_to(todo)
        await b.press("@")
        await b.fill(agent="bob")
    assert (owner.views.todo(1).assignee, owner.views.todo(1).holder) == ("bob", None)


async def test_a_card_is_blocked_with_a_reason(board, owner, todo):
    async with board() as b:
        await b.press("b")
        await b.fill(reason="No licence")
        assert "■ No licence" in b.text
    assert (owner.views.todo(1).status, owner.views.todo(1).reason) == ("blocked", "No licence")


async def test_a_card_deferred_for_a_time_wakes_on_an_open_board(board, owner, todo, clock):
    async with board() as b:
        await b.press("w")
        await b.fill(until="2h")
        assert "wakes in 2h" in b.text
        clock.advance(2 * HOUR + 1)
        await b.until("READY 1")
    assert owner.views.todo(1).status == "open"


@pytest.mark.parametrize(
    ("kind", "until", "condition"),
    [
        ("card done", "#2", "todo_done:todo_002"),
        ("PR merged", "42", "pr_merged:#42"),
        ("capability", "gpu", "capacity_available:gpu"),
        ("time", "", None),
    ],
)
async def test_a_card_is_deferred_until_a_condition(board, owner, todo, kind, until, condition):
    owner.todos.add("Other")
    async with board() as b:
        await b.press("w")
        await b.fill(kind=kind, until=until)
    assert (owner.views.todo(1).status, owner.views.todo(1).resume_when) == ("deferred", condition)


async def test_a_note_reaches_the_next_brief(board, owner, alice, todo):
    async with board() as b:
        await b.press("i")
        await b.fill(note="Mind the BOM")
    assert "Mind the BOM" in alice.views.brief(1)


async def test_completing_records_evidence_and_hands_on_to_a_reviewer(board, owner, alice, todo):
    alice.leases.claim(1)
    async with board() as b:
        await b.press("c")
        await b.fill(evidence="Read it through", next="Review the encoder", **{"for": "reviewer"})
    detail = owner.views.detail(1)
    assert (detail.todo.status, detail.evidence[0].text) == ("done", "Read it through")
    assert [(s.title, s.excluded) for s in detail.successors] == [
        ("Review the encoder", ("alice",))
    ]


async def test_a_check_shows_its_output_while_the_keys_go_on(board, owner, todo, folder):
    owner.goals.configure(check_command="echo collecting; until [ -e ../go ]; do sleep 0.02; done")
    async with board() as b:
        await b.press("c")
        b.send("enter")
        await b.until(lambda: "\n".join(b.text.split("$ echo")[1:]).count("collecting") == 2)
        assert owner.views.todo(1).status == "open"
        b.send("escape", "2")
        await b.until("Nobody has worked")
        (folder.parent / "go").touch()
        await b.settle()
        assert owner.views.todo(1).status == "done"
        assert "Passed" in b.toasts[-1]
        await b.press("u")
    assert owner.views.todo(1).status == "open"


async def test_a_failing_check_leaves_the_card_and_shows_why(board, owner, todo):
    owner.goals.configure(check_command=r"printf '\033[31m2 tests\033[0m failed\n'; exit 1")
    async with board() as b:
        await b.press("L", "L")
        await b.until("check failed with exit 1")
        assert "2 tests failed" in b.text
        await b.press("escape")
        assert "✗ check failed" in b.text
    assert owner.views.todo(1).status == "open"


async def test_a_card_is_dropped_and_reopened(board, owner, todo):
    async with board() as b:
        await b.press("x")
        assert owner.views.todo(1).status == "dropped"
        await b.press("o", "enter")
        assert owner.views.todo(1).status == "open"


async def test_superseding_puts_the_cursor_on_the_replacement(board, owner, todo):
    async with board() as b:
        await b.press("s")
        await b.fill(title="Use the csv module")
        assert b.selected == owner.views.todo(1).superseded_by == 2
        assert "→ now #2" in b.text


async def test_a_lease_is_taken_back(board, owner, alice, todo):
    alice.leases.claim(1)
    async with board() as b:
        await b.press("t")
    assert owner.views.todo(1).holder is None


async def test_the_ids_of_the_selected_cards_are_copied(board, owner, todo):
    owner.todos.add("Other")
    async with board() as b:
        await b.press("y")
        assert b.app.clipboard == "todo_001"
        await b.press("ctrl+a", "y")
        assert b.app.clipboard == "todo_001 todo_002"
        await b.press("e")
        assert "one card at a time" in b.toasts[-1]


async def test_undo_walks_back_through_the_moves_and_is_logged(board, owner, todo):
    async with board() as b:
        await b.press("+", "L", "L", "u", "u", "u")
        now = owner.views.todo(1)
        assert (now.stage, now.priority, b.selected) == ("ready", 2, 1)
        await b.press("u")
        assert "nothing to undo" in b.toasts[-1]
    assert [event.kind for event in owner.views.history()].count("move_undone") == 3


async def test_undo_is_refused_with_the_reason_once_an_agent_has_acted(board, owner, alice, todo):
    owner.lifecycle.block(1)
    async with board() as b:
        await b.press("L")
        alice.leases.claim()
        await b.press("u")
        assert "“Unblocked #1” cannot be undone. alice has acted on it" in b.toasts[-1]
    assert owner.views.todo(1).holder == "alice"


async def test_the_detail_shows_the_chain_the_lease_and_stale_proof(board, owner, alice, folder):
    owner.goals.configure(check_command="true")
    deep = owner.todos.add("Pick a licence")
    middle = owner.todos.add("Add the header", after=[deep.number])
    top = owner.todos.add("Publish", after=[middle.number], description="# Steps\n\n**Tag** it")
    owner.gates.ask("Which licence?", todos=[deep.number])
    worked = owner.todos.add("Encoder")
    alice.leases.claim(worked.number)
    alice.completion.check()
    async with board() as b:
        await b.go_to(top)
        await b.press("enter")
        chain = b.text.split("WHY IT IS NOT RUNNING")[1]
        assert chain.index("↳ ◌ #2 Add") < chain.index("  ↳ ◌ #1 Pick") < chain.index("#4 Which")
        assert "Tag it" in b.text
        await b.press("escape")
        await b.go_to(worked)
        await b.press("enter")
        assert all(part in b.text for part in ("alice", "● <1m until", "✓ check passed"))
        assert "stale" not in b.text
        (folder / "encoder.py").write_text("changed")
        await b.press("escape", "enter")
        assert "! stale" in b.text


async def test_an_open_detail_follows_the_store_and_takes_card_keys(board, owner, alice, todo):
    async with board() as b:
        await b.press("enter")
        alice.leases.claim()
        alice.evidence.report(observation="Half way there")
        await b.until("Half way there")
        await b.press("t")
        assert owner.views.todo(1).holder is None
        assert "you took it back" in b.text


async def test_a_monitor_is_added_polled_and_shows_its_failures(board, owner, folder):
    (folder / "status.txt").write_text("building")
    async with board() as b:
        await b.press("m")
        await b.fill(title="CI", provider="file", target="status.txt", cadence_seconds="10m")
        assert (owner.monitors.get(1).cadence_seconds, b.selected) == (600, 1)
        (folder / "status.txt").write_text("failed")
        await b.press("M")
        assert "#1 changed" in b.text
        assert owner.views.counts()["ready"] == 1
        await b.press("enter")
        assert "file status.txt, every 10m" in b.text
        await b.press("escape", "m")
        await b.fill(title="Repo", provider="git", target="no-such-ref-anywhere")
        await b.press("M")
        assert "polls failed" in b.text


@pytest.mark.parametrize("key", ["x", "ctrl+c"])
async def test_a_running_check_is_shown_again_and_cancelled_with_no_result(
    board, owner, todo, tmp_path, key
):
    pids = tmp_path / "pids"
    owner.goals.configure(check_command=f"echo $$ >> {pids}; exec sleep 600")
    async with board() as b:
        await b.press("c")
        b.send("enter")
        await b.until(lambda: "Running for" in b.text and pids.exists() and pids.read_text())
        b.send("escape")
        await b.until("c on #1 shows it again")
        b.send("c")
        await b.until("x cancel")
        b.send(key)
        await b.until("■ Cancelled: #1 is not done.")
    (pid,) = map(int, pids.read_text().split())
    assert not psutil.pid_exists(pid)
    detail = owner.views.detail(todo.number)
    assert (detail.todo.status, detail.evidence) == ("open", [])


async def test_no_line_of_a_paste_is_lost_in_a_field_of_one_line(board, owner):
    async with board() as b:
        await b.press("n")
        b.app.post_message(events.Paste("Quote embedded\r\n  newlines\n\nand commas\n"))
        await b.until("and commas")
        await b.press("enter")
    assert owner.views.todo(1).title == "Quote embedded newlines and commas"


async def test_never_is_read_in_any_case_as_at_the_shell(board, owner):
    async with board() as b:
        await b.press("m")
        await b.fill(title="CI", provider="file", target="status.txt", expires_at="Never")
    assert owner.monitors.get(1).expires_at is None
