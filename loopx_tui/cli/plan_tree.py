"""What a dry run of a plan prints."""

import sys
from collections.abc import Iterator

from loopx_kernel import Project
from loopx_kernel.capabilities.transfer.records import Imported
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.views.tree import Tree
from loopx_tui.cli import output
from loopx_tui.cli.command import Reply
from loopx_tui.cli.display import TITLE_BYTES, name_of, state_of, title_of
from loopx_tui.cli.layout import Line, styled
from loopx_tui.services import plans

NOTHING_CHANGED = styled("This was a dry run; nothing was changed.", "dim")


def preview_reply(seen: plans.Preview, project: Project) -> Reply:
    done, tree = seen
    lines: list[Line] = [plans.headline(done, is_preview=True)] if done else []
    if done and (done.updated or done.unchanged or done.retired):
        # The file is known already, so what matters is what would change.
        lines += touched_lines(done, project)
    lines += [plans.what_is_left(tree), *_tree_lines(tree), ""]
    lines += [styled(remark, "yellow") for remark in plans.remarks(done)] if done else []
    data = {"dry_run": True, **(plans.imported_keys(done) if done else {})}
    return Reply(data | plans.preview_keys(seen), [*lines, NOTHING_CHANGED])


def touched_lines(done: Imported, project: Project) -> list[Line]:
    return [["  ", *title_of(todo), "  ", state_of(todo, project)] for todo in done.first_touched]


def tell_remarks(done: Imported) -> None:
    output.print_lines([styled(remark, "yellow") for remark in plans.remarks(done)], sys.stderr)


def _tree_lines(tree: Tree) -> Iterator[Line]:
    if tree.ready:
        yield from ("", styled("Ready first", "bold"))
        yield from (["  ", *title_of(todo)] for todo in tree.ready)
        yield from _more(tree.ready_count - len(tree.ready))
    yield from ("", styled("The plan", "bold")) if tree.branches else ()
    for branch in tree.branches:
        todo, title = branch.todo, summary(branch.todo.title, TITLE_BYTES)
        tone = "dim" if todo.is_closed else "green" if todo.stage == "ready" else "yellow"
        yield [
            "  " * (branch.depth + 1),
            *name_of(todo),
            styled(title, "bold") if todo.children else title,
            "  ",
            styled(plans.standing(branch), tone),
        ]
    yield from _more(tree.total - len(tree.branches))


def _more(count: int) -> list[Line]:
    return [styled(f"  and {count:,} more", "dim")] if count > 0 else []
