"""Plans every change to a host's files before making any, so one unusable file stops them all."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopx_kernel import Refusal
from loopx_kernel.system.location import user_folder
from loopx_tui import user_files
from loopx_tui.hosts.install.parts import OwnFile, Part, Unusable


@dataclass(frozen=True)
class Change:
    part: Part
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "keep"
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"

    @property
    def is_edited(self) -> bool:
        """Whether a file of ours is no longer as we wrote it."""
        is_own = isinstance(self.part, OwnFile)
        return is_own and self.before is not None and not self.part.is_in(self.before)


def installing(parts: Iterable[Part]) -> list[Change]:
    return [_change(part, part.added_to) for part in parts]


def uninstalling(parts: Iterable[Part]) -> list[Change]:
    def removal(part: Part) -> Change:
        return _change(part, lambda now: part.removed_from(now, user_files.read(_original(part))))

    return [removal(part) for part in parts]


def _change(part: Part, edit: Callable[[bytes | None], bytes | None]) -> Change:
    try:
        before = user_files.read(part.path)
        change = Change(part, before, edit(before))
        if change.action != "keep" and before is not None and not os.access(part.path, os.W_OK):
            raise Unusable("it is read-only")
    except (Unusable, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        message = f"Cannot use {part.path}: {reason}."
        raise Refusal("unusable_settings", message, "Nothing was changed.") from error
    return change


def make(changes: Iterable[Change], base: Path) -> dict[Path, Path]:
    """Make the changes. Returns the backup of each edited or deleted file."""
    copies = {}
    for change in changes:
        if change.action == "keep":
            continue
        part = change.part
        if change.before is not None and not part.is_in(change.before):
            user_files.write_own(_original(part), change.before)
        # People keep settings in a dotfiles repository, behind a link that must stay.
        if copy := user_files.replace(part.path.resolve(), change.after):
            copies[part.path] = copy
        if change.after is None:
            _remove_empty_folders(part.path, base)
        if change.before is None or not part.is_in(change.after):
            _original(part).unlink(missing_ok=True)
    return copies


def _original(part: Part) -> Path:
    """Where a file's content from before the install is kept, so that it returns byte for byte."""
    name = hashlib.sha256(os.fsencode(part.path.resolve())).hexdigest()
    return Path(user_folder("state")) / "before-install" / name


def _remove_empty_folders(path: Path, base: Path) -> None:
    """Remove the empty folders between a deleted file and `base`."""
    with suppress(OSError):
        for folder in path.parents:
            if base not in folder.parents:
                break
            folder.rmdir()
