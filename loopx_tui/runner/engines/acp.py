"""Any agent that speaks the Agent Client Protocol, with its whole process in our sandbox."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from loopx_kernel import Refusal
from loopx_kernel.core.model.times import span
from loopx_tui.json_records import Json, dig, total
from loopx_tui.runner import bubblewrap
from loopx_tui.runner.acp import sign_ins
from loopx_tui.runner.acp.permissions import Policy
from loopx_tui.runner.engines.base import EventEngine, Job, describe_tool
from loopx_tui.runner.engines.opencode import count_retries
from loopx_tui.runner.engines.troubles import Ending, diagnose, status_in

LONGEST_SILENCE_SECONDS = 900
"""Applies while no tool is running. An agent may silently retry a rate limit for ever."""
_AUTH_REQUIRED = -32000
_HTTP_ERRORS = range(400, 600)
_KEPT_CHARACTERS = 2**18
_LARGEST_SETTINGS_BYTES = 2**20


class Acp(EventEngine):
    name = "acp"
    sign_in = "Sign in to the agent in a terminal, as you would to use it yourself."
    is_sandboxed = needs_network = takes_command = True
    # The protocol has a running cost, which an agent may leave out. Its token counts are not
    # stable, and some agents give those of their last call alone.
    reports_cost = True

    def __init__(self, job: Job, say: Callable[[str, str], None]) -> None:
        super().__init__(job, say)
        self._words = ""
        self._is_prompted = self._has_answered = False
        self._calls_shown: set[str] = set()
        self._retries = 0

    @classmethod
    def is_installed(cls) -> bool:
        return cls.takes_command or super().is_installed()

    @classmethod
    def require_ready(cls) -> None:
        if find_spec("acp") is None:
            hint = "Install LoopX TUI with its extra: loopx-tui[acp]."
            raise Refusal("missing_extra", "The ACP SDK is not installed.", hint)
        bubblewrap.require_sandbox()

    @property
    def has_begun(self) -> bool:
        return self._has_answered or super().has_begun

    def agent(self) -> list[str]:
        """The command that speaks the protocol."""
        return ["/bin/sh", "-c", self.job.command or ""]

    def argv(self) -> list[str]:
        job = self.job
        place = (job.workspace, job.protected, job.scratch)
        policy = Policy(job.role, *place, job.has_network, dict(job.permissions))
        model = job.model if self.takes_command else None  # A preset has a flag for it.
        order = Path(job.private, "acp.json")
        terms = {"model": model, "policy": policy, "silence_seconds": LONGEST_SILENCE_SECONDS}
        order.write_text(json.dumps({"argv": self.agent(), **terms}))
        # -P keeps the project, which a worker writes, off the module path.
        return [sys.executable, "-P", "-m", "loopx_tui.runner.acp.client", str(order)]

    def environment(self) -> dict[str, str]:
        # If the agent is OpenCode, its log is the only sign of a rate limit.
        return {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}

    def take(self, event: Json) -> None:
        match event:
            case {"type": "update", "update": update}:
                self.take_update(update)
            case {"type": "ruled", "ruling": ruling, "call": call, "request": str(request)}:
                self._show_call(call)
                if ruling == "ask":
                    self.request = request
                elif ruling == "refuse":
                    self.say("error", f"It was not allowed to {request}")
            case {"type": "stopped", "reply": reply}:
                self._stopped(reply)
            case {"type": "prompted"}:
                self._is_prompted = True
            case {"type": "error", "code": code, "message": message, "data": data}:
                self._end_message()
                self._failed(code, message, data)
            case {"type": "unfit", "why": str(why)}:
                self.error, self.cause = why, Ending.UNUSABLE
            case {"type": "silent"}:
                self._end_message()
                self.error = f"Its model gave no answer for {span(LONGEST_SILENCE_SECONDS)}."
                self.cause, self.must_end = Ending.UNAVAILABLE, True
            case {"type": "gone"}:
                self._end_message()
                if not (self.has_begun or self.stderr.strip()):
                    self.error, self.cause = (
                        "It exited without answering in ACP (the Agent Client Protocol).",
                        Ending.UNUSABLE,
                    )
            case {"type": "renewed"}:
                # This holds sign-in tokens, so keep it out of the transcript.
                agent = None if self.takes_command else self.name
                with suppress(OSError):
                    sign_ins.keep(dig(event, dict, "before"), dig(event, dict, "after"), agent)

    def take_update(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._words = (self._words + text)[-_KEPT_CHARACTERS:]
            case {"sessionUpdate": "agent_thought_chunk"}:
                self._end_message()
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                self._end_message()
                self._follow_call(update)
            case {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}:
                self.cost_usd = max(self.cost_usd, float(amount))
                return
            case _:
                return
        self._has_answered = True
        if self._retries:
            self.error, self._retries = None, 0

    def read_errors(self, lines: str) -> None:
        super().read_errors(lines)
        self._retries = count_retries(self, lines, self._retries)

    def _end_message(self) -> None:
        """Take the last stretch of text as the final message, since the protocol has none."""
        if self._words.strip():
            self.message = self._words
            self.say("message", self._words)
        self._words = ""

    def _follow_call(self, call: Json) -> None:
        # While it is pending, the model may still be writing its arguments.
        if call.get("status", "pending") != "pending":
            self._show_call(call)
        if call.get("status") in ("completed", "failed"):
            texts = [dig(part, str, "content", "text") for part in dig(call, list, "content")]
            self.say("output", "\n".join(texts))

    def _show_call(self, call: Json) -> None:
        if (key := str(call.get("toolCallId"))) not in self._calls_shown:
            self._calls_shown.add(key)
            title, arguments = dig(call, str, "title"), dig(call, dict, "rawInput")
            self.say("tool", describe_tool(title, arguments) if arguments else title)

    def _stopped(self, reply: Json) -> None:
        self._end_message()
        self.tokens = max(self.tokens, tokens_in(reply))
        if (reason := dig(reply, str, "stopReason")) != "end_turn" and not self.request:
            self._has_answered = True
            self.error, self.cause = f"It stopped early: {reason}.", Ending.FAILED

    def _failed(self, code: int, message: str, data: object) -> None:
        """Classify an error.

        Only one code is standard, so use the HTTP status or the wording too.
        """
        details = dig(data, str, "details") or dig(data, str, "message")
        details = details or (json.dumps(data, ensure_ascii=False) if data else "")
        # Drop "Internal error", which says nothing and would read as a fault in LoopX.
        self.error = (
            ": ".join(filter(None, (message.removeprefix("Internal error").lstrip(": "), details)))
            or "It gave no reason."
        )
        self.status = code if code in _HTTP_ERRORS else status_in(self.error)
        self.cause = diagnose(self.error, self.status)
        if code == _AUTH_REQUIRED:
            self.cause = self.cause or Ending.SIGNED_OUT
        elif not self._is_prompted:  # Such as a model that it does not know.
            self.cause = self.cause or Ending.UNUSABLE


class Preset(Acp):
    """An ACP agent that LoopX knows by name, and so knows how to start."""

    takes_command = reports_cost = False
    settings_kept: ClassVar[tuple[str, ...]] = ()
    """The subfolders of its settings that are copied for a run, along with the files."""

    def stand_in(self, own: Path, name: str) -> Path:
        """Make a writable copy of the agent's settings, without its extensions and past
        sessions.
        """
        copy = Path(self.job.scratch, "agent", name)
        copy.mkdir(parents=True, exist_ok=True)
        for path in own.iterdir() if own.is_dir() else ():
            if path.name in self.settings_kept:
                shutil.copytree(path, copy / path.name, dirs_exist_ok=True)
            elif path.is_file() and path.stat().st_size <= _LARGEST_SETTINGS_BYTES:
                shutil.copy(path, copy)
        return copy


def folder_in(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def tokens_in(holder: Json) -> int:
    return total(dig(holder, dict, "usage"), "totalTokens")
