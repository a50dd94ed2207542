"""The real server on a free loopback port, and a visitor who has no scripts."""

import http.client
import os
import shutil
import threading
import time
from contextlib import closing, contextmanager
from html import unescape
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urlencode

from loopx_tui.web import devices
from loopx_tui.web.server import serving


@contextmanager
def served(clock=time.time, tunnels=(), port=0):
    """Yields its port."""
    with serving(port, tunnels, clock) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.port
        finally:
            server.site.is_closing = server.should_exit = True
            thread.join()


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.found.append((given.get("action"), {}))
        elif tag == "input" and given["type"] == "hidden":
            self.found[-1][1][given["name"]] = given["value"]
        elif "formaction" in given:
            self.found.append((given["formaction"], self.found[-1][1]))


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    html: str

    @property
    def text(self):
        return unescape(self.html)

    def form(self, verb):
        """The address and hidden fields of the last form that leads to this action."""
        forms = _Forms(self.html).found
        return [form for form in forms if form[0].partition("?")[0].endswith(f"/{verb}")][-1]


class Visitor:
    def __init__(self, port):
        self.port, self.headers = port, {}

    def pair(self):
        reply = self.post("/loopx/pair", code=devices.new_code(), name="Phone")
        self.headers["Cookie"] = reply.headers["Set-Cookie"].partition(";")[0]
        return self

    def request(self, method, path, body=None, headers=None):
        """A header that is None is left out."""
        usual = {"Origin": f"http://127.0.0.1:{self.port}"} if method == "POST" else {}
        sent = {k: v for k, v in (usual | self.headers | (headers or {})).items() if v is not None}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path.partition("#")[0], body, sent)
            reply = connection.getresponse()
            is_stream = "event-stream" in reply.headers.get("Content-Type", "")
            return Reply(reply.status, reply.headers, "" if is_stream else reply.read().decode())

    def get(self, path, headers=None):
        reply = self.request("GET", path, headers=headers)
        return self.get(reply.headers["Location"], headers) if reply.status == 303 else reply

    def post(self, path, headers=None, /, **fields):
        return self.request("POST", path, urlencode(fields), headers)

    def submit(self, page, verb, /, **fields):
        action, hidden = page.form(verb)
        reply = self.post(action, **(hidden | fields))
        return self.get(reply.headers["Location"]) if reply.status == 303 else reply


PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1440, "height": 900}}


@contextmanager
def chromium():
    """The system's own. No name resolves in it, so it reaches nothing but 127.0.0.1."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on the PATH."
    flags = [
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *("--no-pings", "--no-proxy-server"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags, env=environment)
