"""`opencode run`. It has no sandbox: its permissions stop its own tools, not a shell command."""

import json

from loopx_tui.runner.engines.base import EventEngine, Json, describe_tool, is_rate_limit

_RETRIES = 3


class OpenCode(EventEngine):
    name = "opencode"
    install = "npm install -g opencode-ai"
    sign_in = "Run `opencode auth login`."
    _limits_in_a_row = 0

    def argv(self) -> list[str]:
        model = [f"--model={self.job.model}"] if self.job.model else []
        logs = ("--print-logs", "--log-level", "ERROR")
        return ["opencode", "run", "--pure", "--format", "json", "--title", "loopx", *logs, *model]

    def environment(self) -> dict[str, str]:
        denied = {"edit": "deny"} if self.job.role == "critic" else {}
        return {"OPENCODE_PERMISSION": json.dumps(denied)}

    def take(self, event: Json) -> None:
        part = event.get("part", {})
        match event["type"]:
            case "text":
                self.message = str(part["text"])
                self.say("message", self.message)
            case "tool_use":
                state = part["state"]
                self.say("tool", describe_tool(part["tool"], state["input"]))
                self.say("output", state.get("output") or state.get("error") or "")
            case "step_finish":
                self.error, self._limits_in_a_row = None, 0
                counts = part["tokens"]
                own = (counts["input"], counts["output"], counts["reasoning"])
                self.tokens += int(sum(own) + sum(counts["cache"].values()))
                self.cost_usd += float(part["cost"])
            case "error":
                cause = event["error"].get("data", {})
                words = (cause.get("statusCode"), cause.get("message") or event["error"]["name"])
                self.error = " ".join(str(word) for word in words if word)
                self.say("error", self.error)

    def read_errors(self, lines: str) -> None:
        super().read_errors(lines)
        # It retries a rate limit for ever, and only its log says so.
        cause = lines.partition("error.error=")[2].partition("\n")[0]
        if is_rate_limit(cause):
            self._limits_in_a_row += 1
            self.error = cause.strip('"')
            self.must_end = self._limits_in_a_row >= _RETRIES
