"""How an ACP agent's requests for permission are ruled on."""

import pytest

from loopx_tui.runner.acp.permissions import Policy, describe

WORKER = Policy("worker", "/work", ("PLAN.md", ".git"), "/scratch", False, {})
CRITIC = WORKER._replace(role="critic")


def run(command):
    return {"kind": "execute", "title": "A harmless thing", "rawInput": {"command": command}}


def edit(path):
    return {"kind": "edit", "content": [{"type": "diff", "path": path}]}


def fetch(address):
    return {"kind": "fetch", "rawInput": {"url": address}}


@pytest.mark.parametrize(
    ("call", "worker", "critic"),
    [
        ({"kind": "read", "locations": [{"path": "/usr/include/stdio.h"}]}, "allow", "allow"),
        (run("make test && git log --grep push && gh pr view 4"), "allow", "allow"),
        (run("git stash push"), "allow", "allow"),
        (run("make && git -C app push origin"), "ask", "refuse"),
        (run(["bash", "-lc", "npm publish"]), "ask", "refuse"),
        ({"kind": "execute", "title": "gh pr create --fill"}, "ask", "refuse"),
        (run("git push " + "x" * 4_000), "refuse", "refuse"),
        (edit("/work/src/a.py"), "allow", "refuse"),
        (edit("/scratch/a.py"), "allow", "allow"),
        (edit("PLAN.md"), "refuse", "refuse"),
        (edit("/work/.git/config"), "refuse", "refuse"),
        (edit("/work/../workshop/a.py"), "refuse", "refuse"),
        (fetch("https://docs.example/a"), "ask", "refuse"),
        ({"kind": "other", "title": "send_mail"}, "ask", "refuse"),
        ({"kind": ["odd"], "rawInput": 7}, "ask", "refuse"),
    ],
)
def test_what_stays_on_this_machine_is_settled(call, worker, critic):
    assert (WORKER.rule(call), CRITIC.rule(call)) == (worker, critic)


def test_an_answer_covers_that_request_alone():
    asked = (run("git push origin topic"), fetch("https://docs.example/a"))
    policy = WORKER._replace(answers=dict.fromkeys(map(describe, asked), True))
    assert list(map(policy.rule, asked)) == ["allow", "allow"]
    others = (
        run("git push origin topic --force"),
        fetch("https://docs.example.other.example/"),
        fetch("https://docs.example@other.example/"),
    )
    assert set(map(policy.rule, others)) == {"ask"}


def test_a_step_that_has_the_network_may_fetch_but_not_publish():
    policy = WORKER._replace(may_browse=True)
    assert [policy.rule(call) for call in (fetch("https://a.example"), run("git push"))] == [
        "allow",
        "ask",
    ]
