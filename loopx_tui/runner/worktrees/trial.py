"""Tries the check in a worktree before any turn is paid for, to see that nothing is missing."""

import hashlib
import os
import shlex
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.changes.checkouts import INCLUDE_FILE
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.core.model.text import first_few, plural
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.system import process
from loopx_kernel.system.repository import Repository, names_in
from loopx_kernel.system.survey import can_count
from loopx_tui.runner.bubblewrap import SandboxMissing
from loopx_tui.runner.engines import SANDBOXED
from loopx_tui.runner.place import STATE, guarded_in
from loopx_tui.runner.processes import MARK, under_a_parent
from loopx_tui.runner.sandbox import leaving_no_trace
from loopx_tui.runner.transcripts import Progress, Tell
from loopx_tui.runner.worktrees.place import lay, owners_copies
from loopx_tui.runner.worktrees.pool import Pool
from loopx_tui.runner.worktrees.setting_up import Failed, implied
from loopx_tui.runner.worktrees.worktree import Worktree

_INSTALLED = ("node_modules", ".venv", "venv")
_MOST_NAMED = 8


def try_out(project: Project, run: Run, pool: Pool, tell: Tell) -> None:
    """Says what the run leaves out, and refuses if the check fails only in a worktree."""
    owner, given = project.as_owner(run.goal_id), [STATE, *guarded_in(run)]
    goal, todo = owner.views.goal(), owner.run_views.step(run.id).todo
    check = goal.check_command or (todo and check_for(todo, goal))
    tip, owners = owner.landing.tip(), pool.repository
    owner.landing.require_earlier_work()
    if left_out := _uncommitted(owners, given):
        text = f"{plural(len(left_out), 'uncommitted file')}: {first_few(left_out, _MOST_NAMED)}"
        tell(Progress("left out", f"Workers start from a commit, without your {text}"))
    is_sandboxed = run.settings.engine in SANDBOXED

    def outcome_of(argv: list[str], folder: str) -> process.Finished:
        env = {**os.environ, MARK: pool.mark, "PYTHONDONTWRITEBYTECODE": "1"}
        marked = under_a_parent(argv, pool.mark)
        finished = process.run(marked, folder, goal.check_seconds, env=env, merge_errors=True)
        if (finished.exit_code or 0) < 0:  # Only LoopX signals the check's parent shell.
            raise Refusal("check_interrupted", "The trial of the check was stopped.")
        return finished

    def in_worktree() -> process.Finished:
        lay(tree, owners_copies(Path(run.workdir), given))
        return outcome_of(tree.confine(shell, is_sandboxed=is_sandboxed), tree.folder)

    with pool.for_checks() as tree:
        tree.move_to(tip)
        tree.require_no_way_back()
        terms = (check, is_sandboxed, tree.record.set_up_for, tree.apart, os.environ.get("PATH"))
        passed, key = pool.folder / "passed", hashlib.sha256(ascii(terms).encode()).hexdigest()
        if not check or (passed.exists() and passed.read_text() == key):
            return
        tell(Progress("worktree", "Trying the check before any work begins"))
        shell = ["/bin/sh", "-c", check]
        if (there := in_worktree()).exit_code == 0:
            passed.write_text(key)
            return
        # The branch's own commits may have broken the check, so try the owner's commit too.
        head = owners.commit_of("HEAD") or tip
        if not owners.is_ancestor(tip, head):
            tree.move_to(head)
            if in_worktree().exit_code == 0:
                return
        lacking = [] if goal.setup_command else _not_installed(run.workdir, tree)
        if lacking:
            why = f"The check fails in a worktree, which lacks your {' and '.join(lacking)}."
        elif _passes_for_the_owner(shell, run.workdir, owners, outcome_of):
            why = "The check passes in your checkout, but fails in a worktree."
        else:
            tell(Progress("check", "It fails already, so the work will have to make it pass."))
            if goal.check_command:
                owner.cycles.note_red_tip(run, tip)
            return
        raise Failed(
            "fails_in_worktree", why, _advice(tree, goal.setup_command, left_out), there.text
        )


def _passes_for_the_owner(
    shell: list[str],
    folder: str,
    owners: Repository,
    outcome_of: Callable[[list[str], str], process.Finished],
) -> bool:
    """Whether the check passes in the owner's checkout. False if no sandbox can protect it."""
    with tempfile.TemporaryDirectory(prefix="loopx-") as scratch:
        try:
            argv = leaving_no_trace(shell, folder, owners.top, scratch)
        except SandboxMissing:
            return False
        return outcome_of(argv, folder).exit_code == 0


def _not_installed(owners_folder: str, tree: Worktree) -> list[str]:
    places = ((owners_folder, tree.folder), (tree.owners.top, tree.top))
    return [
        name
        for name in _INSTALLED
        if any(
            os.path.isdir(f"{a}/{name}") and not os.path.exists(f"{b}/{name}") for a, b in places
        )
    ]


def _advice(tree: Worktree, setup: str | None, left_out: list[str]) -> str:
    command, steps = implied(tree.top, tree.owners.prefix, tree.lock_files()), []
    is_plain = "'" in command and not set(command) & set('"$`\\!')
    quoted = f'"{command}"' if is_plain else shlex.quote(command)
    if command and command != setup:
        steps.append(f"Judging by your project's files, try `--setup {quoted}`.")
    elif not setup:
        steps.append("Give a command that installs what it needs with `--setup`.")
    steps.append(
        f"If the check needs a file that git ignores, such as .env, name that in {INCLUDE_FILE}."
    )
    if left_out:
        files = first_few(left_out, _MOST_NAMED)
        steps.append(f"If it needs what you have not committed, commit that: {files}.")
    return " ".join(steps)


def _uncommitted(owners: Repository, given: Collection[str]) -> list[str]:
    lines = names_in(owners.git("status", "--porcelain", "-z", "-unormal", "--no-renames"))
    reaching = {INCLUDE_FILE, *(owners.prefix + name for name in (*given, INCLUDE_FILE))}
    paths = [line[3:] for line in lines if can_count(line[3:], is_tracked=line[0] != "?")]
    return [os.path.relpath(f"/{p}", f"/{owners.prefix}") for p in paths if p not in reaching]
