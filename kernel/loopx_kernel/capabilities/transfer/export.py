"""The whole project at one moment, read from a copy at whatever pace the caller likes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loopx_kernel.capabilities.transfer import cards, tables
from loopx_kernel.capabilities.transfer.cards import Card as Card
from loopx_kernel.core.reading import Reader
from loopx_kernel.core.store.database import hide_output
from loopx_kernel.core.views.reader import Views


class Export(Reader):
    @contextmanager
    def rows(self) -> Iterator[tuple[int, Iterator[tuple[str, dict[str, Any]]]]]:
        """The store's format, and each row with its table, as `Rebuild.rebuild` takes them."""
        with tables.snapshot(self.db) as copy:
            every = tables.every(copy).values()
            rows = ((table.name, row) for table in every for row in tables.rows(copy, table))
            yield tables.format_version(copy), rows

    def cards(self) -> Iterator[Card]:
        """Those of the session's goal, or with none named, of every goal. They hold no output."""
        goal_id = self.read.caller.goal_id and Views(self.read).goal().id
        with tables.snapshot(self.db) as copy:
            copy.set_authorizer(hide_output)
            yield from cards.every(copy, goal_id, self.read.now)
