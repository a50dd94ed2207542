"""A scratch machine on which the real agent programs talk to the scripted model."""

import json
import os
import socket
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.real_hosts.mock_model import MockModel

MADE_UP_KEY = "made-up-key"
RUNS_HOME = os.environ.get("HOME")  # Read now, before each test is given another.


@dataclass
class Machine:
    home: Path
    project: Path
    env: dict[str, str]
    model: MockModel

    def run(self, *argv, stdin="", cwd=None, timeout=180, **env):
        """Run a program to its end, by default in the project. Keywords add variables."""
        return subprocess.run(
            argv,
            input=stdin,
            cwd=cwd or self.project,
            env=self.env | env,
            timeout=timeout,
            capture_output=True,
            text=True,
        )


def _point_hosts_at(url, home):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        'model_provider = "mock"\n'
        "check_for_update_on_startup = false\n"
        "analytics.enabled = false\n"
        "feedback.enabled = false\n"
        f'model_providers.mock = {{ name = "mock", base_url = "{url}/v1", '
        'wire_api = "responses", env_key = "MOCK_KEY" }\n'
    )
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:MOCK_KEY}"},
        "models": {"m": {}},
    }
    (home / ".config/opencode").mkdir(parents=True)
    (home / ".config/opencode/opencode.json").write_text(
        json.dumps({"model": "mock/m", "provider": {"mock": provider}})
    )
    for folder, sign_in in ((".gemini", "gemini-api-key"), (".qwen", "anthropic")):
        settings = {
            "security": {"auth": {"selectedType": sign_in}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (home / folder).mkdir()
        (home / folder / "settings.json").write_text(json.dumps(settings))
    (home / "tmp").mkdir()
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "MOCK_KEY": MADE_UP_KEY,
        "ANTHROPIC_API_KEY": MADE_UP_KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "GEMINI_API_KEY": MADE_UP_KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_API_KEY": MADE_UP_KEY,
        "npm_config_offline": "true",
    }


@pytest.fixture
def machine():
    """A scratch home, an empty git project in it, and the model that all the hosts call."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Real agent programs run only in isolation: use `make test-hosts`.")
    # A short path, because the hosts put Unix sockets under it.
    # A backup may still be writing there at the end: `run` removes what is left, with its home.
    folder = tempfile.TemporaryDirectory(dir=RUNS_HOME, ignore_cleanup_errors=True)
    with folder as scratch, MockModel() as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        home = Path(scratch)
        machine = Machine(home, home / "project", _point_hosts_at(model.url, home), model)
        machine.run("git", "init", "-q", "project", cwd=home).check_returncode()
        yield machine
        model.shutdown()
