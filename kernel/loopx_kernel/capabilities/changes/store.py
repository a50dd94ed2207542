"""The SQL for changes and branches."""

import time
from collections.abc import Iterable

from loopx_kernel.capabilities.changes.records import Branch, Change
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store.database import Query

# A change is in the queue only while the kernel holds its todo. So anything that ends the lease,
# such as a block, a drop or the owner taking it back, also takes the change out.
_STATE = """CASE
    WHEN phase IN ('queued', 'landing') AND holder IS NOT 'kernel' THEN 'unlanded'
    WHEN phase IN ('working', 'sent_back') AND closed_at IS NOT NULL
        THEN iif(is_landed, 'landed', 'unlanded')
    WHEN phase = 'queued' AND (SELECT decision IS NULL FROM gates WHERE number = c.gate)
        THEN 'review'
    ELSE phase END"""
_MOST_COMPANY = 32
_COLUMNS = {"state": _STATE, "workdir": "coalesce(workdir, ?1)", "commit": "commit_id"}
_changes = Query(
    Change._make,
    (_COLUMNS.get(name, f"c.{name}") for name in Change._fields),
    "changes c CROSS JOIN todos t ON t.number = c.todo",
)
_branches = Query(Branch._make, Branch._fields, "branches")


def _where(read: Reading, clauses: str, *parameters: object) -> list[Change]:
    return _changes(read.db, f"WHERE {clauses}", read.project.root, *parameters)


def find(read: Reading, number: int) -> Change | None:
    return next(iter(_where(read, "todo = ?2", number)), None)


def get(read: Reading, number: int) -> Change:
    return _where(read, "todo = ?2", number)[0]


def among(read: Reading, numbers: Iterable[int]) -> list[Change]:
    return _where(read, f"todo IN ({', '.join(str(int(number)) for number in numbers)})")


def handed_on(read: Reading, goal_id: str) -> list[Change]:
    """The queued changes in order of arrival, including any that a crash left half landed."""
    waiting = "c.goal_id = ?2 AND phase IN ('queued', 'landing')"
    return _where(
        read, f"{waiting} AND (holder = 'kernel' OR intent NOT NULL) ORDER BY place", goal_id
    )


def landed(read: Reading, goal_id: str, limit: int = -1) -> list[Change]:
    """Latest first."""
    where = "c.goal_id = ?2 AND phase = 'landed' ORDER BY place DESC LIMIT ?3"
    return _where(read, where, goal_id, limit)


def first_landed_since_turn(read: Reading, change: Change) -> Change | None:
    """The first change to land in the goal after this one's last turn began."""
    began = "SELECT max(started_at) FROM turns WHERE todo = ?3"
    where = f"c.goal_id = ?2 AND phase = 'landed' AND moved_at > ({began}) ORDER BY place LIMIT 1"
    return next(iter(_where(read, where, change.goal_id, change.todo)), None)


def needed_from_elsewhere(read: Reading, goal_id: str, branch: str) -> list[Change]:
    """The latest changes that open todos depend on, but that did not land on this branch."""
    needed = (
        "SELECT 1 FROM dependencies d CROSS JOIN todos later ON later.number = d.todo "
        "WHERE needs = c.todo AND later.closed_at IS NULL"
    )
    elsewhere = "c.goal_id = ?2 AND files AND NOT (is_landed AND branch = ?3) AND status = 'done'"
    where = f"{elsewhere} AND EXISTS ({needed}) ORDER BY closed_at DESC LIMIT 20"
    return _where(read, where, goal_id, branch)


def has_work(read: Reading, goal_id: str) -> bool:
    queued = (change.state != "review" for change in handed_on(read, goal_id))
    return any(queued) or bool(landed_but_open(read, goal_id))


def engines_of_queue(read: Reading, goal_id: str) -> set[str | None]:
    sql = (
        "SELECT settings FROM todos CROSS JOIN cycles c ON c.todo = todos.number "
        "CROSS JOIN runs r ON r.id = c.run WHERE todos.number = ? AND turn = last_turn"
    )
    found = (read.db.value(sql, change.todo) for change in handed_on(read, goal_id))
    return {settings and settings["engine"] for settings in found}


def landed_but_open(read: Reading, goal_id: str) -> list[int]:
    sql = (
        "SELECT number FROM todos t INDEXED BY todos_by_holder CROSS JOIN changes ON todo = number "
        "WHERE holder = 'kernel' AND t.goal_id = ? AND phase = 'landed'"
    )
    return read.db.values(sql, goal_id)


def _folder(read: Reading, workdir: str) -> str | None:
    return None if workdir == read.project.root else workdir


def company(read: Reading, number: int, workdir: str, since: float) -> list[Change]:
    """The changes of other todos that have been worked on in this folder since then."""
    here = "SELECT todo FROM changes WHERE workdir IS ?1 AND todo <> ?2"
    held = (
        "SELECT todo FROM todos INDEXED BY todos_by_holder CROSS JOIN changes ON todo = number "
        "WHERE holder NOT NULL AND lease_expires > ?4 AND phase = 'working' AND workdir IS ?1 "
        "AND todo <> ?2"
    )
    sql = f"{held} UNION ALL {here} AND began > ?3 UNION ALL {here} AND ended > ?3 LIMIT ?5"
    # `since` is a file system time. Convert it to the project's clock.
    then = read.now - (time.time() - since)
    found = read.db.values(sql, _folder(read, workdir), number, since, then, _MOST_COMPANY)
    return among(read, found) if found else []


def is_working_in(read: Reading, number: int, workdir: str) -> bool:
    """Whether the todo's work is in this folder, unrecorded, and no other has begun there since."""
    sql = (
        "SELECT todo = ?2 AND phase = 'working' FROM changes INDEXED BY changes_by_start "
        "WHERE workdir IS ?1 ORDER BY began DESC LIMIT 1"
    )
    return bool(read.db.value(sql, _folder(read, workdir), number))


def first_turn(read: Reading, number: int) -> tuple[int, float | None]:
    """How many turns the todo has had, and when the first began, by the file system's clock."""
    sql = "SELECT count(*), min(files_since) FROM turns WHERE todo = ?"
    count, since = read.db.execute(sql, number).fetchone()
    return count, since


def was_run(read: Reading, number: int) -> bool:
    return bool(read.db.value("SELECT 1 FROM cycles WHERE todo = ? LIMIT 1", number))


def is_being_run(read: Reading, todo: Todo) -> bool:
    sql = "SELECT 1 FROM cycles WHERE todo = ? AND turn = ?"
    return bool(read.db.value(sql, todo.number, todo.last_turn))


def trees_in_use(read: Reading) -> list[str]:
    rows = read.db.execute("SELECT origin, base, tree FROM changes WHERE phase <> 'landed'")
    return [tree for row in rows for tree in row if tree]


def unwanted(read: Reading, numbers: list[int], kept_for_closed: int) -> list[int]:
    """The todos whose refs can go: those that landed, and all but the latest closed ones."""
    listed = ", ".join(map(str, numbers))
    among = f"FROM changes JOIN todos ON number = todo WHERE todo IN ({listed})"
    closed = f"SELECT todo {among} AND closed_at AND NOT is_landed ORDER BY closed_at DESC"
    landed = read.db.values(f"SELECT todo {among} AND phase = 'landed'")
    return landed + read.db.values(closed)[kept_for_closed:]


def start_landing(read: Reading, change: Change) -> bool:
    sql = "UPDATE changes SET phase = 'landing' WHERE todo = ? AND tree = ? AND phase = 'queued'"
    return read.db.execute(sql, change.todo, change.tree).rowcount > 0


def requeue(read: Reading, number: int) -> None:
    queued = "phase = replace(phase, 'landing', 'queued')"
    read.db.execute(f"UPDATE changes SET intent = NULL, {queued} WHERE todo = ?", number)


def save(read: Reading, number: int, **fields: object) -> Change:
    if isinstance(workdir := fields.get("workdir"), str):
        fields["workdir"] = _folder(read, workdir)
    sql = (
        "INSERT OR IGNORE INTO changes (todo, goal_id, phase, moved_at, began) "
        "SELECT number, goal_id, 'working', ?2, 0 FROM todos WHERE number = ?1"
    )
    read.db.execute(sql, number, read.now)
    read.db.update("changes", {"todo": number}, fields)
    return get(read, number)


def branch(read: Reading, goal_id: str, name: str) -> Branch | None:
    return _branches.first(read.db, "WHERE goal_id = ? AND name = ?", goal_id, name)


def save_branch(read: Reading, goal_id: str, name: str, **fields: object) -> None:
    sql = "INSERT OR IGNORE INTO branches (goal_id, name, tip) VALUES (?, ?, '')"
    read.db.execute(sql, goal_id, name)
    read.db.update("branches", {"goal_id": goal_id, "name": name}, fields)
