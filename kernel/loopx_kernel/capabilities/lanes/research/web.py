"""Fetches an address that an agent chose.

This runs outside any sandbox, so it goes only to the sites that the owner approved. A private host
is reached only if the owner named it.
"""

import http.client
import socket
import time
import zlib
from collections.abc import Sequence
from ipaddress import ip_address
from string import punctuation
from typing import NamedTuple
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit

from loopx_kernel.capabilities.lanes.files import MB
from loopx_kernel.capabilities.lanes.values import ANY_SITE

MAX_BYTES = 20 * MB
_SECONDS = 30
_HEADERS = {"User-Agent": "loopx-tui", "Accept": "text/html, text/*, application/pdf, */*;q=0.1"}
_PRIVATE = "it is on a private network, and the lane's sites do not name it"


class Download(NamedTuple):
    address: str
    """Where any redirects ended."""
    media_type: str
    charset: str | None
    content: bytes


def download(address: str, sites: Sequence[str]) -> Download:
    """Fetch a page, or raise ValueError with the reason."""
    opener = request.OpenerDirector()  # The default opener would also open file: URLs.
    for handler in (
        *(_Guard(sites), request.ProxyHandler(), request.HTTPSHandler()),
        *(request.HTTPRedirectHandler(), request.HTTPErrorProcessor()),
        *(request.HTTPDefaultErrorHandler(), request.UnknownHandler()),
    ):
        opener.add_handler(handler)
    deadline = time.monotonic() + _SECONDS
    try:
        asked = request.Request(_in_ascii(address), headers=_HEADERS)
        with opener.open(asked, timeout=_SECONDS) as reply:
            kind, charset = reply.headers.get_content_type(), reply.headers.get_content_charset()
            return Download(reply.url, kind, charset, _body(reply, deadline))
    except HTTPError as error:
        error.close()
        raise ValueError(f"the site answered HTTP {error.code}") from None
    except OSError as error:
        raise ValueError(f"it could not be fetched: {getattr(error, 'reason', error)}") from None
    except (http.client.HTTPException, zlib.error):
        raise ValueError("its address or the site's reply is malformed") from None


def _in_ascii(address: str) -> str:
    parts = urlsplit(address)
    host = parts.netloc.encode("idna").decode()
    return quote(parts._replace(netloc=host).geturl(), safe=punctuation)


def _body(reply: http.client.HTTPResponse, deadline: float) -> bytes:
    content = bytearray()
    while max(len(content), reply.length or 0) <= MAX_BYTES and (chunk := reply.read1(MB)):
        content += chunk
        if time.monotonic() > deadline:
            raise ValueError(f"it took more than {_SECONDS} seconds")
    size = len(content) + (reply.length or 0)
    if size <= MAX_BYTES and reply.length:
        raise ValueError("the site's reply was cut short")
    if size <= MAX_BYTES and reply.headers.get("Content-Encoding") == "gzip":
        content = bytearray(zlib.decompressobj(wbits=31).decompress(content, MAX_BYTES + 1))
    if max(size, len(content)) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES // MB} MB")
    return bytes(content)


class _Guard(request.HTTPHandler):
    """Checks each request before it is made, including redirects."""

    def __init__(self, sites: Sequence[str]) -> None:
        super().__init__()
        self._sites = sites

    def http_request(self, req: request.Request) -> request.Request:
        parts = urlsplit(req.full_url)
        host = parts.hostname or ""
        if "@" in parts.netloc:
            raise ValueError("its address holds a user name or a password")
        if not self._is_named(req):
            if not any(
                site in (ANY_SITE, host) or host.endswith(f".{site}") for site in self._sites
            ):
                raise ValueError(f"{parts.netloc} is not among the lane's sites")
            found = socket.getaddrinfo(host, None)
            if not all(_is_public(str(place[0])) for *_, place in found):
                raise ValueError(_PRIVATE)
        return super().http_request(req)

    https_request = http_request

    def http_open(self, req: request.Request) -> http.client.HTTPResponse:
        is_proxied = req.has_proxy()
        trusted = is_proxied or self._is_named(req)
        return self.do_open(http.client.HTTPConnection if trusted else _PublicConnection, req)

    def _is_named(self, req: request.Request) -> bool:
        return urlsplit(req.full_url).netloc.lower() in self._sites


class _PublicConnection(http.client.HTTPConnection):
    """Checks the address it really connected to, since a second DNS lookup can differ from the
    first.

    HTTPS needs no such check, because it verifies certificates.
    """

    def connect(self) -> None:
        super().connect()
        if not _is_public(self.sock.getpeername()[0]):
            raise ValueError(_PRIVATE)


def _is_public(number: str) -> bool:
    address = ip_address(number)
    return (getattr(address, "ipv4_mapped", None) or address).is_global
