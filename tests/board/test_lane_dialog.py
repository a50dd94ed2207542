from tests.support.lanes import start, write
from tests.support.state import dump

CHECKED = 'title = "[/ours]"\n[steps.lint]\ntodo = "Lint [b]"\ncheck = "make lint"'


async def test_a_lane_is_picked_filled_in_previewed_and_started(board, project, owner):
    async with board() as b:
        await b.press("I", "j")
        assert "tied to the" in b.text
        await b.press("enter", "enter")
        assert "topic is required" in b.text
        before = dump(project)
        await b.type("CSV export")
        await b.press("enter")
        assert "Draft the piece on CSV export" in b.text
        assert dump(project) == before

        await b.press("y")

        assert not b.has_dialog and "Started content-ops: 5 cards" in b.text
        assert (b.column("ready"), b.column("waiting")) == ([1], [2, 3, 4, 5])
    assert owner.lanes.progress("content-ops").inputs["topic"] == "CSV export"


async def test_a_bad_value_keeps_the_form_and_going_back_keeps_what_was_typed(board, owner):
    async with board(size=(80, 24)) as b:
        await b.press("I", "enter")
        await b.fill(change="the cache", threshold="lots")
        assert "'lots' is not a number" in b.text
        await b.fill(threshold="9")
        await b.press("n")
        assert "the cache" in b.text and "Threshold" in b.text
        await b.press("escape")
        assert not b.has_dialog
    assert owner.lanes.latest() == []


async def test_typing_replaces_a_default_and_an_empty_field_takes_it(board, owner):
    async with board() as b:
        await b.press("I", "enter")
        await b.type("the parser")
        await b.press("enter")
        await b.press("y")
    titles = " ".join(todo.title for todo in owner.views.todos())
    assert "the parser" in titles and "the change" not in titles


async def test_a_projects_commands_are_shown_and_what_starts_is_what_was_shown(
    board, owner, folder
):
    write(folder, ".loopx-lanes/ours.toml", CHECKED)
    write(folder, ".loopx-lanes/broken.toml", "title = 1\nsteps = 2")
    async with board() as b:
        await b.press("I", *"jjjjjj")
        assert "Left out: " in b.text and "[/ours]" in b.text
        await b.press("enter")
        assert "$ make lint" in b.text and "An agent could have written" in b.text
        write(folder, ".loopx-lanes/ours.toml", CHECKED.replace("make lint", "make deploy"))
        await b.press("y")
    assert owner.views.todo(1).check_command == "make lint"


async def test_a_read_that_fails_is_said_in_the_form(board, owner):
    async with board() as b:
        await b.press("I", *"jjjjjj", "enter", "enter")
        assert "changelog-draft cannot read changelog" in b.text
    assert owner.lanes.latest() == []


async def test_the_board_refuses_a_step_until_its_evidence_has_the_right_shape(board, owner):
    steps = start(owner, "content-ops", topic="CSV export")
    async with board() as b:
        await b.press("c")
        await b.fill(evidence="I looked around")
        assert "gives no sources" in b.text + "".join(b.toasts)
        assert steps.sources.status == "open"
        await b.fill(evidence="sources: https://example.com/rfc4180")
    assert steps.sources.status == "done"
