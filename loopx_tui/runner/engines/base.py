"""What every engine offers: the command for a job, and a reading of what that command prints."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from loopx_kernel.core.model.secrets import mask_output
from loopx_tui.json_records import Json
from loopx_tui.runner.engines.troubles import Ending, diagnose

_KEPT_ERROR_CHARACTERS = 2**14
_BAD_REQUEST = range(400, 500)


class Job(NamedTuple):
    role: str
    """worker or critic."""
    workspace: str
    protected: tuple[str, ...]
    """Paths of the workspace that a worker must not write."""
    scratch: str
    """An empty folder for temporary files."""
    private: str
    """Another, for settings. The agent must not write it, since a program may read them again."""
    model: str | None = None
    command: str | None = None
    root: str | None = None
    """The project's main folder, of which the workspace may be a linked worktree."""
    has_network: bool = False
    """Whether the owner has let it use the web."""
    permissions: Mapping[str, bool] = {}
    """The owner's answers to what earlier workers asked leave to do."""
    schema: Json | None = None
    """The shape of its final message, for an engine that `takes_schema`."""

    @property
    def model_flag(self) -> list[str]:
        return [f"--model={self.model}"] if self.model else []


class Engine(ABC):
    """The class declares an agent program. An instance is one process, and `read`s its output."""

    name: ClassVar[str]
    install: ClassVar[str]
    """How to get the program."""
    sign_in: ClassVar[str]
    """How to sign in to it."""
    is_sandboxed: ClassVar[bool] = False
    """Whether it is kept from writing what its job may not."""
    needs_network: ClassVar[bool] = False
    """Whether it runs whole in our sandbox, which must then let it reach its model. Otherwise it
    is `argv` that confines it, and that keeps its commands off the network too."""
    reports_tokens: ClassVar[bool] = False
    reports_cost: ClassVar[bool] = False
    takes_schema: ClassVar[bool] = False
    """Whether it can make the model end with JSON of a given shape."""
    speaks_apart: ClassVar[bool] = True
    """Whether its final message is the agent's words alone, and not all that it printed."""
    takes_command: ClassVar[bool] = False
    """Whether the owner gives it a shell command."""
    takes_model: ClassVar[bool] = True
    control_paths: ClassVar[tuple[str, ...]] = ()
    """Its settings in a project, from which it would later run code unconfined."""

    def __init__(self, job: Job, say: Callable[[str, str], None]) -> None:
        self.job = job
        self._say = say
        self._has_acted = False
        self.message = ""
        """The agent's final message."""
        self.has_answered = False
        """Whether the message stands, however the program exits."""
        self.tokens = 0
        self.cost_usd = 0.0
        self.error: str | None = None
        """What the program, as opposed to the agent, said went wrong."""
        self.status: int | None = None
        """The HTTP status behind the error."""
        self.cause: Ending | None = None
        """What the program's own codes make of the error."""
        self.stderr = ""
        self.resets_at: float | None = None
        self.variables: dict[str, str] = {}
        """Those that the program gets from its settings, which may be secrets too."""
        self.request = ""
        """What it asked leave to do, and stopped at, because only the owner can say."""
        self.must_end = False
        """Set when the process should not be left to run."""

    def mask(self, text: str) -> str:
        return mask_output(text, self.variables)

    def say(self, kind: str, text: str) -> None:
        """Add an entry to the transcript."""
        self._has_acted |= kind == "tool"
        self._say(kind, self.mask(text))

    @property
    def has_begun(self) -> bool:
        """Whether a model answered at all. If none did, nothing was spent."""
        return self._has_acted or self.tokens > 0 or bool(self.message)

    def failure(self, exit_code: int | None) -> tuple[Ending, str]:
        """Why the program failed, with its own words. An error that nobody knows is waited out."""
        complaint = self.mask(self.error or self.stderr).strip()
        own_words = complaint if self.error else last_line(complaint)
        how = self.cause or diagnose(own_words, self.status)
        is_refused = self.error is None or self.status in _BAD_REQUEST
        if not self.has_begun and (how is Ending.FAILED or (how is None and is_refused)):
            how = Ending.UNUSABLE
        return how or Ending.UNAVAILABLE, complaint

    @classmethod
    def is_installed(cls) -> bool:
        return shutil.which(cls.name) is not None

    @classmethod  # noqa: B027
    def require_ready(cls) -> None:
        """Refuse where it lacks something, such as what its sandbox needs."""

    @abstractmethod
    def argv(self) -> list[str]:
        """The command, which takes its prompt on stdin."""

    def environment(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def read(self, lines: str) -> None:
        """Take in some whole lines of stdout."""

    def read_errors(self, lines: str) -> None:
        self.stderr = f"{self.stderr}{self.mask(lines)}\n"[-_KEPT_ERROR_CHARACTERS:]
        self.say("output", lines)


class EventEngine(Engine):
    """For programs that print one JSON event a line."""

    def read(self, lines: str) -> None:
        for line in lines.split("\n"):
            try:
                self.take(json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                # Hosts change often. An event of a new shape is shown, and must not end the run.
                self.say("output", line)

    @abstractmethod
    def take(self, event: Json) -> None: ...


def describe_tool(name: str, arguments: Json) -> str:
    if "command" in arguments:
        return str(arguments["command"])
    subject = arguments.get("file_path") or arguments.get("filePath")
    return f"{name} {subject or json.dumps(arguments, ensure_ascii=False)}"


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
