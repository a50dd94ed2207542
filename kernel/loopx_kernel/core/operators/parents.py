"""Putting a todo under a parent. A parent is never worked on: it is done when its children are."""

from collections.abc import Mapping

from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import family, gates, todos, turns

# These fields bind whoever works on a todo. Nobody works on a parent, so they would be ignored.
_OF_WORK = {
    "check_command": "a check",
    "write_scope": "a write scope",
    "assignee": "an assignee",
    "excluded": "excluded agents",
    "capabilities": "capabilities",
}


def require_no_terms_of_work(parent: Todo, fields: Mapping[str, object]) -> None:
    terms = [words for name, words in _OF_WORK.items() if fields.get(name)]
    if terms or fields.get("kind") == "owner":
        what = f"have {terms[0]}" if terms else "be a todo for the owner"
        message = (
            f"{parent.name} cannot both be a parent and {what}, because nobody works on a parent."
        )
        raise Conflict("is_parent", message, "Set that on the todos under it instead.", parent.id)


def require_may_group(read: Reading, parent: Todo, goal_id: str, levels: int = 1) -> None:
    """Refuse unless `parent` can take `levels` more levels of this goal's todos."""
    if parent.goal_id != goal_id:
        message = (
            f"{parent.name} cannot be the parent, because it is in another goal ({parent.goal_id})."
        )
        raise InvalidInput("other_goal", message, subject=parent.id)
    inputs.require_shallow(len(family.ancestors(read.db, parent)) + levels)
    if parent.is_closed:
        read.require(authority.REOPEN)
    if parent.children:
        return
    if parent.kind in ("gate", "monitor") or parent.step:
        what = "a step of a lane" if parent.step else f"a {parent.kind}"
        message = f"{parent.name} is {what}, which cannot be a parent."
        raise InvalidInput("invalid_parent", message, subject=parent.id)
    # A parent is done without proof of its own, so an agent may make one only of its own todo.
    read.require(authority.GROUP_UNDER, parent)
    if (
        parent.follows
        or turns.agents_on(read.db, parent.number)
        or gates.on_todo(read.db, parent.number)
    ):
        read.require(authority.GROUP_UNDER_BEGUN, parent)
    if parent.holder:
        message = f"{parent.name} cannot become a parent while {parent.holder} is working on it."
        raise Conflict("todo_lease_conflict", message, "Release it first.", parent.id)
    require_no_terms_of_work(parent, parent._asdict())


def require_may_move(read: Reading, todo: Todo, parent: Todo) -> None:
    if todos.would_wait_for_itself(read.db, todo.number, parent.number):
        message = f"{todo.name} cannot be part of {parent.name}: that would make a cycle."
        raise InvalidInput("dependency_cycle", message, subject=todo.id)
    require_may_group(read, parent, todo.goal_id, 1 + family.height(read.db, todo.number))
