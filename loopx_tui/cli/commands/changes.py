"""A todo's change, and landing the changes that wait."""

import sys
from itertools import chain

from loopx_tui.cli import display, output
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import TODO_ID, Reply, command, switch
from loopx_tui.cli.layout import Line, styled
from loopx_tui.services.change_phrases import SHARED, where
from loopx_tui.services.json_shapes import change_keys, ending, present


@command(
    "todo diff",
    "Print the file changes made for a todo, as a patch",
    "loopx todo diff 12",
    *TODO_ID,
    switch("--stat", "list the files only"),
)
def diff(call: Call) -> Reply | int:
    """`git apply` accepts the patch. While an agent is still working on the todo, it shows
    the changes so far.
    """
    session = call.claimant()
    todo = session.views.todo(call.todo_ref)
    found, change = session.changes.diff(todo), session.changes.of(todo)
    assert change
    is_for_git = not (call.is_json or call.args.stat or sys.stdout.isatty())
    if change.is_shared and not call.is_json:
        output.print_lines([styled(SHARED, "yellow")], sys.stderr)
    if is_for_git:
        sys.stdout.buffer.write(found.patch(binary=True))
        return 0
    added, removed = sum(f.added for f in found.files), sum(f.removed for f in found.files)
    change = change._replace(files=len(found.files), added=added, removed=removed)
    if not call.is_json:
        from loopx_tui.cli import diff_output

        title = [styled(todo.name, "bold"), f": {change.size}, {where(change)}"]
        lines = diff_output.stat(found) if call.args.stat else diff_output.lines(found)
        diff_output.show(chain([title], lines), may_page=session.actor.is_owner)
        return 0
    files = [
        present(
            {"path": file.path, "old_path": (file.old_path != file.path and file.old_path) or None}
        )
        | {"status": file.status, "added": file.added, "removed": file.removed}
        for file in found.files
    ]
    data = {"todo_id": todo.id, "change": change_keys(change), "files": files}
    patch = {} if call.args.stat else {"patch": found.patch(binary=True).decode(errors="replace")}
    return Reply(data | patch, [])


@command(
    "land",
    "Merge finished work into the goal's branch (owner only)",
    "loopx land",
    switch("--no-sandbox", "let the check use the network and write outside its worktree"),
    is_long_lived=True,
    needs_runner=True,
)
def land(call: Call) -> Reply:
    """Each waiting change is merged with the tip of the branch, and lands only if the check
    passes there. The exit code is 1 if a change was sent back or cannot land yet.
    """
    from loopx_tui.cli.running import progress_line
    from loopx_tui.runner import landing
    from loopx_tui.runner.transcripts import Progress

    def tell(progress: Progress) -> None:
        if not call.is_json:
            output.print_lines([progress_line(progress)])

    session = call.session()
    reports = landing.Lander(session, tell).land(may_leave_sandbox=call.args.no_sandbox, patience=5)
    waiting, branch = session.changes.waiting(), session.changes.branch()
    data: dict[str, object] = {
        kind: [session.views.todo(r.todo).id for r in reports if r.kind == kind and r.todo]
        for kind in ("landed", "sent_back")
    }
    data |= {"branch": branch and branch.name, "commit": branch and branch.tip}
    cards = [(session.views.todo(change.todo), change) for change in waiting]
    data["waiting"] = [{"todo_id": todo.id, **change_keys(change)} for todo, change in cards]
    lines: list[Line] = []
    for todo, change in cards:
        gate = "A gate holds it." if todo.open_gates and change.state != "review" else ""
        lines.append(f"{todo.name} is {where(change)}. {change.reason or gate}".rstrip())
    lines += [branch.reason] if branch and branch.reason else []
    printed = [*(report.output for report in reports), *(change.output for change in waiting)]
    lines += display.output_lines(ending(next(filter(None, printed), None)))
    is_held_up = data["sent_back"] or any(change.state != "review" for change in waiting)
    return Reply(
        data, lines or ([] if reports else ["Nothing is waiting to land."]), int(bool(is_held_up))
    )
