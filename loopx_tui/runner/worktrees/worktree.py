"""One worktree of the pool. Use it while holding its lock."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from loopx_kernel import Refusal
from loopx_kernel.capabilities.changes.checkouts import INCLUDE_FILE
from loopx_kernel.capabilities.changes.records import KEPT_REFS
from loopx_kernel.system import private
from loopx_kernel.system.location import first_line
from loopx_kernel.system.repository import GitFailed, Repository, as_input, names_in
from loopx_kernel.system.snapshots import OWN_FILES, is_among
from loopx_kernel.system.survey import can_count, files_in
from loopx_tui import user_files
from loopx_tui.runner.bubblewrap import StandIn
from loopx_tui.runner.sandbox import sandboxed
from loopx_tui.runner.worktrees import environment, includes, setting_up, staging, submodules
from loopx_tui.runner.worktrees.disk import copy_whole, delete, links_in, require_room
from loopx_tui.runner.worktrees.record import Record

PORTS = 20
_MOST_NAMED = 100
_HALF_DONE = ("index.lock", "HEAD.lock", "rebase-merge", "rebase-apply", "sequencer")
_SETTINGS = (
    *("submodule.recurse=false", "core.ignoreStat=false", "core.splitIndex=false"),
    *("user.name=LoopX", "user.email=loopx@localhost"),
)


class Recipe(NamedTuple):
    """How each worktree of a pool is made ready."""

    repository: Repository
    setup: str | None = None
    included: Sequence[str] = ()
    tell: Callable[[str], None] = lambda _: None
    mark: str = ""
    """The run's mark, by which the set-up's processes can be ended."""


class Worktree:
    def __init__(self, home: Path, record: Record, recipe: Recipe, lock: int | None = None) -> None:
        self.home, self.record, self._recipe = home, record, recipe
        self.owners = repository = recipe.repository
        """The owner's checkout."""
        self.own = repository._replace(top=record.top, git_folder=record.git_folder, lock=lock)
        self.number, self.top = int(home.name), record.top
        self.folder = os.path.normpath(os.path.join(self.top, repository.prefix))
        """The project's folder inside the worktree."""
        # If the repository is the home folder, redirect only the project, so its programs still
        # run.
        is_home = Path.home().resolve().is_relative_to(repository.top)
        project = os.path.normpath(os.path.join(repository.top, repository.prefix))
        pair = (project, self.folder) if is_home else (repository.top, self.top)
        self.twins = environment.Twins(*pair)
        self._git_folder = Path(record.git_folder)
        self.is_for_work = True
        """Whether a worker has it. What a check alone leaves behind is never kept."""
        self.has_unseen_files = bool(record.commit)
        """Whether ignored files may have appeared since a worker last looked."""
        self._is_untouched = False
        self._is_index_racy = False

    def git(self, *arguments: str) -> bytes:
        try:
            return self.own.git(*arguments, settings=_SETTINGS)
        except GitFailed:
            self.require_room()  # Git says only that it could not write a file.
            raise

    def require_room(self) -> None:
        require_room(str(self.home), self.own.common)

    @cached_property
    def _variables(self) -> dict[str, str]:
        first = self.record.first_port
        return environment.redirected(self.twins, self.home) | {
            "LOOPX_WORKTREE_NUMBER": str(self.number),
            "LOOPX_PORT": str(first),
            "LOOPX_LAST_PORT": str(first + PORTS - 1),
            "PWD": self.folder,
            # Python reuses cached bytecode if a changed file has the same size and mtime in
            # seconds.
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    @property
    def environment(self) -> dict[str, str]:
        """All the variables of a process that works here."""
        variables = self._variables | {"TMPDIR": self.record.temporary}
        return environment.activated(variables, self.folder)

    def confine(
        self, argv: Sequence[str], *, is_sandboxed: bool, protected: Iterable[str] = ()
    ) -> list[str]:
        """Wrap a check, so that it has this worktree's variables and tests this worktree."""
        variables = self.environment
        dropped = [word for name in os.environ.keys() - variables.keys() for word in ("-u", name)]
        if is_sandboxed:
            del variables["TMPDIR"]  # The sandbox has one of its own.
        changed = [f"{k}={v}" for k, v in variables.items() if os.environ.get(k) != v]
        argv = ["env", *dropped, *changed, *map(self.twins.in_text, argv)]
        if not is_sandboxed:
            return argv
        needed = (self.own.common, str(self.home))
        return sandboxed(
            argv, self.folder, protected, StandIn(self.twins.checkout, self.twins.worktree, needed)
        )

    def move_to(self, commit: str, *, sets_up: bool = True) -> None:
        """Check out this commit, discarding what is here. Save any work first.

        The set-up runs unconfined, so the commit must hold no unreviewed work.
        """
        self.note_work_kept()  # Half a checkout or half a set-up is nobody's work.
        if not (self._is_untouched and commit == self.record.commit):
            self._check_out(commit)
        self._is_untouched = self.record.is_tidy = False
        os.makedirs(self.folder, exist_ok=True)
        submodules.fill(self.own, self.owners.top)
        self._empty_temporary()
        if sets_up:
            wanted, adapted = self._set_up_for(), self.record.adapted
            if wanted != self.record.set_up_for or self._differing(adapted) != adapted:
                self._set_up(wanted)
        plain = (name for name in self._recipe.included if name not in self.record.adapted)
        includes.copy(plain, self.owners.top, self.top, self.twins)
        self.leave_out(())
        self.record.may_hold_work = self.is_for_work
        self.record.save(self.home)

    def _check_out(self, commit: str) -> None:
        self._reset()
        for name in _HALF_DONE:
            delete(self._git_folder / name)
        self._is_index_racy |= not self.record.commit
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        if self.record.commit:
            kept = (re.sub(r"[][*?\\ ]", r"\\\g<0>", name) for name in self.record.installed)
            self.git("clean", "-ffdq", *(f"--exclude=/{name}" for name in kept))
        head = first_line(str(self._git_folder / "HEAD"))
        self.record.commit = (
            head if head.isalnum() else self.git("rev-parse", "HEAD").decode().strip()
        )
        self._keep_index()

    def _empty_temporary(self) -> None:
        if self.record.temporary:
            delete(Path(self.record.temporary))
        self.record.temporary = tempfile.mkdtemp(prefix="loopx-")

    def lock_files(self) -> dict[str, str]:
        """Git's id for each lock file and each script that the set-up names, by path
        from the top.
        """
        patterns = (f":(glob)**/{name}" for name in setting_up.inputs_of(self._recipe.setup or ""))
        listing = self.git("--no-literal-pathspecs", "ls-files", "-sz", *patterns)
        rows = (row.partition("\t") for row in names_in(listing))
        return {name: facts.split()[1] for facts, _, name in rows}

    def _set_up_for(self) -> str:
        if not self._recipe.setup:
            return ""
        what = (self._recipe.setup, self.owners.prefix, self.lock_files())
        return hashlib.sha256(ascii(what).encode()).hexdigest()

    def _set_up(self, wanted: str) -> None:
        recipe, record = self._recipe, self.record
        record.set_up_for, record.installed, record.adapted = "unfinished", [], {}
        self.has_unseen_files = True
        record.save(self.home)
        # Clean ignored files too, or the set-up could run code that a worker left in
        # `node_modules`.
        self.git("clean", "-ffdxq")
        if recipe.setup:
            includes.copy(recipe.included, self.owners.top, self.top, self.twins)
            recipe.tell(f"Setting up worktree {self.number}: {recipe.setup}")
            variables = environment.for_setting_up(self.environment, self.top)
            setting_up.run(recipe.setup, self.folder, variables, recipe.mark)
            self._reset()
            record.installed, record.adapted = self._new_files(), self._differing(recipe.included)
            self._check_out(record.commit)  # The set-up may have rewritten a lock file.
            self.require_no_way_back()
        record.set_up_for = wanted

    def _differing(self, names: Iterable[str]) -> dict[str, str]:
        return includes.differing(names, self.owners.top, self.top)

    def _new_files(self) -> list[str]:
        """The untracked files.

        Only a large folder is listed as a whole, since that hides work in it.
        """
        asking = ("ls-files", "-z", "--others", "--exclude-standard")
        names = names_in(self.git(*asking))
        for folder in names_in(self.git(*asking, "--directory")) if names else ():
            if sum(name.startswith(folder) for name in names) > _MOST_NAMED:
                names = [folder, *(name for name in names if not name.startswith(folder))]
        return names

    def require_no_way_back(self) -> None:
        """Refuse a link into the owner's checkout, through which a check would test the wrong
        files.
        """
        for path in links_in(self.top):
            if self.twins.of(path):
                name, target = os.path.relpath(path, self.top), os.path.realpath(path)
                message = f"In a worktree, {name} is a link to {target}, in your checkout."
                advice = (
                    "Through that link, a check would test your files instead of the "
                    "worker's. Make the link relative, or have the set-up command install "
                    f"what is needed, or list it in {INCLUDE_FILE} to have it "
                    "copied."
                )
                raise Refusal("link_to_checkout", message, advice)

    def leave_out(self, names: Iterable[str]) -> None:
        """Keep these files of the project, and all that is `apart`, out of any change."""
        paths = [*(self.owners.prefix + name for name in names), *self.apart]
        private.write(str(self._git_folder / OWN_FILES), os.fsdecode(as_input(paths)))

    @property
    def apart(self) -> list[str]:
        """Paths, from the top, that were copied or installed here and are no part of any work."""
        return [*self._recipe.included, *self.record.installed]

    def mend(self) -> None:
        """Reset HEAD and the index after a process has run. The files stay as they are.

        A worker's commits thus become plain changes, and no index flag can hide an edit. Only
        the new files that git would otherwise overlook stay staged.
        """
        self._link()
        index, kept = self._git_folder / "index", self._git_folder / "loopx-index"
        is_same = not kept.exists() or _identity(kept) == _identity(index)
        if is_same or ((tree := staging.tree_in(kept)) and tree == staging.tree_in(index)):
            self._reset()
            return
        forced, own = staging.forced(self.own, self.record.commit), self._left_out()
        self._reset()
        wanted = [n for n in forced if can_count(n, is_tracked=True) and not is_among(n, own)]
        if refused := ", ".join(sorted({*forced} - {*wanted})[:_MOST_NAMED]):
            self._recipe.tell(f"Added to git in worktree {self.number}, but never lands: {refused}")
        if wanted or not tree:
            delete(self._git_folder / "index.lock")
            self.git("read-tree", "--reset", self.record.commit)  # It may have unstaged one since.
            self._stage(wanted)
            self._keep_index()

    def _left_out(self) -> set[str]:
        return {*names_in(user_files.read(self._git_folder / OWN_FILES) or b""), *self.apart}

    def _stage(self, names: Sequence[str]) -> None:
        adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        self.own.git(*adding, stdin=as_input(names), settings=_SETTINGS)

    def _reset(self) -> None:
        self._link()
        index, kept = self._git_folder / "index", self._git_folder / "loopx-index"
        if self.record.commit and first_line(str(self._git_folder / "HEAD")) != self.record.commit:
            self.git("update-ref", "--no-deref", "HEAD", self.record.commit)
        if kept.exists() and not kept.stat().st_size:  # As a power cut can leave it.
            self.git("read-tree", self.record.commit)
            self._keep_index()
        if kept.exists() and _identity(kept) != _identity(index):
            copy_whole(kept, index)

    def _link(self) -> None:
        link, pointer = Path(self.top, ".git"), f"gitdir: {self._git_folder}\n"
        if link.is_symlink() or not link.is_file() or link.read_bytes() != os.fsencode(pointer):
            os.makedirs(self.top, exist_ok=True)
            delete(link)
            link.write_bytes(os.fsencode(pointer))

    def _keep_index(self) -> None:
        copy_whole(self._git_folder / "index", self._git_folder / "loopx-index")

    def settle_index(self) -> None:
        """Refresh a racy index. Until then, git rereads every file that is as new as the index."""
        if (
            self._is_index_racy
            and time.time() > (self._git_folder / "index").stat().st_mtime // 1 + 1
        ):
            self._is_index_racy = False
            self.git("update-index", "-q", "--refresh")
            self._keep_index()

    def keep_any_work(self) -> None:
        """Save any unsaved commits and files under a ref, and tell the owner."""
        if not (self.record.commit and self.record.may_hold_work and os.path.isdir(self.top)):
            return
        self._link()
        head = self.git("rev-parse", "HEAD").decode().strip()
        self.mend()
        delete(self._git_folder / "index.lock")
        own = self._left_out()
        lines = names_in(self.git("status", "--porcelain", "-z", "-uall", "--no-renames"))
        work = [line[3:] for line in lines if not is_among(line[3:], own)]
        if head == self.record.commit and not work:
            self._is_untouched = not lines
            return
        # Git names a nested repository without its files.
        nested = [name for name in work if name.endswith("/")]
        work += [name + inner for name in nested for inner in files_in(f"{self.top}/{name}")]
        self._stage(work)
        about = ("-p", head, "-m", f"What was left in worktree {self.number}")
        tree = self.git("write-tree").decode().strip()
        commit = self.git("commit-tree", "--no-gpg-sign", *about, tree).decode().strip()
        self.git("update-ref", ref := f"{KEPT_REFS}/{tree[:12]}-{head[:7]}", commit)
        self._keep_index()
        self._recipe.tell(f"Worktree {self.number} held work that had not landed. It is in {ref}.")

    def note_work_kept(self) -> None:
        self._note(may_hold_work=False)

    def note_work_begun(self) -> None:
        self._note(may_hold_work=True)

    def _note(self, *, may_hold_work: bool) -> None:
        if self.record.may_hold_work != may_hold_work:
            self.record.may_hold_work = may_hold_work
            self.record.save(self.home)

    def put_away(self) -> None:
        """Leave the worktree clean, so that anything found here later is known to be somebody's
        work.
        """
        self.record.is_tidy = self._is_untouched or not self.record.may_hold_work
        if self.is_for_work and self.record.commit and not self.record.may_hold_work:
            self._check_out(self.record.commit)
            self.record.may_hold_work = True
        if self.record.temporary:
            delete(Path(self.record.temporary))
        self.record.temporary = ""
        self.record.save(self.home)


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        return path.stat().st_size, path.stat().st_mtime_ns
    return None
