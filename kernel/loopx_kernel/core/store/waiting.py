"""What waits for a todo or a gate, directly or through others and their parents."""

from collections.abc import Collection

from loopx_kernel.core.store.database import Database, encode

# These bounds keep the cost of counting the same, however many cards there are.
_MOST_COUNTED, _LEAST_COUNTED, _COUNTED_IN_ALL = 1_000, 20, 10_000

# A todo that is not done keeps its parent from being done, but does not stop the other children.
_WAITING_FOR = """
    WITH RECURSIVE stopped(n) AS (SELECT value FROM json_each(?1)),
    undone(n) AS (SELECT n FROM stopped UNION SELECT parent FROM undone
        CROSS JOIN todos ON number = n WHERE parent IS NOT NULL AND NOT is_optional)
    SELECT DISTINCT number, children FROM (
        SELECT todo AS later FROM stopped CROSS JOIN holds ON gate = n
        UNION ALL SELECT number FROM stopped CROSS JOIN todos ON parent = n
        UNION ALL SELECT todo FROM undone CROSS JOIN dependencies ON needs = n
        UNION ALL SELECT sleeper.number FROM undone CROSS JOIN todos t ON t.number = n
            CROSS JOIN todos sleeper INDEXED BY todos_deferred
            ON sleeper.status = 'deferred' AND sleeper.resume_when = 'todo_done:' || t.id)
    CROSS JOIN todos ON number = later WHERE closed_at IS NULL LIMIT ?2"""


def most_counted(weighed: int) -> int:
    """How many waiting todos to count for each card, when `weighed` cards are being ranked."""
    return min(_MOST_COUNTED, max(_LEAST_COUNTED, _COUNTED_IN_ALL // max(weighed, 1)))


def behind(db: Database, numbers: Collection[int], most: int) -> set[int]:
    """The open todos, except parents, that wait for these. Stops after finding more than `most`."""
    seen, latest, found = set(numbers), list(numbers), set[int]()
    while latest and len(found) <= most:
        rows = db.execute(_WAITING_FOR, encode(latest), len(seen) + most + 1).fetchall()
        latest = [later for later, _ in rows if later not in seen]
        found.update(later for later, children in rows if later not in seen and not children)
        seen.update(latest)
    return found
