"""What the page shows and does, through its forms alone."""

import json
import re
import shutil

from loopx_kernel import Project
from loopx_kernel.capabilities.notices import links
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui import projects
from tests.runner.agents import DONE, Agents
from tests.support.edits import committed, numbered, work
from tests.support.page import Visitor, served


def test_the_inbox_has_every_project_and_is_marked_as_seen_only_when_asked(
    phone, owner, alice, clock, tmp_path
):
    alice.completion.complete(alice.leases.claim(owner.todos.add("Quote").number).todo, "Done")
    (tmp_path / "site").mkdir()
    with Project.connect(tmp_path / "site", clock=clock) as other:
        other.as_owner().goals.start("Launch")
        other.as_agent("bob").gates.ask("Which domain?")
        projects.remember(other.root)
    phone.get("/")
    page = phone.get("/")
    assert "Which domain?" in page.text and "#1 Quote" in page.text
    assert "#1 Quote" not in phone.submit(page, "seen").text


def test_a_choice_and_a_note_answer_a_gate_and_a_second_answer_is_told(phone, owner, alice, card):
    gate = alice.gates.ask("When?", options=["now", "tonight"])
    page = phone.get(card(gate))
    assert "Answered #1: tonight" in phone.submit(page, "answer", answer=2, note="Snap first").text
    for again in ({"answer": 2, "note": "Snap first"}, {"answer": "reject", "note": "No, wait"}):
        told = phone.submit(page, "answer", **again)
        assert told.status == 409 and "(tonight: Snap first)" in told.text
        assert f">{again['note']}</textarea>" in told.text
    assert owner.views.gate(gate).answer == "tonight: Snap first"


def test_a_gate_whose_answer_was_undone_takes_a_new_one(phone, project, owner, alice, card):
    gate = alice.gates.ask("May I?")
    page, before = phone.get(card(gate)), project.last_event_id()
    owner.gates.approve(gate)
    owner.undo.undo(owner.undo.move_since(before), "the approval")
    phone.submit(page, "answer", answer="reject", note="No")
    assert owner.views.gate(gate).answer == "rejected: No"


def test_an_answer_meant_for_another_gate_of_that_number_is_refused(phone, owner, alice, card):
    gate = alice.gates.ask("May I?")
    assert phone.submit(phone.get(card(gate)), "answer", answer="approve", asked=1).status == 409
    assert owner.views.gate(gate).decision is None


def test_a_change_goes_back_with_line_comments_and_only_its_new_form_is_accepted(
    phone, owner, alice, folder, card, reviewed
):
    old = phone.get(card(reviewed, "/diff?at=f0n5"))
    assert "Use Decimal" in phone.submit(old, "comment", note="Use Decimal", first=4).text
    phone.submit(old, "send", note="Nearly there.")
    change = owner.changes.of(reviewed)
    assert change.state == "sent_back" and "Nearly there." in change.reason
    assert "export.py:4-5\n>  line 4\n> -line 5\n> +line 5 changed\nUse Decimal" in change.reason
    assert "is now sent back" in phone.submit(old, "send", note="Nearly there.").text

    work(alice, reviewed, folder, {"export.py": numbered(9, [5], "mended")})
    assert "is now waiting for your review" in phone.submit(old, "answer", answer="approve").text
    assert phone.submit(old, "comment", note="On the old form").status == 409
    new = phone.get(card(reviewed, "/diff"))
    assert "Only what is new" in new.text
    for shown in (change.tree, ""):
        assert phone.submit(new, "answer", answer="approve", shown=shown).status == 409
    assert owner.views.todo(reviewed).status == "open"
    phone.submit(new, "answer", answer="approve")
    assert owner.views.todo(reviewed).status == "done"


def test_sending_back_needs_a_reason_and_a_comment_can_be_deleted(phone, owner, card, reviewed):
    page = phone.submit(phone.get(card(reviewed, "/diff?at=f0o5")), "comment", note="Keep it")
    [comment] = owner.looks.notes(reviewed).comments
    assert (comment.spot.side, comment.spot.last) == ("old", 5)
    page = phone.submit(page, "comment", comment=comment.id)
    assert phone.submit(page, "send").status == 422
    assert owner.changes.of(reviewed).state == "review"


def test_a_long_change_comes_in_pages_that_leave_out_no_line(
    phone, owner, alice, folder, card, reviewed
):
    work(
        alice,
        todo := owner.todos.add("Long"),
        folder,
        {"a.txt": numbered(900), "b.txt": numbered(30)},
    )
    path, seen = card(todo, "/diff"), []
    while path:
        text = phone.get(path).text
        seen.append(re.findall(r"<code>(line \d+)<", text))
        path = (re.findall(r'id="following"[^>]* href="([^"]+)"', text) or [None])[0]
    assert len(seen) > 1
    assert [line for page in seen for line in page] == (numbered(900) + numbered(30)).splitlines()


def test_without_git_a_review_is_an_ordinary_gate(phone, owner, alice, folder, card):
    shutil.rmtree(folder / ".git")
    owner.goals.configure(review=True)
    work(alice, todo := owner.todos.add("Write"), folder, {"a.txt": "a\n"})
    phone.submit(phone.get(card(*owner.views.open_gates())), "answer", answer="approve")
    assert owner.views.todo(todo).status == "done"


def test_a_review_whose_diff_can_no_longer_be_read_can_still_be_approved(
    phone, owner, folder, card, reviewed
):
    shutil.rmtree(folder / ".git")
    page = phone.get(card(*owner.views.open_gates()))
    assert "Accepted #1" in phone.submit(page, "answer", answer="approve").text
    assert owner.views.todo(reviewed).status == "done"


def test_a_trespass_shows_its_diff_and_is_not_kept_if_the_setup_reads_it(
    phone, loopx, owner, folder, card, tmp_path
):
    committed(folder, {"setup.py": "version = 1\n"})
    owner.goals.configure(write_scope=["src/**"])
    owner.todos.add("Write the encoder")
    (tmp_path / "agents").mkdir()
    (agents := Agents(tmp_path / "agents")).worker(f"echo 'version = 2' > setup.py; {DONE}")
    loopx("run", *agents.flags, code=None)
    [gate] = owner.views.open_gates()
    page = phone.get(card(gate))
    assert gate.question in page.text and 'class="line added"' in page.html
    owner.goals.configure(setup_command="pip install .")
    assert phone.submit(page, "answer", answer="approve").status == 403
    phone.submit(page, "send", note="No")
    assert owner.views.gate(gate).answer == "rejected: No"


def test_adding_prioritising_steering_and_unblocking(phone, owner, alice, board, card):
    for _ in range(2):
        phone.submit(phone.get(board()), "add", title="Añadir", description="a\r\nb", priority=1)
    [todo] = owner.views.todos()
    assert (todo.title, todo.description, todo.priority) == ("Añadir", "a\nb", 1)
    owner.lifecycle.block(todo)
    page = phone.submit(phone.submit(phone.get(card(todo)), "unblock"), "priority", priority=0)
    assert alice.leases.claim(todo.number).todo.priority == 0
    phone.submit(page, "steer", note="Do not memoize")
    assert [note.text for note in alice.receive_notes()] == ["Do not memoize"]


def test_pausing_resuming_and_cancelling(phone, owner, board):
    owner.goals.start("Another", "other")
    ledger, page = owner.in_goal("ledger"), phone.get(board())
    for _ in range(2):
        phone.submit(page, "loop", verb="pause")
        assert {g.id: g.status for g in owner.views.goals()} == {
            "ledger": "paused",
            "other": "active",
        }
    phone.submit(page, "loop", verb="resume")
    assert ledger.views.goal().status == "active"
    run = ledger.runs.queue(Work("Ship it"), RunSettings("claude", "codex"))
    phone.submit(phone.get(board("workers")), "cancel")
    assert ledger.run_views.run(run.id).state == "cancelled"


def test_a_page_stays_small_however_many_cards_there_are(phone, project, owner, alice, board):
    with project.writing():
        for n in range(60):
            todo = owner.todos.add(f"Card {n} " + "long " * 30)
            alice.gates.ask(f"Question {n} " + "long " * 300, todos=[todo]) if n % 2 else None
    inbox = phone.get("/loopx/").html
    assets = sum(len(phone.get(path).html) for path in set(re.findall(r"/loopx/\w+-[\w.]+", inbox)))
    assert max(len(inbox), len(phone.get(board()).html)) + assets < 50_000
    assert "Card 58" in phone.get(board() + "&stage=ready").text


def test_a_notice_links_to_its_gate_while_the_page_is_up(project, owner, alice, folder, clock):
    projects.remember(project.root)
    owner.goals.configure(notify_command='printf %s "$LOOPX_NOTIFY_URL" > link; cat > text')
    with served(clock, ["box.example.test"]) as port:
        alice.gates.ask("May I migrate?")
        link = (folder / "link").read_text()
        assert (folder / "text").read_text().endswith(f"--approve --project {folder}\n{link}\n")
        path = link.removeprefix("https://box.example.test")
        assert Visitor(port).get(path).status == 401
        assert "May I migrate?" in Visitor(port).pair().get(path).text
    alice.gates.ask("And now?")
    assert (folder / "link").read_text() == ""


def test_a_mistyped_topic_is_refused_when_it_is_set(loopx, project):
    reply = loopx.json("configure-goal", "--notify", "ntfy:my topic", "--execute", code=None)
    assert reply["error_code"] == "invalid_topic"


def test_the_daemons_installer_keeps_the_page_up_too(loopx):
    reply = loopx.json("daemon", "install", "--serve", "--allow-host", "box.test", "--execute")
    with open(reply["page"]["path"]) as file:
        unit = file.read()
    assert reply["page"]["path"] != reply["path"]
    assert all(word in unit for word in ("serve", "--no-pair", "--allow-host=box.test"))


def test_the_demo_serves_its_own_project_and_no_other(loopx, project, alice, tmp_path):
    projects.remember(project.root)
    (scratch := tmp_path / "tmp").mkdir()
    with loopx.start("--json", "demo", "--serve", env={"TMPDIR": str(scratch)}) as process:
        try:
            link = json.loads(process.stdout.readline())["pair_url"]
            port, code = re.search(r":(\d+)/.*=(.*)", link).groups()
            visitor = Visitor(int(port))
            cookie = visitor.post("/loopx/pair", code=code).headers["Set-Cookie"]
            goals = visitor.get("/loopx/goals", {"Cookie": cookie.partition(";")[0]}).text
            assert goals.count("/board?goal=") == 1
            assert links.project_path(project.root) not in goals
        finally:
            process.terminate()
    assert list(scratch.iterdir()) == []


def test_the_board_shows_the_nearest_limit_and_what_holds_the_ready_cards(phone, board, owner):
    owner.goals.configure(max_turns=30)
    owner.todos.add("Parse")
    gate = owner.gates.ask("May anything go on?", whole_goal=True)
    page = phone.get(board()).text
    assert "0/30 turns" in page and f"held by {gate.name}" in page
