"""Issues from `gh issue list --json` and from beads, as todos."""

import re

from loopx_kernel.capabilities.transfer.records import Blocker, ImportedStatus, ImportedTodo
from loopx_tui.exchange.reading import Fields
from loopx_tui.exchange.vocabulary import described, plain, priority_named, status_or_blocked

_GITHUB_STATES: dict[str, ImportedStatus] = {"open": "open", "closed": "done", "merged": "done"}
_BEADS_STATUSES: dict[str, ImportedStatus] = {
    # Someone else's "in progress" is no lease of ours.
    **dict.fromkeys(("open", "in_progress", "hooked"), "open"),
    **dict.fromkeys(("blocked", "deferred", "pinned"), "blocked"),
    "closed": "done",
    "tombstone": "dropped",
}
_BEADS_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_BEADS_PRIORITIES = {f"{prefix}{level}": level for prefix in ("", "p") for level in range(5)}
_BEADS_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria"}
_PRIORITY_LABEL = re.compile(
    r"\W*+(?:(p[0-4])\b|prio(?:rity)?[\W_]*+([a-z0-9]+)|([a-z]++)[\W_]++prio(?:rity)?\b)"
)


def github_issue(issue: Fields) -> ImportedTodo:
    title = issue.required("title")
    ref = _github_ref(issue)
    number = ref.rpartition("/")[2]
    status: ImportedStatus = "done" if _is_closed(issue) else "open"
    status = issue.choice("state", _GITHUB_STATES, status)
    if status == "done" and issue.text("stateReason").lower() in ("not_planned", "duplicate"):
        status = "dropped"
    labels = [label.text("name") for label in issue.children("labels")]
    if status == "open" and "blocked" in (label.lower() for label in labels):
        status = "blocked"
    return ImportedTodo(
        line=issue.line or 0,
        ref=ref,
        key=ref,
        short_key=f"github/{number}",
        is_described="body" in issue,
        title=title,
        description=described(
            [issue.text("body")], issue.text("url") or f"GitHub issue #{number}", labels
        ),
        status=status,
        priority=_labelled_priority(labels),
        after=_github_blockers(issue),
        notes=tuple(
            _comment(comment.child("author").text("login"), comment.text("body"))
            for comment in issue.children("comments", bare="body")
            if comment.text("body")
        ),
        created_at=issue.time("createdAt"),
        finished_at=issue.time("closedAt"),
    )


def _is_closed(issue: Fields) -> bool:
    return issue.flag("closed") or issue.time("closedAt") is not None


def _github_ref(issue: Fields) -> str:
    """The address tells two repositories' numbers apart, where the listing has it."""
    if "url" not in issue and "number" not in issue:
        raise issue.fault("this issue has no number or url", "List it with --json number,url,...")
    return issue.text("url").lower() or f"github/{issue.required('number')}"


def _github_blockers(issue: Fields) -> tuple[Blocker, ...] | None:
    if "blockedBy" not in issue:
        return None
    if isinstance(issue.raw("blockedBy"), list):
        nodes, unlisted = issue.children("blockedBy", bare="number"), 0
    else:
        nodes = issue.child("blockedBy").children("nodes")
        unlisted = int(issue.child("blockedBy").number("totalCount", 0)) - len(nodes)
    blockers = [
        Blocker(
            _github_ref(node) if issue.text("url") else f"github/{node.required('number')}",
            finished=node.choice("state", _GITHUB_STATES, "open") == "done",
        )
        for node in nodes
    ]
    if unlisted > 0:
        blockers.append(Blocker(f"{unlisted} more issues that gh did not list"))
    return tuple(blockers)


def _labelled_priority(labels: list[str]) -> int | None:
    found = (_PRIORITY_LABEL.match(label.lower()) for label in labels)
    words = (match[match.lastindex or 0] for match in found if match)
    return min((level for level in map(priority_named, words) if level is not None), default=None)


def is_bead(record: Fields) -> bool:
    """An export also holds memories, and may begin with a header."""
    return record.text("_type").lower() in ("", "issue") and "_schema" not in record


def bead(issue: Fields, doubts: list[str]) -> ImportedTodo:
    name, said, reason = issue.required("id"), issue.text("status"), ""
    status = _BEADS_STATUSES.get(plain(said).replace(" ", "_") or "open")
    if status is None:
        status, reason = status_or_blocked(name, said, doubts)
        if status == "open":  # Such as "review", which bd does not offer as ready either.
            status, reason = "blocked", f"Its status is {said}."
    wake_at = issue.time("defer_until")
    status = "open" if wake_at and said.lower() == "deferred" else status
    links = [
        (link.text("type").lower() or "blocks", _beads_ref(link.required("depends_on_id")))
        for link in issue.children("dependencies", bare="depends_on_id")
    ]
    parent = next((other for kind, other in links if kind == "parent-child"), None)
    # A beads gate stands for a wait; as an open todo, any agent could finish it.
    if status == "open" and issue.text("issue_type").lower() == "gate":
        status = "blocked"
    parts = [issue.text("description")]
    parts += [
        f"## {h}\n\n{issue.text(key)}" for key, h in _BEADS_SECTIONS.items() if issue.text(key)
    ]
    labels = [label.text("name") for label in issue.children("labels")]
    comments = [
        _comment(comment.text("author"), comment.text("text"))
        for comment in issue.children("comments", bare="text")
    ]
    ref = _beads_ref(name)
    return ImportedTodo(
        line=issue.line or 0,
        ref=ref,
        key=ref,
        title=issue.required("title"),
        description=described(parts, f"beads {name}", labels),
        status=status,
        priority=issue.choice("priority", _BEADS_PRIORITIES, None),
        after=tuple(Blocker(other) for kind, other in links if kind in _BEADS_BLOCKING),
        parent=parent,
        reason=reason,
        wake_at=wake_at,
        notes=tuple(filter(None, (issue.text("notes"), *comments, issue.text("close_reason")))),
        created_at=issue.time("created_at"),
        finished_at=issue.time("closed_at"),
    )


def _beads_ref(name: str) -> str:
    return f"beads/{name.lower()}"


def _comment(author: str, text: str) -> str:
    return f"{author}: {text}" if author and text else text
