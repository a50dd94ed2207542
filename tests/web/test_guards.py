"""Only the owner gets in, and only their judgment goes through."""

import json
import socket
import subprocess
import time

import psutil
import pytest

from loopx_kernel.capabilities.notices import links
from loopx_tui import projects
from loopx_tui.hosts.mcp.token import replace_token
from loopx_tui.web import devices, guards, server
from tests.support.edits import work
from tests.support.page import Visitor
from tests.support.state import dump

HOSTILE = '<img src=x onerror=alert(1)>"\x1b[2J\u202e [here](javascript:alert(1))'


def addresses(routes, project, number=1):
    key = links.project_path(project.root).rpartition("/")[2]
    named = {"project": key, "number": number, "run": 1, "cycle": 1}
    return [f"/loopx{path.format(**named)}" for path in routes if path != "/pair"]


def test_a_stranger_can_read_and_do_nothing(stranger, project, alice):
    alice.gates.ask("May I use the secret plan?")
    for path in addresses(server.READING, project):
        reply = stranger.get(path)
        assert (reply.status, "secret plan" in reply.text) == (401, False), path
    for path in addresses(server.WRITING, project):
        assert stranger.post(path, verb="pause").status == 401, path


def test_the_mcp_token_opens_nothing(stranger):
    token = replace_token()
    offers = {"Authorization": f"Bearer {token}", "Cookie": f"{devices.cookie_name()}={token}"}
    assert stranger.get(f"/loopx/?key={token}", offers).status == 401
    assert stranger.post("/loopx/pair", code=token).status == 403


def test_a_link_pairs_once_and_opening_it_uses_nothing(stranger):
    page = stranger.get(f"/loopx/pair?code={devices.new_code()}")
    assert devices.paired() == []
    action, fields = page.form("pair")
    assert [stranger.post(action, **fields).status for _ in range(2)] == [303, 403]
    assert len(devices.paired()) == 1


def test_a_link_and_a_cookie_run_out(phone, stranger, monkeypatch):
    code, now = devices.new_code(), time.time()
    monkeypatch.setattr(time, "time", lambda: now + devices.CODE_SECONDS + 1)
    assert stranger.post("/loopx/pair", code=code).status == 403
    assert phone.get("/loopx/").status == 200
    monkeypatch.setattr(time, "time", lambda: now + devices.DEVICE_SECONDS + 1)
    assert phone.get("/loopx/").status == 401


def test_wrong_codes_are_bounded(stranger):
    statuses = [stranger.post("/loopx/pair", code=f"wrong{n}").status for n in range(11)]
    assert statuses == [403] * 10 + [429]
    assert stranger.post("/loopx/pair", code=devices.new_code()).status == 429


def test_the_cookie_is_kept_from_scripts_and_no_secret_is_stored(stranger, home):
    code, unused = devices.new_code(), devices.new_code()
    tunnel = {"Host": "box.example.test", "Origin": "https://box.example.test"}
    cookie, *flags = (
        stranger.post("/loopx/pair", tunnel, code=code).headers["Set-Cookie"].split("; ")
    )
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/loopx/"} <= set(flags)
    kept = repr([(path, path.read_bytes()) for path in home.rglob("*") if path.is_file()])
    assert not any(secret in kept for secret in (code, unused, cookie.partition("=")[2]))
    as_stored = f"{devices.cookie_name()}={devices.paired()[0].digest}"
    assert stranger.get("/loopx/", {"Cookie": as_stored}).status == 401
    assert stranger.get("/loopx/", {"Cookie": cookie}).status == 200


def test_revoking_shuts_out_that_device_alone(phone, port, loopx):
    [listed] = loopx.json("serve", "devices")["devices"]
    other = Visitor(port).pair()
    loopx("serve", "revoke", listed["id"])
    assert (phone.get("/loopx/").status, other.get("/loopx/").status) == (401, 200)
    code = devices.new_code()
    loopx("serve", "revoke", "--all")
    assert (other.get("/loopx/").status, other.post("/loopx/pair", code=code).status) == (401, 403)


def test_only_our_own_names_are_served(phone):
    hosts = {"localhost:9000": 200, "[::1]:1": 200, "BOX.example.test": 200, "": 421}
    hosts |= {"other.test": 421, "127.0.0.1.other.test": 421, "localhost:1@other.test": 421}
    assert {host: phone.get("/loopx/", {"Host": host}).status for host in hosts} == hosts


def test_only_our_own_page_can_post(phone, port, owner, board):
    foreign = (None, "null", "https://other.test", f"http://127.0.0.1:{port + 1}")
    for origin in (*foreign, "http://box.example.test"):
        assert phone.post(board("loop"), {"Origin": origin}, verb="pause").status == 403
    assert owner.views.goal().status == "active"
    forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert phone.post(board("loop"), forwarded, verb="pause").status == 303
    assert owner.views.goal().status == "paused"


def test_a_get_changes_nothing(phone, project, reviewed, home):
    def kept():
        files = (p for p in home.rglob("*") if p.is_file() and "backups" not in p.parts)
        return dump(project), {path: path.read_bytes() for path in files}

    before = kept()
    for number in (1, 2):
        for path in addresses(server.READING, project, number):
            assert phone.get(path).status == (404 if "/runs/" in path else 200), path
        for path in addresses(server.WRITING, project, number):
            assert phone.get(f"{path}?answer=approve&verb=pause").status == 405
    assert kept() == before


def test_every_reply_has_the_policy(phone, stranger):
    for reply in (phone.get("/loopx/"), phone.get("/none"), stranger.get("/loopx/")):
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert reply.headers["Cache-Control"] == "no-store"


def test_bodies_are_bounded_and_must_be_text(phone, board, owner):
    body = b"title=A&padding=".ljust(guards.MAX_BODY_BYTES + 1, b"x")
    assert phone.request("POST", board("add"), body).status == 413
    assert phone.request("POST", board("add"), iter([body])).status == 413
    assert phone.request("POST", board("add"), b"title=%ff").status == 400
    assert owner.views.todos() == []


def test_bad_addresses_are_refused_plainly(phone, project, board, reviewed, card, tmp_path):
    base = links.project_path(project.root)
    for path in (
        *("/loopx/p/none/board", f"{base}/board?goal=none", f"{base}/cards/{'9' * 30}"),
        *(f"{base}/cards/x", board() + "&offset=-1", card(reviewed, "/diff?file=x")),
    ):
        assert phone.get(path).status in (404, 422), path
    assert phone.get(card(reviewed, "/diff?file=99&piece=99")).status == 200


def test_stored_text_stays_text(phone, project, owner, alice, folder, reviewed):
    todo = owner.todos.add(HOSTILE, description=f"{HOSTILE}\n\n![a](http://127.0.0.1:1/a)")
    work(alice, todo, folder, {"<img src=x>.py": HOSTILE}, evidence=HOSTILE)
    owner.looks.comment(todo, HOSTILE)
    gate = alice.gates.ask(HOSTILE, options=["<img src=x>"], context=HOSTILE, whole_goal=True)
    owner.goals.configure(objective=HOSTILE)
    for number in (todo.number, gate.number):
        for path in addresses(server.READING, project, number):
            html = phone.get(path).html
            for acting in ("<img src=x", '<img src="http', 'href="javascript', "\x1b", "\u202e"):
                assert acting not in html, path
    assert "&lt;img src=x" in phone.get(links.card_path(project.root, todo.number)).html


def refuses_approval(phone, owner, card, gate, answer="approve", **fields):
    page = phone.get(card(gate))
    assert "Approve this at your machine" in page.text and 'value="approve"' not in page.html
    reply = phone.post(card(gate, "/answer"), asked=gate.asked_at, answer=answer, **fields)
    return (reply.status, owner.views.gate(gate).decision) == (403, None)


def test_a_proposed_check_can_be_rejected_but_not_approved(phone, owner, alice, card):
    gate = alice.goals.propose_check("make test")
    assert refuses_approval(phone, owner, card, gate)
    phone.submit(phone.get(card(gate)), "answer", answer="reject")
    assert (owner.views.gate(gate).decision, owner.views.goal().check_command) == ("reject", None)


def test_a_workers_request_can_be_declined_but_not_allowed(phone, project, owner, card):
    from loopx_kernel.capabilities.runs import permissions

    todo = owner.todos.add("Work")
    with owner.gates.tx.writing():
        gate = permissions.ask(owner.gates.tx, todo, "run make deploy")
    assert refuses_approval(phone, owner, card, gate, "1")
    phone.submit(phone.get(card(gate)), "answer", answer="2")
    assert owner.views.gate(gate).choice == permissions.GO_WITHOUT


def test_a_lanes_step_that_has_a_command_cannot_be_approved(phone, owner, card):
    steps = [owner.todos.add("Publish", check_command="make publish"), owner.todos.add("Post")]
    with owner.gates.tx.writing():
        runs, plain = (
            owner.gates.tx.open_gate("approval", f"{s.title}?", holds=[s]) for s in steps
        )
    assert refuses_approval(phone, owner, card, runs)
    phone.submit(phone.get(card(plain)), "answer", answer="approve")
    assert owner.views.gate(plain).decision == "approve"


def test_a_review_that_would_run_the_setup_cannot_be_accepted(
    phone, owner, alice, folder, card, reviewed
):
    owner.goals.configure(setup_command="uv sync")
    work(alice, todo := owner.todos.add("Upgrade"), folder, {"uv.lock": "two\n"})
    change = owner.changes.of(todo)
    assert refuses_approval(phone, owner, card, owner.views.gate(change.gate), shown=change.tree)
    phone.submit(phone.get(card(reviewed, "/diff")), "answer", answer="approve")
    assert owner.views.todo(reviewed).status == "done"


def test_no_form_takes_a_command(phone, owner, board):
    phone.post(board("add"), title="Work", check_command="true", check="true")
    assert [todo.check_command for todo in owner.views.todos()] == [None]


@pytest.mark.parametrize(
    "words",
    ["serve", "serve pair", "serve devices", "serve revoke --all", "daemon install --serve"],
)
def test_an_agent_cannot_serve_pair_or_revoke(loopx, port, words):
    reply = loopx.json(*words.split(), env={"LOOPX_AGENT_ID": "alice"}, code=None)
    assert reply["error_code"] == "owner_only"


def test_the_command_listens_on_loopback_and_prints_a_link(loopx, project):
    with loopx.start("--json", "serve", "--port", 0) as process:
        try:
            link = json.loads(process.stdout.readline())["pair_url"]
            sockets = psutil.Process(process.pid).net_connections()
            [(host, port)] = [s.laddr for s in sockets if s.type == socket.SOCK_STREAM]
            assert host == "127.0.0.1" and link.startswith(f"http://{host}:{port}/loopx/pair?code=")
            assert projects.connected() == [project.root]
            for each in (link, loopx.json("serve", "pair")["pair_url"]):
                assert Visitor(port).post("/loopx/pair", code=each.partition("=")[2]).status == 303
            assert loopx.json("serve", "--port", 0, code=None)["error_code"] == "page_running"
        finally:
            process.terminate()
    assert loopx.json("serve", "pair", code=None)["error_code"] == "not_serving"


def test_no_code_is_written_to_a_log(loopx, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as file, loopx.start("serve", "--port", 0, stdout=file) as process:
        try:
            while links.page_address() is None or "Serving" not in log.read_text():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.05)
            Visitor(int(links.page_address().rpartition(":")[2])).get("/loopx/")
        finally:
            process.terminate()
    assert "code=" not in log.read_text()


def test_behind_a_tunnel_it_says_which_port_it_took(loopx):
    with loopx.start("serve", "--port", 0, "--allow-host", "laptop.example") as process:
        try:
            assert process.stdout.readline() == "Serving https://laptop.example/loopx/\n"
            told = process.stdout.readline()
            [at] = [s.laddr for s in psutil.Process(process.pid).net_connections("tcp")]
            assert told == f"Point your tunnel at 127.0.0.1:{at.port}.\n"
        finally:
            process.terminate()


def test_a_services_pipe_gets_no_code_but_asking_to_pair_gets_one(loopx):
    with loopx.start("serve", "--port", 0) as process:
        try:
            assert process.stdout.readline().startswith("Serving")
            assert process.stdout.readline() == "`loopx serve pair` pairs a device.\n"
            assert "/pair?code=" in loopx("serve", "pair").stdout
        finally:
            process.terminate()
        assert "code=" not in process.stdout.read()
