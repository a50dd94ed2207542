"""Notices through a real ntfy server on loopback."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import pytest

from loopx_kernel.capabilities.notices.store import latest_failure
from tests.support.cli import clean_environment
from tests.support.state import HOUR

pytestmark = pytest.mark.browser


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@contextmanager
def ntfy(address, home, *flags):
    (config := home / "ntfy.yml").touch()
    argv = [shutil.which("ntfy"), "serve", "--config", config, "--listen-http", address, *flags]
    with subprocess.Popen(argv, env=clean_environment(home)) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://{address}/v1/health"):
                    break
                with suppress(subprocess.TimeoutExpired):
                    server.wait(0.05)
            yield
        finally:
            server.terminate()


def received(address):
    with urlopen(f"http://{address}/gates/json?poll=1") as reply:
        return [json.loads(line) for line in reply]


def test_a_notice_arrives_with_its_link_and_command(
    address, home, loopx, folder, card, port, owner
):
    with ntfy(address, home):
        loopx("configure-goal", "--notify", f"ntfy:http://{address}/gates", "--execute")
        loopx("gate", "ask", "--text", "¿Migrar?", "--option", "sí", "--agent-id", "alice")
        [notice] = received(address)
    link = "https://box.example.test" + card(owner.views.gate(1))
    command = f"loopx gate answer 1 --choose N --project {folder}"
    assert notice["message"] == f"ledger needs you (#1): ¿Migrar?\n1 sí\n{command}\n{link}"
    assert notice["click"] == link and "actions" not in notice


def test_a_long_one_is_cut_and_waits_for_a_server_that_is_down(address, home, owner, alice, clock):
    owner.goals.configure(notify_command=f"ntfy:http://{address}/gates")
    alice.gates.ask('語"' * 950, options=[f"{n}{'é' * 90}" for n in range(9)])
    assert latest_failure(owner.project.db).startswith("could not reach ntfy")
    clock.advance(HOUR)
    with ntfy(address, home):
        assert owner.notices.send() == 1
        [notice] = received(address)
    assert "…\nloopx gate answer 1" in notice["message"]


def test_a_closed_topic_takes_the_token(address, home, owner, alice, clock, monkeypatch):
    token, nobody = "tk_" + "a" * 29, "$2a$10$" + "a" * 53
    access = ("--auth-file", home / "users.db", "--auth-default-access", "deny-all")
    user = ("--auth-users", f"owner:{nobody}:admin", "--auth-tokens", f"owner:{token}")
    owner.goals.configure(notify_command=f"ntfy:http://{address}/gates")
    with ntfy(address, home, *access, *user):
        alice.gates.ask("May I?")
        assert latest_failure(owner.project.db).startswith("ntfy answered 403")
        monkeypatch.setenv("NTFY_TOKEN", token)
        clock.advance(HOUR)
        assert owner.notices.send() == 1
