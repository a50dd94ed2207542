"""Exports the project from a snapshot, so that a slow reader holds up no writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loopx_kernel.capabilities.transfer import store, tables
from loopx_kernel.capabilities.transfer.records import ListedTodo
from loopx_kernel.core.reading import Reader
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.store.database import hide_output
from loopx_kernel.core.views.reader import Views

CHOOSE_DESTINATION = Act("choose where the project's cards are sent")
SEND_EVIDENCE = Act("send evidence to Lark")


class Export(Reader):
    @contextmanager
    def rows(self) -> Iterator[tuple[int, Iterator[tuple[str, dict[str, Any]]]]]:
        """The store's format, and each row with its table, as `Rebuild.rebuild` takes them."""
        with tables.snapshot(self.db) as copy:
            yield tables.format_version(copy), tables.rows(copy)

    def todos(self) -> Iterator[ListedTodo]:
        """The todos of the session's goal, or of every goal if it names none, without
        any output.
        """
        goal_id = self.read.caller.goal_id and Views(self.read).goal().id
        with tables.snapshot(self.db) as copy:
            copy.set_authorizer(hide_output)
            yield from store.listed(copy, goal_id, self.read.now)
