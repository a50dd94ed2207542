"""Adding and closing todos."""

from loopx_kernel import Conflict, Todo
from loopx_kernel.core.model.text import summary
from loopx_tui.cli import display, options
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, EXECUTE, TODO_ID, Reply, command, option, switch
from loopx_tui.cli.layout import styled
from loopx_tui.cli.options import REASON
from loopx_tui.services.cards import set_status
from loopx_tui.services.json_shapes import evidence_keys, present

_CHECK_LINES = 40


def _changed(call: Call, verb: str, todo: Todo, **more: object) -> Reply:
    data = {"todo_id": todo.id, "changed": True, "dry_run": call.args.dry_run, "stage": todo.stage}
    note = styled(" (dry run)" if call.args.dry_run else "", "dim")
    return Reply(data | more, [[f"{verb} ", *display.title_of(todo), note]])


@command(
    "todo add",
    "Add a todo: one piece of work for an agent, or for you",
    "loopx todo add --text 'Quote embedded newlines' --priority P1 --after 8",
    option("title", "TEXT", "what is to be done", nargs="?"),
    option("--text", "TEXT", "another way to give the argument above"),
    *options.TODO_FIELDS,
    option("--topic", "NAME", "the topic of a decision that it needs; see gate ask --topic"),
    DRY_RUN,
)
def add(call: Call) -> Reply:
    args, session = call.args, call.session()
    if (args.title is None) == (args.text is None):
        raise UsageError("give the todo's title once, as in --text 'Write the encoder'")
    with call.writing():
        todo, is_new = session.todos.add_once(
            args.title if args.text is None else args.text,
            after=args.after,
            topic=args.topic,
            **options.todo_fields(args),
        )
        wanted = "deferred" if args.resume_when is not None else args.status or todo.status
        if is_new and wanted != "open":
            todo = set_status(session, todo, args.status, args.resume_when, args.reason)
        elif wanted != todo.status:
            message = f"{todo.name} has that text already, and is {todo.status}."
            raise Conflict("todo_exists", message, "Change it with `loopx todo update`.")
    added = "Added, behind a gate:" if todo.open_gates else "Added"
    verb = added if is_new else "Already there:"
    return _changed(call, verb, todo, changed=is_new, added=is_new, already_exists=not is_new)


@command(
    "todo complete",
    "Mark a todo as done, if its check passes",
    "loopx todo complete 12 --evidence '41 tests pass' --next 'Review the encoder' --next-review",
    *TODO_ID,
    option("--evidence", "TEXT", "what was done and how it was verified"),
    *(*options.SUCCESSOR, options.TURN_ID, *options.FENCE, DRY_RUN),
)
def complete(call: Call) -> Reply:
    args, session = call.args, call.claimant()
    wanted = options.successors(args, session.actor.id)
    todo, successors, check, is_replay, judgment = session.completion.complete(
        call.todo_ref, args.evidence, successors=wanted, preview=args.dry_run
    )
    verb = "Already done:" if is_replay else "Done, check passed:" if check else "Done:"
    reply = _changed(
        call,
        verb if todo.is_closed else "Handed on:" if todo.is_handed_on else "Open again:",
        todo,
        changed=not is_replay,
        completed=todo.is_closed,
        next_todos=[{"todo_id": t.id, "text": summary(t.title)} for t in successors],
        **present({"handed_on": todo.is_handed_on or None}),
        **present({"check_passed": check and check.passed, "judgment": judgment}),
    )
    then = (["Then: ", *display.title_of(todo)] for todo in successors)
    reply = reply._replace(lines=[*reply.lines, *filter(None, [judgment]), *then])
    return display.with_cautions(reply, session, todo)


@command("todo check", "Run a todo's check and record the result", "loopx todo check 12", *TODO_ID)
def check(call: Call) -> Reply:
    result = call.claimant().completion.check(call.todo_ref)
    lines = [result.text, *display.output_lines(result.output, _CHECK_LINES)]
    return Reply(evidence_keys(result), lines, int(not result.passed))


@command(
    "todo review",
    "Pass or fail the work that someone else did on a todo",
    "loopx todo review 12 --fail --text 'Newlines are not quoted' --agent-id bob",
    *TODO_ID,
    switch("--pass", "the work is good", dest="passed"),
    switch("--fail", "it needs fixes"),
    option("--text", "TEXT", "the reasons", required=True),
)
def review(call: Call) -> Reply:
    """Run it in the worktree that has the work. Failing a finished todo opens it again."""
    args = call.args
    if args.passed == args.fail:
        raise UsageError("give one of --pass and --fail")
    verdict = call.session().evidence.verdict(call.required_todo_ref, args.passed, args.text)
    outcome = "pass" if verdict.passed else "fail, so the todo is open"
    return Reply(evidence_keys(verdict), [f"Recorded: {outcome}."])


@command(
    "todo release",
    "Give up a claim on a todo; the owner can release any agent's claim",
    "loopx todo release 12",
    *(*TODO_ID, REASON, *options.FENCE, DRY_RUN),
)
def release(call: Call) -> Reply:
    session = call.claimant()
    with call.writing():
        was_held = session.views.todo(call.todo_ref).holder is not None
        todo = session.leases.release(call.todo_ref, call.args.reason)
    verb = "Released" if was_held else "Nobody holds"
    return _changed(call, verb, todo, changed=was_held, released=was_held)


@command(
    "todo supersede",
    "Replace a todo with a new one, which keeps its gates and check",
    "loopx todo supersede 12 --text 'Support RFC 4180 only' --reason 'Too broad'",
    *TODO_ID,
    option("--text", "TEXT", "the replacement", required=True),
    option("--assign", "AGENT", "the agent that is to take it"),
    option("--priority", "P", "by default, that of the old todo"),
    *(REASON, *options.FENCE, DRY_RUN),
)
def supersede(call: Call) -> Reply:
    args, session = call.args, call.claimant()
    placement = present({"assignee": args.assign, "priority": args.priority})
    with call.writing():
        old = session.views.todo(call.todo_ref)
        new = session.lifecycle.supersede(old.number, args.text, args.reason, **placement)
    return _changed(
        call,
        f"Replaced {old.name} with",
        new,
        changed=not old.is_closed,
        superseded_todo_id=old.id,
        superseded_by=new.id,
        next_todos=[{"todo_id": new.id, "text": summary(new.title)}],
    )


def _move_command(move: str, summary: str, example: str, done: str) -> None:
    """A command for the operator of the same name in `lifecycle`."""

    @command(f"todo {move}", summary, f"loopx todo {move} {example}", *TODO_ID, REASON, DRY_RUN)
    def handle(call: Call) -> Reply:
        may_mean_claim = move == "block"
        session = call.claimant() if may_mean_claim else call.session()
        ref = call.todo_ref if may_mean_claim else call.required_todo_ref
        with call.writing():
            return _changed(call, done, getattr(session.lifecycle, move)(ref, call.args.reason))


_move_command(
    "block",
    "Set a todo aside, so that no agent takes it until it is unblocked",
    "12 --reason 'No fixture yet'",
    "Blocked",
)
_move_command("unblock", "Open a blocked or deferred todo again", "12", "Unblocked")
_move_command("drop", "Close a todo without doing it", "12 --reason 'No longer needed'", "Dropped")
_move_command("reopen", "Open a closed todo again", "12", "Reopened")


@command(
    "todo archive-completed",
    "Do nothing; it exists so that scripts for the original LoopX still run",
    "loopx todo archive-completed --execute",
    option("--max-active-done", "N", "has no effect", type=int),
    EXECUTE,
)
def archive_completed(call: Call) -> Reply:
    done = call.session().views.counts()["done"]
    line = f"Nothing to archive: the {done:,} finished stay in Done."
    return Reply({"changed": False, "archived_count": 0}, [line])
