"""Hooks and MCP tools at each size of project."""

import asyncio
import json
import statistics
import time
from collections import defaultdict

from mcp import Client, StdioServerParameters

from tests.benchmarks.harness import (
    LOOPX,
    SIZES,
    bare_ms,
    build_project,
    environment,
    print_table,
    scratch,
    time_ms,
)

ROUNDS = 15


def time_hooks(folder):
    """Each round is one Codex conversation: a tick, its report, and a stop that goes on."""
    times = defaultdict(list)
    for round_ in range(ROUNDS):
        conversation = f"conversation-{round_}"

        def fire(label, expected, *options, conversation=conversation, **event):
            event = json.dumps(event | {"session_id": conversation}).encode()
            elapsed, reply = time_ms([LOOPX, "hook", "codex", *options], folder, input=event)
            # A hook answers an error with silence, which must not be timed as work.
            if expected.encode() not in reply or bool(expected) != bool(reply):
                raise SystemExit(f"{label}: {reply!r}")
            times[label].append(elapsed)
            return reply.decode()

        fire("Conversation starts", "LoopX goal", hook_event_name="SessionStart")
        fire("Another prompt", "", hook_event_name="UserPromptSubmit", prompt="Hello")
        fire("Stop, outside the loop", "", hook_event_name="Stop")
        brief = fire(
            "Tick", "LoopX brief", hook_event_name="UserPromptSubmit", prompt="$loopx tick"
        )
        fire("Status line", "turns", "--status-line")
        agent = brief.partition("--agent-id ")[2].split()[0]
        time_ms(
            [LOOPX, "turn", "finish", "--agent-id", agent, "--evidence", "Did", "--done"], folder
        )
        fire("Stop, opening the next turn", "LoopX brief", hook_event_name="Stop")
        fire("Conversation closes", "", hook_event_name="SessionEnd")
    return times


async def time_tools(folder, size):
    times = defaultdict(list)
    server = StdioServerParameters(command=LOOPX, args=["mcp"], env=environment(folder), cwd=folder)
    async with Client(server) as client:

        async def call(tool, remark="", **arguments):
            start = time.perf_counter()
            result = await client.call_tool(tool, arguments)
            times[f"`{tool}`{remark}"].append((time.perf_counter() - start) * 1e3)
            if result.is_error:
                raise SystemExit(f"{tool}: {result.content[0].text}")

        for round_ in range(ROUNDS):
            await call("should_run")
            await call("start_turn")
            await call("finish_turn", evidence="Did it", done=True)
            await call("add_todo", text=f"Found in round {round_}")
            await call("list_todos", ", first page")
            await call("list_todos", ", last page", offset=size - 2 * ROUNDS)
            await call("status")
            await call("send_message", text=f"Round {round_}")
    return times


def main():
    hooks, tools = defaultdict(list), defaultdict(list)
    with scratch() as path:
        for size in SIZES:
            folder = build_project(path / "project", size)
            bare = bare_ms(folder)
            for label, times in time_hooks(folder).items():
                median = statistics.median(times)
                hooks[label].append(f"{median:.0f} ms ({median / bare:.1f}x)")
            for label, times in asyncio.run(time_tools(folder, size)).items():
                tools[label].append(f"{statistics.median(times):.1f} ms")
    sizes = [f"{size:,} todos" for size in SIZES]
    for title, heading, results in (
        ("Hooks: median time, and as a multiple of a bare interpreter's start", "Hook", hooks),
        ("MCP over stdio: median round trip with the SDK's client", "Tool", tools),
    ):
        print_table(title, [heading, *sizes], [[label, *row] for label, row in results.items()])


if __name__ == "__main__":
    main()
