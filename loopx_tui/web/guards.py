"""What every request must pass before a page sees it, and the headers of every reply."""

import asyncio
import re
from collections.abc import Sequence
from urllib.parse import parse_qsl

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopx_kernel.capabilities.notices.links import BASE
from loopx_tui.services.loopback import own_hosts, own_origins
from loopx_tui.web import devices, rendering

# The kernel takes 64 KB of text, and URL encoding can triple that.
MAX_BODY_BYTES = 256 * 1024
_BODY_SECONDS = 30
_MOST_FIELDS = 20
_OPEN_PATHS = ("/", f"{BASE}/pair", *rendering.ASSETS)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser would give our own forms the origin `null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Leaves the device in `request.state.device`, and a POST's fields in `request.state.form`."""

    def __init__(self, app: ASGIApp, tunnels: Sequence[str]) -> None:
        self._app, self._tunnels = app, tunnels

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = await self._refusal(Request(scope, receive))
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        host, is_read = request.headers.get("host", "").lower(), request.method in ("GET", "HEAD")
        name, port = re.split(r":(?=[0-9]{1,5}$)", host)[0], host.rpartition(":")[2]
        if not {host, f"{name}:*"} & set(own_hosts(self._tunnels)):
            advice = "This host name is not allowed. Start `loopx serve` with --allow-host NAME."
            return PlainTextResponse(advice, 421)
        # The port is the one that the browser sees, which an SSH forward may have changed.
        origins = own_origins(int(port) if name != host else 0, self._tunnels)
        origin = request.headers.get("origin")
        if origin not in origins and not (is_read and origin is None):
            return PlainTextResponse("This request did not come from the page itself.", 403)
        request.state.device = devices.holding(request.cookies.get(devices.cookie_name(), ""))
        if request.state.device is None and request.scope["path"] not in _OPEN_PATHS:
            return rendering.page(request, "pair", 401, code="")
        return None if is_read else await _read_form(request)


async def _read_form(request: Request) -> Response | None:
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    return PlainTextResponse("That is too long to send.", 413)
        fields = parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
    except (ValueError, TimeoutError, ClientDisconnect):
        return PlainTextResponse("That form could not be read.", 400)
    request.state.form = {name: value.replace("\r\n", "\n") for name, value in fields}
    return None
