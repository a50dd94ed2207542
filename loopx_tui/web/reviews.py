"""Reading a change, commenting on its lines and sending it back. Accepting is a gate's answer."""

from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from loopx_kernel import Conflict, InvalidInput, Refusal, Session
from loopx_kernel.capabilities.looks.records import Spot
from loopx_kernel.capabilities.notices import links
from loopx_tui.services import change_phrases
from loopx_tui.services.diffs import comments, files, standing, verdicts
from loopx_tui.services.diffs.review import Review
from loopx_tui.services.diffs.standing import Standing
from loopx_tui.web import commands, diff_rows
from loopx_tui.web.pages import decision_of
from loopx_tui.web.rendering import page
from loopx_tui.web.site import acting, done, field, number_of, place_of, reading, whole_number

_FILES_LISTED = 200
_VIEW = ("whole", "file", "piece", "unfold")


def _address(
    request: Request, root: str, number: int, action: str = "diff", **changes: object
) -> str:
    """The address of this same part of the diff, with `changes` made to its query."""
    view = {name: request.query_params.get(name) for name in _VIEW} | changes
    query = urlencode({name: value for name, value in view.items() if value is not None})
    return f"{links.card_path(root, number)}/{action}?{query}".removesuffix("?")


def _open(request: Request, owner: Session, stands: Standing) -> Review:
    review = Review.open(owner, stands)
    review.shows_only_new &= "whole" not in request.query_params
    return review


def _state(stands: Standing) -> str:
    """Everything that decides what sending does. A form carries it, so a stale form is detected."""
    gate, change = stands.gate, stands.change
    return f"{verdicts.route(stands)} {gate and gate.number} {change and change.state}"


def _moved(stands: Standing) -> Conflict:
    now = f"is now {change_phrases.where(stands.change)}" if stands.change else "has been answered"
    message = f"{stands.todo.name} has changed since you opened it, and {now}."
    return Conflict("change_moved", message, "Look at it again.")


def show(request: Request) -> Response:
    place, asked = place_of(request), request.query_params
    with reading(request, place) as owner:
        card = owner.views.todo(number_of(request))
        owner = owner.in_goal(card.goal_id)
        stands = standing.read(owner, card.number)
        try:
            review = _open(request, owner, stands)
        except Refusal as refusal:  # With no diff to show, the gate must still be answerable.
            if not (stands.gate and refusal.code in ("no_repository", "no_change")):
                raise
            return RedirectResponse(
                f"{links.card_path(place.root, stands.gate.number)}?plain=1", 303
            )
        first, piece = (whole_number(asked.get(name), 0) for name in ("file", "piece"))
        unfolded = whole_number(asked["unfold"]) if "unfold" in asked else None
        stretch = diff_rows.stretch(review, first, piece, unfolded)
        review.find_alerts()
        command = commands.allowed_by(owner, stands.gate) if stands.gate else ""
        decision = decision_of(owner)

    def address(action: str = "diff", **changes: object) -> str:
        return _address(request, place.root, stands.todo.number, action, **changes)

    is_all = not (first or piece or stretch.following)
    return page(
        request,
        "diff",
        place=place,
        decision=decision,
        review=review,
        stretch=stretch,
        listed=review.files[:_FILES_LISTED],
        is_all=is_all,
        command=command,
        state=_state(stands),
        verb=verdicts.WORDS[verdicts.route(stands)][0].removesuffix(" on"),
        outcome=verdicts.outcome(stands),
        it_is=stands.change and change_phrases.where(stands.change),
        address=address,
        at=asked.get("at", ""),
    )


def _spot(request: Request, review: Review, stands: Standing) -> Spot:
    shown = (field(request, "path"), field(request, "version"))
    file = next((f for f in review.files if (f.name, f.version) == shown), None)
    if file is None:
        raise _moved(stands)
    if not (key := field(request, "line")):
        return comments.spot_of(file)
    files.load([file])
    side, last = "new" if key.startswith("n") else "old", whole_number(key[1:])
    first = whole_number(field(request, "first"), last)
    near = [p for p in file.pieces or [] if getattr(p.header, side).start <= last]
    rows = [row for p in near if getattr(p.header, side).stop >= first for row in p.rows]
    places = [n for n, row in enumerate(rows) if first <= (getattr(row, side) or 0) <= last]
    if not places or diff_rows.key_of(rows[places[-1]]) != key:
        raise InvalidInput("no_such_lines", f"The change shows no lines {first} to {last} there.")
    chosen = rows[places[0] : places[-1] + 1]
    chosen = chosen if side == "new" else [row for row in chosen if row.old]
    return comments.spot_of(file, chosen, rows[: places[0]])


def comment(request: Request) -> Response:
    """Save a draft comment, as the board does. No agent sees it until it is sent."""
    text, existing = field(request, "note"), whole_number(field(request, "comment"), 0)
    with acting(request) as owner:
        stands = standing.read(owner, number_of(request))
        number, owner = stands.todo.number, owner.in_goal(stands.todo.goal_id)
        if existing:
            owner.looks.comment(number, "", instead_of=existing)
        elif not text.strip():
            raise InvalidInput("reason_required", "The comment is empty.")
        else:
            spot = _spot(request, _open(request, owner, stands), stands)
            if not any((c.spot, c.text) == (spot, text.strip()) for c in stands.notes.comments):
                owner.looks.comment(number, text, spot)
        path = _address(request, owner.project.root, number)
    said = "Deleted the comment." if existing else "Kept your comment until you send it."
    return done(request, said, f"{path}#{quote(field(request, 'anchor'))}".removesuffix("#"))


def send(request: Request) -> Response:
    shown, text = field(request, "shown"), field(request, "note")
    with acting(request) as owner:
        stands = standing.read(owner, number_of(request))
        number, owner = stands.todo.number, owner.in_goal(stands.todo.goal_id)
        review = _open(request, owner, stands)
        for file in review.files if field(request, "saw_all") else ():
            review.note_read(file)
        with owner.project.writing():
            stands, is_same = standing.read(owner, number), shown == review.diff.after
            if field(request, "state") != _state(stands) or not (is_same or stands.is_live):
                raise _moved(stands)
            if is_same and not stands.is_trespass:
                owner.looks.record(number, review.diff.before, shown, review.unread())
            owner.looks.comment(number, text)
            verdicts.send(owner, stands, shown)
    said = f"{verdicts.WORDS[verdicts.route(stands)][1]} {stands.todo.name}."
    return done(request, f"{said} {verdicts.outcome(stands)}", f"{links.BASE}/")
