"""Publishing a notice to an ntfy topic. It has no buttons, since any reader could press them."""

import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from loopx_kernel.core.model.text import clip, compact_json

# Past 4,096 bytes, ntfy refuses a message or turns it into a file.
_MESSAGE_BYTES = 3_900


class _NoRedirects(HTTPRedirectHandler):
    """Following a redirect would drop the message, leak the token, and look like success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def publish(
    server: str, topic: str, text: str, ending: str, link: str, timeout: float
) -> tuple[str, str | None]:
    """Send a notice. Returns why it failed ("" on success) and what the server said.

    A long text is cut so that `ending` still fits.
    """
    message = clip(text, _MESSAGE_BYTES - len(ending.encode())) + ending
    body = {"topic": topic, "title": "LoopX", "message": message, "click": link}
    request = Request(f"{server}/", compact_json(body).encode())
    request.add_header("Content-Type", "application/json")
    if token := os.environ.get("NTFY_TOKEN", "").strip():
        request.add_header("Authorization", f"Bearer {token}")
    try:
        build_opener(_NoRedirects).open(request, timeout=timeout).close()
    except HTTPError as error:
        with error:
            return f"ntfy answered {error.code}", str(error.reason)
    except (OSError, HTTPException) as error:
        return "could not reach ntfy", str(error)
    except ValueError:  # The error's text would quote the token.
        return "NTFY_TOKEN or the server's name is not valid", None
    return "", None
