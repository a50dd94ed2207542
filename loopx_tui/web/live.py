"""Server-sent events. They say only that something changed, and the page then fetches itself.

So a page that has missed any number of them catches up in the same way.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from loopx_kernel.system.location import DATABASE_FILE, STATE_FOLDER
from loopx_tui import projects
from loopx_tui.runner.transcripts import transcript_path
from loopx_tui.services.inbox import file_stamp
from loopx_tui.web import devices
from loopx_tui.web.site import place_of, site_of, whole_number

_POLL_SECONDS = 0.03
_RELIST_SECONDS = 0.5
# Send a beat even with no write: leases lapse with time, and tunnels drop silent streams.
_BEAT_SECONDS = 15


def events(request: Request) -> Response:
    root = place_of(request).root if "project" in request.path_params else None
    cycle = whole_number(request.query_params.get("cycle"), 0)

    def watched() -> list[str]:
        if root is None:
            return [os.path.join(r, STATE_FOLDER, DATABASE_FILE) for r in projects.connected()]
        paths = [os.path.join(root, STATE_FOLDER, name) for name in (DATABASE_FILE, "workers")]
        return paths + [transcript_path(root, cycle)] * bool(cycle)

    async def stream() -> AsyncIterator[str]:
        secret, site = request.cookies[devices.cookie_name()], site_of(request)
        paths: list[str] = []
        known, relist_at, beat_at = None, 0.0, 0.0
        yield "retry: 1000\n\n"
        while not site.is_closing:
            if (now := time.monotonic()) >= relist_at:
                if devices.holding(secret) is None:
                    yield "data: revoked\n\n"
                    return
                paths, relist_at = watched(), now + _RELIST_SECONDS
            if (stamps := list(map(file_stamp, paths))) != known or now >= beat_at:
                known, beat_at = stamps, now + _BEAT_SECONDS
                yield "data: changed\n\n"
            await asyncio.sleep(_POLL_SECONDS)

    unbuffered = {"X-Accel-Buffering": "no"}
    return StreamingResponse(stream(), headers=unbuffered, media_type="text/event-stream")
