def test_the_only_open_gate_needs_no_id_whichever_goal_has_it(loopx, project, owner):
    assert "No gate is open." in loopx("gate", "answer", "--approve", code=1).stderr
    other = project.as_owner("docs")
    other.goals.start("Write the manual", "docs")
    other.gates.ask("Which format?", options=["html", "pdf"])
    assert loopx("gate", "answer", "--choose", "2").stdout == "Answered #1 (Which format?): pdf.\n"
    assert other.views.open_gates() == []


def test_with_several_open_it_names_them_and_answers_none(loopx, project, owner):
    other = project.as_owner("docs")
    owner.gates.ask("May I migrate?")
    other.goals.start("Write the manual", "docs")
    other.gates.ask("May I publish?")
    refused = loopx("gate", "answer", "--approve", code=1).stderr
    assert "#1 May I migrate?" in refused and "#2 May I publish?" in refused
    loopx("gate", "answer", "--approve", "--goal-id", "docs")
    assert (len(owner.in_goal("ledger").views.open_gates()), other.views.open_gates()) == (1, [])


def test_an_agent_cannot_answer_without_an_id_either(loopx, owner):
    owner.gates.ask("May I migrate?")
    loopx("gate", "answer", "--approve", "--agent-id", "alice", code=1)
    assert len(owner.views.open_gates()) == 1


def test_status_names_todos_by_number_and_gives_the_failing_line(loopx, owner, alice):
    check = "echo '..F [100%]'; echo 'FAILED test_a.py::test_crlf - 2 rows'; echo 1 failed; exit 1"
    alice.turns.start(owner.todos.add("Write the encoder", check_command=check).number)
    alice.completion.check()
    said = loopx("status").stdout
    assert "test_crlf - 2 rows" in said and "1/100 turns" in said and "#1 " in said
    assert not any(word in said for word in ("todo_0", "slot", "settled", "[100%]"))


def test_rejecting_a_review_says_that_the_change_goes_back(loopx, owner, alice):
    owner.goals.configure(review=True)
    alice.turns.start(todo := owner.todos.add("Write the encoder"))
    alice.turns.finish("Wrote it", done=True)
    said = loopx("gate", "answer", "--reject", "--text", "Use tabs").stdout
    assert "sent back" in said and "blocked" not in said
    assert owner.views.todo(todo).stage == "ready"


def test_a_gate_of_loopx_reads_plainly_and_only_agents_are_told_to_ask_again(loopx, owner, alice):
    owner.goals.configure(stuck_limit=1)
    owner.todos.add("Encode")
    alice.turns.start()
    owner.leases.release(1)
    status = loopx("status").stdout
    assert "#2 Todo #1 is stuck after 1 turn" in status
    assert "1/100 turns per 24h\n" in status
    assert loopx("gate", "list").stdout.startswith("#2 LoopX asked ")

    owner.gates.approve(2)
    alice.turns.start()
    assert "Ask again" not in loopx("status").stdout
    assert "Ask again in" in loopx("quota", "should-run", "--agent-id", "bob", code=None).stdout


def test_leaving_a_shared_budget_is_said_in_words(loopx, alice):
    alice.goals.start("Write the manual", "docs")
    said = loopx("configure-goal", "--goal-id", "docs", "--max-turns", 40, "--execute").stdout
    assert "shared with other goals → this goal's own" in said and "budget_id" not in said
