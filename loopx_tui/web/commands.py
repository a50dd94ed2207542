"""Which approvals would set or allow a command. The page refuses those."""

from typing import assert_never

from loopx_kernel import Gate, NotFound, Session
from loopx_kernel.capabilities.runs.permissions import GO_WITHOUT
from loopx_tui.runner.worktrees.setting_up import is_read_by


def allowed_by(owner: Session, gate: Gate) -> str:
    """What approving would allow, in words that follow "It would".

    Empty if it allows no command.
    """
    match gate.kind:
        case "check":
            return "set the goal's check"
        case "permission":
            return "allow a worker what its sandbox refused"
        case "network":
            return "let an engine use the network in steps that should not have it"
        case "approval":
            steps = owner.views.held_by(gate)
            runs = any(step.check_command or step.kind == "monitor" for step in steps)
            return "let a lane run its command" if runs else ""
        case "review" | "trespass":
            return _setting_up(owner.in_goal(gate.goal_id), gate)
        case "question" | "risk" | "stuck" | "new_goal" | "unmetered" | "out_of_cycles":
            return ""
        case "broken_check" | "sign_in" | "outage" | "sent_back" | "branch" | "monitor":
            return ""
        case _:  # Makes mypy flag any new kind of gate.
            assert_never(gate.kind)


def grants_nothing(gate: Gate, option: str) -> bool:
    """Whether this choice, though it approves the gate, leaves the command refused."""
    return gate.kind == "permission" and option == GO_WITHOUT


def _setting_up(owner: Session, gate: Gate) -> str:
    if not (setup := owner.views.goal().setup_command):
        return ""
    try:
        files = sorted(path for path in _paths(owner, gate) if is_read_by(setup, path))
    except NotFound:
        return "keep edits that cannot be listed, and that your set-up command may read"
    return f"run your set-up command again, on the new {', '.join(files[:3])}" if files else ""


def _paths(owner: Session, gate: Gate) -> set[str]:
    if gate.kind == "trespass":
        return set(owner.looks.trespass(gate.number)[1])
    changes = owner.changes.among([todo.number for todo in owner.views.held_by(gate)]).values()
    return {path for c in changes if c.tree for path in owner.changes.diff(c.todo).paths()}
