"""Calls to one Base through the official SDK, with its paging, retries and error codes."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from loopx_kernel import Refusal
from loopx_tui.json_records import parse

ORIGINS = {"lark": "https://open.larksuite.com", "feishu": "https://open.feishu.cn"}
BATCH_ROWS = 500
ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 60

_NO_ANSWER = -1
_STALE_TOKEN = 99991663
_ALREADY_APPLIED = 1254608
_PASSING = {_NO_ANSWER, _STALE_TOKEN, 99991400, 1254290, 1254291, 1255040, 1254607}
_SET_UP_AGAIN = "Run `loopx lark-kanban setup` again."
_NO_RIGHTS = "Give the app the scope bitable:app, and add it to the Base with edit rights."
_REMEDIES = {
    1254040: "Check the Base's address, then run `loopx lark-kanban setup` again.",
    1254041: _SET_UP_AGAIN,
    1254045: _SET_UP_AGAIN,
    1254103: "Remove rows from the table, or sync one goal with --goal-id.",
    1254302: _NO_RIGHTS,
    99991672: _NO_RIGHTS,
    **dict.fromkeys(
        range(1254060, 1254070), "A column's type was changed in Lark. Change it back."
    ),
    **dict.fromkeys(_PASSING, "Try again later; nothing will be sent twice."),
}


class LarkFailed(Refusal):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__("lark_failed", message, hint)


class _Tokens:
    """A token cache for the SDK, whose own cannot forget a token that Lark has revoked."""

    def __init__(self) -> None:
        self.token: str | None = None

    def get(self, _key: str) -> str | None:
        return self.token

    def set(self, _key: str, value: str, _expire: int) -> None:
        self.token = value


class Base:
    def __init__(
        self,
        service: str,
        base_token: str,
        environment: Mapping[str, str],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        if missing := [n for n in ("LARK_APP_ID", "LARK_APP_SECRET") if not environment.get(n)]:
            raise LarkFailed(f"Set {' and '.join(missing)} in the environment.")
        try:
            import lark_oapi  # Takes seconds, so only the commands that talk to Lark pay for it.
        except ImportError:
            raise LarkFailed(
                "Lark support is not installed.", "Install it: pip install 'loopx-tui[lark]'"
            ) from None
        self._sdk, self._sleep, self._base_token = lark_oapi, sleep, base_token
        self._tokens = _Tokens()
        # The secret's destination comes from the environment, never from a file that an agent could
        # write.
        self._origin = environment.get("LARK_ORIGIN", "").rstrip("/") or ORIGINS[service]
        try:
            builder = lark_oapi.Client.builder().domain(self._origin)
        except ValueError:
            raise LarkFailed("LARK_ORIGIN should be https://HOST, with no path.") from None
        self._client = (
            builder.app_id(environment["LARK_APP_ID"].strip())
            .app_secret(environment["LARK_APP_SECRET"].strip())
            .cache(self._tokens)
            .build()
        )

    def items(self, path: str, body: object = None, page_size: int = 100) -> Iterator[Any]:
        """Every item of a listing, or of a search when there is a body."""
        page: dict[str, str] = {}
        while True:
            data = self.call(path, body, page_size=str(page_size), **page)
            yield from data.get("items") or ()
            if not data.get("has_more"):
                return
            if data.get("page_token") in (None, "", page.get("page_token")):
                raise LarkFailed("Lark said that there was another page but did not name it.")
            page = {"page_token": data["page_token"]}

    def call(self, path: str, body: object = None, **query: str) -> dict[str, Any]:
        """GET, or POST a body, under this Base. Transient errors are retried."""
        for attempt in range(1, ATTEMPTS + 1):
            reply, asked_wait = self._send(path, body, query)
            code = reply["code"]
            if code == 0 or (code == _ALREADY_APPLIED and "client_token" in query):
                return dict(reply.get("data") or {})
            if code not in _PASSING or attempt == ATTEMPTS:
                break
            if code == _STALE_TOKEN:
                self._tokens.token = None
            else:
                self._sleep(min(asked_wait or 2 ** (attempt - 2), _LONGEST_WAIT_SECONDS))
        said = f"{reply.get('msg')!s:.200}"
        message = (
            said if code == _NO_ANSWER else f"Lark refused with code {code}: {said.rstrip('.')}."
        )
        raise LarkFailed(message, _REMEDIES.get(code, ""))

    def _send(self, path: str, body: object, query: dict[str, str]) -> tuple[dict[str, Any], int]:
        """The reply, whatever the HTTP status was, and the seconds that Lark asks us to wait."""
        sdk = self._sdk
        request = (
            sdk.BaseRequest.builder()
            .http_method(sdk.HttpMethod.GET if body is None else sdk.HttpMethod.POST)
            .uri(f"/open-apis/bitable/v1/apps/:app_token/{path}")
            .paths({"app_token": self._base_token})
            .token_types({sdk.AccessTokenType.TENANT})
            .headers({"Content-Type": "application/json; charset=utf-8"})
            .queries(list(query.items()))
            .body(body)
            .build()
        )
        try:
            raw = self._client.request(request).raw
        except sdk.core.exception.ObtainAccessTokenException as error:
            if error.code in _PASSING:
                return {"code": error.code, "msg": error.msg}, 0
            raise LarkFailed(
                f"Lark refused the sign-in with code {error.code}: {error.msg}.",
                "Check LARK_APP_ID and LARK_APP_SECRET.",
            ) from None
        except (OSError, ValueError) as error:
            problem = f"No answer from {self._origin} ({type(error).__name__})."
            return {"code": _NO_ANSWER, "msg": problem}, 0
        wait = {k.lower(): v for k, v in raw.headers.items()}.get("x-ogw-ratelimit-reset", "")
        # The SDK calls any HTTP 200 without JSON a success, a proxy's sign-in page included.
        if "code" not in (reply := parse(raw.content)):
            problem = f"{self._origin} sent HTTP {raw.status_code}, not JSON."
            reply = {"code": _NO_ANSWER, "msg": problem}
        return reply, int(wait) if wait.isdecimal() else 0
