"""What the owner types after `/`: words, and `agent:`, `priority:` and `is:` terms."""

import re
from typing import NamedTuple

STATES = (
    "gate",
    "mine",
    "waiting",
    "ready",
    "running",
    "done",
    "open",
    "blocked",
    "gated",
    "deferred",
    "lapsed",
    "monitor",
    "dropped",
    "failed",
)
_MOST_TERMS = 16
_TERM = re.compile(r'(?:(agent|priority|is):)?(?:"([^"]*)"?|(\S*))', re.IGNORECASE)
_PRIORITY = re.compile("p?([0-4])")


class Search(NamedTuple):
    """Every word must match, and for each other field that is set, any one of its values.

    It is read as it is typed, so a term with no value yet matches everything and the start of a
    value stands for the whole. `mistake` says why nothing can match.
    """

    words: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    priorities: tuple[int, ...] = ()
    states: tuple[tuple[str, ...], ...] = ()
    """For each `is:` term, the states that it may mean. Every term must hold."""
    mistake: str = ""


EVERYTHING = Search()


def parse_search(typed: str) -> Search:
    words: list[str] = []
    agents: list[str] = []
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
    return Search(tuple(words), tuple(agents), tuple(priorities), tuple(states))


def _states_meant(value: str) -> list[str]:
    return [value] if value in STATES else [state for state in STATES if state.startswith(value)]
