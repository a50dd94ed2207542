"""OpenCode. It has no hooks, so our plugin, the goal bridge, calls them for it."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from loopx_kernel import Decision
from loopx_tui.hosts.host import Host
from loopx_tui.hosts.meter import Meter
from loopx_tui.json_records import Json

if TYPE_CHECKING:
    from pathlib import Path

    from loopx_tui.hosts.install.parts import Part
    from loopx_tui.hosts.install.target import Target

# Asking costs no model request, so the goal bridge notices an answer within this long.
_BRIDGE_SECONDS = 15


class OpenCodeMeter(Meter):
    gives = ("tokens", "cost")

    def hear(self, event: Json) -> None:
        match event:
            case {"usage": {"tokens": tokens, "cost": cost}}:
                self.hear_totals(tokens=tokens, cost=cost)


class OpenCode(Host):
    name = "opencode"
    conversation_variables = ("OPENCODE_SESSION_ID", "OPENCODE_PID")
    shell_variables = ("OPENCODE",)
    agent_types = ("opencode",)
    install_flags = ("--with-goal-bridge",)
    loop_limit = "The bridge needs OpenCode to stay open."
    events = {**Host.events, "Usage": "usage"}
    any_prompt_takes_context = False
    has_goal_bridge = True
    meter = OpenCodeMeter

    def when_to_ask(self, refused: Decision) -> Json:
        if (wait := refused.hint.wait_seconds) is None:
            return {}
        return {"wait_seconds": min(wait, _BRIDGE_SECONDS), "goal_id": refused.goal.id}

    def adapter(self, target: "Target") -> Iterator["Part | str"]:
        from importlib.resources import files

        from loopx_tui.hosts.install.parts import OwnFile

        folder = _folder(target, ".opencode")
        yield target.skill(
            folder / "commands/loopx.md",
            "the /loopx command",
            "The goal bridge, if it is installed, sends the next brief. Otherwise the user does.",
            takes_arguments=True,
        )
        yield "In OpenCode, type `/loopx <task>`."
        if target.with_goal_bridge:
            source = files(__package__).joinpath("opencode_bridge.js").read_text(encoding="utf-8")
            source = source.replace('LOOPX = "loopx"', f"LOOPX = {json.dumps(target.program)}")
            yield OwnFile(folder / "plugins/loopx.js", "the goal bridge", source)
        else:
            yield (
                "This command can only advise OpenCode. Add --with-goal-bridge to have LoopX "
                "start each turn, and block those that may not run."
            )
        if target.with_mcp:
            server = {"type": "local", "command": [target.program, "mcp"]}
            yield target.mcp_in_json(_folder(target, "") / "opencode.json", mcp={"loopx": server})

    def hindrance(self, target: "Target", capped: set[str]) -> tuple[str, str] | None:
        bridge = target.text_of(_folder(target, ".opencode") / "plugins/loopx.js")
        if '"PostToolUse"' in bridge or not (bridge or capped):
            return None
        detail = (
            "OpenCode needs an up-to-date goal bridge to record its costs and receive your notes."
        )
        return detail, f"{target.install_command} --with-goal-bridge"


def _folder(target: "Target", in_project: str) -> "Path":
    return target.folder(in_project, target.home("XDG_CONFIG_HOME", ".config") / "opencode")


HOST = OpenCode()
