"""The routes, and the server that listens for them."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from loopx_kernel import Clock, Conflict, InvalidInput, NotAllowed, NotFound, Refusal
from loopx_kernel.capabilities.notices.links import BASE, page_address, page_file
from loopx_kernel.system import private
from loopx_kernel.system.locks import holding
from loopx_tui.services.loopback import LOOPBACK, listen
from loopx_tui.web import actions, live, pages, pairing, rendering, reviews
from loopx_tui.web.guards import Guard
from loopx_tui.web.site import Site

_PROJECT = "/p/{project}"
_CARD = f"{_PROJECT}/cards/{{number}}"
READING = {
    "/": pages.inbox,
    "/goals": pages.goals,
    "/devices": pairing.listed,
    "/pair": pairing.offer,
    "/events": live.events,
    f"{_PROJECT}/events": live.events,
    f"{_PROJECT}/board": pages.board,
    f"{_PROJECT}/budget": pages.budget,
    f"{_PROJECT}/workers": pages.workers,
    f"{_PROJECT}/runs/{{run}}/cycles/{{cycle}}": pages.transcript,
    _CARD: pages.card,
    f"{_CARD}/diff": reviews.show,
}
WRITING = {
    "/pair": pairing.pair,
    "/revoke": pairing.revoke,
    "/seen": actions.mark_as_seen,
    f"{_PROJECT}/add": actions.add,
    f"{_PROJECT}/loop": actions.pause_or_resume,
    f"{_PROJECT}/runs/{{run}}/cancel": actions.cancel,
    f"{_CARD}/answer": actions.answer,
    f"{_CARD}/steer": actions.steer,
    f"{_CARD}/priority": actions.prioritise,
    f"{_CARD}/unblock": actions.unblock,
    f"{_CARD}/comment": reviews.comment,
    f"{_CARD}/send": reviews.send,
}
_STATUSES = {NotFound: 404, NotAllowed: 403, InvalidInput: 422}


def _asset(request: Request) -> Response:
    content, kind = rendering.ASSETS[request.scope["path"]]
    return Response(content, 200, {"Cache-Control": "max-age=31536000, immutable"}, kind)


def _refused(request: Request, error: Exception) -> Response:
    """The error page. It shows what was typed, so that none of it is lost."""
    if isinstance(error, Refusal):
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 409)
        why = str(error)
    elif isinstance(error, HTTPException):
        status, why = error.status_code, "There is no such page."
    else:
        status, why = (
            500,
            "Something went wrong on the server. Its terminal or log has the details.",
        )
    form, path = getattr(request.state, "form", {}), request.scope["path"]
    typed = [form[name] for name in ("title", "description", "note") if name in form]
    card = path.rpartition("/")[0] if form and "number" in request.path_params else None
    return rendering.page(request, "refused", status, why=why, typed=typed, card=card)


class Server(uvicorn.Server):
    def __init__(self, listener: socket.socket, tunnels: Sequence[str], clock: Clock) -> None:
        routes = [Route("/", lambda _: RedirectResponse(f"{BASE}/", 303))]
        routes += [Route(path, _asset) for path in rendering.ASSETS]
        routes += [Route(BASE + path, view) for path, view in READING.items()]
        routes += [Route(BASE + path, act, methods=["POST"]) for path, act in WRITING.items()]
        handlers = dict.fromkeys((Refusal, HTTPException, Exception), _refused)
        app = Starlette(routes=routes, exception_handlers=handlers)
        app.router.redirect_slashes = False
        app.state.site = self.site = Site(clock)
        rendering.prepare()
        self._listener = listener
        self.port: int = listener.getsockname()[1]
        self.address = f"https://{tunnels[0]}" if tunnels else f"http://{LOOPBACK}:{self.port}"
        config = uvicorn.Config(
            Guard(GZipMiddleware(app, compresslevel=5), tunnels),
            access_log=False,  # It would print pairing codes.
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        super().run([self._listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.site.is_closing = True  # End the event streams, or shutdown would wait for ever.
        super().handle_exit(sig, frame)


@contextmanager
def serving(port: int, tunnels: Sequence[str], clock: Clock = time.time) -> Iterator[Server]:
    """Yield a server that is ready to run. While it is held, notices link to it."""
    private.make_folder(page_file(""))
    with holding(page_file("lock"), patience=0.1) as is_mine:
        if not is_mine:
            message = f"The page is being served already, at {page_address()}{BASE}/."
            raise Conflict("page_running", message, "`loopx serve pair` pairs another device.")
        with listen(port) as listener:
            # Or each reply's body would wait 40 ms for its headers to be acknowledged.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = Server(listener, tunnels, clock)
            private.write(page_file("address"), server.address)
            yield server
