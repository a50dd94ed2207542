"""A Base on loopback that behaves as Lark's API documentation says, and fails when told to."""

import itertools
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

APP_ID, APP_SECRET, BASE_TOKEN = "cli_test", "not-a-real-secret", "bascnTest"


class Fault(NamedTuple):
    """What the next call to an endpoint gets. Code 0 with status 0 drops the connection."""

    code: int = 0
    status: int = 200
    headers: tuple = ()
    applied: bool = False  # The write lands, but its answer is lost.
    html: bool = False


class Refused(Exception):
    pass


class FakeLark(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tables = {}
        self.faults = {}  # The last word of a path -> a Fault, or None, for each next call.
        self.calls = []
        self.token = None
        self.page_limit = 500
        self.hides_rows = False
        self._client_tokens = set()
        self._ids = itertools.count(1)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "LARK_APP_ID": APP_ID,
            "LARK_APP_SECRET": APP_SECRET,
            "LARK_ORIGIN": self.origin,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def table(self):
        [table] = self.tables.values()
        return table

    @property
    def rows(self):
        return list(self.table["records"].values())

    def sent(self, endpoint):
        return [body for name, body in self.calls if name == endpoint]

    def answer(self, method, parts, query, body, bearer):
        if parts[-1] == "internal":
            if body != {"app_id": APP_ID, "app_secret": APP_SECRET}:
                raise Refused(10014)
            self.token = self.token or f"t-{next(self._ids)}"
            return {"tenant_access_token": self.token, "expire": 7200}
        if bearer != f"Bearer {self.token}":
            raise Refused(99991663)
        if parts[:5] != ["open-apis", "bitable", "v1", "apps", BASE_TOKEN]:
            raise Refused(1254040)
        if parts[6:] and parts[6] not in self.tables:
            raise Refused(1254041)
        table = self.tables[parts[6]] if parts[6:] else None
        return {"data": self._data(method, parts[-1], table, query, body)}

    def _data(self, method, endpoint, table, query, body):
        match method, endpoint:
            case "GET", "tables":
                listed = [{"table_id": k, "name": t["name"]} for k, t in self.tables.items()]
                return self._page(listed, query, 100)
            case "POST", "tables":
                if any(t["name"] == body["table"]["name"] for t in self.tables.values()):
                    raise Refused(1254013)
                table_id = f"tbl{next(self._ids)}"
                views = [{"view_name": body["table"]["default_view_name"], "view_type": "grid"}]
                self.tables[table_id] = {**body["table"], "views": views, "records": {}}
                return {"table_id": table_id}
            case "GET", "fields" | "views":
                return self._page(table[endpoint], query, 100)
            case "POST", "fields" | "views":
                table[endpoint].append(body)
                return {}
            case "POST", "search":
                self._require_fields(table, body["field_names"])
                records = {} if self.hides_rows else table["records"]
                found = [
                    {"record_id": key, "fields": self._read(table, cells, body["field_names"])}
                    for key, cells in records.items()
                ]
                return self._page(found, query, 500)
            case "POST", "batch_create" | "batch_update":
                return self._write(table, body["records"], query.get("client_token"))
        raise Refused(1254001)

    def _page(self, items, query, most):
        size, start = int(query.get("page_size", 20)), int(query.get("page_token", 0))
        if size > most:
            raise Refused(1254011)
        end = start + min(size, self.page_limit)
        return {"items": items[start:end], "has_more": end < len(items), "page_token": str(end)}

    def _require_fields(self, table, names):
        if set(names) - {field["field_name"] for field in table["fields"]}:
            raise Refused(1254045)

    def _read(self, table, cells, names):
        text = {field["field_name"] for field in table["fields"] if field["type"] == 1}
        return {
            name: [{"type": "text", "text": part} for part in (value[:3], value[3:]) if part]
            if name in text
            else value
            for name, value in cells.items()
            if name in names
        }

    def _write(self, table, records, client_token):
        if client_token and uuid.UUID(client_token).version != 4:
            raise Refused(1254037)
        if client_token in self._client_tokens:
            raise Refused(1254608)
        if len(records) > 500:
            raise Refused(1254104)
        for record in records:
            self._require_fields(table, record["fields"])
            if not all(isinstance(v, str | None) for v in record["fields"].values()):
                raise Refused(1254060)
            if "record_id" in record and record["record_id"] not in table["records"]:
                raise Refused(1254043)
        for record in records:
            key = record.get("record_id") or f"rec{next(self._ids)}"
            cells = table["records"].get(key, {}) | record["fields"]
            table["records"][key] = {name: value for name, value in cells.items() if value}
        if client_token:
            self._client_tokens.add(client_token)
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        lark, address = self.server, urlsplit(self.path)
        parts = address.path.strip("/").split("/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        lark.calls.append((parts[-1], body))
        faults = lark.faults.get(parts[-1])
        fault = faults.pop(0) if faults else None
        reply = {"code": 0, "msg": "success"}
        if not fault or fault.applied:
            query, bearer = dict(parse_qsl(address.query)), self.headers["Authorization"]
            try:
                reply |= lark.answer(self.command, parts, query, body, bearer)
            except Refused as refused:
                reply = {"code": refused.args[0], "msg": "refused"}
        if fault:
            reply = {"code": fault.code, "msg": "scripted fault"}
        fault = fault or Fault()
        if not fault.status:
            return
        content = b"<html>Sign in</html>" if fault.html else json.dumps(reply).encode()
        self.send_response(fault.status)
        self.send_header("Content-Type", "text/html" if fault.html else "application/json")
        self.send_header("Content-Length", str(len(content)))
        for name, value in fault.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass
