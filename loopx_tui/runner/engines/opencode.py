"""`opencode run`. It has no sandbox: its permissions stop its own tools, not a shell command."""

import json

from loopx_tui.json_records import Json
from loopx_tui.runner.engines.base import Engine, EventEngine, describe_tool
from loopx_tui.runner.engines.troubles import Ending

_RETRIES = 3
_CAUSES = {
    "ProviderAuthError": Ending.SIGNED_OUT,
    "ContextOverflowError": Ending.FAILED,
    "MessageOutputLengthError": Ending.FAILED,
}


class OpenCode(EventEngine):
    name = "opencode"
    install = "npm install -g opencode-ai"
    sign_in = "Run `opencode auth login`."
    reports_tokens = reports_cost = True
    control_paths = (".opencode", "opencode.json", "opencode.jsonc")
    _errors_in_a_row = 0

    def argv(self) -> list[str]:
        model = self.job.model_flag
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
                self.error, self.status, self._errors_in_a_row = None, None, 0
                counts = part["tokens"]
                own = (counts["input"], counts["output"], counts["reasoning"])
                self.tokens += int(sum(own) + sum(counts["cache"].values()))
                self.cost_usd += float(part["cost"])
            case "error":
                name, details = event["error"]["name"], event["error"].get("data", {})
                self.error = str(details.get("message") or name)
                self.status = int(details.get("statusCode") or 0) or None
                # Its other errors, such as an unknown model, are local, so waiting will not help.
                otherwise = None if name == "APIError" or self.has_begun else Ending.UNUSABLE
                self.cause = _CAUSES.get(name, otherwise)
                self.say("error", self.error)

    def read_errors(self, lines: str) -> None:
        super().read_errors(lines)
        self._errors_in_a_row = count_retries(self, lines, self._errors_in_a_row)


def count_retries(engine: Engine, log: str, in_a_row: int) -> int:
    """Count retries in OpenCode's log, the only sign that it is retrying a limit or an outage."""
    for line in log.split("\n"):
        if 'message="stream error"' in line and "small=false" in line:
            in_a_row += 1
            engine.error = engine.error or line.partition("error.error=")[2].strip('"') or line
            engine.must_end = in_a_row >= _RETRIES
    return in_a_row
