"""Tracks changes in a large tree with inotify, so that the cost follows what has changed."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from loopx_kernel.system import snapshots
from loopx_kernel.system.git import git
from loopx_kernel.system.litter import CACHE_TAG
from loopx_kernel.system.repository import Repository
from loopx_kernel.system.survey import Stamps, Survey, can_count, is_left_out, listed_in, stamps_of
from loopx_tui.runner.inotify import Inotify
from loopx_tui.runner.unwatched import IGNORE_FILE, folders_holding

# With fewer files, a stat of each is as quick.
LEAST_FILES = 1_000
_MOST_PATHS = 200
# A change to one of these may change which other files count.
_DECIDING = frozenset({IGNORE_FILE, CACHE_TAG, ".git"})


class Follower(Survey):
    """A survey that skips untouched files, and gives the same results as a plain one.

    A file is watched before its status is read, so no change can fall between the two.
    """

    def __init__(self, workdir: str, rule_files: Sequence[str]) -> None:
        """`rule_files` are other files that affect which files count, such as git's index."""
        super().__init__(workdir)
        self._rule_files = rule_files
        self._can_watch = True
        self._found: Stamps = {}
        self._rules: Stamps = {}
        self._listed: set[str] = set()
        self._holding: set[str] = set()
        self._lines: list[str] = []
        self._touched: set[str] = set()
        self._stop_watching()

    def _stop_watching(self) -> None:
        self._inotify: Inotify | None = None
        self._files: dict[int, set[str]] = {}
        self._folders: dict[int, str] = {}
        self._suspects: set[str] = set()
        self._must_list = self._is_in_doubt = True

    @contextmanager
    def shared(self) -> Iterator[None]:
        with super().shared(), ExitStack() as stack:
            if repository := Repository.at(self.workdir):
                taker = partial(snapshots.from_status, self._status)
                stack.enter_context(snapshots.taken_by(repository, taker))
            yield

    def _status(self, repository: Repository) -> list[str]:
        """Git is asked only about the files that differed the last time, or were touched since."""
        self.stamps()
        earlier, touched, self._touched = self._lines, self._touched, set()
        paths = {*map(snapshots.path_in, earlier), *(repository.prefix + name for name in touched)}
        self._lines = []
        if earlier and len(paths) <= _MOST_PATHS:
            lines = snapshots.status(repository, *paths - {""}, repository.prefix + IGNORE_FILE)
            # If HEAD has moved, any file may differ.
            self._lines = lines if lines[:1] == earlier[:1] else []
        self._lines = self._lines or snapshots.status(repository)
        return self._lines

    def fingerprint(self, *, remember: bool = False) -> str:
        return super().fingerprint()  # The checkpoints remember the digests.

    def _look(self) -> Stamps:
        self._hear()
        before, is_whole = self._found, self._is_in_doubt
        if is_whole or self._must_list:
            listed = set(names := listed_in(self.workdir))
            self._suspects |= listed ^ self._listed if self._inotify else listed
            self._listed = listed
        suspects, asked = self._suspects, self._suspects & self._listed
        self._must_list = self._is_in_doubt = False
        self._watch(asked, with_folders=is_whole)
        if is_whole:
            self._found = seen = stamps_of(self.workdir, names)
            self._lines = []
        else:
            self._touched |= suspects
            seen, were_there = stamps_of(self.workdir, asked), suspects & before.keys()
            # Otherwise keep the same dict, which callers compare by identity.
            if seen != {name: before[name] for name in were_there}:
                self._found = before | seen
                for name in were_there - seen.keys():
                    del self._found[name]
        if self._inotify:
            # A file under a replaced folder may be a new file, which has no watch yet.
            others = seen.keys() - asked if is_whole else ()
            self._suspects = {name for name in others if seen[name] != before.get(name)}
            self._suspects.update(name for name, stamp in seen.items() if not stamp)
            # A nested repository is listed as a whole, so its files are looked at every time.
            self._suspects |= seen.keys() ^ (self._listed if is_whole else asked)
        return self._found

    def _hear(self) -> None:
        rules = stamps_of(os.sep, (os.path.realpath(path)[1:] for path in self._rule_files))
        self._is_in_doubt |= rules != self._rules or None in rules.values()
        self._is_in_doubt |= not os.path.isdir(self.workdir)
        self._rules, touched = rules, set[str]()
        for event in self._inotify.events() if self._inotify else ():
            if event is None:
                self._stop_watching()
                return
            touched.update(self._files.get(event.watch, ()))
            if event.watch not in self._folders:
                continue
            name = self._folders[event.watch] + event.name
            if not event.name or name in self._holding or event.name in _DECIDING:
                self._is_in_doubt = True
            elif can_count(name) or name in self._listed:
                self._is_in_doubt |= event.is_folder
                self._must_list |= event.came_or_went
                touched.add(name)
        self._is_in_doubt |= any(name.endswith(IGNORE_FILE) for name in touched)
        self._suspects |= touched

    def _watch(self, files: Collection[str], *, with_folders: bool) -> None:
        """Watch each file itself, since it can be written through a hard link from outside the
        tree.
        """
        if not self._can_watch or len(self._listed) < LEAST_FILES:
            self._stop_watching()
            return
        try:
            inotify = self._inotify = self._inotify or Inotify(self.workdir, len(self._listed))
            if with_folders:
                self._holding = folders_holding(self._listed)
                earlier, self._folders = self._folders, {}
                others = self._watch_folders(inotify, [""], self._holding)
                self._watch_folders(inotify, list(set(others) - self._ignored(others)), None)
                # A file may have come to one of them since the listing.
                self._must_list = bool(self._folders.items() - earlier.items())
            for name in files:
                if (watch := inotify.watch(name)) is not None:
                    self._files.setdefault(watch, set()).add(name)
        except OSError:
            self._can_watch = False
            self._stop_watching()

    def _watch_folders(
        self, inotify: Inotify, pending: list[str], within: Collection[str] | None
    ) -> list[str]:
        """Watch these folders and all below them. Returns those skipped for not being `within`."""
        others: list[str] = []
        for folder in pending:
            if (watch := inotify.watch(folder)) is None:
                continue
            prefix = self._folders[watch] = folder and f"{folder}/"
            if within is None and is_left_out(f"{self.workdir}/{folder}"):
                continue
            with os.scandir(f"{self.workdir}/{folder}") as entries:
                inner = [prefix + e.name for e in entries if e.is_dir(follow_symlinks=False)]
            for name in inner:
                if within is not None and name in within:
                    pending.append(name)
                elif can_count(name):
                    (pending if within is None else others).append(name)
        return others

    def _ignored(self, folders: list[str]) -> set[str]:
        """The folders that git ignores.

        Empty if it ignores the whole project, which voids its rules.
        """
        if not folders:
            return set()
        asked = b"".join(os.fsencode(f"./{name}\0") for name in ("", *folders))
        answer = git(self.workdir, "check-ignore", "-z", "--stdin", stdin=asked).output
        ignored = {name.removeprefix("./") for name in os.fsdecode(answer).split("\0")[:-1]}
        return set() if "" in ignored else ignored
