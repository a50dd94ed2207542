"""What a host declares. The defaults are the hook protocol that most of them share."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING
from zlib import crc32

from loopx_kernel import Decision, Project
from loopx_tui.hosts.meter import Meter
from loopx_tui.json_records import Json

# Every hook loads its host, so code that only installing needs is reached through `Target`.
if TYPE_CHECKING:
    from loopx_kernel.capabilities.health.finding import Finding
    from loopx_tui.hosts.install.parts import Part
    from loopx_tui.hosts.install.target import Target
    from loopx_tui.hosts.instructions import Onboarding, Recruit


class Host:
    name: str
    conversation_variables: tuple[str, ...]
    """The variables that hold the conversation's id in an agent's shell."""
    shell_variables: tuple[str, ...]
    """The variables that mark an agent's shell without naming its conversation."""
    agent_types: tuple[str, ...]
    """For `agent-onboard`, as are the next three."""
    install_flags: tuple[str, ...] = ()
    tick_prefix = "/"
    loop_limit: str
    """A sentence on the limits of this host's way of looping."""
    events: Mapping[str, str] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PostToolUse": "tool",
        "Stop": "stop",
        "SessionEnd": "end",
    }
    conversation_key = "session_id"
    transcript_key = ""
    """The event's key for the transcript's path, if the meter reads transcripts."""
    subagents_have_ids = True
    """Otherwise a subagent's shell has its parent's variables."""
    prompt_opens_turn = True
    any_prompt_takes_context = True
    stop_opens_turn = True
    has_goal_bridge = False
    takes_hooks_from_main_checkout = False
    meter = Meter

    def agent_id(self, conversation_id: str | None) -> str:
        """One agent per conversation, such as `claude-5f0c11ab`."""
        name = self.name.partition("-")[0]
        if not conversation_id:
            return name
        # Ids that begin with a clock share their first characters, so the whole id is hashed.
        return f"{name}-{crc32(conversation_id.encode(errors='replace')):08x}"

    def calling_over_mcp(self, project: Project, request_meta: Json) -> str | None:
        """The conversation that an MCP request comes from, if it is this host's and can be
        identified.
        """
        return None

    # Reading an event.

    def is_ours(self, event: Json) -> bool:
        return True

    def process(self) -> str:
        """The id of the host's process that fired this hook, where it gives one."""
        return ""

    def typed(self, prompt: str) -> str | None:
        """The prompt as the user gave it. None if it is only news of a background job."""
        return prompt

    def was_cut_short(self, stop: Json) -> bool:
        return False

    def running_jobs(self, stop: Json) -> list[str]:
        return []

    # Answering it.

    def allow_prompt(self) -> Json:
        return {}

    def block_prompt(self, reason: str) -> Json:
        return {"decision": "block", "reason": reason}

    def add_context(self, event_name: str, text: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}

    def continue_with(self, text: str) -> Json:
        return {"decision": "block", "reason": text}

    def tell_user(self, text: str) -> Json:
        return {"systemMessage": text}

    def when_to_ask(self, refused: Decision) -> Json:
        """Keys to add to a refusal, telling a host that has a timer when to ask again."""
        return {}

    def leave_work_ready(self, stop: Json) -> Json:
        """The answer to a stop when work is ready, for a host where a stop does not open a turn."""
        return {}

    # Setting it up.

    def adapter(self, target: "Target") -> Iterator["Part | str"]:
        """Its files, the skill first, and what the user must still know or do."""
        raise NotImplementedError

    def parts(self, target: "Target") -> list["Part"]:
        return [piece for piece in self.adapter(target) if not isinstance(piece, str)]

    def hindrance(self, target: "Target", capped: set[str]) -> tuple[str, str] | None:
        """Why an installed adapter will not govern or meter, and what to do about it."""
        return None

    def approvals(self, target: "Target") -> Iterator["Finding"]:
        """The approvals that the host needs from the user before it runs hooks."""
        return iter(())

    def onboarding(self, agent_type: str, recruit: "Recruit") -> "Onboarding":
        steps = recruit.setup(" ".join((self.name, *self.install_flags)))
        return steps, f"{self.tick_prefix}{recruit.tick}", self.loop_limit
