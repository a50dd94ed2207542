"""Claude Code. `/loop` starts its turns, and it reports its cost only to the status line."""

import os
import time
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from loopx_kernel import Project
from loopx_tui.hosts.host import Host
from loopx_tui.hosts.meter import Meter, ages, is_before
from loopx_tui.json_records import Json, backwards, dig, size, total

if TYPE_CHECKING:
    from pathlib import Path

    from loopx_tui.hosts.install.parts import Part
    from loopx_tui.hosts.install.target import Target

# The commands that the instructions use. They need no permission while the skill is active.
_AGENT_COMMANDS = (
    *("status", "start-goal", "goal propose-check", "turn start", "turn finish", "gate ask"),
    *("todo add", "todo check", "todo supersede", "todo update", "todo show", "todo list"),
    *("todo diff", "gate list", "lesson list", "configure-goal", "source"),
)
# The status line runs about 0.3 s after a reply, and a queued prompt can come first.
_LATE_COST_SECONDS = 2.0
_REPLIES_KEPT = 200
_REPLY_COUNTS = "input_tokens output_tokens cache_creation_input_tokens cache_read_input_tokens"
_CLOSING_COUNTS = "inputTokens outputTokens cacheCreationInputTokens cacheReadInputTokens"


class ClaudeMeter(Meter):
    """Meters Claude Code. Its marks are byte offsets in transcripts."""

    gives = ("tokens", "cost")

    @classmethod
    def await_last_reply(cls, project: Project, conversation: str) -> None:
        def is_due() -> bool:
            its = cls.peek(project, conversation) or cls()
            return its.awaits_cost and 0 <= time.time() - its.stopped_at < _LATE_COST_SECONDS

        if is_due() and "cost" in project.as_owner().conversation_figures.capped():
            while is_due():
                time.sleep(0.02)

    @property
    def awaits_cost(self) -> bool:
        """Whether a reply has ended, and the status line has not run since."""
        return self.heard_at < self.stopped_at

    @property
    def coming(self) -> tuple[str, ...]:
        return self.gives if self.heard_at else ("tokens",)

    def hear(self, event: Json) -> None:
        match event:
            case {"cost": {"total_cost_usd": cost}}:
                self.hear_totals(cost=cost)

    def rest(self) -> None:
        """Stop charging the last turn, once all its figures are in."""
        if not (self.awaits_cost or self.has_jobs):
            self.sharing, self.unshared = [], {}

    def close_reply(self) -> None:
        super().close_reply()
        # The status line works but is late. The cost that it has yet to report goes to the next
        # turn.
        if self.heard_at > self.earlier_since:
            for turn in self.sharing:
                self.charged[str(turn)].setdefault("cost", 0)

    def close_conversation(self, project: Project) -> None:
        """Take the cost that Claude Code writes down on closing, even with no status line."""
        mark = self.marks.get(self.transcript, 0)
        if self.heard_at and (closing := next(_closings(self.transcript, mark), None)):
            self.hear_totals(cost=closing[0])
        super().close_conversation(project)
        unpriced = [turn for turn in self._unmetered(project) if turn.has_tokens]
        if unpriced and (price := _token_price(self.transcript)):
            self.charged |= {str(turn.id): {"cost": turn.tokens * price} for turn in unpriced}
            self.report(project)

    def _files(self) -> list[str]:
        """The transcript, and those of its subagents and of its compactions."""
        folders = os.walk(os.path.join(self.transcript.removesuffix(".jsonl"), "subagents"))
        found = (os.path.join(folder, name) for folder, _, names in folders for name in names)
        return [self.transcript, *(f for f in found if f.endswith((".jsonl", ".jsonl.record")))]

    def _skip_transcripts(self) -> None:
        paths = self._files() if self.transcript else ()
        self.marks = {path: end for path in paths if (end := size(path))}
        if not self.has_past:
            self.marks.setdefault(self.transcript, 0)
            if "cost" not in self.totals and not any(self._replies(self.transcript, 0, None)):
                self.totals["cost"] = 0

    def _read_transcripts(self) -> None:
        for path in self._files():
            mark, end = self.marks.get(path), size(path)
            if end and end != mark:
                for name, tokens in reversed(list(self._replies(path, mark, end))):
                    counted = self.replies.get(name, 0)
                    self.replies[name] = max(counted, tokens)
                    self._spend(tokens - counted)
                self.marks[path] = end
        self.replies = dict(list(self.replies.items())[-_REPLIES_KEPT:])

    def _replies(self, path: str, mark: int | None, end: int | None) -> Iterator[tuple[str, int]]:
        """Each reply's id and tokens. A reply has a line for each of its blocks, so ids repeat."""
        for _, record in backwards(path, b'"usage"', mark or 0, end):
            match record:
                case {"type": "assistant", "message": {"usage": usage} as message}:
                    name = message.get("id") or record.get("uuid")
                case {"attachment": {"type": "model_call", "came": {"usage": usage}}}:
                    name = record.get("uuid")
                case _:
                    continue
            if mark is None and is_before(record, self.since):
                return  # A fork begins with a copy of its parent's history.
            yield str(name or os.urandom(8).hex()), total(usage, *_REPLY_COUNTS.split())


def _closings(path: str, mark: int = 0) -> Iterator[tuple[float, int]]:
    """The conversation's whole cost and tokens each time that it closed, last first."""
    for _, record in backwards(path, b'"cost-state"', mark):
        match record:
            case {"totalCostUSD": float(cost) | int(cost), "modelUsage": dict(models)}:
                counts = _CLOSING_COUNTS.split()
                yield cost, sum(total(usage, *counts) for usage in models.values())


def _token_price(path: str) -> float | None:
    """What a token cost on average, between the last two times that the conversation closed."""
    last, earlier, *_ = *islice(_closings(path), 2), (0.0, 0), (0.0, 0)
    cost, tokens = last[0] - earlier[0], last[1] - earlier[1]
    return cost / tokens if cost > 0 and tokens > 0 else None


class ClaudeCode(Host):
    name = "claude-code"
    conversation_variables = ("CLAUDE_CODE_SESSION_ID",)
    shell_variables = ("CLAUDECODE",)
    agent_types = ("claude-code",)
    tick_prefix = "/loop 5m /"
    loop_limit = (
        "/loop runs only while the session is open. Give it an interval, or it ends at the first "
        "tick that LoopX blocks."
    )
    transcript_key = "transcript_path"
    subagents_have_ids = False
    stop_opens_turn = False
    meter = ClaudeMeter

    def calling_over_mcp(self, project: Project, request_meta: Json) -> str | None:
        """The conversation open in the server's parent process.

        Variables go stale after `/clear`.
        """
        known = ages(project) if "claudecode/toolUseId" in request_meta else {}
        for name in sorted(known, key=known.__getitem__):
            if (its := self.meter.peek(project, name)) and its.process == str(os.getppid()):
                return name
        return None

    def is_ours(self, event: Json) -> bool:
        return "cursor_version" not in event  # Cursor also runs Claude Code's hooks.

    def process(self) -> str:
        return os.environ.get("CLAUDE_PID", "")

    def typed(self, prompt: str) -> str | None:
        return None if prompt.lstrip().startswith("<task-notification>") else prompt

    def running_jobs(self, stop: Json) -> list[str]:
        return [
            str(job.get("id"))
            for job in dig(stop, list, "background_tasks")
            if isinstance(job, dict) and job.get("status", "running") in ("running", "pending")
        ]

    def leave_work_ready(self, stop: Json) -> Json:
        if "/loopx" in str(stop.get("session_crons")):
            return {}
        return self.tell_user("LoopX: more is ready. `/loop 5m /loopx tick` keeps it going.")

    def adapter(self, target: "Target") -> Iterator["Part | str"]:
        from shlex import quote

        from loopx_tui.hosts.install.parts import JsonSettings

        folder, program = target.folder(".claude", _home(target)), quote(target.program)
        spellings = dict.fromkeys(["loopx", program])  # A brief says plain `loopx`.
        allowed = (f"Bash({name} {verb}:*)" for name in spellings for verb in _AGENT_COMMANDS)
        yield target.skill(
            folder / "skills/loopx/SKILL.md",
            "the /loopx skill",
            "After planning, start `/loop 5m /loopx tick`, once, even if the goal waits for the "
            "owner. Always give `/loop` an interval.",
            {"argument-hint": "<task> | tick", "allowed-tools": ", ".join(allowed)},
            takes_arguments=True,
        )
        yield "In Claude Code, type `/loopx <task>`. `/loop 5m /loopx tick` keeps it going."
        ours, settings = f"{target.hook_command} --status-line", folder / "settings.json"
        hooks = target.hooks(settings, statusLine={"type": "command", "command": ours})
        lines = (target.setting(f / "settings.json", "statusLine") for f in (_home(target), folder))
        if any(line is not None and not hooks.is_ours(line) for line in lines):
            hooks = target.hooks(settings)
            yield f"Your status line is kept. To add LoopX's, pipe its input to `{ours}`."
        yield hooks
        path, is_disabled = _in_force(target, "disableAllHooks")
        if is_disabled:
            yield (
                f"{path} sets disableAllHooks. Until you remove that, LoopX can advise Claude "
                "Code but cannot stop it."
            )
        if target.outside_state:
            state = str(target.outside_state)
            if not target.for_user:
                grant = {"sandbox": {"filesystem": {"allowWrite": [state]}}}
                local, purpose = folder / "settings.local.json", f"lets the sandbox write {state}"
                yield JsonSettings(local, purpose, grant, lambda node: node == state)
            command = f"claude --add-dir {quote(state)}"
            yield f"If the sandbox still cannot write the store, start with: {command}"
        if target.with_mcp and target.for_user:
            # Claude Code rewrites ~/.claude.json all the time, so only it may edit that file.
            yield f"For MCP, run: claude mcp add --scope user loopx -- {program} mcp"
        elif target.with_mcp:
            yield target.mcp_in_json(target.checkout / ".mcp.json")

    def hindrance(self, target: "Target", capped: set[str]) -> tuple[str, str] | None:
        path, is_disabled = _in_force(target, "disableAllHooks")
        if is_disabled:
            detail = (
                f"{path} turns off all hooks, so LoopX can advise {self.name} but cannot stop it."
            )
            return detail, "Take disableAllHooks out of that file."
        command = dig(_in_force(target, "statusLine")[1], str, "command")
        # The user's own script may pass its input on to ours.
        words = command.replace('"', "").replace("$CLAUDE_PROJECT_DIR", ".").split()
        scripts = (target.checkout / os.path.expandvars(os.path.expanduser(w)) for w in words)
        ours = "hook claude-code --status-line"
        if "cost" not in capped or any(ours in t for t in (command, *map(target.text_of, scripts))):
            return None
        detail = (
            "Costs are not being recorded: Claude Code reports them only to the status line, and "
            "LoopX's status line is not in use."
        )
        piping = f"Have your status line pipe its input to: loopx {ours}"
        return detail, piping if command else target.install_command


def _home(target: "Target") -> "Path":
    return target.home("CLAUDE_CONFIG_DIR", ".claude")


def _in_force(target: "Target", key: str) -> tuple["Path | None", Any]:
    """The nearest settings file that sets this key, and its value there."""
    folder = target.checkout / ".claude"
    nearest_first = (folder / "settings.local.json", folder / "settings.json")
    for path in (*nearest_first, _home(target) / "settings.json"):
        if (value := target.setting(path, key)) is not None:
            return path, value
    return None, None


HOST = ClaudeCode()
