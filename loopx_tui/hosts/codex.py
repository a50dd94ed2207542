"""Codex: its command line, its app's automations, and `/goal`."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from loopx_kernel import Project
from loopx_kernel.core.model.text import clip
from loopx_tui.hosts.host import Host
from loopx_tui.hosts.meter import Meter, is_before
from loopx_tui.json_records import Json, backwards, dig, parse, total

if TYPE_CHECKING:
    from loopx_kernel.capabilities.health.finding import Finding
    from loopx_tui.hosts.install.parts import Part
    from loopx_tui.hosts.install.target import Target
    from loopx_tui.hosts.instructions import Onboarding, Recruit

GOAL_LIMIT = (
    "No hook can stop a Codex /goal: it ends only when the model calls update_goal. "
    "The kernel still refuses every claim, but the model's requests go on until then."
)
HEARTBEAT_LIMIT = (
    "An automation wakes the model on its own timer. Unless its hooks fire, a wake-up with "
    "nothing to do costs one short reply."
)
# A /goal is sent with every turn, and each brief has the objective in full.
_OBJECTIVE_BYTES = 1_200
_DAY = 86_400


class CodexMeter(Meter):
    """Meters Codex from each thread's rollout file. Its marks are the threads' token totals."""

    gives = ("tokens",)

    def read(self, project: Project) -> None:
        for thread, path in self._subagents() if self.transcript and self.since else ():
            self.include(HOST.agent_id(thread))
            self._mark(path)
        super().read(project)

    def _mark(self, path: str) -> None:
        if path not in self.marks:
            self.marks[path] = _tokens_in(path, before=self.since)

    def _skip_transcripts(self) -> None:
        self.marks = {path: _tokens_in(path) for path in {self.transcript, *self.marks}}

    def _read_transcripts(self) -> None:
        self._mark(self.transcript)
        for path, mark in self.marks.items():
            self.marks[path] = _tokens_in(path) or mark
            self._spend(self.marks[path] - mark)

    def _subagents(self) -> Iterator[tuple[str, str]]:
        """The id and rollout of each thread below this one that has written since the prompt."""
        folder, name = os.path.split(self.transcript)
        sessions, now = os.path.normpath(os.path.join(folder, "../../..")), time.time()
        # Rollouts are kept in a folder for each day, and their names end in the thread's id.
        days = range(int(max(self.since, now - 30 * _DAY)) - _DAY, int(now) + _DAY, _DAY)
        dated = (time.strftime("%Y/%m/%d", time.localtime(day)) for day in days)
        for each in {folder, *(os.path.join(sessions, day) for day in dated)}:
            with suppress(OSError, ValueError), os.scandir(each) as entries:
                for entry in entries:
                    if entry.path != self.transcript and entry.stat().st_mtime >= self.since - 1:
                        yield from _thread_below(name.removesuffix(".jsonl")[-36:], entry.path)


def _thread_below(root: str, path: str) -> Iterator[tuple[str, str]]:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        match parse(file.readline(1 << 20)):
            case {"payload": {"id": str(thread)} as meta}:
                if root in (meta.get("session_id"), meta.get("parent_thread_id")):
                    yield thread, path


def _tokens_in(path: str, before: float | None = None) -> int:
    """All that a thread has used, or had used before a time."""
    for _, record in backwards(path, b'"token_count"'):
        usage = dig(record, dict, "payload", "info", "total_token_usage")
        if usage and (before is None or is_before(record, before)):
            return total(usage, "input_tokens", "output_tokens") or total(usage, "total_tokens")
    return 0


class Codex(Host):
    name = "codex"
    conversation_variables = ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
    shell_variables = ("CODEX_TOOL_CALL_ID", "CODEX_CI", "CODEX_SANDBOX_NETWORK_DISABLED")
    agent_types = ("codex-cli", "codex-ide-plugin", "codex-app", "codex-app-ssh")
    loop_limit = "The loop ends when there is nothing to run. Type the tick again to go on."
    transcript_key = "transcript_path"
    takes_hooks_from_main_checkout = True
    meter = CodexMeter

    def calling_over_mcp(self, project: Project, request_meta: Json) -> str | None:
        match request_meta:
            case {"x-codex-turn-metadata": {"session_id": str(conversation_id)}}:
                return self.agent_id(conversation_id)
        return None

    def typed(self, prompt: str) -> str:
        """Unwrap the prompt: the app wraps an automation in an envelope or header, and a skill in a
        link.
        """
        header, _, body = prompt.replace("\r\n", "\n").partition("\n\n")
        if prompt.lstrip().startswith(("<heartbeat>", "<heartbeat ")):
            prompt = prompt.partition("<instructions>")[2].rsplit("</instructions>", 1)[0]
        elif header.startswith("Automation: ") and "\nAutomation ID: " in header:
            prompt = body
        is_link = prompt.lstrip().startswith("[$loopx](")
        return f"$loopx {prompt.partition(')')[2]}" if is_link else prompt

    def adapter(self, target: "Target") -> Iterator["Part | str"]:
        from shlex import quote

        folder = target.folder(".codex", target.home("CODEX_HOME", ".codex"))
        yield target.skill(
            target.base / ".agents/skills/loopx/SKILL.md",
            "the $loopx skill",
            "When you end your reply, a hook sends the next brief if there is one.",
        )
        yield target.hooks(folder / "hooks.json")
        yield (
            "Start `codex` here once, trust the project and approve its hooks. Until both are "
            "done Codex skips the hooks silently, so LoopX can advise it but cannot stop it."
        )
        yield "Then type `$loopx <task>`."
        if state := target.outside_state:
            # Setting writable_roots for the user would replace the list that they have.
            command = f"codex --add-dir {quote(str(state))}"
            yield f"The store is outside this worktree. Start Codex with: {command}"
            if not target.for_user:
                yield (
                    "Codex takes a worktree's hooks from the main checkout, so also run: "
                    f"{target.install_command} --project {quote(str(state.parent))}"
                )
        if target.with_mcp:
            passed_on = ["LOOPX_AGENT_ID", "LOOPX_GOAL_ID", "LOOPX_RUN_ID"]
            yield target.mcp_in_toml(folder / "config.toml", env_vars=passed_on)

    def approvals(self, target: "Target") -> Iterator["Finding"]:
        from loopx_kernel.capabilities.health.finding import Finding

        home = target.home("CODEX_HOME", ".codex")
        config = home / "config.toml"
        hooks = target.hooks(target.folder(".codex", home) / "hooks.json")
        # Codex records an approval under the hook's file, event and place in the event's list.
        enabled = {
            key.rpartition(":")[0]
            for key, record in dig(target.setting(config), dict, "hooks", "state").items()
            if not (isinstance(record, dict) and record.get("enabled") is False)
        }
        approved = all(
            f"{hooks.path}:{recorded_as}:{place}" in enabled
            for event, recorded_as in (("UserPromptSubmit", "user_prompt_submit"), ("Stop", "stop"))
            for place, group in enumerate(dig(target.setting(hooks.path), list, "hooks", event))
            if hooks.commands_in(group)
        )
        trust = target.setting(config, "projects", str(target.checkout), "trust_level")
        missing = [] if target.for_user or trust == "trusted" else ["trust the project"]
        missing += [] if approved else ["approve its hooks"]
        if missing:
            detail = "Codex silently skips hooks until you trust the project and approve the hooks."
            remedy = f"Start `codex` in {target.checkout}, and {' and '.join(missing)}."
            yield Finding("codex_approvals", "warning", detail, remedy)
        else:
            detail = "Codex trusts the project and its hooks. A changed hook needs approving again."
            yield Finding("codex_approvals", "ok", detail, "")

    def onboarding(self, agent_type: str, recruit: "Recruit") -> "Onboarding":
        if agent_type == "codex-app-ssh":
            steps = [
                "Run this command on the remote machine, where the project and its store are.",
                "Open the project there from the Codex app. Type `/goal `, then paste this.",
            ]
            return steps, goal_body(recruit), GOAL_LIMIT
        approve = "Start `codex` there once, trust the project and approve its hooks."
        steps = recruit.setup(self.name, approve)
        if agent_type == "codex-app":
            steps.append("Create a heartbeat automation with this body.")
            return steps, heartbeat_prompt(recruit), HEARTBEAT_LIMIT
        return steps, f"${recruit.tick}", self.loop_limit


def heartbeat_prompt(recruit: "Recruit") -> str:
    """The body of a recurring automation. It holds no state, so it never needs updating."""
    # This first line lets the prompt hook block the wake-up. The hook cannot act for a named agent.
    tick = "" if recruit.agent_id else f"${recruit.tick}\n\n"
    schedule = (
        f"**Set the timer.** Last, and even if no turn ran:\n\n"
        f"    {recruit.command('quota should-run --format json')}\n\n"
        "Read `scheduler_hint`. If `action` is `stop_until_explicit_resume`, pause this "
        "automation. If `codex_app.stateful_backoff.apply_needed` is true, set its rule to "
        "`recommended_rrule`, then run `loopx` with `codex_app.ack_hint.cli_args`.\n"
    )
    return recruit.prompt(f"{tick}Take at most one turn on LoopX goal {recruit.goal.id}.", schedule)


def goal_body(recruit: "Recruit") -> str:
    """What follows `/goal`."""
    return recruit.prompt(
        f"LoopX goal {recruit.goal.id}: {clip(recruit.goal.objective, _OBJECTIVE_BYTES)}",
        "**Stop when told.** Once LoopX says not to run, do no more work and call update_goal at "
        "once: `complete` if every todo is done, otherwise `blocked`.\n",
    )


HOST = Codex()
