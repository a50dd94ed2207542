"""Reads a pull request or an issue through `gh`, which holds the login. It never writes."""

import hashlib
import json
import os
import shutil
from typing import Any

from loopx_kernel.capabilities import process
from loopx_kernel.model.github import FORMS, parse_target
from loopx_kernel.model.readback import Probe, Readback

_FIELDS = {
    "pr": "number,title,url,state,headRefOid,reviews,statusCheckRollup",
    "issue": "number,title,url,state,body,labels,comments",
}
_REPLY_BYTES = 32 * 1024 * 1024
_QUOTED_CHARACTERS = 3000
_PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_UNFINISHED = ("", "PENDING", "EXPECTED")
_FORCING_COLOUR = ("CLICOLOR_FORCE", "GH_FORCE_TTY")


def read(probe: Probe) -> Readback:
    target = parse_target(probe.target)
    if target is None:
        return Readback.failed(f"{probe.target!r} names nothing on GitHub; write {FORMS}")
    # gh hands an enterprise token to whichever host it is pointed at.
    if target.host not in (None, "github.com", os.environ.get("GH_HOST", "").lower()):
        return Readback.failed(f"{target.host} is neither github.com nor the host in GH_HOST")
    if not shutil.which("gh"):
        return Readback.failed("gh is not installed; see https://cli.github.com")
    argv = ["gh", target.kind, "view", str(target.number), "--json", _FIELDS[target.kind]]
    if target.repository:
        argv += ["--repo", "/".join(filter(None, (target.host, target.repository)))]
    env = {name: value for name, value in os.environ.items() if name not in _FORCING_COLOUR}
    finished = process.run(
        argv,
        probe.workdir,
        probe.timeout_seconds,
        env={**env, "GH_NO_UPDATE_NOTIFIER": "1"},
        keep_bytes=_REPLY_BYTES,
    )
    describe = _pull_request if target.kind == "pr" else _issue
    return finished.failure() or describe(json.loads(finished.output))


def _pull_request(reply: dict[str, Any]) -> Readback:
    # A check run has a name and a conclusion; a commit status has a context and a state.
    # A rerun is listed beside the run that it replaces.
    latest = {
        (check.get("workflowName"), check.get("name") or check["context"]): (
            check.get("conclusion") or check.get("state") or ""
        )
        for check in sorted(reply["statusCheckRollup"] or [], key=lambda check: check["startedAt"])
    }
    results = [(name, result) for (_, name), result in latest.items()]
    failing = sorted({name for name, result in results if result not in _PASSED + _UNFINISHED})
    if failing:
        checks = "failing"
    elif any(result in _UNFINISHED for _, result in results):
        checks = "pending"
    else:
        checks = "passing" if results else "none"
    # Each reviewer's last verdict stands; a later comment does not withdraw it.
    verdicts = {
        review["author"]["login"]: review
        for review in reply["reviews"]
        if review["state"] in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
    }
    objections = {
        login: review["body"][:_QUOTED_CHARACTERS]
        for login, review in verdicts.items()
        if review["state"] == "CHANGES_REQUESTED"
    }
    approvers = [login for login, review in verdicts.items() if review["state"] == "APPROVED"]
    facts = _common_facts(reply)
    # Names what is wrong rather than that something is, so that a new fault differs from an old.
    faults = [f"check {name} failed on {reply['headRefOid'][:12]}" for name in failing]
    faults += [f"{login} requested changes: {body}" for login, body in sorted(objections.items())]
    facts |= {
        "merged": facts["state"] == "merged",
        "head": reply["headRefOid"],
        "checks": checks,
        "passing": checks == "passing",
        "approved": bool(approvers) and not objections,
        "needs_work": [] if facts["closed"] else faults,
    }
    lines = [
        f"Pull request #{reply['number']} is {facts['state']}, checks {checks}: {reply['title']}",
        *faults,
        *(f"{login} approved" for login in approvers),
        reply["url"],
    ]
    # One more check turning green while others run is no news.
    watched = (facts["state"], facts["head"], checks, faults, sorted(approvers))
    return Readback("seen", "\n".join(lines), _digest(watched), facts)


def _issue(reply: dict[str, Any]) -> Readback:
    labels = sorted(label["name"] for label in reply["labels"])
    comments = [f"{each['author']['login']}: {each['body']}" for each in reply["comments"]]
    body = reply["body"][:_QUOTED_CHARACTERS]
    facts = _common_facts(reply) | {"body": body, "labels": labels, "comments": len(comments)}
    lines = [f"Issue #{reply['number']} is {facts['state']}: {reply['title']}", reply["url"], body]
    if labels:
        lines.append(f"Labels: {', '.join(labels)}")
    if comments:
        lines.append(f"Last of {len(comments)} comments, by {comments[-1][:1000]}")
    watched = (facts["state"], reply["title"], reply["body"], labels, comments)
    return Readback("seen", "\n".join(lines), _digest(watched), facts)


def _common_facts(reply: dict[str, Any]) -> dict[str, object]:
    return {
        "number": reply["number"],
        "title": reply["title"],
        "url": reply["url"],
        "state": reply["state"].lower(),
        "closed": reply["state"] != "OPEN",
    }


def _digest(watched: object) -> str:
    return hashlib.sha256(json.dumps(watched).encode()).hexdigest()
