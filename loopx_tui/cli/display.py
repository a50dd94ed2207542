"""How the kernel's records read, where more than one command shows them."""

from loopx_kernel import Decision, Project, Session, Todo
from loopx_kernel.core.model.records import KERNEL, USUAL_PRIORITY
from loopx_kernel.core.model.text import clip, plural, summary
from loopx_kernel.core.model.times import span
from loopx_tui.cli.command import Reply
from loopx_tui.cli.layout import Line, styled
from loopx_tui.services import shell_remedies

TITLE_BYTES = 100
_OUTPUT_LINE_BYTES = 400
_STATE_STYLES = {"ready": "green", "gated": "magenta", "paused": "red", "capped": "red"}


def priority_of(todo: Todo) -> str:
    """The priority's label, or "" for the default priority."""
    return "" if todo.priority == USUAL_PRIORITY else f"P{todo.priority}"


def name_of(todo: Todo) -> list[str]:
    """The todo's number and priority, which go before its title."""
    return [styled(todo.name, "cyan"), f" {priority_of(todo)}".rstrip() + " "]


def title_of(todo: Todo) -> Line:
    return [*name_of(todo), summary(todo.title, TITLE_BYTES)]


def state_of(todo: Todo, project: Project) -> str:
    """Where a todo stands, in a few words."""
    from loopx_tui.services import todo_phrases  # A tick has no use for it.

    if todo.is_closed:
        return styled(todo_phrases.ending(todo), "dim")
    is_in_review = todo.is_handed_on and project.as_owner().views.is_in_review(todo)
    if holds := todo_phrases.holds(todo, is_in_review=is_in_review):
        return styled(holds[0], "yellow")
    if todo.children:
        return todo_phrases.progress(todo)
    if todo.is_handed_on:
        return styled(todo_phrases.WAITS_TO_LAND, "green")
    now = project.now
    if todo.live_holder(now):
        return styled(f"{todo.holder} {span((todo.lease_expires or now) - now)} left", "green")
    if todo.holder:
        return styled(f"{todo.holder} lapsed", "red")
    if todo.kind == "agent":
        return f"for {todo.assignee}" if todo.assignee else "ready"
    return styled("for you" if todo.kind == "owner" else todo.kind, "magenta")


def actor_name(actor: str) -> str:
    """As the board has it, except that the owner is not "you": an agent may be reading."""
    return "LoopX" if actor == KERNEL.id else actor


def verdict_line(decision: Decision, *, is_for_agent: bool = False) -> Line:
    verdict = "Run." if decision.should_run else "Do not run."
    reason, wait = shell_remedies.reason(decision), decision.hint.wait_seconds
    stop = "" if reason.endswith((".", "?", "…")) else "."  # It may end in the owner's own words.
    is_asking = is_for_agent and not decision.should_run
    again = f" Ask again in {span(wait)}." if is_asking and wait is not None else ""
    style = _STATE_STYLES.get(decision.state, "yellow")
    return [styled(verdict, style), f" {reason}{stop}", styled(again, "dim")]


def output_lines(output: str | None, last: int | None = None) -> list[Line]:
    """What a program printed, set off so that it cannot pass for a line of ours."""
    lines = (output or "").splitlines()
    shown = lines if last is None else [clip(line, _OUTPUT_LINE_BYTES) for line in lines[-last:]]
    if left_out := len(lines) - len(shown):
        shown.insert(0, f"… {plural(left_out, 'earlier line')} in `loopx todo show`")
    return [[styled("  │ ", "dim"), line] for line in shown]


def with_cautions(reply: Reply, session: Session, todo: Todo | None) -> Reply:
    """Add a completion's warnings to the reply: no file changed, or the tests were weakened."""
    from loopx_tui.services.change_phrases import shown_to_owner

    if not (found := shown_to_owner(session, todo)):
        return reply
    lines: list[Line] = [[styled("Marked for the owner: ", "yellow"), line] for line in found]
    return reply._replace(data=reply.data | {"warnings": found}, lines=[*reply.lines, *lines])
