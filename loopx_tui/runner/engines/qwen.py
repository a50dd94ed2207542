"""Qwen Code, through ACP."""

import json
from pathlib import Path

from loopx_tui.json_records import Json, dig
from loopx_tui.runner.engines.acp import Preset, folder_in, tokens_in

# Each of these makes unreported model calls, for results that nobody would see.
_MEMORY = ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill")
_DEFAULTS = {
    "memory": dict.fromkeys(_MEMORY, False),
    "ui": {"enableFollowupSuggestions": False},
    # By default it retries a rate limit past the worker's timeout. This cuts that to about a
    # minute.
    "model": {"generationConfig": {"maxRetries": 0}},
}


class Qwen(Preset):
    name = "qwen"
    install = "npm install -g @qwen-code/qwen-code"
    sign_in = "Run `qwen`, and then `/auth`."
    reports_tokens = True
    control_paths = (".qwen",)

    def agent(self) -> list[str]:
        # Subagents and skills are safe to allow, since they ask for each tool that they use.
        tools = ("--allowed-tools=agent,skill", "--exclude-tools=ask_user_question")
        return ["qwen", "--acp", *tools, *self.job.model_flag]

    def environment(self) -> dict[str, str]:
        copy = str(self.stand_in(folder_in("QWEN_HOME", "~/.qwen"), ".qwen"))
        defaults = Path(self.job.private, "qwen.json")
        defaults.write_text(json.dumps(_DEFAULTS))
        return {
            "QWEN_HOME": copy,
            "QWEN_RUNTIME_DIR": copy,
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(defaults),
            "QWEN_SANDBOX": "false",  # Its own would not start inside ours.
        }

    def take_update(self, update: Json) -> None:
        super().take_update(update)
        if update.get("sessionUpdate") == "agent_message_chunk":  # One for each call of the model.
            self.tokens += tokens_in(dig(update, dict, "_meta"))
