"""Linking a project to a table in a Base, and sending its cards there."""

import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from loopx_kernel import STAGES, Conflict, InvalidInput, NotFound, Session
from loopx_kernel.capabilities.transfer.export import CHOOSE_DESTINATION, SEND_EVIDENCE
from loopx_kernel.capabilities.transfer.records import ListedTodo
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import clip, printable
from loopx_kernel.core.rules import authority
from loopx_kernel.system import locks, private
from loopx_tui.exchange.lark import table
from loopx_tui.exchange.lark.base import ORIGINS, Base, LarkFailed
from loopx_tui.exchange.reading import Fields

LINK_FILE = "lark.json"
_EVIDENCE_BYTES = 2_000
_STATUS_OF_STAGE = dict(zip(STAGES, table.STATUSES, strict=True))


class Link(NamedTuple):
    service: str
    base_token: str
    table_id: str
    salt: str
    """Renewed after Lark takes new rows, so that a later batch is not taken for a repeat."""
    has_rows: bool


class LarkKanban:
    def __init__(
        self,
        session: Session,
        environment: Mapping[str, str] = os.environ,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._session, self._environment, self._sleep = session, environment, sleep
        self._path = os.path.join(session.project.state_folder, LINK_FILE)

    def setup(self, address: str, service: str | None = None, name: str | None = None) -> Link:
        """Make the table and its Kanban view, or mend them. Safe to repeat."""
        authority.require(CHOOSE_DESTINATION, self._session.actor)
        base_token, guessed = parse_address(address)
        service = service or guessed
        default_name = f"LoopX {os.path.basename(self._session.project.root)}"
        chosen = inputs.name(name or re.sub(r"[/\\?*:\[\]]", "-", default_name)[:100], "table name")
        with self._alone():
            base = Base(service, base_token, self._environment, self._sleep)
            table_id = table.ensure_table(base, chosen)
            # Two projects in folders of one name would overwrite each other's rows.
            if not (name or self._is_linked_to(table_id)) and table.holds_cards(base, table_id):
                message = f"The table {chosen!r} already holds cards, perhaps another project's."
                hint = "Give --table a new name. To take that table over, give --table its name."
                raise Conflict("lark_table_in_use", message, hint)
            return self._save(Link(service, base_token, table_id, "", False))

    def _is_linked_to(self, table_id: str) -> bool:
        with suppress(NotFound, InvalidInput):
            return self._link().table_id == table_id
        return False

    def sync(self, *, execute: bool = False, with_evidence: bool = False) -> table.Changes:
        """What differs from the table; with `execute`, it is also sent."""
        if with_evidence:
            authority.require(SEND_EVIDENCE, self._session.actor)
        self._link()  # Refuse now if there is no link, before a lock file is made.
        with self._alone():
            link = self._link()
            base = Base(link.service, link.base_token, self._environment, self._sleep)
            rows = (_row(todo, with_evidence) for todo in self._session.export.todos())
            changes = table.compare(base, link.table_id, rows)
            if link.has_rows and not changes.rows_in_table:
                raise LarkFailed(
                    "The table looks empty although rows were sent to it, as when the app has lost "
                    "the right to read them. Nothing was sent.",
                    "If it was emptied on purpose, run `loopx lark-kanban setup` again.",
                )
            if execute:
                table.send_updates(base, link.table_id, changes)
                if changes.rows_in_table and not link.has_rows:
                    link = self._save(link._replace(has_rows=True))
                for _ in table.send_creations(base, link.table_id, changes, link.salt):
                    self._save(link._replace(has_rows=True))
            return changes

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Two syncs at once would each find a row missing, and each add it."""
        with locks.holding(f"{self._path}.lock") as is_won:
            if not is_won:
                raise Conflict("lark_busy", "Another sync with Lark is running.")
            yield

    def _link(self) -> Link:
        if not os.path.exists(self._path):
            hint = "Run `loopx lark-kanban setup --base URL`."
            raise NotFound("lark_not_set_up", "This project is not linked to a Base.", hint)
        saved = Fields.of_file(self._path)
        saved.required("service")  # A default could send the app's secret to the wrong service.
        return Link(
            saved.choice("service", {name: name for name in ORIGINS}, "lark"),
            saved.required("base_token"),
            saved.required("table_id"),
            saved.required("salt"),
            saved.flag("has_rows"),
        )

    def _save(self, link: Link) -> Link:
        link = link._replace(salt=secrets.token_hex(8))
        private.write(self._path, json.dumps(link._asdict(), indent=2))
        return link


def parse_address(address: str) -> tuple[str, str]:
    """The token and service of a Base, from its URL or from its token alone."""
    found = re.fullmatch(
        r"(?:https?://[\w.:-]+/base/)?([A-Za-z0-9]+)/?(?:[?#].*)?", address.strip()
    )
    if not found:
        hint = "Give its token, or a URL with /base/ in it; a /wiki/ URL does not hold the token."
        raise InvalidInput("invalid_base", f"{address!r:.200} does not name a Base.", hint)
    host = urlsplit(address.strip()).hostname or ""
    return found[1], "feishu" if f".{host}".endswith(".feishu.cn") else "lark"


def _row(todo: ListedTodo, with_evidence: bool) -> table.Row:
    # By default send evidence as empty, which also erases any that was sent before.
    evidence = clip(todo.answer or todo.evidence, _EVIDENCE_BYTES) if with_evidence else ""
    return {
        "Task": printable(todo.title),
        "Status": _STATUS_OF_STAGE[todo.stage],
        "Priority": f"P{todo.priority}",
        "Kind": "dropped" if todo.status == "dropped" else todo.kind,
        "Claimed By": todo.holder or "",
        "Goal": todo.goal_id,
        "Evidence": printable(evidence),
        table.KEY: f"{todo.goal_id}:{todo.id}",
    }
