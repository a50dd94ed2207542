"""Cursor. It reports no tokens or cost. This adapter was written from its documentation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from loopx_tui.hosts.host import Host
from loopx_tui.json_records import Json

if TYPE_CHECKING:
    from loopx_tui.hosts.install.parts import Part
    from loopx_tui.hosts.install.target import Target


class Cursor(Host):
    name = "cursor"
    conversation_variables = ("CURSOR_CONVERSATION_ID",)
    shell_variables = ("CURSOR_AGENT",)
    agent_types = ("cursor",)
    loop_limit = "This adapter was written from Cursor's documentation, and has not been run."
    events = {"beforeSubmitPrompt": "prompt", "stop": "stop"}
    conversation_key = "conversation_id"
    subagents_have_ids = False
    prompt_opens_turn = any_prompt_takes_context = False  # Its prompt hook can add no text.

    def was_cut_short(self, stop: Json) -> bool:
        return bool(stop.get("status", "completed") != "completed")

    def allow_prompt(self) -> Json:
        return {"continue": True}

    def block_prompt(self, reason: str) -> Json:
        return {"continue": False, "user_message": reason}

    def continue_with(self, text: str) -> Json:
        return {"followup_message": text}

    def tell_user(self, text: str) -> Json:
        return {}

    def adapter(self, target: "Target") -> Iterator["Part | str"]:
        folder, hook = target.base / ".cursor", {"command": target.hook_command}
        looping = (
            "Here a hook opens every turn. Skip `loopx turn start`: end your reply to get a brief."
        )
        yield target.skill(folder / "skills/loopx/SKILL.md", "the /loopx skill", looping)
        # The budget ends the loop, so Cursor's own limit of five is lifted.
        events = {"beforeSubmitPrompt": [hook], "stop": [hook | {"loop_limit": None}]}
        yield target.hooks(folder / "hooks.json", version=1, hooks=events)
        if target.with_mcp:
            yield target.mcp_in_json(folder / "mcp.json")
        yield "In Cursor, type `/loopx <task>`. This adapter has not been run against Cursor."
        if target.outside_state:
            yield f"The store is outside this worktree: let Cursor write {target.outside_state}"


HOST = Cursor()
