"""A search as an SQL condition. What the owner typed only ever travels as a parameter."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.board.search import Search

_STATES = {
    "gate": "t.kind = 'gate'",
    "mine": "t.stage = 'needs_you' OR t.holder = 'owner'",
    "waiting": "t.stage = 'waiting'",
    "ready": "t.stage = 'ready'",
    "running": "t.stage = 'running'",
    "done": "t.status = 'done'",
    "open": "t.closed_at IS NULL",
    "blocked": "t.status = 'blocked'",
    "gated": "t.open_gates AND t.closed_at IS NULL",
    "deferred": "t.status = 'deferred'",
    "lapsed": "t.lease_expires <= {now}",
    "monitor": "t.kind = 'monitor'",
    "dropped": "t.status = 'dropped'",
    "failed": "(SELECT NOT passed FROM evidence WHERE todo = t.number AND passed NOT NULL "
    "ORDER BY id DESC LIMIT 1)",
}


class Condition(NamedTuple):
    sql: str
    parameters: tuple[object, ...] = ()


def _joined(word: str, conditions: Iterable[Condition]) -> Condition:
    given = [condition for condition in conditions if condition.sql != "1"]
    sql = f" {word} ".join(f"({condition.sql})" for condition in given)
    parameters = tuple(value for condition in given for value in condition.parameters)
    return Condition(f"({sql})" if sql else "1", parameters)


def _contains(columns: Sequence[str], text: str, *, at_start: bool = False) -> Condition:
    parameters: tuple[str, ...]
    if text.isascii():
        escaped = text.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
        test, parameters = "{0} LIKE ? ESCAPE '\\'", (f"{'' if at_start else '%'}{escaped}%",)
    else:
        # LIKE ignores the case of ASCII letters only. GLOB is slow, so it gets only the rows that
        # have the first such letter somewhere.
        cases = _cases(next(letter for letter in text if not letter.isascii()))
        test = f"({' OR '.join(['instr({0}, ?)'] * len(cases))}) AND {{0}} GLOB ?"
        parameters = (*cases, f"{'' if at_start else '*'}{''.join(map(_either_case, text))}*")
    return _joined("OR", (Condition(test.format(column), parameters) for column in columns))


def _cases(character: str) -> set[str]:
    return {case for case in (character, character.lower(), character.upper()) if len(case) == 1}


def _either_case(character: str) -> str:
    cases = _cases(character)
    return f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character


def _word(word: str, columns: Sequence[str]) -> Condition:
    """Text in one of the columns, or a todo's id in any spelling."""
    digits = word.lower().removeprefix("#").removeprefix("todo_")
    tests = [_contains(columns, word)]
    if digits.isascii() and digits.isdigit() and len(digits) < 10:
        tests.append(Condition("t.number = ?", (int(digits),)))
    if word.lower().startswith("todo_"):
        tests.append(_contains(["t.id"], word, at_start=True))
    return _joined("OR", tests)


def _condition(
    search: Search, now: float, text: Sequence[str], people: Sequence[str], **states: str
) -> Condition:
    if search.mistake:
        return Condition("0")
    meaning = _STATES | states
    return _joined(
        "AND",
        [
            _joined("OR", (Condition("t.priority = ?", (p,)) for p in search.priorities)),
            *(
                _joined("OR", (Condition(meaning[state].format(now=now)) for state in either))
                for either in search.states
            ),
            _joined("OR", (_contains(people, name, at_start=True) for name in search.agents)),
            *(_word(word, text) for word in search.words),
        ],
    )


def todo_condition(search: Search, now: float) -> Condition:
    """Over todos as `t`."""
    people = ("t.holder", "t.assignee", "t.closed_by", "iif(t.kind = 'gate', t.created_by, NULL)")
    return _condition(search, now, ("t.title", "t.description"), people)


def evidence_condition(search: Search, now: float) -> Condition:
    """Over evidence as `e`, joined to its todo as `t`."""
    text = ("e.text", "ifnull(e.output, '')", "e.kind", "t.title")
    return _condition(search, now, text, ("e.author",), failed="NOT e.passed OR e.kind = 'blocker'")
