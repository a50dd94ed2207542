"""`codex exec`, confined by a permission profile."""

import json
import os
import tomllib
from pathlib import Path, PurePath

from loopx_tui.json_records import Json
from loopx_tui.runner.engines.base import EventEngine, describe_tool
from loopx_tui.runner.engines.troubles import status_in

# Each of these acts outside the sandbox, reaches the network, or keeps the process alive.
_FEATURES_OFF = (
    *("hooks", "apps", "plugins", "goals", "browser_use", "computer_use"),
    "unbounded_connection_retries",
)


class Codex(EventEngine):
    name = "codex"
    install = "npm install -g @openai/codex"
    sign_in = "Run `codex login`."
    is_sandboxed = reports_tokens = takes_schema = True
    control_paths = (".agents", ".codex")

    def argv(self) -> list[str]:
        job = self.job
        argv = ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]
        files = f'{_toml(job.scratch)}="write"'
        # Never `-s`: it silently replaces the profile, and with it the read-only paths.
        search, network = ("live", "true") if job.has_network else ("disabled", "false")
        settings = ["default_permissions=loopx", f'web_search="{search}"']
        if job.role == "worker":
            argv.append("--approve-for-me")
            kept = ",".join(f'{_toml(path)}="read"' for path in job.protected)
            base, files = ":workspace", f'{files},":slash_tmp"="read",":workspace_roots"={{{kept}}}'
        else:
            base = ":read-only"
            settings.append("approval_policy=never")
        folders = (job.workspace, *map(str, PurePath(job.workspace).parents))
        distrusted = ",".join(f'{_toml(folder)}={{trust_level="untrusted"}}' for folder in folders)
        servers = ",".join(f"{_toml(name)}={{enabled=false}}" for name in _user_mcp_servers())
        settings += [
            f'permissions.loopx={{extends="{base}",network={{enabled={network}}},'
            f"filesystem={{{files}}}}}",
            # MCP servers run outside the sandbox, so turn off the project's and then the user's.
            f"projects={{{distrusted}}}",
            f"mcp_servers={{{servers}}}",
        ]
        argv += [word for setting in settings for word in ("-c", setting)]
        argv += [word for feature in _FEATURES_OFF for word in ("-c", f"features.{feature}=false")]
        if job.schema:
            path = Path(job.private, "schema.json")
            path.write_text(json.dumps(job.schema))
            argv += ["--output-schema", str(path)]
        return [*argv, *job.model_flag, "-"]

    def environment(self) -> dict[str, str]:
        return {"TMPDIR": self.job.scratch}

    def take(self, event: Json) -> None:
        match event["type"], event.get("item", {}):
            case "item.started", {"type": "command_execution", "command": command}:
                self.say("tool", command)
            case "item.completed", {"type": "command_execution", "aggregated_output": output}:
                self.say("output", output)
            case "item.completed", {"type": "agent_message", "text": str(text)}:
                self.message = text
                self.say("message", text)
            case "item.completed", {"type": "file_change", "changes": changes}:
                self.say("tool", ", ".join(f"{edit['kind']} {edit['path']}" for edit in changes))
            case "item.completed", {"type": "error", "message": warning}:
                self.say("output", warning)
            case "item.completed", {"type": kind} as item if kind != "reasoning":
                self.say("tool", describe_tool(kind, item))
            case "error", _:
                self.say("error", event["message"])
            case "turn.completed", _:
                usage = event["usage"]
                self.tokens += int(usage["input_tokens"]) + int(usage["output_tokens"])
            case "turn.failed", _:
                # Codex gives no status code, but it passes on the server's raw JSON only for a 400.
                self.error = str(event["error"]["message"])
                self.status = 400 if self.error.startswith("{") else status_in(self.error)


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _user_mcp_servers() -> list[str]:
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    try:
        with open(os.path.join(home, "config.toml"), "rb") as file:
            return list(tomllib.load(file).get("mcp_servers", ()))
    except (OSError, ValueError):  # Codex will say what is wrong with its own file.
        return []
