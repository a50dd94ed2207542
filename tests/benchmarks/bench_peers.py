"""LoopX 2.1.1, Backlog.md, kanban-tui, ralphy and ralph-tui beside us, in one run."""

import statistics
import time
from itertools import count

from loopx_kernel import Project
from tests.benchmarks import bench_fleet, bench_tick, peers
from tests.benchmarks import screen_timing as timing
from tests.benchmarks.harness import GOAL, LOOPX, build_project, environment, print_table, scratch
from tests.support.terminal import Terminal

BOARD_SIZES = (100, 1_000, 10_000)
PATIENCE_SECONDS = 60
_CARD = r"card-\d+"


def original_tick(folder, number):
    """The milliseconds and bytes of the five commands that LoopX 2.1.1's runners send."""
    todo = ("--goal-id", GOAL, "--agent-id", "alice", "--todo-id", "todo_000000000001")
    turn = (*todo, "--turn-instance-id", f"turn-{number}")
    lease = (*todo, "--task-lease-idempotency-key", "bench")
    outcome = ("--classification", "progress", "--delivery-outcome", "outcome_progress")
    scale = ("--delivery-batch-scale", "implementation")
    start = time.perf_counter()
    printed = [
        peers.run(folder, "loopx", "--format", "json", *args)
        for args in (
            ("quota", "should-run", *turn, "--runtime-profile", "generic_cli"),
            ("todo", "claim", *lease, "--claimed-by", "alice"),
            (
                "todo",
                "update",
                *lease,
                "--evidence",
                f"validated in turn {number}",
                "--task-lease-expected-version",
                "1",
            ),
            (
                "refresh-state",
                *turn,
                *outcome,
                *scale,
                "--delivery-boundary",
                "in_flight_continuation",
            ),
            ("quota", "spend-slot", *turn, "--slots", "1", "--source", "heartbeat", "--execute"),
        )
    ]
    return (time.perf_counter() - start) * 1e3, sum(map(len, printed))


def compare_ticks(root):
    folder, theirs, ours = build_project(root / "ours", 100), [], []
    with peers.original_loopx(root / "original", 100):
        # In turn, so that both meet the same load.
        for number in range(7):
            theirs.append(original_tick(root / "original", number))
            times, printed = bench_tick.measure(folder, ticks=3)
            ours.append(times)
    their_ms, their_bytes = (statistics.median(column) for column in zip(*theirs, strict=True))
    rows = [["LoopX 2.1.1, five commands", f"{their_ms:,.0f}", "", f"{their_bytes:,}", ""]]
    for label, names in (("five commands", bench_tick.TICK), ("two calls", bench_tick.TURN)):
        ms = statistics.median(sum(times[name] for name in names) for times in ours)
        size = sum(printed[name] for name in names)
        ratios = f"{their_ms / ms:.0f}x", f"1/{their_bytes / size:.0f}"
        rows.append([f"LoopX TUI, {label}", f"{ms:,.0f}", ratios[0], f"{size:,}", ratios[1]])
    print_table("A tick at 100 todos", ["", "ms", "Speed", "Bytes printed", "Share"], rows)


def time_board(argv, folder, env, write, then_key=None):
    place = {"cwd": folder, "env": env}
    try:
        first = statistics.median(
            timing.first_frame_ms(argv, _CARD, timeout=PATIENCE_SECONDS, **place) for _ in range(3)
        )
    except TimeoutError:
        return [f"none in {PATIENCE_SECONDS} s", "", "", ""]
    with Terminal(argv, size=timing.SIZE, **place) as terminal:
        terminal.wait_for(_CARD, PATIENCE_SECONDS)
        timing.settle(terminal)
        memory = f"{timing.memory_mb(terminal):,.0f}"
        key = _or_timeout(lambda: timing.key_ms(terminal, "jj" + "kj" * 4))
        refresh = _or_timeout(
            lambda: timing.outside_write_ms(terminal, write, times=3, then_key=then_key)
        )
    return [f"{first:,.0f}", key, refresh, memory]


def _or_timeout(measure):
    try:
        return f"{measure():,.0f}"
    except TimeoutError:
        return "timed out"


def compare_boards(root, size):
    ours, backlog, kanban = (root / f"{name}-{size}" for name in ("ours", "backlog", "kanban"))
    numbers = count(1)
    with Project.open(build_project(ours, size)) as project:
        add = project.as_owner().todos.add
        yield (
            "LoopX TUI",
            time_board([LOOPX], ours, environment(ours), lambda mark: add(mark, kind="owner")),
        )

    peers.load_backlog_md(backlog, size)
    yield (
        "Backlog.md 1.52.0",
        time_board(
            ["backlog", "board"],
            backlog,
            peers.environment(backlog),
            lambda mark: peers.write_backlog_task(backlog, size + next(numbers), mark, ordinal=1),
        ),
    )

    peers.load_kanban_tui(kanban, size)
    yield (
        "kanban-tui 0.21.2",
        time_board(
            ["ktui"],
            kanban,
            peers.environment(kanban),
            lambda mark: peers.add_kanban_tui_tasks(kanban, [(mark, -next(numbers))]),
            then_key="r",  # It does not notice an outside write by itself.
        ),
    )


def main():
    with scratch() as root:
        compare_ticks(root)
        rows = [
            [f"{size:,}", name, *figures]
            for size in BOARD_SIZES
            for name, figures in compare_boards(root, size)
        ]
    header = ["Cards", "Board", "First frame, ms", "Key, ms", "Outside write, ms", "Memory, MB"]
    print_table("Boards at 160x45", header, rows)
    bench_fleet.main(bench_fleet.PEERS)
