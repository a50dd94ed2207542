"""A goal's todos as a tree: each under its parent, with what it comes after."""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.store import gates, todos

_READY_SHOWN = 10
_GIVEN = "(SELECT value FROM json_each(?1))"


class Branch(NamedTuple):
    depth: int
    todo: Todo
    after: list[int]
    """The unfinished todos that it comes after."""
    is_in_review: bool
    """Whether its change waits for the owner to accept it."""


class Tree(NamedTuple):
    ready: list[Todo]
    """The first few, in the order in which they would be offered."""
    ready_count: int
    to_do: int
    """How many are left for agents, each of which costs at least a turn."""
    branches: list[Branch]
    total: int


class Trees(Reader):
    @view
    def tree(
        self, among: Iterable[int] | None = None, *, limit: int, folded: Collection[int]
    ) -> Tree:
        """The first `limit` rows of the tree of these todos, or of all the goal's todos except
        gates."""
        where, is_top = "goal_id = ?1 AND kind <> 'gate'", "parent IS NULL"
        given = self.read.goal().id if among is None else json.dumps(list(among))
        if among is not None:
            where, is_top = f"number IN {_GIVEN}", f"(parent IS NULL OR parent NOT IN {_GIVEN})"
        total, to_do, ready_count = self.db.execute(
            "SELECT count(*), total(closed_at IS NULL AND kind = 'agent' AND NOT children), "
            f"total(stage = 'ready') FROM todos WHERE {where}",
            given,
        ).fetchone()
        offered = f"WHERE {where} AND stage = 'ready' {todos.IN_ORDER} LIMIT ?2"
        tops = f"SELECT number FROM todos WHERE {where} AND {is_top} ORDER BY rank, number LIMIT ?2"
        branches = list(
            islice(self._branches(self.db.values(tops, given, limit), 0, limit, folded), limit)
        )
        first = todos.select(self.db, offered, given, _READY_SHOWN)
        return Tree(first, int(ready_count), int(to_do), branches, total)

    def _branches(
        self, numbers: list[int], depth: int, limit: int, folded: Collection[int]
    ) -> Iterator[Branch]:
        under = "SELECT number FROM todos WHERE parent = ? ORDER BY rank, number LIMIT ?"
        for number in numbers:
            todo = todos.get(self.db, number)
            is_waiting = todo.unmet_dependencies and not todo.is_closed
            earlier = todos.dependencies(self.db, number) if is_waiting else []
            after = [other.number for other in earlier if not other.is_closed]
            is_in_review = todo.is_handed_on and gates.has_open_review(self.db, number)
            yield Branch(depth, todo, after, is_in_review)
            if todo.children and number not in folded:
                yield from self._branches(
                    self.db.values(under, number, limit), depth + 1, limit, folded
                )
