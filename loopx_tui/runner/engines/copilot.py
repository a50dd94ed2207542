"""GitHub Copilot CLI, through ACP."""

from loopx_tui.json_records import Json, dig
from loopx_tui.runner.engines.acp import Preset, folder_in
from loopx_tui.runner.engines.troubles import status_in


class Copilot(Preset):
    name = "copilot"
    install = "npm install -g @github/copilot"
    sign_in = "Run `copilot login`."
    reports_tokens = True
    control_paths = (".github/copilot", ".github/hooks")

    def agent(self) -> list[str]:
        # The sandbox limits paths. The built-in MCP servers would act on GitHub as the owner.
        flags = ("--allow-all-paths", "--disable-builtin-mcps", "--no-ask-user", "--no-remote")
        return ["copilot", "--acp", "--stdio", *flags, *self.job.model_flag]

    def environment(self) -> dict[str, str]:
        copy = self.stand_in(folder_in("COPILOT_HOME", "~/.copilot"), ".copilot")
        return {"COPILOT_HOME": str(copy), "COPILOT_ALLOW_ALL": "false"}

    def take_update(self, update: Json) -> None:
        """Copilot sends its notices and errors as model text, and reports a failed turn as a
        success.
        """
        kind, text = update.get("sessionUpdate"), dig(update, str, "content", "text")
        if kind == "agent_message_chunk" and text.startswith(("Info: ", "Warning: ")):
            self.say("output", text)
        elif kind == "agent_message_chunk" and text.startswith("Error: "):
            self.error, self.status = text, status_in(text)
        else:
            if kind in ("agent_message_chunk", "tool_call"):
                self.error = self.status = None
            super().take_update(update)
