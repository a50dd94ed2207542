"""Takes an agent through one prompt, as a program that runs beside it in the sandbox.

Usage: python -m loopx_tui.runner.acp.client ORDER.json < PROMPT

It prints a JSON event a line, for the engine to read. So the runner starts and ends it like any
other agent program, and never loads the SDK itself.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError
from acp.connection import Connection
from acp.transports import spawn_stdio_transport

from loopx_tui.json_records import Json, dig
from loopx_tui.runner.acp import permissions, sign_ins

_GREETING_SECONDS = 120  # `npx` may have to download the agent first.
_CANCEL_SECONDS = 10
_SIGN_IN_SECONDS = 0.2
_OPTION_KINDS = {"allow": "allow_once", "refuse": "reject_once"}
_OVER = ("completed", "failed")
_ASKS_FIRST = "default"


class _Unfit(Exception):
    """The agent cannot run with the settings that were asked for."""


def _emit(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


class _Client:
    def __init__(self, order: Json) -> None:
        self._order, self._policy = order, permissions.Policy(*order["policy"])
        self._calls: dict[str, Json] = {}
        self._needs_owner = asyncio.Event()
        self._has_spoken = asyncio.Event()
        self._sign_ins = sign_ins.read()

    async def run(self, prompt: str) -> int:
        """Run the prompt. It exits the process on an answer, or returns the agent's exit code."""
        watching = asyncio.create_task(self._watch_sign_ins())
        async with spawn_stdio_transport(*self._order["argv"], env=os.environ) as agent:
            reader, writer, process = agent
            async with Connection(self._handle, writer, reader) as self._connection:
                is_answered = await self._converse(prompt)
                watching.cancel()
                self._report_sign_ins()
                # Some agents take seconds to exit. The runner ends whatever is left.
                if is_answered:
                    os._exit(0)
        return process.returncode or 1

    async def _converse(self, prompt: str) -> bool:
        """False if the agent exited without answering. Its exit code and stderr then say why."""
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                session = await self._open_session()
            await self._prompt(session, prompt)
        except RequestError as error:
            _emit("error", code=error.code, message=str(error), data=error.data)
        except TimeoutError:
            _emit("unfit", why=f"It opened no ACP session in {_GREETING_SECONDS} seconds.")
        except _Unfit as unfit:
            _emit("unfit", why=str(unfit))
        except ConnectionError:
            _emit("gone")
            return False
        return True

    async def _call(self, method: str, **params: Any) -> Any:
        return await self._connection.send_request(AGENT_METHODS[method], params)

    async def _open_session(self) -> str:
        # With no files or terminals on offer, the agent uses its own, which the sandbox confines.
        hello = await self._call(
            "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={}
        )
        if (version := dig(hello, int, "protocolVersion")) != PROTOCOL_VERSION:
            raise _Unfit(f"It speaks version {version} of ACP, and not {PROTOCOL_VERSION}.")
        opened = await self._call("session_new", cwd=self._policy.workspace, mcpServers=[])
        session: str = dig(opened, str, "sessionId")
        modes = [dig(mode, str, "id") for mode in dig(opened, list, "modes", "availableModes")]
        if _ASKS_FIRST in modes and dig(opened, str, "modes", "currentModeId") != _ASKS_FIRST:
            await self._call("session_set_mode", sessionId=session, modeId=_ASKS_FIRST)
        if model := self._order["model"]:
            options = dig(opened, list, "configOptions")
            option = next((o for o in options if dig(o, str, "category") == "model"), None)
            if option is None:
                raise _Unfit("It offers no choice of model. Name the model in its command.")
            choice = {"configId": option.get("id"), "value": model}
            await self._call("session_set_config_option", sessionId=session, **choice)
        return session

    async def _prompt(self, session: str, text: str) -> None:
        _emit("prompted")
        blocks = [{"type": "text", "text": text}]
        turn = asyncio.create_task(self._call("session_prompt", sessionId=session, prompt=blocks))
        asking = asyncio.create_task(self._needs_owner.wait())
        silence = asyncio.create_task(self._fall_silent())
        await asyncio.wait((turn, asking, silence), return_when=asyncio.FIRST_COMPLETED)
        if silence.done():
            _emit("silent")
            return
        if not self._needs_owner.is_set():
            _emit("stopped", reply=await turn)
            return
        # Cancel, and wait for the reply that gives the turn's cost. The owner is asked either way.
        with suppress(RequestError, TimeoutError, ConnectionError):
            cancel = AGENT_METHODS["session_cancel"]
            await self._connection.send_notification(cancel, {"sessionId": session})
            _emit("stopped", reply=await asyncio.wait_for(turn, _CANCEL_SECONDS))

    async def _fall_silent(self) -> None:
        """Returns once the agent has said nothing for too long, with no tool at work."""
        while True:
            self._has_spoken.clear()
            try:
                await asyncio.wait_for(self._has_spoken.wait(), self._order["silence_seconds"])
            except TimeoutError:
                if all(call.get("status") in _OVER for call in self._calls.values()):
                    return

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        self._has_spoken.set()
        if method == CLIENT_METHODS["session_request_permission"]:
            return {"outcome": await self._answer(params)}
        if method == CLIENT_METHODS["session_update"]:
            update = dig(params, dict, "update")
            _emit("update", update=self._whole(update) if "toolCallId" in update else update)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _whole(self, update: Json) -> Json:
        """Merge an update into its tool call, since later messages carry only what has changed."""
        call = self._calls.setdefault(str(update.get("toolCallId")), {})
        known = {key: value for key, value in update.items() if value is not None}
        if known.get("kind") == "other" and "kind" in call:
            # Keep the original kind. A read that asks for an outside folder is still a read.
            known = {key: known[key] for key in known.keys() - {"kind", "title", "rawInput"}}
        call |= known
        return call

    async def _answer(self, request: Any) -> Json:
        call = self._whole(dig(request, dict, "toolCall"))
        ruling = "refuse" if self._needs_owner.is_set() else self._policy.rule(call)
        _emit("ruled", ruling=ruling, call=call, request=permissions.describe(call))
        if ruling == "ask":
            self._needs_owner.set()
        # Never pick an "always" option, which the agent would save as the owner's choice.
        for option in [] if self._needs_owner.is_set() else dig(request, list, "options"):
            if dig(option, str, "kind") == _OPTION_KINDS[ruling]:
                return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}

    async def _watch_sign_ins(self) -> None:
        """Report renewed tokens as they appear, since a cancel or timeout leaves no time at the
        end.
        """
        while self._sign_ins:
            await asyncio.sleep(_SIGN_IN_SECONDS)
            self._report_sign_ins()

    def _report_sign_ins(self) -> None:
        if (now := self._sign_ins | sign_ins.read()) != self._sign_ins:
            _emit("renewed", before=self._sign_ins, after=now)
            self._sign_ins = now


if __name__ == "__main__":
    client = _Client(json.loads(Path(sys.argv[1]).read_bytes()))
    sys.exit(asyncio.run(client.run(sys.stdin.buffer.read().decode())))
