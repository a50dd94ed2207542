"""A project's worktrees, shared by its runs and landings.

Each has a lock, so processes can share.
"""

import hashlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from loopx_kernel import Refusal
from loopx_kernel.system import locks, private
from loopx_kernel.system.location import first_line
from loopx_kernel.system.repository import Repository
from loopx_tui.runner.transcripts import Progress, Tell
from loopx_tui.runner.worktrees import includes
from loopx_tui.runner.worktrees.disk import delete, require_room
from loopx_tui.runner.worktrees.record import Record
from loopx_tui.runner.worktrees.worktree import PORTS, Recipe, Worktree
from loopx_tui.services.repositories import repository_of

# Below the ports that systems hand out by themselves.
_FIRST_PORTS = range(20_000, 32_760, PORTS)
_IDLE_SECONDS = 7 * 86_400
_PATIENCE_SECONDS = 10


def pools_folder() -> Path:
    """The folder of all pools. macOS's usual one is avoided, since its space breaks many builds."""
    base = os.environ.get("XDG_STATE_HOME", "").strip()
    state = Path(base) if os.path.isabs(base) else Path.home() / ".local/state"
    return (state / "loopx-tui/worktrees").resolve()


class Pool:
    def __init__(
        self,
        root: str,
        workdir: str,
        setup: str | None = None,
        tell: Tell | None = None,
        mark: str = "",
    ) -> None:
        """`workdir` is the project in the owner's checkout. A set-up carries the `mark`."""

        def say(text: str) -> None:
            if tell:
                tell(Progress("worktree", text))

        self._root, self.repository = root, repository_of(workdir)
        if Path.home().resolve().is_relative_to(workdir):
            message = "Worktrees cannot be made of a project that holds your home folder."
            raise Refusal("wrong_folder", message, "Give the project a folder of its own.")
        self.mark = mark or f"setup@{root}"
        self._recipe = Recipe(
            self.repository, setup, includes.included(self.repository), say, self.mark
        )
        digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:8]
        self.folder = pools_folder() / f"{_plain(root)}-{digest}"

    def worktree(self, number: int | None = None) -> AbstractContextManager[Worktree]:
        """Hold the first free worktree, for a worker. Call `move_to` before anything runs there.

        Work that is left there is saved under a ref, unless `note_work_kept` was called. With a
        `number`, hold that worktree exactly as it was left.
        """
        numbers = itertools.count(1) if number is None else [number]
        return self._holding(numbers, is_for_work=True, is_as_left=number is not None)

    def home_of(self, folder: str) -> Path | None:
        """The numbered folder that holds this one. None if it is not in this pool."""
        return next((home for home in Path(folder).parents if home.parent == self.folder), None)

    def for_checks(self) -> AbstractContextManager[Worktree]:
        """Hold a worktree for checks alone. It is number 0, unless another goal is using that."""
        return self._holding(itertools.count(0), is_for_work=False)

    @contextmanager
    def _holding(
        self, numbers: Iterable[int], *, is_for_work: bool, is_as_left: bool = False
    ) -> Iterator[Worktree]:
        private.make_folders(str(self.folder))
        for home in (self.folder / str(number) for number in numbers):
            with open(f"{home}.lock", "ab", opener=private.opener) as lock:
                # Git inherits this lock, and may outlive a killed runner by a moment.
                if not locks.take(lock.fileno(), _PATIENCE_SECONDS if is_as_left else 0):
                    continue
                tree = self._open(home, lock.fileno())
                if not is_as_left:
                    tree.keep_any_work()
                    tree.require_room()
                tree.is_for_work = is_for_work
                try:
                    yield tree
                finally:
                    with suppress(OSError, Refusal):  # On failure, its next user clears it up.
                        tree.put_away()
                return
        raise Refusal("worktree_in_use", "Another process is using that worktree.")

    def _open(self, home: Path, lock: int) -> Worktree:
        record = Record.load(home)
        if not (record and record.commit and _is_linked(record, self.repository.common)):
            self._remove(home)
            record = self._create(home)
        return Worktree(home, record, self._recipe, lock)

    def _create(self, home: Path) -> Record:
        """Add a worktree with no files.

        Git cannot add two at once, but it can fill them in parallel.
        """
        require_room(str(self.folder), self.repository.common)
        # Some tools, such as Docker Compose, name what they start after the folder.
        top = str(home / f"{_plain(self.repository.top)}-{home.name}")
        with _alone():
            taken = {r.first_port for r in map(Record.load, _homes(pools_folder())) if r}
            port = next((each for each in _FIRST_PORTS if each not in taken), _FIRST_PORTS[0])
            record = Record(self._root, top, port)
            private.make_folders(str(home))
            record.save(home)
            adding = ("worktree", "add", "--quiet", "--force", "--force", "--detach")
            self.repository.git(*adding, "--no-checkout", top, "HEAD")
            pointer = first_line(f"{top}/.git").removeprefix("gitdir: ")
            record.git_folder = os.path.realpath(os.path.join(top, pointer))
            # Git copies a sparse checkout's patterns, and would hide work from workers and checks.
            delete(Path(record.git_folder, "info", "sparse-checkout"))
            record.save(home)
        return record

    def trim(self, workers: int) -> None:
        """Remove free worktrees beyond this many, and those of any project that have long been
        idle.
        """
        for home in _homes(pools_folder()):
            with suppress(OSError, Refusal):
                is_spare = home.parent == self.folder and int(home.name) > workers
                is_idle = time.time() - home.stat().st_mtime > _IDLE_SECONDS
                if is_spare or is_idle or self._is_from_before_a_move(home):
                    with locks.holding(f"{home}.lock") as is_mine:
                        if is_mine:
                            self._remove(home)

    def clear(self, first: int) -> int:
        """Remove the free worktrees from this number up, and return how many went.

        One that was not put away clean stays, since a killed run's work may be in it.
        """
        removed = 0
        for home in _homes(pools_folder()):
            if home.parent == self.folder and int(home.name) >= first:
                with suppress(OSError, Refusal), locks.holding(f"{home}.lock") as is_mine:
                    if is_mine and (record := Record.load(home)) and record.is_tidy:
                        self._remove(home)
                        removed += 1
        return removed

    def _remove(self, home: Path) -> None:
        """Remove one worktree.

        `git worktree prune` is avoided, as it would forget the owner's too.
        """
        record = Record.load(home)
        if record is None:
            if any(home.glob("*/.git")):  # With no record, it may hold work.
                self._put_aside(home)
        elif _is_linked(record) or self._follow(record):
            repository = Repository(record.root, "", "", "")
            Worktree(home, record, self._recipe._replace(repository=repository)).keep_any_work()
            with _alone():
                delete(Path(record.git_folder))
        elif record.commit and record.may_hold_work and not record.is_tidy:
            self._put_aside(home)  # It was in use, and its repository is gone.
        if record and record.temporary:
            delete(Path(record.temporary))
        delete(home)

    def _is_from_before_a_move(self, home: Path) -> bool:
        record = Record.load(home)
        return bool(record and not os.path.isdir(record.root) and self._follow(record))

    def _follow(self, record: Record) -> bool:
        """Relink a worktree after its repository was moved.

        False if it is not this repository's.
        """
        name = os.path.basename(record.git_folder)
        record.git_folder = os.path.join(self.repository.common, "worktrees", name)
        return _is_linked(record)

    def _put_aside(self, home: Path) -> None:
        aside = home.rename(home.with_name(f"kept-{home.name}-{time.time_ns()}"))
        self._recipe.tell(f"Git no longer knows a worktree that may hold work. It is in {aside}.")


def _homes(pools: Path) -> list[Path]:
    return [path for path in pools.glob("*/[0-9]*") if path.name.isdigit()]


def _is_linked(record: Record, common: str = "/") -> bool:
    """Whether git's folder for a worktree exists, and still points back to it."""
    with suppress(OSError):
        back = os.path.join(record.git_folder, first_line(f"{record.git_folder}/gitdir"))
        is_inside = Path(record.git_folder).is_relative_to(os.path.realpath(common))
        return is_inside and os.path.normpath(back) == f"{record.top}/.git"
    return False


@contextmanager
def _alone() -> Iterator[None]:
    with open(pools_folder() / "lock", "ab", opener=private.opener) as file:
        locks.wait_for(file.fileno())
        yield


def _plain(folder: str) -> str:
    name = os.path.basename(folder)[:32]
    return "".join(each if each.isascii() and each.isalnum() else "-" for each in name).strip("-")
