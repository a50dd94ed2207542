"""What the owner can do from the page. No action here can set or run a command."""

from starlette.requests import Request
from starlette.responses import Response

from loopx_kernel import Conflict, Gate, InvalidInput, NotAllowed, Session
from loopx_kernel.capabilities.notices import links
from loopx_kernel.core.model.records import USUAL_PRIORITY
from loopx_kernel.core.model.text import summary
from loopx_tui.runner.handing_on import have_them_landed
from loopx_tui.runner.serving import recover_if_unserved
from loopx_tui.services import change_phrases, inbox, note_phrases
from loopx_tui.services.event_phrases import clock_time
from loopx_tui.web import commands
from loopx_tui.web.site import acting, done, field, number_of, site_of, whole_number

INBOX = f"{links.BASE}/"


def _as_shown(request: Request, owner: Session) -> Gate:
    """The gate, if it is open and is the one that the form was made for."""
    gate = owner.views.gate(number_of(request))
    if field(request, "asked") != str(gate.asked_at):  # A restored store can reuse a number.
        message = f"{gate.name} is not the question that you were shown."
        raise Conflict("gate_replaced", message, "Look at it again.")
    if gate.answered_at is not None:
        when = clock_time(gate.answered_at, owner.project.now)
        message = f"{gate.name} was answered at {when} ({gate.answer}), so nothing was changed."
        if gate.kind == "review":
            message += "".join(_since(owner, todo.number) for todo in owner.views.held_by(gate))
        raise Conflict("gate_answered", message)
    return gate


def _since(owner: Session, number: int) -> str:
    change = owner.changes.of(number)
    return f" The change of #{number} is now {change_phrases.where(change)}." if change else ""


def answer(request: Request) -> Response:
    """`answer` is approve, reject or the number of a choice."""
    given, note = field(request, "answer"), field(request, "note")
    with acting(request) as owner:
        gate = _as_shown(request, owner)
        owner = owner.in_goal(gate.goal_id)
        option = None if given in ("approve", "reject") else whole_number(given)
        chosen = dict(enumerate(gate.options, 1)).get(option or 0, "")
        is_harmless = given == "reject" or commands.grants_nothing(gate, chosen)
        if not is_harmless and (command := commands.allowed_by(owner, gate)):
            message = f"Approving {gate.name} would {command}, so the page cannot do it."
            raise NotAllowed("not_from_the_page", message, "Answer it on the board or in a shell.")
        accepts = gate.kind == "review" and given != "reject"
        if accepts:
            owner.gates.require_approvable(gate.number)
        with owner.project.writing():
            _as_shown(request, owner)
            held = owner.views.held_by(gate, 1)
            if accepts:
                change = owner.changes.of(held[0])
                shown = field(request, "shown") if change and change.tree else None
                owner.reviews.accept(gate.number, shown, note)
            elif given == "reject":
                gate = owner.gates.reject(gate.number, note)
            else:
                gate = owner.gates.answer(gate.number, "approve", option=option, note=note)
        if accepts:
            have_them_landed(owner, [held[0].number])
            return done(request, f"Accepted {held[0].name}.", INBOX)
    return done(request, f"Answered {gate.name}: {summary(gate.answer)}", INBOX)


def steer(request: Request) -> Response:
    interrupts = bool(field(request, "interrupt"))
    with acting(request) as owner:
        todo = owner.views.todo(number_of(request))
        owner.in_goal(todo.goal_id).steering.send(
            todo, field(request, "note"), interrupt=interrupts
        )
        card = links.card_path(owner.project.root, todo.number)
    prospect = note_phrases.prospect(todo, interrupts=interrupts)
    return done(request, f"Sent your note on {todo.name}. {prospect}", card)


def add(request: Request) -> Response:
    title, description = field(request, "title"), field(request, "description")
    with acting(request) as owner:
        priority = whole_number(field(request, "priority"), USUAL_PRIORITY)
        todo, is_new = owner.todos.add_once(title, description=description, priority=priority)
        board = links.goal_path(owner.project.root, todo.goal_id)
    return done(
        request, f"Added {todo.name}." if is_new else f"That is {todo.name} already.", board
    )


def prioritise(request: Request) -> Response:
    with acting(request) as owner:
        priority = whole_number(field(request, "priority"))
        todo = owner.todos.edit(number_of(request), priority=priority)
        card = links.card_path(owner.project.root, todo.number)
    return done(request, f"{todo.name} is now P{todo.priority}.", card)


def unblock(request: Request) -> Response:
    with acting(request) as owner:
        todo = owner.lifecycle.unblock(number_of(request))
        card = links.card_path(owner.project.root, todo.number)
    return done(request, f"Unblocked {todo.name}.", card)


def pause_or_resume(request: Request) -> Response:
    """The form says which, so that a second tap never undoes the first."""
    verb, view = field(request, "verb"), field(request, "view")
    if verb not in ("pause", "resume"):
        raise InvalidInput("invalid_choice", "Say whether to pause or to resume.")
    with acting(request) as owner:
        goals = (owner := owner.in_goal(owner.views.goal().id)).goals
        has_moved = goals.pause() if verb == "pause" else goals.resume()
        goal, view = owner.views.goal(), view if view in ("workers", "budget") else "board"
        path = links.goal_path(owner.project.root, goal.id, view)
    said = f"{verb.title()}d {goal.id}." if has_moved else f"{goal.id} is {goal.status} already."
    return done(request, said, path)


def cancel(request: Request) -> Response:
    with acting(request) as owner:
        run = owner.runs.cancel(number_of(request, "run"))
        recover_if_unserved(owner.project, [run.fleet])
        path = links.goal_path(owner.project.root, run.goal_id, "workers")
    return done(request, f"Cancelled {run.name}. Its work is kept.", path)


def mark_as_seen(request: Request) -> Response:
    inbox.mark_as_seen(site_of(request).inbox())
    return done(request, "Marked the news as seen.", INBOX)
