"""The page in real Chromium, at a phone's size and a desktop's."""

import re

import pytest

from loopx_kernel.capabilities.notices import links
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_tui import projects
from loopx_tui.runner.transcripts import Transcript, transcript_path
from loopx_tui.web import devices
from tests.support.edits import numbered, work
from tests.support.page import DESKTOP, PHONE, chromium, served

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("browser")))
        with chromium() as browser:
            yield browser


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def size(request):
    return request.param


@pytest.fixture
def open_paired(browser, size):
    """Pairs as a person does. Afterwards, no script has failed and nothing came from outside."""
    contexts, faults = [], []

    def open_paired(port, **settings):
        site = f"http://127.0.0.1:{port}"
        contexts.append(browser.new_context(base_url=site, **size, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(site) or faults.append(asked.url))
        page.goto(f"/loopx/pair?code={devices.new_code()}")
        press(page, "Pair")
        sees(page, "This device is paired.")
        return page

    yield open_paired
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(port, open_paired):
    return open_paired(port)


def press(page, name):
    page.get_by_role("button", name=name).click()


def sees(page, text):
    """Sooner than the stream's own beat, so that only the news of a write can pass."""
    page.get_by_text(text).first.wait_for(timeout=12_000)


def fits(page):
    width = page.viewport_size["width"]
    return page.evaluate("() => document.documentElement.scrollWidth") <= width


def test_one_tap_answers_the_gate_that_a_notice_opens(page, owner, alice, card):
    gate = alice.gates.ask("When? " + "x" * 200, options=["now", "tonight"])
    page.goto(card(gate))
    assert fits(page)
    press(page, "tonight")
    sees(page, "Answered #1: tonight")
    assert owner.views.gate(gate).choice == "tonight"


def test_the_keyboard_alone_answers_with_no_scripts(port, open_paired, owner, alice):
    gate = alice.gates.ask("May I migrate?")
    page = open_paired(port, java_script_enabled=False)
    page.get_by_role("link", name="May I migrate?").press("Enter")
    page.get_by_label("Note").press_sequentially("Snapshot first")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    sees(page, "Answered #1")
    assert owner.views.gate(gate).answer == "approved: Snapshot first"


def test_a_review_is_sent_back_and_then_accepted(page, owner, alice, folder, reviewed):
    page.get_by_role("link", name="Accept #1").click()
    page.get_by_label("Comment on added line 5").click()
    page.get_by_role("textbox", name="Comment on line 5").fill("Use Decimal")
    press(page, "Keep comment")
    press(page, "Send back (1 comment)")
    sees(page, "Sent back #1")
    assert "export.py:5\n> +line 5 changed\nUse Decimal" in owner.changes.of(reviewed).reason
    work(alice, reviewed, folder, {"export.py": numbered(9, [5], "mended" * 60)})
    page.get_by_role("link", name="Accept #1").click()
    sees(page, "mended")
    assert fits(page)
    press(page, "Accept")
    sees(page, "Accepted #1")
    assert owner.views.todo(reviewed).status == "done"


def test_a_change_under_review_is_never_swapped(page, owner, alice, folder, card, reviewed):
    page.goto(card(reviewed, "/diff"))
    with owner.project.writing():
        owner.reviews.send_back(reviewed, "Again")
    work(alice, reviewed, folder, {"export.py": numbered(9, [5], "unseen")})
    sees(page, "This has moved on")
    assert "unseen" not in page.content()
    press(page, "Accept")
    sees(page, "is now waiting for your review")
    assert owner.changes.of(reviewed).state == "review"


def test_an_update_leaves_scroll_focus_and_typing_alone(page, owner, alice, card):
    todo = owner.todos.add("Work", description="line\n\n" * 30)
    alice.leases.claim(todo.number)
    for n in range(12):
        alice.evidence.report(todo.number, observation=f"Step {n}")
    page.goto(card(todo))
    note = page.get_by_label("Steer the agent")
    note.press_sequentially("Do not ")
    page.evaluate("() => scrollBy(0, 40)")
    place = note.bounding_box()
    owner.todos.edit(todo.number, description="line\n\n" * 35)
    alice.evidence.report(todo.number, observation="Halfway there")
    sees(page, "Halfway there")
    assert note.bounding_box() == pytest.approx(place, abs=1)
    page.keyboard.type("memoize")
    press(page, "Send note")
    sees(page, "Sent your note")
    _rewording, sent = alice.receive_notes()
    assert sent.text == "Do not memoize"
    assert note.input_value() == ""


def test_cards_move_and_keep_their_order(page, owner, alice, board):
    todos = [owner.todos.add(f"Card {n}") for n in range(4)]
    page.goto(board())
    page.get_by_text("Add a todo").click()
    page.get_by_label("Title").fill("From the phone")
    owner.todos.edit(todos[3].number, priority=0)
    owner.todos.edit(todos[0].number, priority=4)
    alice.leases.claim(todos[1].number)
    page.locator("#running #c2").wait_for()
    page.get_by_role("button", name="Add", exact=True).click()
    sees(page, "Added #5")
    shown = re.findall(r"#(\d)", page.locator("#ready").inner_text())
    assert shown == [str(todo.number) for todo in owner.views.todos("ready")] == list("4351")
    assert fits(page)


def test_a_transcript_follows_its_worker(page, project, owner):
    todo = owner.todos.add("Work")
    run = owner.runs.move(
        owner.runs.queue(Work("Go"), RunSettings("claude", "codex")).id, "running"
    )
    cycle = owner.cycles.begin(run, todo.number, "0", "runner", tokens=True, cost=True).cycle
    with Transcript(transcript_path(project.root, cycle.id)) as transcript:
        page.goto(links.goal_path(project.root, "ledger", "workers"))
        page.get_by_text("Live transcript").click()
        for batch in (range(50), range(50, 100)):
            for n in batch:
                transcript.write("worker", "message", f"<b>Said {n}</b>")
            sees(page, f"<b>Said {batch[-1]}</b>")
        assert re.findall(r"Said (\d+)", page.inner_text("#entries")) == list(map(str, range(100)))
        page.route("**/cycles/*", lambda asked: asked.abort())
        for n in range(100, 200):
            transcript.write("worker", "message", f"Said {n}")
        page.unroute("**/cycles/*")
        transcript.write("worker", "message", "Said 200")
        sees(page, "Said 200")
        said = [int(n) for n in re.findall(r"Said (\d+)", page.inner_text("#entries"))]
        assert said == list(range(said[0], 201))


def test_it_catches_up_after_the_server_or_the_network_was_away(open_paired, project, alice, clock):
    projects.remember(project.root)
    with served(clock) as port:
        page = open_paired(port)
    sees(page, "Not connected")
    alice.gates.ask("Asked while it was down?")
    with served(clock, port=port):
        sees(page, "Asked while it was down?")
        page.context.set_offline(True)
        alice.gates.ask("Asked while it slept?")
        page.context.set_offline(False)
        sees(page, "Asked while it slept?")
        page.get_by_text("Not connected").wait_for(state="hidden")


def test_a_revoked_device_is_put_out_at_once(page, port, open_paired, owner, alice, card):
    gate = alice.gates.ask("May I migrate?")
    page.goto(card(gate))
    other = open_paired(port)
    other.goto("/loopx/devices")
    other.get_by_role("button", name="Revoke").first.click()
    sees(page, "This device is not paired")
    assert "migrate" not in page.content()
    assert (len(devices.paired()), owner.views.gate(gate).decision) == (1, None)
