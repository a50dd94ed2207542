"""The YAML between two `---` lines at the top of a Markdown file."""

import re
from itertools import islice
from typing import Any, NamedTuple

import yaml

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange.reading import Fields, read_lines

_MOST_LINES = 20_000
_KEY = re.compile(r"""["']?[\w-]++["']?:(?:\s|$)""")
# Tools leave out the quotes that YAML wants, as in `assignee: @sam` or `title: Fix: it`.
_UNQUOTED = re.compile(
    r"""^(\s*+(?:(?:- )?[\w-]++: |- (?=@)))(?!["'|>{]|\[[^@\n]*\]$)"""
    r"([@`*%\[].*|.*: .*|.*:$|.* \#.*)$",
    re.MULTILINE,
)


class FrontMatter(NamedTuple):
    fields: Fields
    lines: int


class _Loader(yaml.BaseLoader):
    """Every value is text. An alias is refused, since a few can stand for any amount of data."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it uses a YAML alias, which is not supported")
        return super().compose_node(parent, index)


def front_matter(path: str) -> FrontMatter:
    body: list[str] = []
    is_open = False
    for number, line in islice(read_lines(path), _MOST_LINES):
        if is_open and line in ("---", "...") and any(body):
            return FrontMatter(Fields(path, None, _values(path, body, number - len(body))), number)
        if is_open and (any(body) or not line or _KEY.match(line)):
            body.append(line)
        elif line == "---" and not is_open:
            is_open = True
        elif line and not line.startswith("<!--"):
            break
    return FrontMatter(Fields(path, None, {}), 0)


def _values(path: str, body: list[str], first: int) -> dict[str, Any]:
    text = re.sub(
        r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), "\n".join(body).replace("\xa0", " ")
    )
    quoted = _UNQUOTED.sub(lambda found: found[1] + "'" + found[2].replace("'", "''") + "'", text)
    for attempt in (text, quoted):
        try:
            values = yaml.load(attempt, _Loader)
            return values if isinstance(values, dict) else {}
        except (yaml.YAMLError, RecursionError) as error:
            mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", error)
    line = first + (mark.line if mark else 0)
    raise Unreadable(path, line, f"this front matter is not valid YAML ({cause})")
