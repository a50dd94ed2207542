"""Asking the owner, and answering."""

from collections.abc import Iterator

from loopx_kernel import Gate, GateDecision, InvalidInput, NotFound, Session, Todo, remedies
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import span
from loopx_tui.cli import display, options
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, TODO_ID, Reply, command, option, repeated, switch
from loopx_tui.cli.identity import LOCAL_AGENT
from loopx_tui.cli.layout import Line, styled
from loopx_tui.services.json_shapes import gate_keys

TEXT_ROWS = 50
_HELD_SHOWN = 5
_OUTPUT_LINES = 10


def _asker(call: Call) -> Session:
    """Who is asking.

    With no agent id it is `local` if that has a claim, which the gate then covers.
    """
    args = call.args
    if call.agent_id is None and not (args.blocks_todo or args.blocks_agent or args.global_gate):
        local = call.agent()
        if (turn := local.views.turn()) and turn.todo:
            todo = local.views.todo(turn.todo)
            if not todo.is_closed and (todo.holder == LOCAL_AGENT or turn.settled_at is None):
                return local
    return call.session()


def _covers(gate: Gate, held: list[Todo]) -> str:
    more = " and more" if len(held) > _HELD_SHOWN else ""
    todos = ", ".join(todo.name for todo in held[:_HELD_SHOWN]) + more
    return {"goal": "the whole goal", "agent": f"agent {gate.agent}", "todos": todos}[gate.covers]


@command(
    "gate ask",
    "Ask the owner a question, and hold work back until it is answered",
    "loopx gate ask --text 'May I run the migration on staging?' --option staging --option later",
    option("--text", "QUESTION", "a concrete question", required=True),
    repeated("--option", "CHOICE", "an answer to offer, up to nine"),
    option("--context", "TEXT", "what the owner needs in order to decide", default=""),
    option("--topic", "NAME", "the answer also applies to todos that were added with this --topic"),
    repeated("--blocks-todo", "ID", "hold back this todo"),
    option("--blocks-agent", "AGENT", "hold back this agent"),
    switch("--global-gate", "hold back the whole goal"),
    *(options.TURN_ID, DRY_RUN),
)
def ask(call: Call) -> Reply:
    """Such a question is called a gate. By default it holds back the todo that you have
    claimed, or the whole goal if you have claimed none.
    """
    args, session = call.args, _asker(call)
    if bool(args.blocks_todo) + (args.blocks_agent is not None) + args.global_gate > 1:
        raise UsageError("give only one of --blocks-todo, --blocks-agent and --global-gate")
    with call.writing():
        gate = session.gates.ask(
            args.text,
            options=args.option,
            todos=args.blocks_todo,
            agent=args.blocks_agent,
            whole_goal=args.global_gate,
            context=args.context,
            topic=args.topic,
        )
        is_new = gate.asked_at == call.project.now
        held = session.views.held_by(gate, 50)
    data = {"todo_id": gate.id, "added": is_new, "already_exists": not is_new}
    data |= {"dry_run": args.dry_run, "covers": gate.covers, "holds": [todo.id for todo in held]}
    verb = "Would ask " if args.dry_run else "Asked " if is_new else "Already asked: "
    return Reply(data, [[verb, styled(gate.name, "magenta"), f"; it holds {_covers(gate, held)}."]])


@command(
    "gate list",
    "List the questions (gates) that wait for the owner's answer",
    "loopx gate list --all",
    switch("--all", "include answered gates, and show them all"),
)
def list_gates(call: Call) -> Reply:
    views, now = call.session().views, call.project.now
    limit = None if call.is_json or call.args.all else TEXT_ROWS
    with call.project.reading():
        found = views.open_gates(limit) + (views.answered_gates() if call.args.all else [])
        held = {gate.number: views.held_by(gate) for gate in found}

    def lines() -> Iterator[Line]:
        for gate in found:
            asked = f" {display.actor_name(gate.asked_by)} asked {span(now - gate.asked_at)} ago"
            holds = "" if gate.decision else f"; holds {_covers(gate, held[gate.number])}"
            name = styled(gate.name, "dim" if gate.decision else "magenta")
            yield [name, styled(asked + holds, "dim")]
            yield "  " + gate.question.replace("\n", "\n  ")
            yield from display.output_lines(gate.output, _OUTPUT_LINES)
            if gate.decision:
                yield ["  ", styled(gate.answer, "green" if gate.decision == "approve" else "red")]
            elif gate.options:
                yield "  " + "   ".join(f"{n} {text}" for n, text in enumerate(gate.options, 1))
        if not found:
            yield "No gate is open."
        elif len(found) == limit:
            yield styled(f"The oldest {limit} are shown. See all with --all or --json.", "dim")

    listed = [
        gate_keys(gate) | {"holds": [todo.id for todo in held[gate.number]]} for gate in found
    ]
    return Reply({"gate_count": len(found), "gates": listed}, lines())


def _only_open_gate(session: Session) -> Gate:
    """The one open gate in the named goal, or in the project. Refuses if there are several."""
    views = session.views
    goals = [views.goal()] if session.goal_id else [g for g in views.goals() if g.is_open]
    found = [gate for goal in goals for gate in session.in_goal(goal.id).views.open_gates(6)]
    if not found:
        raise NotFound("no_gate", "No gate is open.")
    if found[1:]:
        names = ", ".join(f"{gate.name} {summary(gate.question, 40)}" for gate in found[:5])
        message = f"Several gates are open, so name one: {names}{', and more' if found[5:] else ''}"
        raise InvalidInput("ambiguous_gate", f"{message.rstrip('.')}.", remedies.LIST_GATES)
    return found[0]


@command(
    "gate answer",
    "Answer a question (gate) that is holding work back (owner only)",
    "loopx gate answer 21 --approve\nloopx gate answer 21 --choose staging --text 'Take a "
    "snapshot first'",
    *TODO_ID,
    switch("--approve", "say yes, and let the work go on"),
    switch(
        "--reject",
        "say no: the todos are blocked, or the goal is paused if the gate held all of it",
    ),
    option("--choose", "OPTION", "approve with this option, by its text or number"),
    option("--text", "NOTE", "a note that the next agent is given with your answer", default=""),
    DRY_RUN,
)
def answer(call: Call) -> Reply:
    """Give one of --approve, --reject and --choose. You can leave out the ID when only one
    gate is open.
    """
    args = call.args
    if args.approve + args.reject + (args.choose is not None) != 1:
        raise UsageError("give one of --approve, --reject and --choose")
    session = call.session()
    ref = _only_open_gate(session) if call.todo_ref is None else call.todo_ref
    if not args.reject:
        session.gates.require_approvable(ref)
    with call.writing():
        decision: GateDecision = "reject" if args.reject else "approve"
        gate = session.gates.answer(ref, decision, option=args.choose, note=args.text)
        is_new = gate.answered_at == call.project.now
        held = session.views.held_by(gate, _HELD_SHOWN)
    data = {"todo_id": gate.id, "completed": True, "changed": is_new, "dry_run": args.dry_run}
    data |= {"decision_outcome": gate.decision, "choice": gate.choice}
    effect = {
        "todos": " Its todos are blocked until `loopx todo unblock`.",
        "agent": f" {gate.agent} stays stopped until `loopx resume`.",
        "goal": " The goal is paused until `loopx resume`.",
    }[gate.covers]
    if gate.kind == "review" and args.reject:
        effect = " The change is sent back, and the next worker goes on from it."
    elif not args.reject:
        blocked = ", ".join(todo.name for todo in held if todo.status == "blocked")
        effect = f" Still blocked: {blocked}; see `loopx todo unblock`." if blocked else ""
    verb = "Would answer" if args.dry_run else "Answered"
    what = f"{gate.name} ({summary(gate.question, display.TITLE_BYTES)})"
    return Reply(data, [f"{verb} {what}: {summary(gate.answer).rstrip('.')}.{effect}"])
