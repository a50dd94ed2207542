"""The cursor, the mouse, and the moves between columns."""

from textual import events

from tests.support.state import MINUTE, dump


def add(owner, count, **fields):
    with owner.project.writing():
        return [owner.todos.add(f"Card number {n}", **fields) for n in range(1, count + 1)]


def stage(owner, todo):
    return owner.views.todo(todo.number).stage


async def test_the_board_opens_on_the_first_ready_card(board, owner):
    owner.gates.ask("May I?", todos=[owner.todos.add("Held").number])
    owner.todos.add("Later", priority=3)
    first = owner.todos.add("First", priority=0)
    async with board(size=(80, 24)) as b:
        assert b.selected == first.number
        for heading in ("NEEDS YOU 1", "WAITING 1", "READY 2", "RUN 0", "DONE 0"):
            assert heading in b.text
        assert "next #4 First" in b.text


async def test_letters_and_arrows_move_the_cursor(board, owner, alice):
    one, two, three = add(owner, 3)
    alice.leases.claim(three.number)
    async with board() as b:
        for keys, todo in (("j", two), ("up", one), ("l", three), ("left", one), ("down", two)):
            await b.press(keys)
            assert b.selected == todo.number
        await b.press("k", "k")
        assert b.selected == one.number


async def test_the_cursor_pages_through_a_column_longer_than_what_is_loaded(board, owner):
    add(owner, 300)
    async with board() as b:
        assert len(b.column("ready")) < 60
        await b.press("G")
        assert b.selected == 300
        assert "Card number 300" in b.text
        await b.press("ctrl+u", "ctrl+u", "ctrl+d")
        assert 280 < b.selected < 300
        await b.press("g")
        await b.type("j" * 120)
        assert b.selected == 121
        assert "Card number 121" in b.text


async def test_moving_right_claims_then_completes_and_left_reopens(board, owner):
    (todo,) = add(owner, 1)
    async with board() as b:
        await b.press("L")
        assert owner.views.todo(1).holder == "owner"
        await b.press("H")
        assert stage(owner, todo) == "ready"
        await b.press("L", "L")
        assert owner.views.todo(1).status == "done"
        await b.press("H")
        assert stage(owner, todo) == "ready"
        assert b.selected == 1


async def test_moving_left_blocks_and_right_unblocks(board, owner):
    add(owner, 1)
    async with board() as b:
        await b.press("H")
        assert owner.views.todo(1).status == "blocked"
        await b.press("L")
        assert owner.views.todo(1).stage == "ready"


async def test_a_gated_card_stays_put_by_every_route_and_the_board_says_why(board, owner, project):
    """Failure case: A side door round the gate."""
    (todo,) = add(owner, 1)
    gate = owner.gates.ask("May it ship?", todos=[todo.number])
    before = dump(project)
    async with board() as b:
        await b.go_to(todo)
        await b.press("L")
        assert "May it ship?" in b.toasts[-1]
        await drag(b, "waiting", "done")
        assert len(b.toasts) == 2
        await b.press("c", "enter")
        assert "May it ship?" in b.text
        await b.press("escape")
        await b.go_to(gate)
        await b.press("x", "L")
        await drag(b, "needs_you", "done")
        assert ["is a gate" in toast for toast in b.toasts[2:]] == [True] * 3, b.toasts
    assert dump(project) == before


async def test_a_card_that_waits_for_another_names_it_when_moved(board, owner):
    first = owner.todos.add("First")
    second = owner.todos.add("Second", after=[first.number])
    async with board() as b:
        await b.go_to(second)
        assert "↳ after #1" in b.text
        await b.press("L")
        assert "#2 has to wait for #1 to be finished." in b.toasts[-1]
        await b.press("H")
        assert "add a gate on it" in b.toasts[-1]
        assert stage(owner, second) == "waiting"


async def test_reordering_changes_what_an_agent_gets_next(board, owner, alice):
    add(owner, 3)
    async with board() as b:
        await b.press("J", "J")
        assert (b.column("ready"), b.selected) == ([2, 3, 1], 1)
        await b.press("K")
        assert b.column("ready") == [2, 1, 3]
    assert alice.leases.claim().todo.number == 2


async def test_selected_cards_move_together_and_come_back_together(board, owner):
    todos = add(owner, 4)
    async with board() as b:
        await b.press("space", "space")
        assert "unselect 2 cards" in b.text
        await b.press("J")
        assert b.column("ready") == [3, 1, 2, 4]
        await b.press("H")
        assert [stage(owner, todo) for todo in todos] == ["waiting"] * 2 + ["ready"] * 2
        assert "unselect" not in b.text
        await b.press("u")
        assert b.column("ready") == [3, 1, 2, 4]
        await b.press("ctrl+a", "+")
        assert {owner.views.todo(todo.number).priority for todo in todos} == {1}
        await b.press("escape", "-")
        assert sorted(owner.views.todo(todo.number).priority for todo in todos) == [1, 1, 1, 2]


async def test_one_refusal_leaves_every_selected_card_as_it_was(board, owner, alice, project):
    add(owner, 2)
    async with board() as b:
        await b.press("ctrl+a")
        alice.leases.claim(2)
        before = dump(project)
        await drag(b, "ready", "waiting", button=3)
        await b.press("t")
        assert "Nobody has claimed #1" in b.toasts[-1]
    assert dump(project) == before


async def test_a_column_past_the_limit_is_not_selected(board, owner):
    add(owner, 1_001)
    async with board() as b:
        await b.press("ctrl+a")
        assert "at most 1,000" in b.toasts[-1]
        assert "unselect" not in b.text


async def test_a_lease_shows_its_age_then_its_end_and_lapses_with_no_write(
    board, owner, alice, bob, clock
):
    """Failure case: Stuck in progress."""
    add(owner, 1)
    alice.leases.claim()
    async with board() as b:
        assert "● <1m" in b.text
        clock.advance(10 * MINUTE)
        alice.evidence.report(observation="Begun")
        clock.advance(6 * MINUTE)
        await b.until("● 16m quiet 6m")
        assert " left" not in b.text
        clock.advance(38.5 * MINUTE)
        await b.until("30s left")
        clock.advance(3 * MINUTE)
        await b.until("! lapsed 2m ago")
        bob.leases.claim()
        await b.until(lambda: "bob" in b.text and "! lapsed" not in b.text)


def point(b, stage, line=3):
    region = b.app.board.kanban.columns[stage].region
    return (region.x + 4, region.y + line)


async def mouse(b, kind, place, button=1):
    x, y = place
    b.app.post_message(kind(None, x, y, 0, 0, button, False, False, False, x, y))
    await b.settle()


async def drag(b, source, target, button=1):
    await mouse(b, events.MouseDown, point(b, source), button)
    await mouse(b, events.MouseMove, point(b, target), button)
    assert ("▼ drop" in b.text) == (button == 1)
    await mouse(b, events.MouseUp, point(b, target), button)


async def test_a_dragged_card_goes_through_the_same_operators(board, owner):
    (todo,) = add(owner, 1)
    async with board() as b:
        for source, target in (("ready", "waiting"), ("waiting", "running"), ("running", "done")):
            await drag(b, source, target)
            assert stage(owner, todo) == target
    kinds = [event.kind for event in owner.views.history(1)]
    assert kinds[1:] == ["todo_blocked", "todo_unblocked", "lease_claimed", "todo_completed"]


async def test_a_click_selects_a_double_click_opens_and_the_wheel_scrolls(board, owner):
    add(owner, 30)
    async with board() as b:
        await b.pilot.click(offset=point(b, "ready", 6))
        await b.settle()
        assert b.selected == 2
        for _ in range(4):
            await mouse(b, events.MouseScrollDown, point(b, "ready"), 0)
        assert "↑ 4" in b.text
        await b.pilot.double_click(offset=point(b, "ready"))
        await b.settle()
        assert "╭─ #5 ─" in b.text


async def test_tabs_and_hints_can_be_clicked(board, owner):
    async with board() as b:
        for word, shown in (("Workers", "Nobody has worked"), ("p pause", "PAUSED")):
            y, line = next((y, row) for y, row in enumerate(b.text.split("\n")) if word in row)
            await b.pilot.click(offset=(line.index(word) + 1, y))
            await b.settle()
            assert shown in b.text


async def test_a_narrow_split_shows_the_columns_round_the_cursor(board, owner):
    owner.todos.add("Mine to do", kind="owner")
    add(owner, 2)
    async with board(size=(43, 20)) as b:
        assert "You 1 · Wait 0 · Ready 2 · Run 0 · Done 0" in b.text
        assert "Mine to do" not in b.text
        await b.press("h", "h")
        assert "Mine to do" in b.text


async def test_q_quits_and_escape_never_does(board, owner):
    async with board() as b:
        await b.press("escape", "escape", "?", "q")
        assert b.app.is_running
        assert not b.has_dialog
        b.send("q")
        await b.until(lambda: b.app.return_code == 0)


async def test_the_cursor_never_rests_in_an_empty_column(board, owner, alice):
    first, _ = owner.todos.add("First"), owner.lifecycle.block(owner.todos.add("Blocked").number)
    async with board() as b:
        alice.leases.claim(first.number)
        await b.sync()
        assert b.selected == 1
        for key, reached in (("l", 1), ("h", 2), ("h", 2), ("l", 1)):
            await b.press(key)
            assert b.selected == reached
        await mouse(b, events.MouseDown, point(b, "ready"))
        await b.press("enter")
        assert "╭─ #1 ─" in b.text
