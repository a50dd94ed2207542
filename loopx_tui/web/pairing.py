"""Pairing a device, and revoking one."""

import time

from starlette.requests import Request
from starlette.responses import Response

from loopx_kernel.capabilities.notices.links import BASE
from loopx_tui.web import devices
from loopx_tui.web.rendering import page
from loopx_tui.web.site import done, field, site_of

_ATTEMPT_SECONDS = 60
_KINDS = ("iPhone", "iPad", "Android", "Mac", "Windows", "Linux")


def offer(request: Request) -> Response:
    """Show the pairing form. This does not use up the code, since chat apps prefetch links."""
    browser = request.headers.get("user-agent", "")
    name = next((kind for kind in _KINDS if kind in browser), "")
    return page(request, "pair", code=request.query_params.get("code", "")[:64], name=name)


async def pair(request: Request) -> Response:
    """Async, so that it runs on the event loop and attempts are counted one at a time."""
    failures, now = site_of(request).failed_pairings, time.monotonic()
    if len(failures) == failures.maxlen and now - failures[0] < _ATTEMPT_SECONDS:
        why = "There have been too many wrong links. Try yours again in a minute."
        return page(request, "pair", 429, code="", why=why)
    secret = devices.pair(field(request, "code"), field(request, "name"))
    if secret is None:
        failures.append(now)
        return page(
            request, "pair", 403, code="", why="That link has been used already, or has expired."
        )
    if request.state.device:  # Its old cookie is about to be replaced.
        devices.revoke(request.state.device.id)
    response = done(request, "This device is paired.", f"{BASE}/")
    response.set_cookie(
        devices.cookie_name(),
        secret,
        max_age=devices.DEVICE_SECONDS,
        path=f"{BASE}/",
        secure=request.headers["origin"].startswith("https:"),
        httponly=True,
        samesite="lax",  # A strict cookie is not sent when a notice is tapped.
    )
    return response


def listed(request: Request) -> Response:
    return page(request, "devices", paired=devices.paired())


def revoke(request: Request) -> Response:
    device = devices.revoke(field(request, "device"))
    return done(request, f"Revoked {device.name}.", f"{BASE}/devices")
