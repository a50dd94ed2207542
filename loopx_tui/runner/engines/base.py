"""What every engine provides: the command for a job, and a parser for that command's output."""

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
    """A folder for settings. The agent must not write it, since the program may reread them."""
    model: str | None = None
    command: str | None = None
    root: str | None = None
    """The project's main folder, of which the workspace may be a linked worktree."""
    has_network: bool = False
    """Whether the owner has let it use the web."""
    permissions: Mapping[str, bool] = {}
    """The owner's answers to earlier workers' requests for permission."""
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
    """Whether a sandbox limits what it can write."""
    needs_network: ClassVar[bool] = False
    """Whether the whole process runs in our sandbox, which must then let it reach its model.

    Otherwise `argv` turns on the program's own sandbox, which keeps its commands offline.
    """
    reports_tokens: ClassVar[bool] = False
    reports_cost: ClassVar[bool] = False
    takes_schema: ClassVar[bool] = False
    """Whether it can make the model end with JSON of a given shape."""
    speaks_apart: ClassVar[bool] = True
    """Whether its final message can be told apart from the rest of its output."""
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
        """Whether the final message counts, whatever the exit code."""
        self.tokens = 0
        self.cost_usd = 0.0
        self.error: str | None = None
        """What the program, as opposed to the agent, said went wrong."""
        self.status: int | None = None
        """The HTTP status behind the error."""
        self.cause: Ending | None = None
        """The kind of failure, if the program's own error codes tell."""
        self.stderr = ""
        self.resets_at: float | None = None
        self.variables: dict[str, str] = {}
        """Variables that the program gets from its settings, which may be secrets too."""
        self.request = ""
        """The permission that it stopped to ask the owner for."""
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
        """Why the program failed, and what it said. An unknown error is treated as an outage."""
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
        """Refuse if the engine lacks something, such as what its sandbox needs."""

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
