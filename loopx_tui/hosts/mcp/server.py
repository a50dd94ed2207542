"""The MCP server. It registers the tools, and returns a refusal as the command line would."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import wraps
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent
from pydantic import ValidationError

from loopx_kernel import InvalidInput, Refusal, Steered
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.text import compact_json
from loopx_tui.hosts.mcp.backend import NOTES, REQUEST_META, Backend
from loopx_tui.hosts.mcp.planner_tools import answer_tool, planner_tools
from loopx_tui.hosts.mcp.tools import HINTS
from loopx_tui.hosts.mcp.worker_tools import worker_tools
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import Json, present, refusal_keys
from loopx_tui.services.note_phrases import owner_notes_keys

_TOOL_SETS = {"worker": worker_tools, "planner": planner_tools}
_CHECK_OUTPUT_BYTES = 1_500
_INSTRUCTIONS = (
    "LoopX governs long work. To work: start_turn, do the one todo in its brief, try_check, "
    "finish_turn; "
    "ask_gate when only the owner can decide. If a LoopX brief came with the prompt, skip "
    "start_turn and pass the brief's --agent-id as agent_id. To plan for others: status, then "
    "dispatch_task or start_loop. Follow any owner_notes in a reply. "
    "A refusal is final: pass it on."
)


class _Server(MCPServer):
    hints: dict[str, str]
    """The remedies that one of this server's tools carries out."""

    def answering(self, function: Callable[..., Json]) -> Callable[..., CallToolResult]:
        @wraps(function)
        def answer(**arguments: Any) -> CallToolResult:
            notes: list[Note] = []
            NOTES.set(notes)
            try:
                return _result(function(**arguments) | owner_notes_keys(notes))
            except Steered as refusal:
                return self._refused(refusal, [*refusal.notes, *notes])
            except Refusal as refusal:
                return self._refused(refusal, notes)

        return answer

    def _refused(self, refusal: Refusal, notes: Sequence[Note] = ()) -> CallToolResult:
        # If no tool can carry out the remedy, give the owner's shell command.
        hint = self.hints.get(refusal.remedy.code if refusal.remedy else "")
        keys = refusal_keys(refusal, hint or shell_remedies.hint(refusal), _CHECK_OUTPUT_BYTES)
        return _result(present(keys) | owner_notes_keys(notes), is_error=True)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        # The SDK drops arguments that it does not know, and one may have been meant as a limit.
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := arguments.keys() - known.keys()):
                message = f"{name} has no argument {min(unknown)!r}."
                hint = f"It takes {', '.join(known)}."
                return self._refused(InvalidInput("unknown_argument", message, hint))
        REQUEST_META.set(dict(context.request_context.meta or {}) if context else {})
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if not isinstance(error.__cause__, ValidationError):
                raise
            problems = [f"{each['loc'][0]}: {each['msg']}." for each in error.__cause__.errors()]
            return self._refused(InvalidInput("invalid_argument", " ".join(problems)))


def build_server(backend: Backend, tool_sets: Collection[str]) -> MCPServer:
    server = _Server(
        "loopx", instructions=_INSTRUCTIONS, version=version("loopx-tui"), log_level="WARNING"
    )
    server.hints = {code: hint for name in tool_sets for code, hint in HINTS[name].items()}
    if "planner" not in tool_sets:
        backend = replace(backend, reaches_other_projects=False)
    tools = [tool for name in tool_sets for tool in _TOOL_SETS[name](backend).items()]
    for function, annotations in [*tools, *answer_tool(backend).items()] if tools else []:
        server.add_tool(
            server.answering(function),
            description=" ".join((inspect.getdoc(function) or "").split()),
            annotations=annotations,
            structured_output=False,
        )
    return server


def _result(keys: Json, is_error: bool = False) -> CallToolResult:
    text = compact_json(keys)
    return CallToolResult(content=[TextContent(type="text", text=text)], is_error=is_error)
