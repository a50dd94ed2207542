"""What the pages share: the connected projects, and the little that is kept between requests."""

import secrets
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse

from loopx_kernel import Clock, InvalidInput, NotFound, Session
from loopx_kernel.capabilities.notices import links
from loopx_tui import projects
from loopx_tui.opening import project_at
from loopx_tui.services import inbox, looks
from loopx_tui.services.inbox import Inbox, Place

_INBOX_ROWS = 20
_PATIENCE_SECONDS = 5


class Site:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.is_closing = False
        self.failed_pairings: deque[float] = deque(maxlen=10)
        """When the latest wrong codes came."""
        self._sentences: deque[tuple[str, str]] = deque(maxlen=100)
        self._inbox_lock = threading.Lock()
        self._reader: tuple[object, inbox.Reader] | None = None

    def inbox(self) -> Inbox:
        """The inbox since the owner last looked, on the board or here."""
        with self._inbox_lock:
            last_looks = looks.recall()
            if self._reader is None or self._reader[0] != last_looks:
                self._reader = (last_looks, inbox.Reader(self.clock, limit=_INBOX_ROWS))
            return self._reader[1].read()

    def say(self, sentence: str) -> str:
        """Keep a message for the next page and return its key. Text in the URL could be forged."""
        self._sentences.append((key := secrets.token_hex(4), sentence))
        return key

    def said(self, key: str) -> str:
        return dict(self._sentences.copy()).get(key, "")


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def place_of(request: Request) -> Place:
    """The project that the address names, which must be a connected one."""
    path = f"{links.BASE}/p/{request.path_params['project']}"
    for place in inbox.named(projects.connected()):
        if links.project_path(place.root) == path:
            return place
    raise NotFound("not_connected", "That project is not connected on this machine.")


@contextmanager
def reading(request: Request, place: Place) -> Iterator[Session]:
    """A session as the owner, in the goal that the address names.

    It never upgrades an old store.
    """
    with inbox.as_it_is(place.root, site_of(request).clock, _PATIENCE_SECONDS) as project:
        yield project.as_owner(request.query_params.get("goal"))


@contextmanager
def acting(request: Request) -> Iterator[Session]:
    root = place_of(request).root
    with project_at(root, root, site_of(request).clock) as project:
        yield project.as_owner(request.query_params.get("goal"))


def field(request: Request, name: str) -> str:
    return str(request.state.form.get(name, ""))


def whole_number(typed: str | None, default: int | None = None) -> int:
    if not typed and default is not None:
        return default
    if not (typed and typed.isascii() and typed.isdigit() and len(typed) < 16):
        raise InvalidInput("invalid_number", f"{(typed or '')[:20]!r} is not a whole number.")
    return int(typed)


def number_of(request: Request, name: str = "number") -> int:
    return whole_number(request.path_params[name])


def done(request: Request, sentence: str, path: str) -> RedirectResponse:
    """Redirect after a POST, so that reloading repeats nothing."""
    parts = urlsplit(path)
    query = "&".join(filter(None, (parts.query, f"said={site_of(request).say(sentence)}")))
    return RedirectResponse(parts._replace(query=query).geturl(), 303)
