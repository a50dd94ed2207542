"""The ways in which people name a pull request or an issue."""

import re
from typing import Literal, NamedTuple

_REPOSITORY = r"(?P<repository>\w[\w.-]*/[\w.-]+)"
_NUMBER = r"(?P<number>[1-9][0-9]{0,9})"
_SHORT = rf"(?:(?P<kind>pr|issue):)?(?:{_REPOSITORY}#|#)?{_NUMBER}"
_URL = rf"https?://(?P<host>[\w.-]+)/{_REPOSITORY}/(?P<kind>pull|issues)/{_NUMBER}(?:[/?#]\S*)?"

FORMS = "42, owner/repo#42, issue:7, issue:owner/repo#7 or a URL"


class GitHubTarget(NamedTuple):
    kind: Literal["pr", "issue"]
    number: int
    repository: str | None
    """None for the repository that the project's folder belongs to."""
    host: str | None


def parse_target(text: str) -> GitHubTarget | None:
    for pattern in (_SHORT, _URL):
        if match := re.fullmatch(pattern, text.strip(), re.ASCII | re.IGNORECASE):
            parts = {name: part.lower() for name, part in match.groupdict().items() if part}
            return GitHubTarget(
                "issue" if parts.get("kind") in ("issue", "issues") else "pr",
                int(parts["number"]),
                parts.get("repository"),
                parts.get("host"),
            )
    return None
