"""The demo's scripted worker and critic, for the `command` engine. They call no model."""

import json
import sys
import time
from pathlib import Path

from loopx_kernel import Project
from loopx_tui.demo import story


class ScriptedAgent:
    def __init__(self, pace: float) -> None:
        self._pace, self._folder = pace, Path.cwd()
        with Project.open(self._folder) as project:
            views = project.as_owner().run_views
            cycle = next(c for _, c in views.unended_cycles() if c.workdir == project.workdir)
            self._title, self._is_first_try = cycle.title, cycle.number == 1
            self._gates = project.as_owner().views.detail(cycle.todo).gates
            self._scratch = Path(project.root).parent

    def say(self, action: str, seconds: float = 2) -> None:
        print(action, flush=True)
        time.sleep(seconds * self._pace)

    def grade(self) -> None:
        self.say("Every point of the rubric holds")
        print("VERDICT: PASS")

    def work(self) -> None:
        if self._title in story.FLAGS:
            self._add_flag(story.FLAGS[self._title])
        elif self._title == story.QUOTING:
            self._quote()
        elif self._title == story.DELIMITER:
            self._pick_delimiter()
        elif self._title == story.STREAMING:
            self.say("export() builds the whole list before it returns", 3)
            story.write_export(self._folder, ",\n", streams=True)
            self._end("export() is now a generator")
        elif self._title in (story.GUIDE, story.RELEASE_NOTES):
            self._write(f"docs/{self._title.split()[-1]}.md")
        else:
            self._end("A scripted worker can do only the demo's own todos", "failed")

    def _end(self, summary: str, status: str = "done", options: tuple[str, ...] = ()) -> None:
        self.say(summary)
        print("LOOP_RESULT", json.dumps({"status": status, "summary": summary, "options": options}))

    def _add_flag(self, flag: str) -> None:
        if "<<<<<<<" in (self._folder / "flags.py").read_text(encoding="utf-8"):
            self.say("flags.py has a conflict: another flag landed first", 4)
            story.write_flags(self._folder, *story.FLAGS.values())
            self._end(f"Added {flag} beside the flag that landed first")
            return
        # Neither may land before the other has begun, however slow the machine.
        (self._scratch / flag).touch()
        while not all((self._scratch / each).exists() for each in story.FLAGS.values()):
            time.sleep(0.05)
        self.say("Editing flags.py", 2 if self._title == story.HEADER else 5)
        story.write_flags(self._folder, flag)
        self._end(f"Added {flag}")

    def _quote(self) -> None:
        if self._is_first_try:
            self.say("Editing export.py", 3)
            story.write_export(self._folder, ",\r")
            self._end("Cells with a carriage return are quoted")
        else:
            self.say("The check shows a row split in two: newlines need quotes as well", 4)
            story.write_export(self._folder, ",\n")
            self._end("Cells with a comma or a newline are quoted")

    def _pick_delimiter(self) -> None:
        asked = [gate for gate in self._gates if gate.question == story.QUESTION]
        if not asked:
            self.say("Excel set to German opens a comma-separated file as a single column", 3)
            self._end(story.QUESTION, "question", story.DELIMITERS)
            return
        choice = asked[0].choice or story.DELIMITERS[-1]
        (self._folder / "delimiter.txt").write_text(f"{choice}\n", encoding="utf-8")
        self._end(f"German exports use {choice}")

    def _write(self, path: str) -> None:
        self.say(f"Outlining {path}", 4)
        (self._folder / "docs").mkdir(exist_ok=True)
        (self._folder / path).write_text(f"# {self._title}\n", encoding="utf-8")
        self._end(f"Wrote {path}")


if __name__ == "__main__":
    agent = ScriptedAgent(float(sys.argv[2]))
    (agent.work if sys.argv[1] == "worker" else agent.grade)()
