"""`claude -p`, with its Bash sandbox on and none of the user's or the project's settings."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable

from loopx_tui.runner.engines.base import EventEngine, Job, Json, describe_tool
from loopx_tui.runner.sandbox import SandboxMissing, require_sandbox

_READING_TOOLS = "Read,Grep,Glob,Bash"
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


class Claude(EventEngine):
    name = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    sign_in = "Run `claude auth login`."

    def __init__(self, job: Job, say: Callable[[str, str], None]) -> None:
        super().__init__(job, say)
        self._tokens_by_message: dict[str, int] = {}

    @classmethod
    def require_sandbox(cls) -> None:
        require_sandbox()
        if sys.platform != "darwin" and shutil.which("socat") is None:
            raise SandboxMissing(
                "Claude Code's sandbox needs `socat`, which is not installed.",
                "Install it (for example `sudo apt install socat`).",
            )

    def argv(self) -> list[str]:
        job = self.job
        if job.role == "worker":
            mode, tools = "acceptEdits", f"{_READING_TOOLS},Edit,Write,NotebookEdit"
            kept = [os.path.join(job.workspace, path) for path in job.protected]
        else:
            mode, tools, kept = "dontAsk", _READING_TOOLS, [job.workspace]
        patterns = [re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in kept]
        settings = {
            "sandbox": {
                "enabled": True,
                "failIfUnavailable": True,
                "autoAllowBashIfSandboxed": True,
                "allowUnsandboxedCommands": False,
                "network": {"allowedDomains": []},
                "filesystem": {"denyWrite": kept},
            },
            # The sandbox covers only Bash; these rules cover the editing tools.
            "permissions": {
                "deny": [f"Edit(/{p}{below})" for p in patterns for below in ("", "/**")]
            },
        }
        return [
            *("claude", "-p", "--output-format", "stream-json", "--verbose"),
            *("--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
            *("--permission-mode", mode, "--permission-prompts", "none"),
            *("--tools", tools, "--allowedTools", "Bash", "--settings", json.dumps(settings)),
            *([f"--model={job.model}"] if job.model else []),
        ]

    def environment(self) -> dict[str, str]:
        # Left alone, it retries a refused key or a rate limit for three minutes.
        retries = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "3")
        return {"CLAUDE_CODE_MAX_RETRIES": retries, "CLAUDE_CODE_TMPDIR": self.job.scratch}

    def take(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init"} if not event.get("sandbox_enabled"):
                # Settings that it does not understand are dropped without a word.
                self.error = "Claude Code started without its sandbox. Update Claude Code."
                self.must_end = True
            case {"type": "assistant" | "user", "message": message}:
                if "usage" in message:  # So that a process which is ended early is still charged.
                    self._tokens_by_message[message["id"]] = _tokens(message["usage"])
                    self.tokens = sum(self._tokens_by_message.values())
                for block in message["content"]:
                    self._show(block)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as limit}:
                self.resets_at = float(limit["resetsAt"])
            case {"type": "result"}:
                self.tokens = max(self.tokens, _tokens(event.get("usage", {})))
                self.cost_usd = float(event.get("total_cost_usd", 0))
                text = str(event.get("result") or "; ".join(event.get("errors", ())))
                if event.get("is_error"):  # Its `subtype` says "success" even then.
                    self.error = text or str(event.get("subtype"))
                else:
                    self.message = text

    def _show(self, block: Json) -> None:
        match block:
            case {"type": "text", "text": text}:
                self.say("message", text)
            case {"type": "tool_use", "name": name, "input": arguments}:
                self.say("tool", describe_tool(name, arguments))
            case {"type": "tool_result", "content": str(text)}:
                self.say("output", text)
            case {"type": "tool_result", "content": parts}:
                self.say("output", "\n".join(part.get("text", "") for part in parts))


def _tokens(usage: Json) -> int:
    return sum(int(usage.get(count) or 0) for count in _COUNTS)
