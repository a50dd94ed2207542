"""Options that several commands share, and what they mean to the kernel."""

import re
from argparse import Namespace
from typing import Any, get_args

from loopx_kernel import Risk, Successor
from loopx_tui.cli.call import UsageError
from loopx_tui.cli.command import option, repeated, switch

REASON = option("--reason", "TEXT", "the reason, for the history", default="")
ALLOW_HOST = repeated("--allow-host", "NAME", "the host name of your tunnel")
TURN_ID = option(
    "--turn-instance-id", "TURN", "your own id for this turn, so that a retry is not counted twice"
)
TTL = option("--ttl-seconds", "N", "how long the claim lasts (default 2700)", type=int)
CAPABILITY = repeated(
    "--capability", "NAME", "something this agent can do that todos may require, such as gpu"
)
FENCE = (
    option("--lease-key", "KEY", "refuse unless the lease has this key"),
    option("--lease-version", "N", "refuse unless the lease is at this version", type=int),
)
SPEND = (
    option(
        "--slots", "N", "how many turns of the budget it counts as (default 1)", type=int, default=1
    ),
    option("--tokens", "N", "how many tokens the turn used", type=int),
    option("--cost --cost-usd", "USD", "what the turn cost, in dollars", type=float),
)
CARD_FIELDS = (
    option("--priority", "P", "P0 (first) to P4; a new todo has P2"),
    option("--description", "TEXT", "the details, in Markdown"),
    option("--check", "CMD", "a check for this todo, used instead of the goal's (owner only)"),
    option("--assign", "AGENT", "only this agent may take it"),
    repeated("--exclude", "AGENT", "this agent may not take it"),
    repeated("--capability", "NAME", "only agents that declare this may take it"),
    repeated(
        "--write-scope",
        "GLOB",
        "paths that it changes; todos whose paths overlap are not claimed at once",
    ),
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
    option("--parent", "ID", "the todo to put it under, or none to take it out"),
    switch("--optional", "its parent can be done without it"),
    switch("--required", "its parent is not done without it (the default)"),
    switch("--for-owner", "make it a todo for the owner, not for an agent"),
    switch("--for-agents", "make it a todo for an agent (the default)"),
    option(
        "--risk",
        "RISK",
        "publishing, production or dangerous; the owner must then approve it first",
        choices=get_args(Risk),
    ),
)
SUCCESSOR = (
    option("--next", "TEXT", "add a follow-up todo with this title, for any agent"),
    option("--next-for", "AGENT", "give the follow-up to this agent"),
    switch("--next-for-me", "give the follow-up to yourself"),
    switch("--next-review", "keep the follow-up from the agents who did this work"),
    repeated("--next-exclude", "AGENT", "keep the follow-up from this agent"),
    repeated("--next-capability", "NAME", "a capability that the follow-up requires"),
    option("--next-label", "TEXT", "the follow-up's label"),
    option("--next-priority", "P", "the follow-up's priority"),
    option("--next-owner", "TEXT", "add a follow-up todo for the owner to do"),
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
