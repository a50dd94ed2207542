"""Which approvals would set or allow a command. Those are given only at the machine."""

from contextlib import suppress

from loopx_kernel import Gate, NotFound, Session
from loopx_kernel.capabilities.runs.permissions import GO_WITHOUT
from loopx_tui.runner.worktrees.setting_up import is_read_by


def allowed_by(owner: Session, gate: Gate) -> str:
    """What approving the gate would do, to follow "It would". Empty if that is only judgment."""
    if gate.kind == "check":
        return "set the goal's check"
    if gate.kind == "permission":
        return "allow a worker what its sandbox refused"
    if gate.kind == "approval":
        steps = owner.views.held_by(gate)
        runs = any(step.check_command or step.kind == "monitor" for step in steps)
        return "let a lane run its command" if runs else ""
    setup = owner.in_goal(gate.goal_id).views.goal().setup_command
    paths = _paths(owner, gate) if setup and gate.kind in ("review", "trespass") else ()
    if files := sorted(path for path in paths if is_read_by(setup or "", path)):
        return f"run your set-up command again, on the new {', '.join(files[:3])}"
    return ""


def grants_nothing(gate: Gate, option: str) -> bool:
    """Whether this choice, though it approves the gate, leaves the command refused."""
    return gate.kind == "permission" and option == GO_WITHOUT


def _paths(owner: Session, gate: Gate) -> set[str]:
    if gate.kind == "trespass":
        with suppress(NotFound):  # One that edited the store has no files.
            return set(owner.looks.trespass(gate.number)[1])
        return set()
    paths = set()
    for change in owner.changes.among([todo.number for todo in owner.views.held_by(gate)]).values():
        for file in owner.changes.diff(change.todo).listing() if change.tree else ():
            paths |= {file.path, file.old_path}
    return paths
