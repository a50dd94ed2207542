"""Reading todos."""

from collections.abc import Iterator
from typing import get_args

from loopx_kernel import STAGES, Project, Todo, TodoKind, TodoStatus
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.summaries import Detail
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import span
from loopx_tui.cli import display
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import TODO_ID, Reply, command, option, repeated, switch
from loopx_tui.cli.layout import Line, labelled, styled, table
from loopx_tui.services import change_phrases, note_phrases
from loopx_tui.services.json_shapes import (
    change_keys,
    evidence_keys,
    gate_keys,
    outcome_keys,
    present,
    todo_keys,
)

TEXT_ROWS = 50


@command(
    "todo list",
    "List a goal's todos",
    "loopx todo list --stage ready",
    option("--stage", "STAGE", ", ".join(STAGES), choices=STAGES),
    option("--status", "STATUS", ", ".join(get_args(TodoStatus)), choices=get_args(TodoStatus)),
    repeated("--kind", "KIND", ", ".join(get_args(TodoKind)), choices=get_args(TodoKind)),
    option("--limit", "N", "at most this many", type=int),
    switch("--all", "show every todo, however many"),
)
def list_todos(call: Call) -> Reply:
    """As text it shows up to 50, unless you add --all. As JSON it shows them all."""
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
        todo_keys(todo, now) | outcome_keys(outcome)
        for todo, outcome in zip(found, outcomes, strict=call.is_json)
    ]
    changes = call.session().changes.among(todo.number for todo in found if call.is_json)
    for todo, keys in zip(found, listed, strict=call.is_json):
        if change := changes.get(todo.number):
            keys["change"] = change_keys(change)

    def lines() -> Iterator[Line]:
        yield from table(
            [
                styled(todo.name, "cyan"),
                display.priority_of(todo),
                display.state_of(todo, call.project),
                summary(todo.title, display.TITLE_BYTES),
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


def _detail_lines(
    detail: Detail, change: Change | None, notes: list[Note], stale: set[int], project: Project
) -> Iterator[Line]:
    todo, gate, now = detail.todo, detail.gate, project.now
    age, choices = span(now - todo.created_at), gate.options if gate else ()

    def others(label: str, todos: list[Todo]) -> list[tuple[str, Line]]:
        return [
            (label, [*display.title_of(t), " (", display.state_of(t, project), ")"]) for t in todos
        ]

    rows: list[tuple[str, Line]] = [
        ("State", [display.state_of(todo, project), f": {todo.reason}" if todo.reason else ""]),
        ("Until", todo.resume_when or ""),
        ("Added", f"by {display.actor_name(todo.created_by)}, {age} ago, in goal {todo.goal_id}"),
        ("Options", "\n".join(f"{n} {text}" for n, text in enumerate(choices, 1))),
        ("Answer", gate.answer if gate else ""),
        *others("Holds", detail.holds),
        *others("Part of", detail.ancestors),
        *others("Groups", detail.children),
        *others("After", detail.dependencies),
        *others("Then", detail.successors),
        *(
            ("Gate", f"{g.name} {g.question}\n{g.answer or 'not answered yet'}")
            for g in detail.gates
        ),
        ("Change", "\n".join(change_phrases.in_full(change)) if change else ""),
        ("Check", detail.check_command or ""),
        ("Scope", ", ".join(todo.write_scope)),
        ("Needs", ", ".join(todo.capabilities)),
        ("Not for", ", ".join(todo.excluded)),
        ("Details", todo.description),
        *(("Your note", f"{n.text}\n({note_phrases.delivery(n, todo, now)})") for n in notes),
    ]
    yield [styled(todo.name, "cyan"), f" P{todo.priority} ", styled(todo.title, "bold")]
    yield from labelled(row for row in rows if row[1])
    yield from display.output_lines(gate.output if gate else change and change.output)
    for piece in reversed(detail.evidence):
        author = display.actor_name(piece.author)
        heading = f"\n{piece.kind} by {author}, {span(now - piece.at)} ago"
        outcome = {True: " (pass)", False: " (fail)", None: " (none given)"}[piece.passed]
        yield [
            styled(heading + (outcome if piece.kind == "verdict" else ""), "dim"),
            styled(" stale: files have changed since" if piece.id in stale else "", "yellow"),
        ]
        yield "  " + piece.text.replace("\n", "\n  ")
        yield from display.output_lines(piece.output)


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
    stale, change = views.stale(detail.evidence), call.claimant().changes.of(detail.todo)
    notes = call.claimant().steering.notes(detail.todo)
    data = todo_keys(detail.todo, now)
    data |= outcome_keys(*views.outcomes([detail.todo])) | {
        "goal_id": detail.todo.goal_id,
        "description": detail.todo.description,
        "check": detail.check_command,
        "gate": detail.gate and gate_keys(detail.gate),
        "change": change
        and change_keys(change) | present({"reason": change.reason, "output": change.output}),
        "holds": [todo.id for todo in detail.holds],
        "gates": [gate_keys(gate) for gate in detail.gates],
        "after": [todo.id for todo in detail.dependencies],
        "successor_todo_ids": [todo.id for todo in detail.successors],
        "notes": list(map(note_phrases.note_keys, notes)),
        "evidence": [
            evidence_keys(piece) | ({"stale": piece.id in stale} if piece.tree else {})
            for piece in reversed(detail.evidence)
        ],
    }
    return Reply(data, _detail_lines(detail, change, notes, stale, call.project))
