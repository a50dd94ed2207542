"""Gemini CLI, through ACP. Its token counts omit its subagents, so they cannot enforce a cap."""

from loopx_tui.runner.engines.acp import Preset, folder_in


class Gemini(Preset):
    name = "gemini"
    install = "npm install -g @google/gemini-cli"
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY."
    control_paths = (".gemini",)
    settings_kept = ("policies",)

    def agent(self) -> list[str]:
        return ["gemini", "--acp", *self.job.model_flag]

    def environment(self) -> dict[str, str]:
        copy = self.stand_in(folder_in("GEMINI_CLI_HOME", "~") / ".gemini", ".gemini")
        return {
            "GEMINI_CLI_HOME": str(copy.parent),
            # Nobody is there to confirm trust, and the sandbox confines the project's settings too.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_SANDBOX": "false",  # Its own would not start inside ours.
            "NO_BROWSER": "true",
        }
