"""Importing, exporting, and projecting into Lark."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loopx_kernel import NotFound, Project
from loopx_kernel.core.model.text import plural, summary, to_json
from loopx_tui import opening, projects
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, EXECUTE, Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled
from loopx_tui.cli.plan_tree import NOTHING_CHANGED, preview_reply, touched_lines
from loopx_tui.exchange import exporting
from loopx_tui.services import plans

_PREVIEW_ROWS = 10


@contextmanager
def _progress(call: Call) -> Iterator[Callable[[int], None] | None]:
    """Report progress: in place on a terminal, a line each time in a log, and not for programs."""
    if sys.stderr is None or (call.is_json and not sys.stderr.isatty()):
        yield None
        return
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""

    def show(count: int) -> None:
        print(f"{erase}Read {count:,}…", end="" if erase else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(erase, end="", file=sys.stderr, flush=True)


@command(
    "import",
    "Import todos from a plan, a checklist, an issue tracker or an export",
    "loopx import TODO.md --dry-run\n"
    "gh issue list --state all --limit 1000000 "
    "--json number,url,title,body,state,stateReason,labels | loopx import -",
    option("file", "FILE", "the file, a Backlog.md folder, or - for standard input"),
    DRY_RUN,
)
def import_(call: Call) -> Reply:
    """All of the file comes in, or none. Importing it again applies only what changed in it."""
    from loopx_tui.exchange import importing

    with importing.on_disk(call.args.file) as path, _progress(call) as progress:
        if importing.is_export(path):
            return _rebuild(call, path, progress)
        session, document = call.session(), importing.read_file(path, progress)
        has_file = path == call.args.file
        if call.args.dry_run:
            seen = plans.preview(session, document, path, has_file=has_file)
            return preview_reply(seen, call.project)
        done = session.imports.bring(document, path, has_file=has_file)
    lines: list[Line] = [plans.headline(done, is_preview=False)]
    lines += touched_lines(done, call.project)
    if more := done.added + done.updated + done.retired - len(done.first_touched):
        lines.append(styled(f"  and {more:,} more", "dim"))
    lines += [styled(remark, "yellow") for remark in plans.remarks(done)]
    return Reply({"dry_run": False, **plans.imported_keys(done)}, lines)


def _rebuild(call: Call, path: str, progress: Callable[[int], None] | None) -> Reply:
    from loopx_tui.exchange.importing import import_export

    _require_whole_project(call)
    is_preview = call.args.dry_run
    results = []

    def fill(project: Project) -> None:
        agent_id = call.agent_id
        session = project.as_owner() if agent_id is None else project.as_agent(agent_id)
        results.append(import_export(session, path, progress))

    try:
        project = call.project
    except NotFound as absence:
        if absence.code != "not_connected":
            raise
        with tempfile.TemporaryDirectory() as scratch:
            project = opening.connect_project(scratch if is_preview else call.directory, fill=fill)
            if is_preview:
                project.close()  # Not every system can delete an open file.
    if not results:
        with project.writing(preview=is_preview):
            fill(project)
    if not is_preview:
        projects.remember(project.root)
    [(rows, is_new)] = results
    held = ", ".join(plural(rows[f"{noun}s"], noun) for noun in ("goal", "todo", "turn", "event"))
    verb = "Would rebuild" if is_preview else "Rebuilt"
    said = f"{verb} the project: {held}." if is_new else "This project has all of it already."
    data = {"dry_run": is_preview, "rebuilt": is_new, "rows": dict(rows)}
    return Reply(data, [said, NOTHING_CHANGED] if is_preview else [said])


def _require_whole_project(call: Call) -> None:
    if call.args.goal_id is not None:
        raise UsageError(
            "a JSON lines export always holds the whole project, so leave out --goal-id"
        )


@command(
    "export",
    "Print the whole project as JSON lines, or its todos as Markdown or CSV",
    "loopx export > project.jsonl\nloopx export --format csv > todos.csv",
    option(
        "--format",
        "jsonl|markdown|csv",
        "jsonl, the default, rebuilds the whole project; the others list the cards",
        choices=("jsonl", "json", "markdown", "md", "text", "csv"),
        type=str.lower,
    ),
)
def export(call: Call) -> int:
    session = call.session()
    if call.args.format == "csv":
        lines = exporting.csv_lines(session)
    elif call.args.format in ("markdown", "md", "text"):
        lines = exporting.markdown_lines(session)
    else:
        _require_whole_project(call)
        lines = (to_json(record) + "\n" for record in exporting.records(session))
    if session.goal_id is not None:
        session.views.goal()  # Refuse an unknown goal before any output.
    sys.stdout.buffer.writelines(line.encode() for line in lines)
    return 0


@command(
    "lark-kanban setup",
    "Make this project's table and Kanban view in a Lark or Feishu Base",
    "loopx lark-kanban setup --base https://example.larksuite.com/base/bascnExample",
    option("--base --base-token", "URL", "the Base's address or token", required=True),
    option("--table", "NAME", "the table's name (default: LoopX and the folder's name)"),
    option(
        "--service",
        "lark|feishu",
        "which service, if --base is a token and not a URL (default lark)",
        choices=("lark", "feishu"),
    ),
    switch("--execute", "has no effect; setup always writes"),
)
def lark_setup(call: Call) -> Reply:
    """The app's credentials come from LARK_APP_ID and LARK_APP_SECRET, and are never stored."""
    from loopx_tui.exchange.lark.sync import LarkKanban

    link = LarkKanban(call.session()).setup(call.args.base, call.args.service, call.args.table)
    data = {"service": link.service, "base_token": link.base_token, "table_id": link.table_id}
    next_step = styled("Next: `loopx lark-kanban sync` shows what would be sent.", "dim")
    return Reply(data, [f"Table {link.table_id} and its Kanban view are ready.", next_step])


@command(
    "lark-kanban sync",
    "Copy changed todos and gates to the Lark Base (one way only)",
    "loopx lark-kanban sync --execute",
    switch("--with-evidence", "also send each card's latest evidence, or a gate's answer"),
    EXECUTE,
)
def lark_sync(call: Call) -> Reply:
    from loopx_tui.exchange.lark.sync import LarkKanban
    from loopx_tui.exchange.lark.table import KEY

    execute = call.args.execute
    changes = LarkKanban(call.session()).sync(
        execute=execute, with_evidence=call.args.with_evidence
    )
    created, updated = len(changes.create), len(changes.update)
    verbs = ("Created", "updated") if execute else ("Would create", "update")
    lines: list[Line] = [
        f"{verbs[0]} {plural(created, 'row')} and {verbs[1]} {updated:,}; "
        f"{changes.unchanged:,} unchanged."
    ]
    if not execute and created + updated:
        listed = [("+", row, "") for row in changes.create[:_PREVIEW_ROWS]]
        listed += [("~", row, ", ".join(cells)) for _, cells, row in changes.update[:_PREVIEW_ROWS]]
        lines += [
            [f"  {sign} {row[KEY]} {summary(row['Task'], 80)}  ", styled(columns, "dim")]
            for sign, row, columns in listed
        ]
        lines.append(styled("Nothing was sent; add --execute.", "dim"))
    counts = {"created": created, "updated": updated, "unchanged": changes.unchanged}
    return Reply({"dry_run": not execute, **counts}, lines)
