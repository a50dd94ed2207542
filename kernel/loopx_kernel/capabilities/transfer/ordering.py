"""All dependencies at once, in linear time and a few bytes a todo, for bulk changes."""

from array import array
from collections.abc import Sequence

from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database

_NEEDS = "SELECT needs FROM dependencies WHERE todo = ?"


def depths(db: Database) -> tuple[Sequence[int], list[int]]:
    """By number, how long a chain each todo waits behind; and the todos of one cycle, if any."""
    waits = array("I", bytes(4 * todos.next_number(db)))
    depth = waits[:]
    for number, count in db.execute("SELECT todo, count(*) FROM dependencies GROUP BY todo"):
        waits[number] = count
    needed = db.execute("SELECT DISTINCT needs FROM dependencies")
    free = array("I", (number for (number,) in needed if not waits[number]))
    while free:
        number = free.pop()
        for (later,) in db.execute("SELECT todo FROM dependencies WHERE needs = ?", number):
            depth[later] = max(depth[later], depth[number] + 1)
            waits[later] -= 1
            if not waits[later]:
                free.append(later)
    # Whatever still waits is on a cycle or behind one, so following its needs goes round.
    trail: dict[int, int] = {}
    number = next((number for number, count in enumerate(waits) if count), 0)
    while number and number not in trail:
        trail[number] = len(trail)
        number = next(needs for needs in db.values(_NEEDS, number) if waits[needs])
    return depth, list(trail)[trail.get(number, 0) :]
