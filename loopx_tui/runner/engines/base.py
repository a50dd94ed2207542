"""What every engine offers: the command for a job, and a reading of what that command prints."""

import json
import re
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple

Json = dict[str, Any]

_RATE_LIMIT = re.compile(
    r"(?<!line )\b(?:429|529)\b|rate.?limit|usage limit|hit your \w* ?limit|too many requests"
    r"|quota exceeded|overloaded|high demand"
    # An outage is waited out in the same way.
    r"|(?:status|API Error):? 50[0234]|(?:unable to|cannot) connect to API"
    r"|connection failed|API Error: (?:connection|request timed out)",
    re.IGNORECASE,
)
_SIGN_IN = re.compile(
    r"(?<!line )\b401\b|unauthorized|failed to authenticate|invalid api key"
    r"|not (?:logged|signed) in|(?:log|sign) in again|/login|missing environment variable",
    re.IGNORECASE,
)
_IN_A_WHILE = re.compile(r"(?:try again in|retry.after:?) ?(\d{1,9})(?:\.\d+)? ?(ms|[smhd])?", re.I)
_AT_A_TIME = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.I)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Job(NamedTuple):
    role: str
    """worker or critic."""
    workspace: str
    protected: tuple[str, ...]
    """Paths of the workspace that a worker must not write."""
    scratch: str
    """An empty folder for temporary files."""
    model: str | None = None
    command: str | None = None


class Engine(ABC):
    """One process of an agent program. `read` what it prints, then see the fields."""

    name: ClassVar[str]
    install: ClassVar[str]
    """How to get the program."""
    sign_in: ClassVar[str]
    """How to sign in to it."""

    def __init__(self, job: Job, say: Callable[[str, str], None]) -> None:
        self.job = job
        self._say = say
        self._has_used_a_tool = False
        self.message = ""
        """The agent's final message."""
        self.tokens = 0
        self.cost_usd = 0.0
        self.error: str | None = None
        """What the program, as opposed to the agent, said went wrong."""
        self.resets_at: float | None = None
        self.must_end = False
        """Set when the process should not be left to run."""

    def say(self, kind: str, text: str) -> None:
        """Add an entry to the transcript."""
        self._has_used_a_tool |= kind == "tool"
        self._say(kind, text)

    @property
    def has_begun(self) -> bool:
        """Whether a model answered at all. If none did, a failure is not the todo's."""
        return self._has_used_a_tool or self.tokens > 0

    @classmethod
    def is_installed(cls) -> bool:
        return shutil.which(cls.name) is not None

    @classmethod  # noqa: B027
    def require_sandbox(cls) -> None:
        """Refuse where the program's own sandbox could not start."""

    @abstractmethod
    def argv(self) -> list[str]:
        """The command, which takes its prompt on stdin."""

    def environment(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def read(self, lines: str) -> None:
        """Take in some whole lines of stdout."""

    def read_errors(self, lines: str) -> None:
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


def is_rate_limit(error: str) -> bool:
    return _RATE_LIMIT.search(error) is not None


def is_failed_sign_in(error: str) -> bool:
    return _SIGN_IN.search(error) is not None


def reset_time(error: str) -> float | None:
    """When a rate limit lifts, if its message says."""
    if match := _IN_A_WHILE.search(error):
        return time.time() + int(match[1]) * _SECONDS[(match[2] or "s").lower()]
    if match := _AT_A_TIME.search(error):
        day = f"{match[1]} {match[2]}" if match[1] else f"{datetime.now():%b %d %Y}"
        try:
            minute = datetime.strptime(f"{day} {match[3]}", "%b %d %Y %I:%M %p")
        except ValueError:
            return None
        # Codex prints local time and drops the seconds.
        return (minute + timedelta(minutes=1)).timestamp()
    return None
