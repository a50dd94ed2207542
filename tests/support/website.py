"""A web site on loopback, for sources to be fetched from."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TIDES = """<!doctype html><html><head><title>Tides of the North</title>
<script>track("words that only a script holds")</script></head>
<body><h1>Tides</h1><p>The harbour&rsquo;s spring tide <em>rises</em> by
four metres, twice a month.</p></body></html>"""
PORTS = "A Survey of Ports\n\nMost ports publish their tide\ntables online.\n"


class Website(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = f"127.0.0.1:{self.server_port}"
        self.pages, self.asked = {}, []
        self.tides = self.add("/tides", TIDES)
        self.ports = self.add("/ports.txt", PORTS, "text/plain")

    def add(self, path, body, kind="text/html", status=200, **headers):
        """Returns the page's address."""
        body = body.encode() if isinstance(body, str) else body
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, {"Content-Type": kind, "Content-Length": len(body)} | named, body
        return f"http://{self.site}{path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
