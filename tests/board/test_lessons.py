"""Lessons, and a proposed check, on the board."""


async def test_the_owner_edits_drops_and_adds_lessons(board, owner, alice):
    for text in ("Use tabs", "Skip [bold]slow[/] tests"):
        alice.lessons.add(text)
    async with board(size=(80, 24)) as b:
        await b.press("W")
        assert "▌ Skip [bold]slow[/] tests" in b.text
        assert "from alice" in b.text
        await b.press("x", "y")
        await b.until("▌ Use tabs")
        await b.press("e")
        await b.fill(text="Use commas")
        await b.until("edited by you")
        await b.press("i")
        await b.fill(text="Write UTF-8")
        await b.until("Write UTF-8")
    assert [lesson.text for lesson in owner.lessons.kept()] == ["Write UTF-8", "Use commas"]


async def test_the_chosen_lesson_stays_in_sight(board, alice):
    for number in range(20):
        alice.lessons.add(f"Fact {number}.")
    async with board(size=(80, 24)) as b:
        await b.press("W", *"j" * 19)
        assert "▌ Fact 0." in b.text


async def test_one_key_approves_a_proposed_check(board, owner, alice):
    alice.goals.propose_check("python -m pytest -q")
    async with board(size=(80, 24)) as b:
        await b.press("a")
        assert "Make this the goal's check? python -m pytest -q" in b.text
        await b.press("y")
    assert owner.views.goal().check_command == "python -m pytest -q"
