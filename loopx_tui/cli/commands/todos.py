"""Adding, reading and closing todos."""

from argparse import Namespace
from collections.abc import Iterator
from typing import get_args

from loopx_kernel import STAGES, Conflict, Session, Todo
from loopx_kernel.model.records import Risk, TodoKind, TodoStatus
from loopx_kernel.model.text import summary
from loopx_kernel.model.times import span
from loopx_kernel.views.reader import Detail
from loopx_tui.cli import options, shapes
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import (
    DRY_RUN,
    EXECUTE,
    TODO_ID,
    Reply,
    UsageError,
    command,
    option,
    repeated,
    switch,
)
from loopx_tui.cli.loopx import replies
from loopx_tui.cli.text import Line, labelled, styled, table

TEXT_ROWS = 50
REASON = option("--reason", "TEXT", "why", default="")


def _apply_status(session: Session, todo: Todo, args: Namespace) -> Todo:
    if args.resume_when is not None or args.status == "deferred":
        return session.lifecycle.defer(todo.number, args.resume_when, args.reason)
    if args.status == "blocked":
        return session.lifecycle.block(todo.number, args.reason)
    if args.status == "open" and todo.is_closed:
        return session.lifecycle.reopen(todo.number, args.reason)
    if args.status == "open" and todo.status != "open":
        return session.lifecycle.unblock(todo.number, args.reason)
    return todo


def apply_edits(session: Session, todo: Todo, args: Namespace) -> Todo:
    """The part of `todo update` that a plain writeback never needs."""
    fields = options.todo_fields(args)
    if args.unassign:
        fields["assignee"] = None
    if fields or (args.text, args.expected_version) != (None, None):
        todo = session.todos.edit(
            todo.number, title=args.text, expected_version=args.expected_version, **fields
        )
    for earlier in args.after:
        todo = session.todos.link(todo.number, earlier)
    for earlier in args.not_after:
        todo = session.todos.unlink(todo.number, earlier)
    if args.assign and todo.holder not in (None, args.assign):
        todo = session.leases.transfer(todo.number, args.assign)
    if args.reason and not (args.status or args.resume_when or (args.release and todo.holder)):
        if todo.status in ("blocked", "deferred"):
            args.status, args.resume_when = todo.status, todo.resume_when
        else:
            todo = session.evidence.report(todo.number, note=args.reason)
    return _apply_status(session, todo, args)


def _changed(call: Call, verb: str, todo: Todo, **more: object) -> Reply:
    data = {"todo_id": todo.id, "changed": True, "dry_run": call.args.dry_run, "stage": todo.stage}
    note = styled(" (dry run)" if call.args.dry_run else "", "dim")
    return Reply(data | more, [[f"{verb} ", *shapes.title_of(todo), note]])


@command(
    "todo add",
    "Add a todo",
    "loopx todo add --text 'Quote embedded newlines' --priority P1 --after 8",
    option("title", "TEXT", "what is to be done", nargs="?"),
    option("--text", "TEXT", "the same, as an option"),
    *options.TODO_FIELDS,
    switch("--for-owner", "it is the owner's to do, not an agent's"),
    option(
        "--risk",
        "RISK",
        "publishing, production or dangerous: it gets a gate",
        choices=get_args(Risk),
    ),
    option("--topic", "NAME", "the decision that it requires; see `gate ask --topic`"),
    DRY_RUN,
)
def add(call: Call) -> Reply:
    args, session = call.args, call.session()
    if (args.title is None) == (args.text is None):
        raise UsageError("give the todo's text once, with --text")
    with call.project.writing(preview=args.dry_run):
        todo, is_new = session.todos.add_once(
            args.title if args.text is None else args.text,
            kind="owner" if args.for_owner else "agent",
            after=args.after,
            risk=args.risk,
            topic=args.topic,
            **options.todo_fields(args),
        )
        wanted = "deferred" if args.resume_when is not None else args.status or todo.status
        if is_new and wanted != "open":
            todo = _apply_status(session, todo, args)
        elif wanted != todo.status:
            message = f"{todo.id} has that text already, and is {todo.status}."
            raise Conflict("todo_exists", message, "Change it with `loopx todo update`.")
    verb = (
        "Already there:" if not is_new else "Added, behind a gate:" if todo.open_gates else "Added"
    )
    return _changed(call, verb, todo, changed=is_new, added=is_new, already_exists=not is_new)


@command(
    "todo list",
    "List todos: 50 as text, all as JSON",
    "loopx todo list --stage ready",
    option("--stage", "STAGE", ", ".join(STAGES), choices=STAGES),
    option("--status", "STATUS", ", ".join(get_args(TodoStatus)), choices=get_args(TodoStatus)),
    repeated("--kind", "KIND", ", ".join(get_args(TodoKind)), choices=get_args(TodoKind)),
    option("--limit", "N", "at most this many", type=int),
    switch("--all", "every row, as text too"),
)
def list_todos(call: Call) -> Reply:
    args, views, now = call.args, call.session().views, call.project.now
    is_cut = args.limit is None and not (call.is_json or args.all)
    found = views.todos(
        args.stage,
        kinds=args.kind,
        status=args.status,
        limit=TEXT_ROWS + 1 if is_cut else args.limit,
    )
    outcomes = views.outcomes(found if call.is_json else [])
    listed = [
        replies.todo_keys(todo, now) | replies.outcome_keys(outcome)
        for todo, outcome in zip(found, outcomes, strict=call.is_json)
    ]

    def lines() -> Iterator[Line]:
        yield from table(
            [
                styled(todo.id, "cyan"),
                f"P{todo.priority}",
                shapes.state_of(todo, now),
                summary(todo.title, shapes.TITLE_BYTES),
            ]
            for todo in (found[:TEXT_ROWS] if is_cut else found)
        )
        if not found:
            yield "No todos match." if args.stage or args.status or args.kind else "No todos yet."
        elif is_cut and len(found) > TEXT_ROWS:
            total = sum(views.counts().values())
            yield styled(
                f"{TEXT_ROWS} shown; the goal has {total:,}. See all with --all or --json.", "dim"
            )

    return Reply({"todo_count": len(found), "todos": listed}, lines())


def _detail_lines(detail: Detail, stale: set[int], now: float) -> Iterator[Line]:
    todo, gate = detail.todo, detail.gate

    def others(label: str, todos: list[Todo]) -> list[tuple[str, Line]]:
        return [(label, [*shapes.title_of(t), " (", shapes.state_of(t, now), ")"]) for t in todos]

    rows: list[tuple[str, Line]] = [
        ("State", [shapes.state_of(todo, now), f": {todo.reason}" if todo.reason else ""]),
        ("Until", todo.resume_when or ""),
        (
            "Added",
            f"by {todo.created_by}, {span(now - todo.created_at)} ago, in goal {todo.goal_id}",
        ),
        (
            "Options",
            "\n".join(f"{n} {text}" for n, text in enumerate(gate.options, 1)) if gate else "",
        ),
        ("Answer", gate.answer if gate else ""),
        *others("Holds", detail.holds),
        *others("After", detail.dependencies),
        *others("Then", detail.successors),
        *(("Gate", f"{g.id} {g.question}\n{g.answer or 'not answered yet'}") for g in detail.gates),
        ("Check", detail.check_command or ""),
        ("Scope", ", ".join(todo.write_scope)),
        ("Needs", ", ".join(todo.capabilities)),
        ("Not for", ", ".join(todo.excluded)),
        ("Details", todo.description),
    ]
    yield [styled(todo.id, "cyan"), f" P{todo.priority} ", styled(todo.title, "bold")]
    yield from labelled(row for row in rows if row[1])
    for piece in reversed(detail.evidence):
        heading = f"\n{piece.kind} by {piece.author}, {span(now - piece.at)} ago"
        outcome = {True: " (pass)", False: " (fail)", None: " (none given)"}[piece.passed]
        yield [
            styled(heading + (outcome if piece.kind == "verdict" else ""), "dim"),
            styled(" stale: files have changed since" if piece.id in stale else "", "yellow"),
        ]
        yield "  " + piece.text.replace("\n", "\n  ")


@command(
    "todo show",
    "Show a todo in full, with its evidence",
    "loopx todo show 12",
    *TODO_ID,
    option("--limit", "N", "the latest N pieces of evidence only", type=int),
)
def show(call: Call) -> Reply:
    views, now = call.claimant().views, call.project.now
    detail = views.detail(call.todo_ref, call.args.limit)
    stale = views.stale(detail.evidence)
    data = replies.todo_keys(detail.todo, now)
    data |= replies.outcome_keys(*views.outcomes([detail.todo])) | {
        "goal_id": detail.todo.goal_id,
        "description": detail.todo.description,
        "check": detail.check_command,
        "gate": detail.gate and shapes.gate_keys(detail.gate),
        "holds": [todo.id for todo in detail.holds],
        "gates": [shapes.gate_keys(gate) for gate in detail.gates],
        "after": [todo.id for todo in detail.dependencies],
        "successor_todo_ids": [todo.id for todo in detail.successors],
        "evidence": [
            shapes.evidence_keys(piece) | ({"stale": piece.id in stale} if piece.tree else {})
            for piece in reversed(detail.evidence)
        ],
    }
    return Reply(data, _detail_lines(detail, stale, now))


@command(
    "todo complete",
    "Complete a todo with evidence; its check runs first",
    "loopx todo complete 12 --evidence '41 tests pass' --next 'Review the encoder' --next-review",
    *TODO_ID,
    option("--evidence", "TEXT", "what was done and how it was verified"),
    *(*options.SUCCESSOR, options.TURN_ID, *options.FENCE, DRY_RUN),
)
def complete(call: Call) -> Reply:
    args, session = call.args, call.claimant()
    with call.previewing():
        todo, successors, check, is_replay, judgment = session.completion.complete(
            call.todo_ref, args.evidence, successors=options.successors(args, session.actor.id)
        )
    verb = "Already done:" if is_replay else "Done, check passed:" if check else "Done:"
    reply = _changed(
        call,
        verb if todo.is_closed else "Open again:",
        todo,
        changed=not is_replay,
        completed=todo.is_closed,
        next_todos=[{"todo_id": t.id, "text": summary(t.title)} for t in successors],
        **replies.present({"check_passed": check and check.passed, "judgment": judgment}),
    )
    then = (["Then: ", *shapes.title_of(todo)] for todo in successors)
    return reply._replace(lines=[*reply.lines, *filter(None, [judgment]), *then])


@command("todo check", "Run a todo's check and record the result", "loopx todo check 12", *TODO_ID)
def check(call: Call) -> Reply:
    result = call.claimant().completion.check(call.todo_ref)
    return Reply(shapes.evidence_keys(result), [result.text], int(not result.passed))


@command(
    "todo review",
    "Give a verdict on someone else's work",
    "loopx todo review 12 --fail --text 'Newlines are not quoted' --agent-id bob",
    *TODO_ID,
    switch("--pass", "the work is good", dest="passed"),
    switch("--fail", "it needs fixes"),
    option("--text", "TEXT", "the reasons", required=True),
)
def review(call: Call) -> Reply:
    """Run it in the worktree that has the work. Failing a finished todo opens it again."""
    if call.args.passed == call.args.fail:
        raise UsageError("give one of --pass and --fail")
    verdict = call.session().evidence.verdict(
        call.required_todo_ref, call.args.passed, call.args.text
    )
    return Reply(
        shapes.evidence_keys(verdict),
        [f"Recorded: {'pass' if verdict.passed else 'fail, so the todo is open'}."],
    )


@command(
    "todo release",
    "Give up a claim; the owner can take back anyone's",
    "loopx todo release 12",
    *(*TODO_ID, REASON, *options.FENCE, DRY_RUN),
)
def release(call: Call) -> Reply:
    session = call.claimant()
    with call.project.writing(preview=call.args.dry_run):
        was_held = session.views.todo(call.todo_ref).holder is not None
        todo = session.leases.release(call.todo_ref, call.args.reason)
    verb = "Released" if was_held else "Nobody holds"
    return _changed(call, verb, todo, changed=was_held, released=was_held)


@command(
    "todo supersede",
    "Replace a todo; the new one inherits its gates and check",
    "loopx todo supersede 12 --text 'Support RFC 4180 only' --reason 'Too broad'",
    *TODO_ID,
    option("--text", "TEXT", "the replacement", required=True),
    option("--assign", "AGENT", "the agent that is to take it"),
    option("--priority", "P", "by default, that of the old todo"),
    *(REASON, *options.FENCE, DRY_RUN),
)
def supersede(call: Call) -> Reply:
    args, session = call.args, call.claimant()
    placement = replies.present({"assignee": args.assign, "priority": args.priority})
    with call.project.writing(preview=args.dry_run):
        old = session.views.todo(call.todo_ref)
        new = session.lifecycle.supersede(old.number, args.text, args.reason, **placement)
    return _changed(
        call,
        f"Replaced {old.id} with",
        new,
        changed=not old.is_closed,
        superseded_todo_id=old.id,
        superseded_by=new.id,
        next_todos=[{"todo_id": new.id, "text": summary(new.title)}],
    )


@command(
    "todo block",
    "Set a todo aside",
    "loopx todo block 12 --reason 'No fixture yet'",
    *TODO_ID,
    REASON,
    DRY_RUN,
)
def block(call: Call) -> Reply:
    with call.previewing():
        todo = call.claimant().lifecycle.block(call.todo_ref, call.args.reason)
    return _changed(call, "Blocked", todo)


@command(
    "todo unblock",
    "Open a blocked or deferred todo again",
    "loopx todo unblock 12",
    *TODO_ID,
    REASON,
    DRY_RUN,
)
def unblock(call: Call) -> Reply:
    with call.previewing():
        todo = call.session().lifecycle.unblock(call.required_todo_ref, call.args.reason)
    return _changed(call, "Unblocked", todo)


@command(
    "todo drop",
    "Close a todo without doing it",
    "loopx todo drop 12 --reason 'No longer needed'",
    *(*TODO_ID, REASON, DRY_RUN),
)
def drop(call: Call) -> Reply:
    with call.previewing():
        todo = call.session().lifecycle.drop(call.required_todo_ref, call.args.reason)
    return _changed(call, "Dropped", todo)


@command(
    "todo reopen", "Open a closed todo again", "loopx todo reopen 12", *TODO_ID, REASON, DRY_RUN
)
def reopen(call: Call) -> Reply:
    with call.previewing():
        todo = call.session().lifecycle.reopen(call.required_todo_ref, call.args.reason)
    return _changed(call, "Reopened", todo)


@command(
    "todo archive-completed",
    "Accepted for LoopX's scripts; finished todos cost nothing here, so none is moved",
    "loopx todo archive-completed --execute",
    option("--max-active-done", "N", "has no effect", type=int),
    EXECUTE,
)
def archive_completed(call: Call) -> Reply:
    done = call.session().views.counts()["done"]
    line = f"Nothing to archive: the {done:,} finished stay in Done."
    return Reply({"changed": False, "archived_count": 0}, [line])
