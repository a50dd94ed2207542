import pytest

from loopx_kernel import Refusal
from loopx_kernel.capabilities.notices import operators as notices
from loopx_kernel.capabilities.notices.store import latest_failure
from tests.support.state import HOUR, MINUTE, dump

RECORD = 'printf "%s\\0" "$LOOPX_NOTIFY_TEXT" >> told'
FLAKY = f"test -e online || {{ echo no route; exit 7; }}; {RECORD}"


@pytest.fixture
def told(owner, folder):
    """What the notify command has been given so far."""
    owner.goals.configure(notify_command=RECORD)
    (folder / "told").touch()
    return lambda: (folder / "told").read_text().split("\0")[:-1]


def test_a_gate_is_told_once_however_often_it_is_asked_or_ticked(owner, alice, told, folder):
    for _ in range(3):
        alice.gates.ask("May I migrate?", options=["staging", "later"])
        alice.turns.should_run()
        owner.notices.send()
    command = f"loopx gate answer 1 --choose N --project {folder}"
    assert told() == [f"ledger needs you (#1): May I migrate?\n1 staging\n2 later\n{command}"]


def test_work_that_waits_for_a_review_is_not_told_as_a_stop(owner, alice, told):
    owner.goals.configure(review=True)
    for title in ("One", "Two"):
        alice.turns.start(owner.todos.add(title))
        alice.turns.finish(f"Did {title}", done=True)
    for gate in owner.views.open_gates():
        owner.gates.approve(gate.number)
    assert [text.splitlines()[0] for text in told()] == [
        "ledger needs you (#2): Accept #1 One?",
        "ledger needs you (#4): Accept #3 Two?",
        "ledger has stopped: No todo is left to do.",
    ]


def test_the_kernels_own_gates_and_each_kind_of_stop_are_told(owner, alice, told):
    owner.goals.configure(slots=1)
    owner.todos.add("Work")
    alice.turns.start()
    alice.turns.finish("Did it", done=True)
    owner.todos.add("Deploy", risk="production")
    alice.goals.pause("Something is off")
    owner.goals.finish()
    assert [text.partition(":")[0] for text in told()] == [
        "ledger has stopped",
        "ledger has stopped",
        "ledger needs you (#3)",
        "ledger is paused",
        "ledger is finished",
    ]


def test_the_text_is_data_on_stdin_and_in_a_variable(owner, alice, folder):
    owner.goals.configure(notify_command='cat > input; printf %s "$LOOPX_NOTIFY_TEXT" > variable')
    alice.gates.ask("$(touch ran) `touch ran`; touch ran '\" \x1b[2J")
    text = "ledger needs you (#1): $(touch ran) `touch ran`; touch ran '\" ␛[2J"
    text += f"\nloopx gate answer 1 --approve --project {folder}"
    assert ((folder / "input").read_text(), (folder / "variable").read_text()) == (
        text + "\n",
        text,
    )
    assert not (folder / "ran").exists()


def test_a_preview_or_a_refused_batch_tells_nobody(project, owner, told):
    with project.writing(preview=True):
        owner.gates.ask("Only a preview?")
    with pytest.raises(Refusal), project.writing():
        owner.gates.ask("Never committed?")
        owner.todos.add("")
    assert (owner.notices.send(), told()) == (0, [])


def test_a_failure_loses_neither_the_gate_nor_the_notice(owner, alice, folder, clock, told):
    owner.goals.configure(notify_command=FLAKY)
    gate = alice.gates.ask("May I migrate?")
    assert owner.views.open_gates() == [gate]
    assert owner.views.history()[-1][6:8] == ("notice_failed", "exit 7")
    assert latest_failure(owner.project.db) == "exit 7 no route"
    waits = []
    for _ in range(8):
        waits.append((owner.notices.next_send_at() - clock.now) / MINUTE)
        clock.now = owner.notices.next_send_at()
        owner.notices.send()
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    (folder / "online").touch()
    clock.advance(HOUR)
    assert (owner.notices.send(), len(told()), owner.notices.next_send_at()) == (1, 1, None)


def test_a_command_that_hangs_is_ended_and_tried_again(owner, monkeypatch):
    monkeypatch.setattr(notices, "TIMEOUT_SECONDS", 0.5)
    owner.goals.configure(notify_command="sleep 600")
    owner.gates.ask("May I migrate?")
    assert owner.views.history()[-1].text == "timed out after 0.5 s"
    assert owner.notices.next_send_at() is not None


@pytest.mark.parametrize("news", ["gate", "pause"])
def test_what_the_owner_has_dealt_with_is_not_told_late(owner, folder, clock, told, news):
    owner.goals.configure(notify_command=FLAKY)
    if news == "gate":
        owner.gates.approve(owner.gates.ask("May I migrate?").id)
    else:
        owner.goals.pause()
        owner.goals.resume()
    (folder / "online").touch()
    clock.advance(HOUR)
    assert (owner.notices.send(), told(), owner.notices.next_send_at()) == (0, [], None)


def test_racing_processes_tell_each_event_once(owner, loopx, told):
    askers = [
        loopx.start("gate", "ask", "--text", f"Question {n}?", "--agent-id", f"agent-{n}")
        for n in range(6)
    ]
    assert [(asker.communicate() and asker.returncode) for asker in askers] == [0] * 6
    owner.notices.send()
    assert sorted(text.split("\n")[0][-11:] for text in told()) == [
        f"Question {n}?" for n in range(6)
    ]


def test_with_nothing_to_send_nothing_is_written_or_even_imported(project, owner, loopx, told):
    owner.todos.add("Work")
    before = dump(project)
    assert (owner.notices.send(), dump(project)) == (0, before)
    for tick in (["turn", "start"], ["turn", "finish", "--evidence", "A slice"]):
        imports = loopx(*tick, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "capabilities.joins" in imports
        assert "notices" not in imports and "subprocess" not in imports
