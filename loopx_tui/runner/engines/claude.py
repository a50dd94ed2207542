"""`claude -p`, with its Bash sandbox on and no hook, plugin or MCP server."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from loopx_kernel.system import private
from loopx_tui.json_records import Json, dig, total
from loopx_tui.runner.bubblewrap import SandboxMissing, require_sandbox
from loopx_tui.runner.engines.base import EventEngine, Job, describe_tool
from loopx_tui.runner.engines.troubles import Ending

_READING_TOOLS = "Read,Grep,Glob,Bash"
_TOO_MANY_REQUESTS = 429
_NEVER_FITTED = "structured_output_retry_exhausted"
_COUNTS = "input_tokens output_tokens cache_creation_input_tokens cache_read_input_tokens"
_CAUSES = {
    "authentication_failed": Ending.SIGNED_OUT,
    "cloud_credential_error": Ending.SIGNED_OUT,
    "oauth_org_not_allowed": Ending.SIGNED_OUT,
    "billing_error": Ending.UNPAID,
    "rate_limit": Ending.UNAVAILABLE,
    "server_error": Ending.UNAVAILABLE,
}
_SIGN_IN = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("proxyAuthHelper", "forceLoginMethod", "forceLoginOrgUUID", "forceLoginGatewayUrl"),
    "modelOverrides",
)
# Only variables that choose, reach or sign in to a provider. Others could override the run's.
_PROVIDER_VARIABLE = re.compile(
    r"(?:ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX)_\w+|(?i:(?:https?|all|no)_proxy)"
    r"|CLAUDE_CODE_(?:USE_\w+|SKIP_\w+_AUTH|OAUTH_\w+|CLIENT_\w+|API_KEY_\w+|CERT_STORE)"
    r"|CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS"
)
_PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json")


class Claude(EventEngine):
    name = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    sign_in = "Run `claude auth login`."
    is_sandboxed = reports_tokens = reports_cost = takes_schema = True
    control_paths = (".claude", ".mcp.json")

    def __init__(self, job: Job, say: Callable[[str, str], None]) -> None:
        super().__init__(job, say)
        self._tokens_by_message: dict[str, int] = {}
        self._is_limited = False
        self._last_words: list[str] = []
        self._last_result: Json = {}

    @classmethod
    def require_ready(cls) -> None:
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
        web = ",WebSearch,WebFetch" if job.has_network else ""
        settings = _carried_over(job.workspace, job.root or job.workspace)
        self.variables = settings["env"]
        path = os.path.join(job.private, "settings.json")
        settings["sandbox"] |= {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": False,
            "network": {"allowedDomains": ["*"] if job.has_network else []},
        }
        settings["sandbox"]["filesystem"]["denyWrite"] = [*kept, job.private]
        # The sandbox covers only Bash; these rules cover the editing tools.
        settings["permissions"]["deny"] += [
            f"Edit({_pattern_for(place)}{below})" for place in kept for below in ("", "/**")
        ]
        # In a file, since any user can read a command line.
        with open(path, "w", encoding="utf-8", opener=private.opener) as file:
            json.dump(settings, file)
        return [
            *("claude", "-p", "--output-format", "stream-json", "--verbose"),
            *("--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
            *("--permission-mode", mode, "--permission-prompts", "none"),
            *("--tools", tools + web, "--allowedTools", f"Bash{web}", "--settings", path),
            *(("--json-schema", json.dumps(job.schema)) if job.schema else ()),
            *job.model_flag,
        ]

    def environment(self) -> dict[str, str]:
        # Left alone, it retries a refused key or a rate limit for three minutes.
        retries = os.environ.get("CLAUDE_CODE_MAX_RETRIES", "3")
        return {"CLAUDE_CODE_MAX_RETRIES": retries, "CLAUDE_CODE_TMPDIR": self.job.scratch}

    def take(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init"} if not event.get("sandbox_enabled"):
                # Claude Code silently drops settings that it does not understand.
                self.error = "Claude Code started without its sandbox. Update Claude Code."
                self.cause, self.must_end = Ending.UNUSABLE, True
            case {"type": "assistant" | "user", "message": message}:
                if not self.must_end:
                    self.cause = _CAUSES.get(event.get("error", ""))
                if "usage" in message:  # So that a process which is ended early is still charged.
                    self._tokens_by_message[message["id"]] = _tokens(message)
                    self.tokens = sum(self._tokens_by_message.values())
                for block in message["content"]:
                    self._show(block)
                    if event["type"] == "assistant":
                        self._follow(block)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._is_limited = limit["status"] == "rejected"
                self.resets_at = float(limit.get("resetsAt") or 0) if self._is_limited else None
            case {"type": "result"}:
                self.tokens = max(self.tokens, _tokens(event))
                self.cost_usd = float(event.get("total_cost_usd", 0))
                text = str(event.get("result") or "; ".join(event.get("errors", ())))
                if self._last_result and (
                    not event.get("is_error") or event.get("terminal_reason") == _NEVER_FITTED
                ):  # A result that did not fit the schema is still worth reading.
                    prose = {"prose": "\n\n".join(self._last_words)}
                    self.message = json.dumps(self._last_result | prose, ensure_ascii=False)
                    self.has_answered = True
                elif event.get("is_error"):  # Its `subtype` says "success" even then.
                    self.error = text or str(event.get("subtype"))
                    self.status = int(event.get("api_error_status") or 0) or None
                    if self._is_limited and self.status in (None, _TOO_MANY_REQUESTS):
                        self.cause = Ending.UNAVAILABLE
                    elif event.get("terminal_reason") == "prompt_too_long":
                        self.cause = Ending.FAILED
                else:
                    # A model that ends in words is asked again, and `text` is its second reply.
                    self.message = "\n\n".join(dict.fromkeys([*self._last_words, text]))

    def _follow(self, block: Json) -> None:
        """Keep what the model has said since it last did any work."""
        match block:
            case {"type": "text", "text": str(text)}:
                self._last_words.append(text)
            case {"type": "tool_use", "name": "StructuredOutput", "input": dict(result)}:
                self._last_result = result
            case {"type": "tool_use"}:
                self._last_words, self._last_result = [], {}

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


def _tokens(reply: Json) -> int:
    return total(reply.get("usage"), *_COUNTS.split())


def _carried_over(workspace: str, root: str) -> Json:
    """The user's settings that a run keeps: deny rules and sign-in.

    Sign-in comes only from the user's own file, since a project's could run a command unconfined.
    """
    home = os.path.abspath(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))
    own = _read(Path(home, "settings.json"))
    sources = [(own, home)]
    # A linked worktree lacks the untracked local file of the project's main folder.
    tops = (up for up in (Path(workspace), *Path(workspace).parents) if (up / ".git").exists())
    for folder in dict.fromkeys((workspace, str(next(tops, workspace)), root)):
        anchor = folder if Path(workspace).is_relative_to(folder) else workspace
        sources += [(_read(Path(folder, name)), anchor) for name in _PROJECT_FILES]
    deny, hidden = [], []
    for settings, anchor in sources:
        # Nobody is there to answer, and Bash is allowed, so an "ask" rule must become "deny".
        for kind in ("deny", "ask"):
            deny += [_anchored(rule, anchor) for rule in _texts(settings, "permissions", kind)]
        for path in _texts(settings, "sandbox", "filesystem", "denyRead"):
            hidden.append(os.path.join(anchor, os.path.expanduser(path)))
    env = {k: str(v) for k, v in dig(own, dict, "env").items() if _PROVIDER_VARIABLE.fullmatch(k)}
    return {key: own[key] for key in _SIGN_IN if key in own} | {
        "env": env,
        "permissions": {"deny": list(dict.fromkeys(deny))},
        "sandbox": {"filesystem": {"denyRead": hidden}},
    }


def _pattern_for(path: str) -> str:
    """An absolute path, as a permission rule spells it."""
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _anchored(rule: str, folder: str) -> str:
    """Make a rule's path absolute. One leading slash means "beside this settings file"."""
    return re.sub(r"^(Read|Edit)\((?=/[^/])", lambda start: start[0] + _pattern_for(folder), rule)


def _read(path: Path) -> Json:
    """Read a settings file. An invalid one stops the run, which would otherwise lose its rules."""
    try:
        return dict(json.loads(path.read_text("utf-8-sig").strip() or "{}"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError) as error:
        raise OSError(f"{path} is not a valid settings file: {error}") from None


def _texts(settings: Json, *keys: str) -> list[str]:
    return [text for text in dig(settings, list, *keys) if isinstance(text, str)]
