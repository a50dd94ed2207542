"""Why an engine failed: by its status code where it gives one, and by its wording last."""

import re
import time
from datetime import datetime, timedelta
from enum import Enum, auto
from http import HTTPStatus


class Ending(Enum):
    FINISHED = auto()
    FAILED = auto()
    """The only failure that counts against the todo."""
    UNAVAILABLE = auto()
    """A rate limit, an outage or an unknown error. Waiting may help."""
    SIGNED_OUT = auto()
    UNPAID = auto()
    UNUSABLE = auto()
    """It could not start as asked, and trying again would change nothing."""


_BY_STATUS = {401: Ending.SIGNED_OUT, 402: Ending.UNPAID, 403: Ending.SIGNED_OUT}
_BY_STATUS |= dict.fromkeys((408, 429, *range(500, 600)), Ending.UNAVAILABLE)
# A number is a status only if it is labelled as one or starts the message, and is not a count.
_STATUS = re.compile(
    r"(?:^\W*|(?:error|status|code|http(?:/[\d.]+)?)[\s:=\"(]+)([45]\d\d)"
    r"(?=\s*$|[,.:)]\s|[,)}]|\s+[-{(]|\s+(?-i:[A-Z][a-z]))",
    re.IGNORECASE,
)
_BY_WORDING = {
    Ending.UNPAID: r"credit balance is too low|out of credits|(?:hit|reached) .{0,30}spend cap"
    r"|monthly spend limit",
    Ending.SIGNED_OUT: r"(?:^|: )unauthorized\W*$|failed to authenticate|invalid api key"
    r"|invalid x-api-key|incorrect api key provided|api key (?:not valid|expired|is invalid)"
    r"|not (?:logged|signed) in|(?:log|sign) in again|run /login|missing environment variable"
    r"|(?:token|credentials|session)\b.{0,30} (?:is|are|has|have) expired|could not load.{0,20} "
    r"credentials",
    Ending.UNAVAILABLE: r"(?:^|: )(?:rate.?limit(?:ed)?|overloaded)\W*$|rate.?limit(?:ed\b| reached"
    r"|.exceeded|.?error)|usage limit|hit your \w* ?limit|out of extra usage|too many requests"
    r"|quota exceeded|overloaded_error|(?:is|are|currently) overloaded|high demand|at capacity"
    r"|stream disconnected|request timed out|(?:unable to|cannot) connect to API"
    r"|(?:^|: )connection failed|API Error: connection",
    Ending.FAILED: r"context window|context.length|prompt is too long",
}
# A provider's name, or words that only a provider or a host uses.
_PROVIDERS_OWN = re.compile(
    r"(?-i:API Error)|\b(?:anthropic|openai|claude|codex|gemini|bedrock|litellm|openrouter)"
    r"(?:_api_key)?\b(?![-/]|\.[a-z]{1,3}\b(?<!\.com)(?<!\.ai))"
    r"|run /login|\byour?\b.{0,30}(?:limit|spend cap|quota|out of (?:credits|extra usage)|token)"
    r"|credit balance is too low|usage limit reached|model is (?:at capacity|\w* ?overloaded)"
    r"|experiencing high demand|stream disconnected before|(?:rate_limit|overloaded)_error"
    r"|rate limit reached for \S+ in org|incorrect api key provided|connect to API\b"
    r"|retry limit, last status|^\W*(?:error\W+)?unexpected status \d{3} \w.*: "
    r"|security token included|\b(?:aws|sso|cloud|oauth)\b.*(?:expired|credentials)"
    r"|expired.*\bsso\b|credentials from any provider",
    re.IGNORECASE,
)
_STATUS_NAMES = "|".join(status.phrase for status in HTTPStatus if status in _BY_STATUS)
# A label, a status and a stock phrase, each optional, and then no more than advice or JSON.
_BARE = re.compile(
    r"\W*(?:(?:error|fatal|status|code|http(?:/[\d.]+)?)\W+)*(?:[45]\d\d\W*)?"
    rf"(?:{_STATUS_NAMES}|overloaded|rate.?limit|{'|'.join(_BY_WORDING.values())})?"
    r"\W*(?:(?:please|try again|retry|resets|check your|fix external)\b.*|\{.*error.*)?",
    re.IGNORECASE,
)
_IN_A_WHILE = re.compile(
    r"(?:try again in|retry(?: in|.after:?)) ?(\d{1,9})(?:\.\d+)? ?(ms|[smhd])?", re.I
)
_AT_A_TIME = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.I)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def status_in(complaint: str) -> int | None:
    match = _STATUS.search(complaint)
    return int(match[1]) if match else None


def diagnose(complaint: str, status: int | None = None) -> Ending | None:
    """`complaint` must be the program's own, since an agent may talk of any of these."""
    worded = (how for how, words in _BY_WORDING.items() if re.search(words, complaint, re.I))
    return _BY_STATUS.get(status or status_in(complaint) or 0) or next(worded, None)


def is_providers(line: str) -> bool:
    """Whether an error line is a model provider's.

    A project's own errors can use the same codes.
    """
    return bool(_PROVIDERS_OWN.search(line) or _BARE.fullmatch(line))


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
