"""Streamable HTTP, on loopback only and behind the token."""

import hmac
import socket
from collections.abc import Sequence

import uvicorn
from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from loopx_tui.hosts.mcp.token import stored_token
from loopx_tui.services.loopback import own_hosts, own_origins

MAX_BODY_BYTES = 1024 * 1024


class RequireToken:
    """Refuses a request without the token before any of its body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _carries_token(HTTPConnection(scope)):
            await self._app(scope, receive, send)
        else:
            refusal = PlainTextResponse(
                "Send the token from `loopx mcp token`, as a bearer token or as ?key=",
                status_code=401,
                headers={"WWW-Authenticate": "Bearer"},
            )
            await refusal(scope, receive, send)


def _carries_token(request: HTTPConnection) -> bool:
    token = stored_token()  # Read each time, so that replacing it shuts out the old one at once.
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    offered = [bearer if scheme.lower() == "bearer" else "", request.query_params.get("key", "")]
    return token is not None and any(
        hmac.compare_digest(offer.strip().encode(), token.encode()) for offer in offered
    )


def serve(server: MCPServer, listener: socket.socket, tunnel_hosts: Sequence[str]) -> None:
    hosts, origins = own_hosts(tunnel_hosts), own_origins(listener.getsockname()[1], tunnel_hosts)
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_BODY_BYTES,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )
    app.router.redirect_slashes = False  # A redirect would repeat ?key= to any Host.
    # The access log, and the WebSocket log, would print ?key= too.
    config = uvicorn.Config(RequireToken(app), access_log=False, log_level="warning", ws="none")
    uvicorn.Server(config).run(sockets=[listener])
