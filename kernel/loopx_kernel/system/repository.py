"""A checkout of a git repository, and git's own commands on it.

A todo's first claim comes through here, so git is found by its files and started directly:
importing `subprocess` would cost more than git does.
"""

import os
import select
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from loopx_kernel.model.record import Record
from loopx_kernel.model.refusal import Refusal
from loopx_kernel.system.location import first_line, slashed

# A git hook sets these, and they would point us at its repository. Variables that carry settings
# are kept, since they may hold a sign-in or `safe.directory`.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "CONFIG"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE"),
        *("GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE", "NO_REPLACE_OBJECTS", "PREFIX"),
        *("INTERNAL_SUPER_PREFIX", "ATTR_SOURCE", "DEFAULT_HASH", "DIFF_OPTS"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false")
INERT_GIT = ("git", "--no-optional-locks", *(word for each in _SETTINGS for word in ("-c", each)))
"""Git, set to run no hook or file monitor, and not to refresh the index."""
_TIMEOUT_SECONDS = 600
_SIGTERM = 15
Ready = Callable[[bytes], bytes]
"""A git process that is waiting for input. Call it once with the input to get its output."""


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


class GitFailed(Refusal):
    def __init__(self, command: str, complaint: str) -> None:
        super().__init__("git_failed", f"git {command} failed: {' '.join(complaint.split())}")


class Repository(Record):
    top: str
    git_folder: str
    """This checkout's own git folder, with its HEAD and index."""
    common: str
    """The git folder that all its worktrees share."""
    prefix: str
    """The path from the top to the folder that was asked about: empty, or like `a/b/`."""
    store: str | None = None
    """A folder in which new objects go, so that the repository's own are only read."""
    lock: int | None = None
    """A descriptor that git inherits, so that a lock is held until git exits even if we die."""

    @classmethod
    def at(cls, folder: str) -> Self | None:
        top, ceilings = folder, os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
        while True:
            own = common = os.path.join(top, ".git")
            with suppress(OSError):
                own = common = os.path.join(top, first_line(own).removeprefix("gitdir: "))
                common = os.path.join(own, first_line(f"{own}/commondir"))
            if os.path.exists(f"{own}/HEAD"):
                prefix = slashed(folder[len(top) :]).strip("/")
                own, common = os.path.realpath(own), os.path.realpath(common)
                return cls(top, own, common, prefix and f"{prefix}/")
            if (parent := os.path.dirname(top)) == top or parent in ceilings:
                return None
            top = parent

    def git(self, *arguments: str, stdin: bytes = b"", settings: Sequence[str] = ()) -> bytes:
        """Run git at the top, and return what it printed."""
        return _output(arguments[0], *self.attempt(*arguments, stdin=stdin, settings=settings))

    @contextmanager
    def ready(self, *arguments: str, settings: Sequence[str] = ()) -> Iterator[Ready]:
        """Start git early and give it its input later, so that its start-up overlaps
        our own work.
        """
        with _as_git_failure(arguments[0]):
            child = self._start(arguments, settings)

        def answer(stdin: bytes) -> bytes:
            with _as_git_failure(arguments[0]):
                return _output(arguments[0], *child.finish(stdin, _TIMEOUT_SECONDS))

        try:
            yield answer
        finally:
            child.dismiss(_TIMEOUT_SECONDS)

    def ask(self, *arguments: str) -> str | None:
        """Git's output, or None if it exits 1, which is how these commands say no."""
        exit_code, output, errors = self.attempt(*arguments)
        if exit_code not in (0, 1):
            raise GitFailed(arguments[0], errors)
        return None if exit_code else os.fsdecode(output).strip()

    def attempt(
        self, *arguments: str, stdin: bytes = b"", settings: Sequence[str] = ()
    ) -> tuple[int, bytes, str]:
        """Git's exit code, stdout and stderr."""
        with _as_git_failure(arguments[0]):
            return self._start(arguments, settings).finish(stdin, _TIMEOUT_SECONDS)

    def _start(self, arguments: Sequence[str], settings: Sequence[str]) -> "_Child":
        # Without the ceiling, a worktree that has lost its `.git` would use a repository above it.
        env = git_environment() | {"GIT_CEILING_DIRECTORIES": os.path.dirname(self.top)}
        if self.top == self.git_folder:  # Only its objects are wanted, whatever checkout it names.
            env |= {"GIT_DIR": self.top, "GIT_WORK_TREE": self.top}
        if self.store:
            theirs = f"{self.common}/objects".replace("\\", "\\\\").replace('"', '\\"')
            env |= {"GIT_OBJECT_DIRECTORY": self.store}
            env |= {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{theirs}"'}
        options = [word for setting in settings for word in ("-c", setting)]
        argv = [*INERT_GIT, "--literal-pathspecs", *options, "-C", self.top, *arguments]
        return _Child(argv, env, self.lock)

    def commit_of(self, name: str) -> str | None:
        # A shortcut, since a fleet asks several times for each todo.
        if name.startswith("refs/heads/"):
            with suppress(OSError):
                if (loose := first_line(f"{self.common}/{name}")).isalnum():
                    return loose
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def is_ancestor(self, commit: str, of: str) -> bool:
        """False too for a commit that git no longer has."""
        return commit == of or self.attempt("merge-base", "--is-ancestor", commit, of)[0] == 0


def names_in(listing: bytes) -> list[str]:
    """The fields of what git printed under `-z`."""
    return os.fsdecode(listing).split("\0")[:-1]


def as_input(names: Sequence[str]) -> bytes:
    """Encode names for git to read under `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


if sys.platform == "win32":
    from loopx_kernel.system.windows.child import Child as _Child
else:

    class _Child:
        """In its own session, so that neither Ctrl+C nor our death leaves a write half done."""

        def __init__(self, argv: list[str], env: dict[str, str], lock: int | None) -> None:
            (source, feed), (output, to_output), (errors, to_errors) = (
                os.pipe(),
                os.pipe(),
                os.pipe(),
            )
            self._pipes, self._open = (feed, output, errors), {feed, output, errors}
            theirs = [source, to_output, to_errors]
            given = enumerate(theirs if lock is None else [*theirs, lock])
            actions = [(os.POSIX_SPAWN_DUP2, descriptor, place) for place, descriptor in given]
            try:
                self._id = _spawn_apart(argv, env, actions)
            except OSError:
                self._close()
                raise
            finally:
                for descriptor in theirs:
                    os.close(descriptor)

        def finish(self, stdin: bytes, timeout: float) -> tuple[int, bytes, str]:
            feed, output, errors = self._pipes
            read, unsent = {output: bytearray(), errors: bytearray()}, memoryview(stdin)
            poller, deadline = select.poll(), time.monotonic() + timeout
            try:
                os.set_blocking(feed, False)
                for descriptor in self._open:
                    poller.register(
                        descriptor, select.POLLOUT if descriptor == feed else select.POLLIN
                    )
                while self._open:
                    if not (ready := poller.poll(max(deadline - time.monotonic(), 0) * 1000)):
                        os.killpg(self._id, _SIGTERM)
                        break
                    for descriptor, _ in ready:
                        if descriptor == feed:
                            try:
                                unsent = unsent[os.write(feed, unsent) :]
                            except BrokenPipeError:
                                unsent = unsent[:0]
                            has_more = bool(unsent)
                        else:
                            read[descriptor] += (chunk := os.read(descriptor, 2**16))
                            has_more = bool(chunk)
                        if not has_more:
                            poller.unregister(descriptor)
                            self._open.remove(descriptor)
                            os.close(descriptor)
            finally:
                self._close()
            exit_code = os.waitstatus_to_exitcode(os.waitpid(self._id, 0)[1])
            return exit_code, bytes(read[output]), read[errors].decode(errors="replace").strip()

        def dismiss(self, timeout: float) -> None:
            """Let the process end, unless it has been given its input already."""
            if self._open:
                self.finish(b"", timeout)

        def _close(self) -> None:
            while self._open:
                os.close(self._open.pop())

    def _spawn_apart(
        argv: list[str], env: dict[str, str], actions: list[tuple[int, int, int]]
    ) -> int:
        try:
            return os.posix_spawnp(argv[0], argv, env, file_actions=actions, setsid=True)
        except NotImplementedError:  # A Python that was built for an old C library, as conda's is.
            return os.posix_spawnp(argv[0], argv, env, file_actions=actions, setpgroup=0)


@contextmanager
def _as_git_failure(command: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GitFailed(command, str(error)) from None


def _output(command: str, exit_code: int, output: bytes, errors: str) -> bytes:
    if exit_code:
        raise GitFailed(command, errors or f"exit {exit_code}")
    return output
