"""The installed command on a real pseudo-terminal."""

import pytest

from tests.support.terminal import Terminal


@pytest.fixture
def terminal(loopx, folder):
    def start(*arguments, size=(120, 35), **variables):
        environment = loopx.environment | variables
        return Terminal(loopx.argv(*arguments), size=size, cwd=folder, env=environment)

    return start


def test_the_board_follows_another_process_through_a_tick_and_answers_it(terminal, loopx, owner):
    owner.todos.add("Write the encoder")

    def agent(*words):
        return loopx.json("--agent-id", "codex", *words)

    with terminal() as screen:
        screen.wait_for("READY 1")
        assert agent("quota", "should-run")["should_run"]
        agent("todo", "claim")
        screen.wait_for(r"(?s)RUNNING 1.*codex.*● <1m")
        agent("todo", "update", "--evidence", "41 tests pass")
        screen.wait_for("41 tests pass")
        agent("gate", "ask", "--text", "May I \x1b[2Jship?", "--option", "now", "--option", "later")
        agent("refresh-state")
        agent("quota", "spend-slot")
        screen.wait_for("1 needs you")
        screen.wait_until(lambda: "\x1b]9;LoopX: ledger: May I" in screen.output)
        assert "\x07" in screen.output
        assert "\x1b]2;(1) ledger" in screen.output
        assert not agent("quota", "should-run")["should_run"]

        screen.send("a")
        screen.wait_for("HOLDS BACK")
        screen.send("2")
        screen.wait_for("READY 1")
        assert "later" in agent("turn", "start")["brief"]
        agent("turn", "finish", "--evidence", "Shipped", "--done")
        screen.wait_for(r"(?s)DONE 1.*and 1 other closed")

        screen.resize(50, 20)
        screen.wait_for("Run 0 · Done 1")
        screen.send("q")
        assert screen.exit_code() == 0
    assert "\x1b[2Jship" not in screen.output
    assert "Traceback" not in screen.output


def test_with_no_color_no_colour_is_sent_and_states_still_read(terminal, owner):
    owner.gates.ask("May I?", todos=[owner.todos.add("Work", priority=0).number])
    with terminal(NO_COLOR="1") as screen:
        screen.wait_for("◆ gate #2")
        screen.send("n")
        screen.wait_for("Priority")
        cells = [cell for row in screen.cells() for cell in row.values()]
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}


def test_the_editor_gets_the_terminal_and_gives_it_back(terminal, owner, tmp_path):
    owner.todos.add("Write the encoder")
    (tmp_path / "editor").write_text('echo "Type here:"; read line; echo "$line" > "$1"')
    with terminal(EDITOR=f"sh {tmp_path / 'editor'}") as screen:
        screen.wait_for("READY 1")
        screen.send("E")
        screen.wait_for("Type here:")
        screen.send("From the editor", "enter")
        screen.wait_for("Edited #1")
        screen.send("q")
        assert screen.exit_code() == 0
    assert owner.views.todo(1).description == "From the editor"


def test_quitting_does_not_wait_for_a_check(terminal, owner):
    owner.todos.add("Slow", check_command="echo started$((1 + 1)); sleep 600")
    with terminal() as screen:
        screen.wait_for("READY 1")
        screen.send("c")
        screen.wait_for("Successor")
        screen.send("enter")
        screen.wait_for("started2")
        screen.send("q", "q")
        assert screen.exit_code() == 0
    assert owner.views.todo(1).status == "open"


@pytest.mark.parametrize(
    ("arguments", "damaged", "message"),
    [(("--goal-id", "nope"), False, "There is no goal 'nope'"), ((), True, "is damaged")],
)
def test_what_cannot_be_opened_gets_one_line(terminal, project, arguments, damaged, message):
    if damaged:
        with open(project.db.path, "w") as store:
            store.write("not a database")
    with terminal(*arguments, size=(300, 10)) as screen:
        assert screen.exit_code() == 1
    assert message in screen.output
    assert "\x1b[?1049h" not in screen.output


def test_the_first_frame_is_in_its_final_place_and_keys_typed_ahead_count(terminal, owner):
    owner.todos.add("Write the encoder")
    with terminal() as screen:
        screen.wait_for("READY 1")
        assert "NEEDS YOU" in screen.text.splitlines()[6]
    with terminal() as screen:
        screen.send("p")
        screen.wait_for("PAUSED")
