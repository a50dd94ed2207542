"""A scripted agent. It calls no model, and touches the store only through the command line."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from loopx_tui.demo import story

_LAPSE_SECONDS = 8


class ScriptedAgent:
    def __init__(self, name: str, pace: float) -> None:
        self.name = name
        self.pace = pace
        self.folder = Path.cwd()

    def loopx(self, *args: str) -> Any:
        argv = [sys.executable, "-m", "loopx_tui", "--json", "--agent-id", self.name, *args]
        return json.loads(
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout
        )

    def pause(self, seconds: float) -> None:
        time.sleep(seconds * self.pace)

    def report(self, evidence: str) -> None:
        self.pause(2.5)
        self.loopx("todo", "update", "--evidence", evidence)

    def finish(self, evidence: str, *flags: str) -> None:
        self.pause(3.5)
        self.loopx("turn", "finish", "--evidence", evidence, *flags)

    def fall_silent(self) -> None:
        """Claim the guide and never report, so that the lease lapses."""
        todos = self.loopx("todo", "list")["todos"]
        guide = next(todo["todo_id"] for todo in todos if todo["text"] == story.GUIDE)
        lease = max(round(_LAPSE_SECONDS * self.pace), 1)
        self.loopx("todo", "claim", guide, "--ttl-seconds", str(lease))

    def work(self) -> None:
        self.pause(1 if self.name == story.CODER else 2)
        while not self._has_been_claimed(story.GUIDE):
            self.pause(0.5)
        while True:
            turn = self.loopx("turn", "start", "--wait")
            if turn["should_run"]:
                self.take_turn(self.loopx("todo", "show", turn["todo_id"]))
            self.pause(1.5)

    def _has_been_claimed(self, title: str) -> bool:
        return all(
            todo["text"] != title
            for todo in self.loopx("todo", "list", "--stage", "ready")["todos"]
        )

    def take_turn(self, todo: dict[str, Any]) -> None:
        title = todo["text"]
        if title == story.QUOTING:
            self.quote(has_failed=any(piece.get("passed") is False for piece in todo["evidence"]))
        elif title == story.DELIMITER:
            self.pick_delimiter(
                [gate for gate in todo["gates"] if gate["question"] == story.QUESTION]
            )
        elif title == story.STREAMING:
            self.report("export() builds the whole list before it returns")
            story.write_export(self.folder, ",\n", streams=True)
            self.finish(
                "export() is now a generator", "--done", "--next", story.REVIEW, "--next-review"
            )
        elif title == story.RELEASE_NOTES:
            self.write("docs/release-notes.md", title)
            self.loopx("todo", "add", "--text", story.PUBLISH, "--risk", "publishing")
        elif title in (story.GUIDE, *story.FOLLOW_UPS.values()):
            self.write(f"docs/{todo['todo_id']}.md", title)
        elif title in (story.ROUND_TRIP, story.REVIEW, story.PUBLISH):
            self.finish("Scripted step; nothing leaves this folder", "--done")
        else:
            reason = "A scripted agent can do only the demo's own todos"
            self.pause(3)
            self.loopx("todo", "update", "--status", "blocked", "--reason", reason)
            self.loopx("quota", "spend-slot")

    def quote(self, *, has_failed: bool) -> None:
        if has_failed:
            self.report("The check shows a row split in two: newlines need quotes as well")
            story.write_export(self.folder, ",\n")
            self.finish("Cells with a comma or a newline are quoted", "--done")
        else:
            story.write_export(self.folder, ",")
            self.finish("Cells with a comma are quoted", "--done")

    def pick_delimiter(self, gates: list[dict[str, Any]]) -> None:
        if not gates:
            self.report("Excel set to German opens a comma-separated file as a single column")
            self.pause(3)
            options = [word for choice in story.FOLLOW_UPS for word in ("--option", choice)]
            self.loopx("gate", "ask", "--text", story.QUESTION, *options)
            self.loopx("quota", "spend-slot")
            self.pause(4)  # Leaves the lapsed lease on the board long enough to be seen.
            return
        choice = gates[0]["choice"] or "commas"
        (self.folder / "delimiter.txt").write_text(choice, encoding="utf-8")
        self.finish(f"German exports use {choice}", "--done", "--next", story.FOLLOW_UPS[choice])

    def write(self, path: str, heading: str) -> None:
        self.report(f"Outlined {path}")
        (self.folder / path).write_text(f"# {heading}\n", encoding="utf-8")
        self.finish(f"Wrote {path}", "--done")


def _end_with_parent() -> None:
    """The pipe closes however the demo ends, even by kill -9."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(name: str, pace: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    agent = ScriptedAgent(name, float(pace))
    if name == story.SLEEPER:
        agent.fall_silent()
    else:
        agent.work()


if __name__ == "__main__":
    main(*sys.argv[1:])
