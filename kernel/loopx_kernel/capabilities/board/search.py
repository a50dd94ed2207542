"""What the owner types after `/`: words, and `agent:`, `priority:`, `parent:` and `is:` terms.

It becomes an SQL condition, in which what was typed only ever travels as a parameter.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

STATES = {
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
    "parent": "t.children",
    "dropped": "t.status = 'dropped'",
    "failed": "(SELECT NOT passed FROM evidence WHERE todo = t.number AND passed NOT NULL "
    "ORDER BY id DESC LIMIT 1)",
}
"""What `is:` takes, as conditions on a todo `t`."""
_MOST_TERMS = 16
_TERM = re.compile(r'(?:(agent|priority|parent|is):)?(?:"([^"]*)"?|(\S*))', re.IGNORECASE)
_PRIORITY = re.compile("p?([0-4])")


class Search(NamedTuple):
    """A parsed search. Every word must match, and so must one value of each field that is set.

    It is parsed while being typed, so a term with no value matches everything, and a prefix stands
    for a whole value. `mistake` says why nothing can match.
    """

    words: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    priorities: tuple[int, ...] = ()
    states: tuple[tuple[str, ...], ...] = ()
    """For each `is:` term, the states that it may mean. Every term must hold."""
    mistake: str = ""
    parents: tuple[str, ...] = ()
    """Each is a parent's number, or words of its title.

    It matches the parent and its descendants.
    """


EVERYTHING = Search()


def parse_search(typed: str) -> Search:
    words: list[str] = []
    agents: list[str] = []
    parents: list[str] = []
    priorities: list[int] = []
    states: list[tuple[str, ...]] = []
    terms = [(key.lower(), a or b) for key, a, b in _TERM.findall(typed) if a or b]
    if len(terms) > _MOST_TERMS:
        return Search(mistake=f"a filter takes at most {_MOST_TERMS} terms")
    for key, text in terms:
        values = [value for value in text.lower().split(",") if value]
        if not key:
            words.append(text)
        elif key == "agent":
            agents += values
        elif key == "parent":
            parents += values
        elif key == "priority":
            found = [_PRIORITY.fullmatch(value) for value in values if value != "p"]
            if not all(found):
                return Search(mistake="priority: takes P0 to P4")
            priorities += [int(match[1]) for match in found if match]
        elif values:
            meant = [_states_meant(value) for value in values]
            if not all(meant):
                return Search(mistake=f"is: takes {', '.join(STATES)}")
            states.append(tuple(dict.fromkeys(state for some in meant for state in some)))
    return Search(tuple(words), tuple(agents), tuple(priorities), tuple(states), "", tuple(parents))


def _states_meant(value: str) -> list[str]:
    return [value] if value in STATES else [state for state in STATES if state.startswith(value)]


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
        # LIKE ignores case only for ASCII, and GLOB is slow. So GLOB sees only the rows that
        # contain the first non-ASCII letter.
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


def _under(parent: str) -> Condition:
    digits = parent.removeprefix("#")
    is_number = digits.isascii() and digits.isdigit() and len(digits) < 10
    named = Condition("number = ?", (int(digits),)) if is_number else _contains(["title"], digits)
    tops = "" if is_number else "AND number IN (SELECT parent FROM todos WHERE parent NOTNULL)"
    return named._replace(
        sql=f"t.number IN (WITH RECURSIVE below(n) AS (SELECT number FROM todos WHERE {named.sql} "
        f"{tops} UNION SELECT number FROM todos JOIN below ON parent = n) SELECT n FROM below)"
    )


def _condition(
    search: Search, now: float, text: Sequence[str], people: Sequence[str], **states: str
) -> Condition:
    if search.mistake:
        return Condition("0")
    meaning = STATES | states
    return _joined(
        "AND",
        [
            _joined("OR", (Condition("t.priority = ?", (p,)) for p in search.priorities)),
            *(
                _joined("OR", (Condition(meaning[state].format(now=now)) for state in either))
                for either in search.states
            ),
            _joined("OR", (_contains(people, name, at_start=True) for name in search.agents)),
            _joined("OR", map(_under, search.parents)),
            *(_word(word, text) for word in search.words),
        ],
    )


def todo_condition(search: Search, now: float) -> Condition:
    """The search as an SQL condition on todos, aliased `t`."""
    people = ("t.holder", "t.assignee", "t.closed_by", "iif(t.kind = 'gate', t.created_by, NULL)")
    return _condition(search, now, ("t.title", "t.description"), people)


def evidence_condition(search: Search, now: float) -> Condition:
    """The search as an SQL condition on evidence `e`, joined to its todo `t`."""
    text = ("e.text", "ifnull(e.output, '')", "e.kind", "t.title")
    return _condition(search, now, text, ("e.author",), failed="NOT e.passed OR e.kind = 'blocker'")
