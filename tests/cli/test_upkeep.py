"""The reports and the doctor, from the command line."""

from pathlib import Path

from tests.support.state import dump


def test_the_packet_and_the_score_carry_loopxs_keys(owner, loopx):
    owner.gates.ask("May I migrate?")
    packet = loopx.json("review-packet", "--goal-id", "ledger", "--since", "1d")
    assert (packet["kind"], packet["question"]) == ("user_gate", "May I migrate?")
    assert "- May I migrate?" in loopx("review-packet").stdout
    assert loopx.json("review-packet", "--since", "soon", code=1)["error_code"] == "invalid_time"
    ready = loopx.json("ready-score", "--goal-id", "ledger", "--agent-id", "alice")
    assert (ready["score"], ready["grade"], len(ready["recommendations"])) == (0, "not_ready", 6)


def test_the_packet_suggests_the_owners_next_step_and_never_an_answer(owner, loopx):
    def suggested():
        return loopx.json("review-packet")["suggested_decision"]

    assert "loopx todo add" in suggested()
    owner.todos.add("Work")
    assert suggested() == "Nothing: work can go on."
    owner.gates.ask("May I migrate?")
    assert suggested() == "Answer it with `loopx gate answer todo_002`."


def test_the_handoff_is_the_next_turns_brief_and_opens_no_turn(project, owner, loopx):
    owner.todos.add("Write the encoder")
    before = dump(project)
    handoff = loopx.json("review-packet", "--handoff-only")["handoff_text"]
    assert "Write the encoder" in handoff and "### What changed" not in handoff
    assert loopx("review-packet", "--handoff-only").stdout == f"{handoff}\n"
    assert dump(project) == before
    loopx("review-packet", "--handoff-only", "--since", "1d", code=2)


def test_the_doctor_passes_with_no_project_and_creates_none(loopx, folder):
    report = loopx.json("doctor", "--agent-type", "codex-cli")
    assert (report["ok"], "start-goal" in report["fix"]) == (True, True)
    assert not (folder / ".loopx").exists()


def test_the_doctor_fails_on_a_damaged_store_and_its_remedy_works(project, loopx):
    loopx("backup")
    Path(project.db.path).write_bytes(b"")
    assert "loopx restore" in loopx("doctor", code=1).stdout
    loopx("restore")
    assert loopx.json("doctor")["ok"] is True
