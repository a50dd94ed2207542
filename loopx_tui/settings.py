"""The user's settings: a TOML file in their config folder, which they and the board write."""

import os
import stat
from pathlib import Path
from typing import Any, NamedTuple

from loopx_kernel.system.location import user_folder
from loopx_tui import user_files

DENSITIES = ("full", "compact")
_BYTE_ORDER_MARK = "\ufeff"


class Settings(NamedTuple):
    theme: str = "loopx-dark"
    density: str = "full"
    bell: bool = True
    """Whether a new gate rings the bell and raises a terminal notification."""
    keys: dict[str, list[str]] = {}
    """The keys of each action that the user has remapped."""


class SettingsMistake(Exception):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{path()}: {key}: {problem}" if key else f"{path()}: {problem}")


def path() -> Path:
    return Path(user_folder("config")) / "settings.toml"


def _text() -> str:
    try:
        return (user_files.read(path()) or b"").decode()
    except OSError as error:
        raise SettingsMistake("", f"cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise SettingsMistake("", "is not UTF-8; save it as UTF-8") from error


def _parsed(text: str) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib  # Most people have no file, and their first frame need not wait for this.

    try:
        return tomllib.loads(text.removeprefix(_BYTE_ORDER_MARK))
    except tomllib.TOMLDecodeError as error:
        raise SettingsMistake("", f"is not TOML: {error}") from error


def _keys(action: str, value: object) -> list[str]:
    keys = [value] if isinstance(value, str) else value
    if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
        raise SettingsMistake(
            f"keys.{action}", 'must be a key in quotes, or a list like ["x", "y"]'
        )
    return keys


def load() -> Settings:
    document = _parsed(_text())
    kinds = {str: "text in quotes", bool: "true or false", dict: "a table, [keys]"}
    for key, value in document.items():
        if key not in Settings._fields:
            raise SettingsMistake(key, f"is not a setting; those are {', '.join(Settings._fields)}")
        kind = type(Settings._field_defaults[key])
        if not isinstance(value, kind):
            raise SettingsMistake(key, f"must be {kinds[kind]}")
    found = Settings(**document)
    if found.density.lower() not in DENSITIES:
        raise SettingsMistake("density", f"must be {' or '.join(DENSITIES)}, not {found.density!r}")
    return found._replace(
        theme=found.theme.lower(),
        density=found.density.lower(),
        keys={action: _keys(action, value) for action, value in found.keys.items()},
    )


def _edited(text: str, changes: dict[str, str]) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    newline = "\r\n" if "\r\n" in text else "\n"
    added = {key: value for key, value in changes.items() if key not in document}
    document.update({key: value for key, value in changes.items() if key in document})
    # New keys go at the top, where they cannot separate a comment from its setting.
    return tomlkit.dumps(added).replace("\n", newline) + document.as_string()


def save(**changes: str) -> None:
    """Change some values and no other byte. A faulty or read-only file is left alone."""
    text = _text()
    _parsed(text)
    body = text.removeprefix(_BYTE_ORDER_MARK)
    edited = text.removesuffix(body) + _edited(body, changes)
    target = path().resolve()  # A link into the user's dotfiles stays a link.
    try:
        mode = target.stat().st_mode if target.exists() else None
        # Renaming over the file would get round its permissions.
        if mode and not (mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise SettingsMistake("", "is read-only")
        user_files.replace(target, edited.encode())
    except OSError as error:
        raise SettingsMistake("", f"cannot be written ({error.strerror})") from error
