"""The options that edit a todo, as the operators that they stand for."""

from argparse import Namespace

from loopx_kernel import Session, Todo
from loopx_tui.cli import options


def apply_status(session: Session, todo: Todo, args: Namespace) -> Todo:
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
    return apply_status(session, todo, args)
