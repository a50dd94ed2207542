"""What a heading or an item says: its number, status and priority, or that it is no work."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.transfer.records import ImportedStatus
from loopx_tui.exchange.vocabulary import plain, priority_named, status_named

Role = Literal["aside", "criteria", "context", "tasks", "changes", "plain"]


def _any(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{words})", re.IGNORECASE | re.VERBOSE)


# Matched against the whole of a heading, in the order given.
_ROLES: dict[Role, re.Pattern[str]] = {
    "aside": _any(
        r"""(?:.*\ )?(?:out\ of\ scope|not\ in\ scope|non\ goals?)(?:\ .*)?
        | (?:explicitly\ )?(?:excluded|exclusions)
        | (?:what\ .{,12})?(?:not|won\ ?t)\ (?:do|doing|included)
        | (?:(?:possible|potential|optional|deferred)\ )?future(?:\ (?:\w+\ )?(?:work|enhancements?
            |improvements?|ideas?|considerations?|extensions?|features?|plans?|phases?|tasks))?
        | (?:(?:implementation|technical|additional|important|general|dev|design|final
            |key(?:\ \w+)?)\ )?notes?
            (?:\ (?:and|for|on)\ (?!.*(?:to\ ?do|task|action|next)).*)?
        | parallel\ (?:\w+\ )?examples?(?:\ .*)?
        | (?:status\ )?legend | (?:task\ )?format(?:\ id\ .*)? | path\ conventions"""
    ),
    "criteria": _any(
        r"""(?:\w+\ ){,2}(?:success|acceptance|exit|completion|done|test)\ (?:criteria|metrics)
            (?:\ (?:for|checklist|summary|met)\b.*)?
        | acceptance | definition\ of\ done(?:\ .*)? | done\ when | dod
        | (?:automated|manual)\ verification | (?:task\ )?(?:completeness|validation)\ checklist"""
    ),
    "context": _any(
        r"""purpose | (?:\w+\ )?(?:overview|summary) | background | context | introduction | goals?
        | objectives? | motivation | problem(?:\ statement)? | scope | assumptions | constraints
        | (?:\w+\ )?(?:requirements|architecture|decisions|considerations|questions|references)
        | design | tech(?:nology)?\ stack | risks?(?:\ .*)? | current\ state(?:\ .*)? | timeline
        | conclusion | appendix(?:\ .*)? | table\ of\ contents | rollback(?:\ .*)? | prerequisites
        | (?:\w+\ )?dependenc(?:y|ies)(?:\ .*)? | parallel\ .*
        | (?:\w+\ )?(?:libraries|packages|tools)\ (?:needed|required|used)
        | execution\ (?:flow|order|strategy).*
        | (?:implementation|testing|test|delivery)\ strategy | task\ generation\ rules
        | (?:(?:key|critical|new|modified|affected|relevant)\ )?files?
            (?:\ (?:to|changed|modified|affected|structure|summary)\b.*)?
        | (?:\w+\ )?(?:verification|validation|testing|review)(?:\ (?:checklist|plan|steps))?
        | test\ plan | self\ review.* | progress(?:\ .*)?"""
    ),
    "tasks": _any(r".*\b(?:tasks|to\ ?dos?|steps|backlog|checklist)\b.*"),
    "changes": _any(
        r"""(?:\w+\ )?(?:implementation|changes)(?:\ (?:plan|details|order|required|needed))?
        | (?:proposed\ )?(?:solution|fix(?:es)?|approach)(?:\ .*)?
        | plan | work | milestones | phases"""
    ),
}
_NUMBER = r"\d++[a-z]?(?:\.\d++[a-z]?)*+"
# An agent writes its plan in the language that it is spoken to.
_TRANSLATIONS = {
    "phase": "fase|faza|etapa|etap|étape|фаза|этап|етап|阶段|階段|フェーズ|aşama|tahap",
    "step": "schritt|paso|passo|stap|steg|krok|шаг|крок|步骤|步驟|ステップ|단계|adım|bước|langkah",
    "task": "aufgabe|tâche|tarea|tarefa|taak|zadanie|задача|завдання|任务|任務|タスク|작업|görev",
}
_IN_ENGLISH = {word: name for name, words in _TRANSLATIONS.items() for word in words.split("|")}
_PHASES = "phase|milestone|stage|sprint|epic|part|chunk|wave|week|iteration|batch|user story|pr"
_PHASES += f"|{_TRANSLATIONS['phase']}"
_TASKS = "task|sub-?task|step|change|fix|ticket|story|commit"
_TASKS += f"|{_TRANSLATIONS['step']}|{_TRANSLATIONS['task']}"
_LABEL = re.compile(
    rf"""[^\w`"'(]*+(?:
        (?:(?P<phase>{_PHASES.replace(" ", "[ ]")})|(?P<task>{_TASKS}))
            (?:[ ]++|(?<![a-z]))\#?
            (?P<named>{_NUMBER}|(?-i:[A-Z]\d*+(?:\.\d++)?|[IVX]++)(?=\**+(?:[:.)]|[ ][-–—(]|$)))
        | (?P<last>final[ ]phase)(?=\**+(?:[:.]|[ ][-–—(]|$))
        | (?P<id>(?-i:T|TASK|US))-?(?P<serial>{_NUMBER})
        | (?P<number>\d++(?:\.\d++)++[a-z]?|\d++[a-z]?(?=[.)]))(?=[.):]?\**+\s)
    )(?!\w)[\]*]*+[\s:：.)–—-]*+(?:\*\*\s++)?""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERED = re.compile(r"\W*+[^\W\d]*+ ?\d{1,2}+[^\W\d]*+ ?[:：]")
_PRIORITY = re.compile(r"(\w+)(?= prio(?:rity)?\b)|\bprio(?:rity)? (\w+)|^(p\d|critical$|urgent$)")
_HINT_OF_PRIORITY = re.compile(r"prio|p\d|critical|urgent", re.IGNORECASE)
_TICK = re.compile(r"[✅✔✓☑]\ufe0f?|\[[xX]\]")
_VERDICT = re.compile(
    r"(?:[(\[]|\s[-–—]\s|[^\w\s`*:,.)'\"/-]\ufe0f?\s*+)"
    r"\**+([A-Za-z ]{4,12}?)\**+(?:[)\]]|$|\s[(\d])[^a-z]*$"
    r"|\s([A-Z]{4,11})\W*$"
)
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_STARS = re.compile(r"(?<![/*])\*\*(?![/*])")
_BOX = re.compile(r"\[ ?\]\s*+")
_PARALLEL = re.compile(r"`?\[P\]`?\s*+")
_EXTRA = re.compile(r"\(.*?\)|\[.*?\]")


class Label(NamedTuple):
    """How a step is numbered, such as "Phase 2", "Task 1.3", "T004" or "2."."""

    kind: Literal["phase", "task", "id", "number"]
    word: str
    number: str
    rest: str

    @property
    def name(self) -> str:
        return f"{self.word} {self.number}".lstrip()


def number_of(text: str) -> str:
    """Drop leading zeros, so that T04 and T004 match."""
    return _LEADING_ZEROS.sub("", text.lower())


def label_of(text: str) -> Label | None:
    if not text[:1].isalnum() or not text.isascii():
        text = _TICK.sub("", _BOX.sub("", text, 1), 1)
    if not (found := _LABEL.match(text)):
        return None
    rest = found.string[found.end() :]
    if found["last"]:
        return Label("phase", "phase", "final", rest)
    if found["id"]:
        return Label("id", found["id"].lower(), number_of(found["serial"]), rest)
    if found["number"]:
        return Label("number", "", number_of(found["number"]), rest)
    kind: Literal["phase", "task"] = "phase" if found["phase"] else "task"
    word = found[kind].lower()
    return Label(kind, _IN_ENGLISH.get(word, word), number_of(found["named"]), rest)


def is_numbered(heading: str) -> bool:
    """Whether it could be a step, even in words that `label_of` does not know."""
    return bool(label_of(heading) or _NUMBERED.match(heading))


def _gist(heading: str) -> str:
    label = label_of(heading)
    return plain(_EXTRA.sub("", (label.rest if label else heading)[:200]))


@lru_cache(maxsize=1024)
def role_of(heading: str) -> Role:
    """The role of a heading that is not a named step, by its words, as in "3. Future work"."""
    gists = (_gist(heading), _gist(heading.partition(":")[0]))
    for role, pattern in _ROLES.items():
        if any(pattern.fullmatch(gist) for gist in gists[: 1 + (role in ("aside", "criteria"))]):
            return role
    return "plain"


def priority_in(heading: str) -> int | None:
    """The priority in a heading such as "High priority", "P0: now" or "Search (Priority: P1)"."""
    if not _HINT_OF_PRIORITY.search(heading):
        return None
    words = (word for found in _PRIORITY.findall(plain(heading[:200])) for word in found)
    return next((level for level in map(priority_named, words) if level is not None), None)


def status_of_section(heading: str) -> ImportedStatus | None:
    """The status that a heading such as "Blocked" or "Completed tasks" gives its section."""
    gist = re.sub(r" (?:tasks|items|work|(?:on|by|for|until|and) .*)$", "", _gist(heading))
    return (
        status_named(_gist(heading))
        or status_named(gist)
        or status_named(gist.split(" ")[0] * ("/" in heading))
    )


def split_status(heading: str) -> tuple[ImportedStatus | None, str]:
    """Split a heading such as "Setup ✅" or "Setup (done)" into its status and the rest."""
    status: ImportedStatus | None = None
    if found := _VERDICT.search(heading[:400]):
        status = status_named(found[1] or found[2])
        heading = heading[: found.start()] if status else heading
    if _TICK.search(found[0] + heading if found else heading) or "~~" in heading[:12]:
        status = status or "done"
    return status, _BOX.sub("", _TICK.sub("", heading)).replace("~~", "").strip(" -–—:")


def is_parallel(text: str) -> bool:
    return "[P]" in text


def tidy(title: str) -> str:
    """Remove [P] and the stars of bold type from a title."""
    title = _PARALLEL.sub("", title)
    if "**" in title:
        parts = title.split("`")
        parts[::2] = [_STARS.sub("", part) for part in parts[::2]]
        title = "`".join(parts)
    return " ".join(title.split())
