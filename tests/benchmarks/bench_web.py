"""The page at 100 todos and at 100,000: its weight, its speed, and how soon a write shows."""

import json
import os
import re
import statistics
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from unittest.mock import patch

import psutil

from loopx_kernel import Project
from loopx_kernel.capabilities.notices import links
from tests.benchmarks.harness import GOAL, LOOPX, build_project, environment, print_table, scratch
from tests.support.page import Visitor

SIZES = (100, 100_000)
RUNS = 15


@contextmanager
def serving(folder):
    argv = [LOOPX, "--json", "serve", "--port", "0"]
    with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            port = re.search(r":(\d+)/", json.loads(process.stdout.readline())["url"])[1]
            yield Visitor(int(port)).pair(), psutil.Process(process.pid)
        finally:
            process.terminate()


def timed(server, work, before=lambda n: n):
    """The median wall time, and the server's own mean time on the processor."""
    times, used = [], sum(server.cpu_times()[:2])
    for n in range(RUNS):
        given, start = before(n), time.perf_counter()
        work(given)
        times.append((time.perf_counter() - start) * 1e3)
    cpu = (sum(server.cpu_times()[:2]) - used) * 1e3 / RUNS
    return f"{statistics.median(times):.0f} ms ({cpu:.0f})"


def figures(project, visitor, server):
    root, owner, alice = project.root, project.as_owner(), project.as_agent("alice")
    board, inbox = links.goal_path(root, GOAL), f"{links.BASE}/"

    def get(path, expected=""):
        reply = visitor.get(path)
        assert reply.status == 200 and expected in reply.text, path
        return reply

    def gate_page(n):
        return get(links.card_path(root, alice.gates.ask(f"Question {n}?", todos=[1]).number))

    assets = set(re.findall(r"/loopx/\w+-[\w.]+", get(inbox).html))
    for name, path in (("inbox", inbox), ("board", board)):
        weight = sum(len(get(each).html.encode()) for each in (path, *assets))
        yield f"The {name} with its styles and script, uncompressed", f"{weight / 1000:.1f} KB"
    views = {"inbox": inbox, "board": board, "card": links.card_path(root, 1)}
    views |= {name: links.goal_path(root, GOAL, name) for name in ("workers", "budget")}
    for name, path in views.items():
        yield f"Serving the {name} page", timed(server, lambda _, path=path: get(path))
    fresh = timed(server, lambda _: get(inbox), lambda n: owner.todos.add(f"Fresh {n}"))
    yield "Serving the inbox just after a write", fresh

    def answer(page):
        assert "Answered" in visitor.submit(page, "answer", answer="approve").text

    yield "Answering a gate, and getting the next page", timed(server, answer, gate_page)
    with closing(HTTPConnection("127.0.0.1", visitor.port)) as connection:
        connection.request("GET", f"{links.BASE}/events", headers=visitor.headers)
        events = (line for line in connection.getresponse() if line.startswith(b"data:"))
        next(events)

        def shown(gate):
            next(events)
            while f"/cards/{gate.number}" not in get(inbox).text:
                next(events)

        def ask(n):
            for gate in owner.views.open_gates():
                owner.gates.approve(gate)
            return alice.gates.ask(f"Live {n}?", todos=[1])

        yield "From an agent's write to the inbox that shows it", timed(server, shown, ask)


def column(size):
    with scratch() as parent, patch.dict(os.environ, environment(parent / "p"), clear=True):
        folder = build_project(parent / "project", size)
        with Project.open(folder) as project, serving(folder) as (visitor, server):
            return dict(figures(project, visitor, server))


def main():
    columns = [column(size) for size in SIZES]
    print_table(
        "The page: median time, with the server's mean processor time in brackets",
        ["", *(f"{size:,} todos" for size in SIZES)],
        [[label, *(each[label] for each in columns)] for label in columns[0]],
    )


if __name__ == "__main__":
    main()
