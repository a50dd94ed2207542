"""Options that several commands share, and what they mean to the kernel."""

import re
from argparse import Namespace
from typing import Any, get_args

from loopx_kernel import Risk, Successor
from loopx_tui.cli.call import UsageError
from loopx_tui.cli.command import option, repeated, switch

REASON = option("--reason", "TEXT", "why", default="")
ALLOW_HOST = repeated("--allow-host", "NAME", "the host name of your tunnel")
TURN_ID = option("--turn-instance-id", "TURN", "your name for this turn; a repeat is a replay")
TTL = option("--ttl-seconds", "N", "the lease's length (default 2700)", type=int)
CAPABILITY = repeated("--capability", "NAME", "declare what you can do")
FENCE = (
    option("--lease-key", "KEY", "refuse unless the lease has this key"),
    option("--lease-version", "N", "refuse unless the lease is at this version", type=int),
)
SPEND = (
    option(
        "--slots", "N", "how many turns of the budget it counts as (default 1)", type=int, default=1
    ),
    option("--tokens", "N", "tokens that it used", type=int),
    option("--cost --cost-usd", "USD", "what it cost", type=float),
)
CARD_FIELDS = (
    option("--priority", "P", "P0 (first) to P4; a new todo has P2"),
    option("--description", "TEXT", "the details, in Markdown"),
    option("--check", "CMD", "proves it done, in place of the goal's check (owner only)"),
    option("--assign", "AGENT", "only this agent may take it"),
    repeated("--exclude", "AGENT", "this agent may not take it"),
    repeated("--capability", "NAME", "only agents that declare this may take it"),
    repeated("--write-scope", "GLOB", "where it writes; leases never overlap"),
    option("--label", "TEXT", "the kind of work, such as docs"),
    repeated("--after", "ID", "a todo that must be done first"),
    option("--resume-when", "CONDITION", "defer it until todo_done:ID, resume_at:TIME, ..."),
)
"""The options that monitors share with todos."""
TODO_FIELDS = (
    *CARD_FIELDS,
    option(
        "--status", "STATUS", "open, blocked or deferred", choices=("open", "blocked", "deferred")
    ),
    option("--reason", "TEXT", "why it is blocked or deferred", default=""),
    option("--parent", "ID", "the todo that groups it, or none"),
    switch("--optional", "its parent can be done without it"),
    switch("--required", "its parent waits for it, as by default"),
    switch("--for-owner", "it is the owner's to do, not an agent's"),
    switch("--for-agents", "it is an agent's to do, as by default"),
    option(
        "--risk",
        "RISK",
        "publishing, production or dangerous: it gets a gate",
        choices=get_args(Risk),
    ),
)
SUCCESSOR = (
    option("--next", "TEXT", "add a successor for any agent"),
    option("--next-for", "AGENT", "... or for this agent"),
    switch("--next-for-me", "... or for yourself"),
    switch("--next-review", "... or for anyone but those who did the work"),
    repeated("--next-exclude", "AGENT", "... but not for this agent"),
    repeated("--next-capability", "NAME", "... that needs this capability"),
    option("--next-label", "TEXT", "... with this label"),
    option("--next-priority", "P", "... with this priority"),
    option("--next-owner", "TEXT", "add a successor for the owner"),
    option("--next-gate", "QUESTION", "ask the owner before the goal goes on"),
)


def todo_fields(args: Namespace, **more: object) -> dict[str, Any]:
    """The todo's fields that were given on the command line."""
    if (args.for_owner and args.for_agents) or (args.optional and args.required):
        raise UsageError(
            "give only one of --for-owner and --for-agents, or --optional and --required"
        )
    kind = "owner" if args.for_owner else "agent" if args.for_agents else None
    is_optional = args.optional if args.optional or args.required else None
    fields = card_fields(args, kind=kind, is_optional=is_optional, risk=args.risk, **more)
    if args.parent is not None:
        fields["parent"] = None if args.parent.lower() in ("", "none") else args.parent
    return fields


def card_fields(args: Namespace, **more: object) -> dict[str, Any]:
    """The given fields that todos and monitors share."""
    fields = {
        "priority": args.priority,
        "description": args.description,
        "check_command": args.check,
        "assignee": args.assign,
        "excluded": args.exclude,
        "capabilities": args.capability,
        "write_scope": args.write_scope,
        "label": args.label,
    }
    return {name: value for name, value in (fields | more).items() if value not in (None, [])}


def successors(args: Namespace, caller: str) -> list[Successor]:
    details = Successor(
        "",
        assignee=caller if args.next_for_me else args.next_for,
        review=args.next_review,
        excluded=tuple(args.next_exclude),
        capabilities=tuple(args.next_capability),
        label=args.next_label,
        priority=args.next_priority,
    )
    if args.next is None and details != Successor(""):
        raise UsageError(
            "the --next-... options describe a follow-up todo, so give its title with --next"
        )
    found = [] if args.next is None else [details._replace(title=args.next)]
    found += [] if args.next_owner is None else [Successor(args.next_owner, "owner")]
    found += [] if args.next_gate is None else [Successor(args.next_gate, "gate")]
    return found


def tunnels(args: Namespace) -> list[str]:
    for name in args.allow_host:
        if not re.fullmatch(r"[A-Za-z0-9.-]+(:\d+)?", name):
            raise UsageError(f"--allow-host takes one name, such as abc.example.com, not {name!r}")
    return [name.lower().removesuffix(":443") for name in args.allow_host]
