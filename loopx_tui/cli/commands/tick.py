"""The commands of an agent's turn: five separate steps, or `turn start` and `turn finish`."""

from collections.abc import Iterator

from loopx_kernel import Decision, Session, Settled
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import iso, span
from loopx_tui.cli import display, options
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, TODO_ID, Reply, command, option, repeated, switch
from loopx_tui.cli.layout import Line, labelled, styled
from loopx_tui.cli.loopx import replies
from loopx_tui.cli.output import within_tick_limit
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import Json, lease_keys, present, quota_keys, when
from loopx_tui.services.spending import budget_text

EXIT_CODE = switch("--exit-code", "exit 1 if no turn may run now")
WAIT = (
    switch("--wait", "sleep until there is work"),
    option("--timeout", "SECONDS", "give up waiting after this long", type=float),
)


def _declared_agent(call: Call) -> Session:
    agent = call.agent(asks_for_work=True)
    if call.args.capability:
        agent.agents.declare(call.args.capability)
    return agent


def _decision_lines(decision: Decision) -> Iterator[Line]:
    yield display.verdict_line(decision, is_for_agent=True)
    rows: list[tuple[str, Line]] = []
    if decision.todo:
        rows.append(("Todo", display.title_of(decision.todo)))
    if (gate := decision.gate) and decision.state != "gated":
        rows.append(("Gate", [styled(gate.name, "magenta"), f" {summary(gate.question)}"]))
    yield from labelled([*rows, ("Budget", budget_text(decision.quota))])


def _exit_code(call: Call, decision: Decision) -> int:
    return int(call.args.exit_code and not decision.should_run)


@command(
    "quota should-run",
    "Ask whether an agent may start a turn now, and on which todo",
    "loopx quota should-run --exit-code && my-agent",
    *(*TODO_ID, options.TURN_ID, options.CAPABILITY, EXIT_CODE, *WAIT),
)
def should_run(call: Call) -> Reply:
    """It claims nothing. It is the first of five steps that make up a turn; the others are
    `todo claim`, `todo update`, `refresh-state` and `quota spend-slot`. `turn start` and
    `turn finish` do the same in two commands.
    """
    agent = _declared_agent(call)
    if call.args.wait:
        decision = agent.turns.wait(call.todo_ref, call.args.timeout)
    else:
        decision = agent.turns.should_run(call.todo_ref)
    data = replies.decision_keys(decision, agent.actor.id)
    data = within_tick_limit(data, "see `loopx todo show ID`")
    return Reply(data, _decision_lines(decision), _exit_code(call, decision))


@command(
    "todo claim",
    "Reserve a todo for one agent, and start its turn",
    "loopx todo claim --agent-id alice",
    *(*TODO_ID, options.TTL, options.TURN_ID, options.CAPABILITY, *options.FENCE, DRY_RUN),
    repeated(
        "--write-scope", "GLOB", "also reserve these paths, so that no other agent claims them"
    ),
)
def claim(call: Call) -> Reply:
    """With no ID, it picks the best todo that is ready. The claim is a lease: it runs out
    after a time, so that another agent can take over from one that has died.
    """
    args = call.args
    with call.previewing():
        agent = _declared_agent(call)
    todo, turn, is_replay = agent.leases.claim(
        call.todo_ref,
        ttl_seconds=args.ttl_seconds,
        key=args.lease_key,
        write_scope=args.write_scope,
        expected_version=args.lease_version,
        capabilities=args.capability,
        preview=args.dry_run,
    )
    if todo.steered and not (args.dry_run or is_replay):
        call.notes += agent.steering.hand_over(todo)
    now = call.project.now
    data = {
        "todo_id": todo.id,
        "text": todo.title,
        "claimed_by": todo.holder,
        "changed": not is_replay,
        "idempotent_replay": is_replay,
        "dry_run": args.dry_run,
        "turn_id": turn and turn.id,
        "lease": lease_keys(todo, now),
    }
    verb = "Would claim" if args.dry_run else "Already claimed" if is_replay else "Claimed"
    term = f" for {span((todo.lease_expires or now) - now)}" if todo.holder else ""
    line = [f"{verb}{term}: ", *display.title_of(todo)]
    return Reply(within_tick_limit(data, f"see `loopx todo show {todo.id}`"), [line])


def _updater(call: Call) -> Session:
    """A person who names a todo and reports no evidence is editing it, not taking a turn."""
    args = call.args
    if call.todo_ref is not None and (args.check is not None or args.not_after):
        return call.session()  # No agent may do these, so `local` cannot be meant.
    if args.evidence is not None:
        return call.agent()
    # From a script, a note on `local`'s claim is `local`'s own. From a terminal, it is the owner's.
    is_steering = args.note and call.todo_ref and (args.interrupt or call.is_interactive)
    return call.session() if is_steering else call.claimant()


def _prospect(call: Call, session: Session) -> list[Line]:
    """When the owner's note will reach an agent, if it is for one."""
    if not session.actor.is_owner:
        return [
            "The note was saved as a remark by `local`, which has claimed this todo. To send it "
            "to that agent as your instruction, add --interrupt."
        ]
    from loopx_kernel.core.model.notes import can_be_steered
    from loopx_tui.services.note_phrases import prospect

    todo = session.views.todo(call.todo_ref)
    return [prospect(todo, interrupts=call.args.interrupt)] if can_be_steered(todo) else []


@command(
    "todo update",
    "Edit a todo, add a note to it, or report progress on it",
    "loopx todo update --evidence 'Encoder written; 15 tests pass'\nloopx todo update 12 "
    "--priority P0\nloopx todo update 12 --note 'Use the csv module'",
    *TODO_ID,
    option("--evidence", "TEXT", "what you did and saw"),
    option("--note", "TEXT", "a note; if you are the owner, it is sent to the agent on the todo"),
    switch("--interrupt", "with --note: stop the run's worker, and restart it with the note now"),
    option("--text", "TEXT", "a new title"),
    *options.TODO_FIELDS,
    repeated("--not-after", "ID", "remove a dependency (owner only)"),
    switch("--unassign", "let any agent take it"),
    switch("--release", "give up the claim"),
    option("--expected-version", "N", "refuse unless the todo is still at this version", type=int),
    *(options.TURN_ID, *options.FENCE, DRY_RUN),
)
def update(call: Call) -> Reply:
    args, session = call.args, _updater(call)
    fields = options.todo_fields(args, title=args.text, expected_version=args.expected_version)
    fields |= {"assignee": None} if args.unassign else {}
    is_edit = fields or args.after or args.not_after or args.status or args.resume_when
    is_edit = is_edit or (args.reason and not args.release)
    if args.interrupt and (args.note is None or args.evidence is not None):
        raise UsageError("--interrupt needs --note, and cannot be used with --evidence")
    with call.writing():
        ref = call.todo_ref
        may_be_owner = args.note and ref and args.evidence is None and call.agent_id is None
        lines = _prospect(call, session) if may_be_owner else []
        if args.interrupt:
            session.steering.send(call.required_todo_ref, args.note, interrupt=True)
            todo = session.views.todo(ref)
        elif (args.evidence, args.note) != (None, None) or not (is_edit or args.release):
            todo = session.evidence.report(ref, observation=args.evidence, note=args.note)
        if is_edit:
            from loopx_tui.services import cards

            more = ("after", "not_after", "status", "resume_when", "reason", "release")
            fields |= {name: vars(args)[name] for name in more}
            todo = cards.edit(session, session.views.todo(ref), **fields)
        elif args.release:
            todo = session.leases.release(ref, args.reason)
    data = {"todo_id": todo.id, "changed": True, "dry_run": args.dry_run, "status": todo.status}
    data |= {"lease_expires_at": when(todo.lease_expires)}
    verb = "Would update " if args.dry_run else "Updated "
    if todo.status == "done" and args.evidence and not args.dry_run:
        verb = "Added to the evidence of "
    return Reply(data, [[verb, *display.title_of(todo)], *lines])


@command(
    "refresh-state",
    "Record how a turn went, and print the brief for the next turn",
    "loopx refresh-state --next-action 'Quote embedded newlines next'",
    *TODO_ID,
    option("--outcome", "TEXT", "how the turn went, in a few words"),
    option("--next-action", "TEXT", "advice for the next turn's brief"),
    *(options.TURN_ID, DRY_RUN),
)
def refresh_state(call: Call) -> Reply:
    args, agent = call.args, call.agent()
    with call.writing():
        recorded = agent.turns.record_outcome(
            call.todo_ref, outcome=args.outcome, next_action=args.next_action
        )
    data: Json = {
        "appended": not args.dry_run,
        "dry_run": args.dry_run,
        "generated_at": iso(call.project.now),
        "classification": summary(args.outcome or "state_refreshed").partition(", ")[0],
        "todo_id": recorded.todo and recorded.todo.id,
        "brief": recorded.brief,
    }
    return Reply(data, [recorded.brief])


def _spend(call: Call) -> Json:
    return {"slots": call.args.slots, "tokens": call.args.tokens, "cost": call.args.cost}


def _settled_reply(call: Call, result: Settled) -> Reply:
    (turn, todo, quota, is_replay, judgment), is_preview = result, call.is_preview
    data = {
        "appended": not (is_replay or is_preview),
        "idempotent_replay": is_replay,
        "dry_run": is_preview,
        "todo_id": todo and todo.id,
        "done": bool(todo and todo.status == "done"),
        "turn_id": turn.id,
        "generated_at": iso(turn.settled_at or call.project.now, "microseconds"),
        "quota_event": {
            "slots": turn.slots,
            "tokens": turn.tokens if turn.has_tokens else None,
            "cost_usd": turn.cost if turn.has_cost else None,
        },
        "before": {"spent_slots": max(quota.spent_slots - (0 if is_replay else turn.slots), 0)},
        "after": quota_keys(quota),
    }
    data |= present({"judgment": judgment, "handed_on": (todo and todo.is_handed_on) or None})
    verb = "Already ended" if is_replay else "Would end" if is_preview else "Ended"
    lines: list[Line] = [f"{verb} turn {turn.id}: {budget_text(quota)}"]
    if todo and todo.status == "done":
        lines.insert(0, [styled("Done: ", "green"), *display.title_of(todo)])
    elif todo and todo.open_gates and not todo.is_handed_on:
        lines.append(f"{todo.name} now waits for the owner.")
    return Reply(data, [judgment, *lines] if judgment else lines)


@command(
    "quota spend-slot",
    "End a turn, and charge what it used to the goal's budget",
    "loopx quota spend-slot --tokens 12000 --cost 0.18",
    *(*TODO_ID, *options.SPEND, options.TURN_ID, DRY_RUN),
    switch(
        "--execute", "has no effect; the turn is charged unless you give --dry-run", default=True
    ),
)
def spend_slot(call: Call) -> Reply:
    result = call.agent().turns.settle(call.todo_ref, **_spend(call), preview=call.is_preview)
    return _settled_reply(call, result)


@command(
    "turn start",
    "Start an agent's turn: claim a todo and print its instructions",
    "loopx turn start --agent-id alice",
    *(*TODO_ID, options.TTL, options.TURN_ID, options.CAPABILITY, EXIT_CODE, *WAIT),
)
def start_turn(call: Call) -> Reply:
    """A turn is one attempt at one todo, and counts against the goal's budget. If no turn
    may run now, this claims nothing and says why. End the turn with `loopx turn finish`.
    """
    args, agent = call.args, _declared_agent(call)
    if args.wait:
        agent.turns.wait(call.todo_ref, args.timeout)
    decision, turn, brief = agent.turns.start(call.todo_ref, ttl_seconds=args.ttl_seconds)
    data: Json = {
        "should_run": decision.should_run,
        "todo_id": decision.todo and decision.todo.id,
        "state": replies.state_of(decision),
        "reason": shell_remedies.reason(decision),
        "turn_id": turn and turn.id,
        "quota": quota_keys(decision.quota),
    }
    if brief is None:
        data |= {"gate_id": decision.gate and decision.gate.id}
        data |= {"scheduler_hint": replies.hint_keys(decision), "brief": None}
        return Reply(data, _decision_lines(decision), _exit_code(call, decision))
    return Reply(
        data | {"brief": brief}, [display.verdict_line(decision, is_for_agent=True), brief]
    )


@command(
    "turn finish",
    "End an agent's turn with a report of what it did",
    "loopx turn finish --evidence '41 tests pass' --done",
    *TODO_ID,
    option("--evidence", "TEXT", "what you did and saw", required=True),
    switch("--done", "the todo is finished: run its check, and complete it if that passes"),
    repeated("--lesson", "TEXT", "something that every later turn of the goal should know"),
    *(*options.SUCCESSOR, *options.SPEND, options.TURN_ID, *options.FENCE),
)
def finish_turn(call: Call) -> Reply:
    """With --done, the todo is also completed if its check passes. If the check fails, the
    turn still ends, the todo stays open, and the exit code is 1.
    """
    args, agent = call.args, call.agent()
    successors = options.successors(args, agent.actor.id)
    result = agent.turns.finish(
        args.evidence,
        call.todo_ref,
        done=args.done,
        successors=successors,
        lesson=args.lesson,
        **_spend(call),
    )
    reply = _settled_reply(call, result)
    return display.with_cautions(reply, agent, result.todo) if args.done else reply
