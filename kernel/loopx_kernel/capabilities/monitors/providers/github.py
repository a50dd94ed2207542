"""Reads a pull request or an issue through `gh`, which holds the login. It never writes."""

import hashlib
import json
import os
import shutil
import time
from typing import Any
from urllib.parse import urlsplit

from loopx_kernel.capabilities.monitors.github_targets import FORMS, parse_target
from loopx_kernel.model.readback import Probe, Readback
from loopx_kernel.system import process

_FIELDS = {
    "pr": "id,number,title,url,state,headRefOid,reviews",
    "issue": "number,title,url,state,body,labels,comments",
}
_REPLY_BYTES = 32 * 1024 * 1024
_QUOTED_CHARACTERS = 3000
# `gh pr view` leaves out the event that started a check, and `gh pr checks` gives JSON only in
# newer versions.
_CHECKS_QUERY = """query($id: ID!, $endCursor: String) { node(id: $id) { ... on PullRequest {
  commits(last: 1) { nodes { commit { statusCheckRollup { contexts(first: 100, after: $endCursor) {
    pageInfo { hasNextPage endCursor }
    nodes {
      ... on StatusContext { context state }
      ... on CheckRun {
        name conclusion startedAt checkSuite { workflowRun { event workflow { name } } }
      }
    }
  } } } } }
} } }"""
_EACH_CHECK = ".data.node.commits.nodes[].commit.statusCheckRollup.contexts.nodes[]? | values"
# The same grouping as `gh pr checks`. Any other result is pending.
_STANDINGS = {
    **dict.fromkeys(("SUCCESS", "NEUTRAL", "SKIPPED"), "passing"),
    **dict.fromkeys(("FAILURE", "ERROR", "TIMED_OUT", "ACTION_REQUIRED"), "failing"),
    "CANCELLED": "cancelled",
}
_WORST_FIRST = ("failing", "pending", "cancelled", "passing")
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
    deadline = time.monotonic() + probe.timeout_seconds
    view = [target.kind, "view", str(target.number), "--json", _FIELDS[target.kind]]
    if target.repository:
        view += ["--repo", "/".join(filter(None, (target.host, target.repository)))]
    viewed = _gh(view, probe.workdir, deadline)
    if failure := viewed.failure():
        return failure
    reply = json.loads(viewed.output)
    if target.kind == "issue":
        return _issue(reply)
    query = ["api", "graphql", "--hostname", urlsplit(reply["url"]).netloc, "--paginate"]
    query += ["-f", f"query={_CHECKS_QUERY}", "-f", f"id={reply['id']}", "--jq", _EACH_CHECK]
    listed = _gh(query, probe.workdir, deadline)
    return listed.failure() or _pull_request(
        reply, _standings([json.loads(line) for line in listed.output.splitlines()])
    )


def _gh(arguments: list[str], workdir: str, deadline: float) -> process.Finished:
    env = {name: value for name, value in os.environ.items() if name not in _FORCING_COLOUR}
    return process.run(
        ["gh", *arguments],
        workdir,
        deadline - time.monotonic(),
        env={**env, "GH_NO_UPDATE_NOTIFIER": "1"},
        keep_bytes=_REPLY_BYTES,
    )


def _standings(checks: list[dict[str, Any]]) -> dict[str, set[str]]:
    """The checks' names, grouped by result. A rerun replaces only its own workflow and event."""
    latest = {}
    for check in sorted(checks, key=lambda check: check.get("startedAt") or ""):
        if "context" in check:  # A commit status, which no workflow made.
            latest[check["context"], "status"] = check["state"]
        else:
            origin = json.dumps(check["checkSuite"], sort_keys=True)
            latest[check["name"], origin] = check["conclusion"]
    standings: dict[str, set[str]] = {}
    for (name, _), result in latest.items():
        standings.setdefault(_STANDINGS.get(result, "pending"), set()).add(name)
    return standings


def _pull_request(reply: dict[str, Any], standings: dict[str, set[str]]) -> Readback:
    checks = min(standings, key=_WORST_FIRST.index, default="none")
    failing = sorted(standings.get("failing", ()))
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
    # Name each fault, so that a new one can be told from one that was already seen.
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
    # Watch only the overall result, so that one check passing while others run is not a change.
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
