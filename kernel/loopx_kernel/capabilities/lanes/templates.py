"""Fills the `{{name}}` placeholders of a lane, in prose and in shell commands."""

import re
import shlex
from collections.abc import Mapping

_PLACEHOLDER = re.compile(r"\{\{ *([a-z][\w-]*(?:\.[\w-]+)?) *\}\}")
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\\.|['\"]", re.DOTALL)
_EXPANSION = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}
_NOT_RUN = "126|127"


def placeholders(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def sole_placeholder(template: str) -> str | None:
    """The name, if the template is one placeholder and nothing else."""
    match = _PLACEHOLDER.fullmatch(template)
    return match[1] if match else None


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill placeholders in one pass, so none inside a value expands.

    An unknown one reads <name>.
    """

    def replace(match: re.Match[str]) -> str:
        value = values.get(match[1], f"<{match[1]}>")
        # A value inside a Markdown block quote must stay inside it, on every line.
        is_quoted = template.startswith(">", template.rfind("\n", 0, match.start()) + 1)
        return "\n> ".join(value.splitlines()) if is_quoted else value

    return _PLACEHOLDER.sub(replace, template)


def fill_command(template: str, values: Mapping[str, str], commands: frozenset[str]) -> str:
    """Fill a shell line so that values are never run, except those named in `commands`.

    A value with shell syntax is passed in a variable. Quoting it in place could be undone by quotes
    in the template, while a variable's content is never parsed.
    """
    variables: dict[str, str] = {}
    open_quote = ""

    def replace(token: re.Match[str]) -> str:
        nonlocal open_quote
        name = token[1]
        if name is None:
            mark = token[0][-1] if open_quote == "'" else token[0]
            if mark in _EXPANSION and open_quote in ("", mark):
                open_quote = "" if open_quote else mark
            return token[0]
        value = values.get(name)
        if value is None:
            return f"<{name}>"
        if name in commands or shlex.quote(value) == value:
            return value
        variable = variables.setdefault(name, f"value{len(variables) + 1}")
        return _EXPANSION[open_quote] % variable

    line = _SHELL_TOKEN.sub(replace, template).strip()
    assignments = (f"{variables[name]}={shlex.quote(values[name])}; " for name in variables)
    return "".join(assignments) + line


def inverted(command: str) -> str:
    """A command that exits 0 only if `command` runs and fails. "Not found" does not count."""
    return (
        f"sh -c {shlex.quote(command)}; "
        f"case $? in 0|{_NOT_RUN}) echo 'This step needs it to run and fail.'; exit 1; esac"
    )
