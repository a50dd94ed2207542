"""Reading a change from the checkout that holds it. These run git, outside any transaction."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from loopx_kernel.capabilities.changes import sharing, store
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.reading import Reading
from loopx_kernel.model.record import Record
from loopx_kernel.system import snapshots
from loopx_kernel.system.location import STATE_FOLDER
from loopx_kernel.system.merging import Diff, merge
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import GitFailed, Repository, names_in
from loopx_kernel.system.snapshots import Horizon, Snapshot

INCLUDE_FILE = ".worktreeinclude"
_RUNNERS_FILES = ("STATE.md", "GUIDELINES.md")
_START_IS_GONE = (
    "The record of its files at the claim was deleted, as by `git clean`, so it also holds "
    "whatever was uncommitted then."
)


def repository_at(read: Reading, folder: str | None = None) -> Repository:
    """The repository, set to write new objects in `.loopx/objects`, which a sandbox allows."""
    project, folder = read.project, folder or read.project.workdir
    found, home = Repository.at(folder), Repository.at(project.root)
    if found is None or (home and home.common != found.common):
        raise NotFound("no_repository", f"{folder} is not in the project's git repository.")
    objects = os.path.join(project.state_folder, "objects")
    with suppress(OSError):
        os.mkdir(objects, 0o700)
    return found._replace(store=objects if os.access(objects, os.W_OK) else _stand_in(objects))


@cache
def _stand_in(objects: str) -> str:
    """A temporary object store on top of the project's, for a caller who may not write that."""
    import atexit
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="loopx-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.mkdir(f"{folder}/info")
    with open(f"{folder}/info/alternates", "wb") as file:
        file.write(os.fsencode(objects) if os.path.isdir(objects) else b"")
    return folder


def look(
    read: Reading,
    repository: Repository,
    number: int,
    horizon: Horizon | None = None,
    outputs: Collection[str] = (),
) -> Snapshot:
    """Snapshot the files, leaving out the runner's own and `outputs`, which the check writes."""
    with read.db.reading():
        made = [*outputs, *(_RUNNERS_FILES if store.was_run(read, number) else ())]
    return snapshots.take(repository, horizon, {repository.prefix + name for name in made})


class Found(Record):
    diff: Diff
    snapshot: Snapshot
    has_committed: bool
    began: float
    doubt: str = ""
    """Why some of it may not be the todo's work."""


def work_in(read: Reading, workdir: str, number: int, outputs: Collection[str] = ()) -> Found:
    """What the todo has done to this folder so far."""
    found = _all_since_the_claim(read, workdir, number, outputs)
    diff, doubt = sharing.own_part(read, number, workdir, found.began, found.diff)
    return found._replace(diff=diff, doubt=found.doubt or doubt)


def private_files_in(diff: Diff) -> list[str]:
    """The new files that are LoopX's own, or that the owner has copied into worktrees."""
    repository, copied = diff.repository, set[str]()
    added = {file.path for file in diff.files if file.status in ("added", "renamed")}
    folders = (repository.top, f"{repository.top}/{repository.prefix}")
    if added and any(os.path.isfile(f"{folder}/{INCLUDE_FILE}") for folder in folders):
        named, ignored = (
            set(names_in(repository.git("ls-files", "-z", "--cached", "--ignored", rules)))
            for rules in (f"--exclude-per-directory={INCLUDE_FILE}", "--exclude-standard")
        )
        copied = named & ignored
    return sorted(path for path in added if path in copied or STATE_FOLDER in path.split("/"))


def _all_since_the_claim(
    read: Reading, workdir: str, number: int, outputs: Collection[str]
) -> Found:
    with read.db.reading():
        change, (_, first_turn) = store.find(read, number), store.first_turn(read, number)
        branch = read.goal(read.todo(number).goal_id).branch
    repository = repository_at(read, workdir)
    began = change.began if change else first_turn or time.time()
    now = look(read, repository, number, Horizon(began, change.crowd if change else 0), outputs)
    origin: str | None
    doubt = ""
    if change and change.origin and _began_in(change, workdir, now):
        origin, head = change.origin, change.head
        if not _can_be_read(diff := Diff(repository, origin, now.tree)):
            origin, doubt = None, _START_IS_GONE
        elif head == now.head:
            return Found(diff, now, False, began)
    elif change is None and branch and now.head:
        # With no start on record, all that the branch lacks may be its work.
        head = repository.ask("merge-base", now.head, f"refs/heads/{branch}") or now.head
        return Found(Diff(repository, repository.tree_of(head), now.tree), now, False, began)
    else:
        # The reflog counts whole seconds. With no recorded start, the claim came after the work.
        origin, head = None, _head_at(repository, began if change else began + 1, now.head)
    if origin is None:
        origin = Objects(repository, now.tree).tree_with(head, {})
    if now.head and head != now.head:
        origin = _with_others_commits(repository, origin, head, now.head, began)
    return Found(Diff(repository, origin, now.tree), now, head != now.head, began, doubt)


def _can_be_read(diff: Diff) -> bool:
    try:
        _ = diff.files
    except GitFailed:
        if Objects(diff.repository, diff.before).read([diff.before])[0]:
            raise
        return False
    return True


def _began_in(change: Change, workdir: str, now: Snapshot) -> bool:
    has_moved = not os.path.isdir(change.workdir) and change.head == now.head
    return change.workdir == workdir or has_moved


def _moves(repository: Repository, since: float) -> list[tuple[str, str, str]]:
    """Each move of this checkout's HEAD since then: from, to and how."""
    with (
        suppress(OSError),
        open(f"{repository.git_folder}/logs/HEAD", encoding="utf-8", errors="replace") as log,
    ):
        entries = [(line.partition("\t")[0].split(), line.partition("\t")[2]) for line in log]
        return [(f[0], f[1], how) for f, how in entries if f[4:] and int(f[-2]) >= int(since)]
    return []


def _head_at(repository: Repository, since: float, head: str | None) -> str | None:
    for before, after, how in _moves(repository, since)[:1]:
        is_first_commit = how.startswith("commit (initial)")
        return before if before.strip("0") else None if is_first_commit else after
    return head


def _is_made_here(how: str) -> bool:
    """Whether a reflog message describes a commit made here. Git never translates these."""
    action, _, detail = how.partition(": ")
    if action.startswith(("commit", "cherry-pick", "revert", "am")):
        return True
    is_replayed = action.endswith(("(pick)", "(continue)", "(reword)", "(squash)", "(fixup)"))
    return is_replayed or detail.startswith("Merge made")


def _with_others_commits(
    repository: Repository, origin: str, head: str | None, now: str, since: float
) -> str:
    """Add to `origin` what a pull, merge, rebase or checkout brought in, to keep it out of the
    diff."""
    if not (moves := _moves(repository, since)):
        return origin
    own, pending, theirs = {to for _, to, how in moves if _is_made_here(how)}, [now], []
    asked = ("log", "--no-walk", "--ignore-missing", "--format=%H%x00%P%x00%at %s", "-z")
    fields = names_in(repository.git(*asked, now, *own, *filter(None, [head]), "--"))
    parents = dict(zip(fields[::3], map(str.split, fields[1::3]), strict=True))
    # A rebase also replays the commits that the work began on, which keep their date and subject.
    dated = dict(zip(fields[::3], fields[2::3], strict=True))
    own = {commit for commit in own if dated.get(commit) != dated.get(head or "")}
    while pending:
        if (commit := pending.pop()) == head:
            continue
        if commit in own:
            pending += reversed(parents.pop(commit, []))
        elif commit not in theirs:
            theirs.append(commit)
    for commit in theirs:
        fork = head and repository.attempt("merge-base", head, commit)[1].decode().strip()
        # After a rebase or a checkout, the commits that it began on are no longer under it.
        is_kept = head and fork and repository.is_ancestor(head, now)
        base = Objects(repository, now).tree_with(fork if is_kept else head, {})
        brought = repository.tree_of(commit)
        merged = merge(repository, base, origin, brought)
        origin, head = brought if merged.conflicts else merged.tree, head if is_kept else commit
    return origin
