"""A GitHub on loopback, for the real `gh` to talk to.

`gh` speaks plain HTTP to the host `github.localhost`. The server is named as the proxy for every
scheme, so no request can reach anything else.
"""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

HOST = "github.localhost"
REPOSITORY = "example/ledger"
_LAST_PAGE = {"hasNextPage": False, "endCursor": None}


class FakeGitHub:
    """Use as a context manager, and give `env` to whatever runs `gh`."""

    def __init__(self, config_dir):
        if shutil.which("gh") is None:
            pytest.skip("gh is not installed")
        self.requests = []
        self.status = 200
        self.is_answering = threading.Event()
        self.is_answering.set()
        self._items = {}
        self._checks = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "GH_HOST": HOST,
            "GH_REPO": REPOSITORY,
            "GH_TOKEN": "made-up",
            "GH_ENTERPRISE_TOKEN": "made-up",
            "GH_CONFIG_DIR": str(config_dir),
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_answering.set()
        self._server.shutdown()
        self._server.server_close()

    def pull_request(
        self,
        number,
        *,
        title="Stream rows",
        state="OPEN",
        head="a" * 40,
        checks=None,
        earlier_checks=None,
        push_checks=None,
        statuses=None,
        reviews=(),
    ):
        """Create or replace one. `checks` maps a name to a conclusion, or to None while it runs;
        `push_checks` ran first, for the push event; `reviews` holds (login, state, body)."""
        self._checks[number] = [
            {
                "name": name,
                "conclusion": conclusion,
                "startedAt": f"2027-01-01T{hour}:00:00Z",
                "checkSuite": {"workflowRun": {"event": event, "workflow": {"name": "CI"}}},
            }
            for hour, event, runs in (
                ("11", "pull_request", checks),
                ("10", "pull_request", earlier_checks),
                ("09", "push", push_checks),
            )
            for name, conclusion in (runs or {}).items()
        ]
        self._checks[number] += [
            {"context": name, "state": result} for name, result in (statuses or {}).items()
        ]
        self._items[number] = {
            "__typename": "PullRequest",
            "id": str(number),
            "number": number,
            "title": title,
            "state": state,
            "url": f"http://{HOST}/{REPOSITORY}/pull/{number}",
            "headRefOid": head,
            "reviews": _page(
                {"author": {"login": login}, "state": verdict, "body": body}
                for login, verdict, body in reviews
            ),
        }

    def issue(self, number, *, title="It crashes", body="", state="OPEN", labels=(), comments=()):
        """Create or replace one. `comments` holds (login, body)."""
        self._items[number] = {
            "__typename": "Issue",
            "id": str(number),
            "number": number,
            "title": title,
            "state": state,
            "url": f"http://{HOST}/{REPOSITORY}/issues/{number}",
            "body": body,
            "labels": _page({"name": name} for name in labels),
            "comments": _page(
                {"author": {"login": login}, "body": text} for login, text in comments
            ),
        }

    def answer(self, request):
        variables = request.get("variables") or {}
        if "statusCheckRollup" in request["query"]:
            commit = {"statusCheckRollup": self._rollup(variables)}
            return {"data": {"node": {"commits": {"nodes": [{"commit": commit}]}}}}
        if "id" in variables:
            return {"data": {"node": {"comments": self._items[int(variables["id"])]["comments"]}}}
        field = "pullRequest" if "pr_number" in variables else "issue"
        number = variables.get("pr_number", variables.get("number"))
        is_ours = f"{variables.get('owner')}/{variables.get('repo')}" == REPOSITORY
        if is_ours and number in self._items:
            return {"data": {"repository": {"hasIssuesEnabled": True, field: self._items[number]}}}
        message = f"Could not resolve to an issue or pull request with the number of {number}."
        return {"errors": [{"type": "NOT_FOUND", "message": message}]}

    def _rollup(self, variables):
        checks = self._checks[int(variables["id"])]
        start = int(variables.get("endCursor", 0))
        end = start + 100
        page = {"hasNextPage": end < len(checks), "endCursor": str(end)}
        return {"contexts": {"pageInfo": page, "nodes": checks[start:end]}} if checks else None


def _page(nodes):
    nodes = list(nodes)
    return {"nodes": nodes, "totalCount": len(nodes), "pageInfo": _LAST_PAGE}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        github = self.server.github
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        github.requests.append(request)
        if not github.is_answering.is_set():
            github.is_answering.wait()
            return
        reply = github.answer(request) if github.status == 200 else {"message": "Not now"}
        body = json.dumps(reply).encode()
        self.send_response(github.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
