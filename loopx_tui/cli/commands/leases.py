"""Leases by idempotency key and version, for runners that manage them themselves."""

from loopx_kernel import Todo
from loopx_tui.cli import display, options
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import TODO_ID, Option, Reply, command, option, repeated
from loopx_tui.cli.output import within_tick_limit
from loopx_tui.services.json_shapes import lease_keys

VERSION = option(
    "--expected-version",
    "N",
    "refuse unless the lease is at this version",
    type=int,
    dest="lease_version",
)


def _key(*, required: bool = False) -> Option:
    return option(
        "--idempotency-key", "KEY", "the lease's key", dest="lease_key", required=required
    )


def _reply(call: Call, todo: Todo, **outcome: bool) -> Reply:
    now = call.project.now
    lease = lease_keys(todo, now)
    line = [
        *display.title_of(todo),
        ": ",
        display.state_of(todo, call.project),
        f", lease version {todo.lease_version}",
    ]
    data = {"todo_id": todo.id, **outcome, "active": lease["status"] == "active", "lease": lease}
    return Reply(within_tick_limit(data, f"see `loopx todo show {todo.id}`"), [line])


@command(
    "task-lease acquire",
    "Claim a todo with an idempotency key, so that a retry is safe",
    "loopx task-lease acquire --todo-id 12 --agent-id alice --idempotency-key job-7",
    *(*TODO_ID, _key(required=True), options.TTL, VERSION),
    repeated(
        "--write-scope", "GLOB", "also reserve these paths, so that no other agent claims them"
    ),
)
def acquire(call: Call) -> Reply:
    args = call.args
    claim = call.agent(asks_for_work=True).leases.acquire(
        call.required_todo_ref,
        args.lease_key,
        ttl_seconds=args.ttl_seconds,
        write_scope=args.write_scope,
        expected_version=args.lease_version,
    )
    return _reply(call, claim.todo, acquired=not claim.is_replay, idempotent=claim.is_replay)


@command(
    "task-lease renew",
    "Extend your lease (your time-limited claim) on a todo",
    "loopx task-lease renew --todo-id 12 --agent-id alice --expected-version 1",
    *(*TODO_ID, _key(), options.TTL, VERSION),
)
def renew(call: Call) -> Reply:
    todo = call.agent().leases.renew(call.todo_ref, ttl_seconds=call.args.ttl_seconds)
    return _reply(call, todo, renewed=True)


@command(
    "task-lease transfer",
    "Hand your lease on a todo to another agent",
    "loopx task-lease transfer --todo-id 12 --agent-id alice --new-owner bob",
    *(*TODO_ID, _key(), options.TTL, VERSION),
    option("--new-owner", "AGENT", "the agent that is to take it over", required=True),
    option("--new-idempotency-key", "KEY", "the key that the new holder will use"),
)
def transfer(call: Call) -> Reply:
    args = call.args
    todo = call.claimant().leases.transfer(
        call.todo_ref, args.new_owner, key=args.new_idempotency_key, ttl_seconds=args.ttl_seconds
    )
    return _reply(call, todo, transferred=True)


@command(
    "task-lease release",
    "Give up your lease on a todo",
    "loopx task-lease release --todo-id 12 --agent-id alice",
    *(*TODO_ID, _key(), VERSION),
)
def release(call: Call) -> Reply:
    session = call.claimant()
    with call.writing():
        was_held = session.views.todo(call.todo_ref).holder is not None
        return _reply(call, session.leases.release(call.todo_ref), released=was_held)


@command(
    "task-lease inspect",
    "Show who holds the lease on a todo, and until when",
    "loopx task-lease inspect --todo-id 12",
    *TODO_ID,
    _key(),
)
def inspect(call: Call) -> Reply:
    return _reply(call, call.claimant().views.todo(call.todo_ref))
