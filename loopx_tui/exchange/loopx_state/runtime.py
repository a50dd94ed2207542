"""Reads what LoopX keeps outside the project: leases, runs, and the todos of a 2.x goal."""

import contextlib
import glob
import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator

from loopx_kernel.capabilities.transfer.records import Unreadable
from loopx_tui.exchange.reading import Fields, read_objects

_USUAL_ROOTS = ("~/.loopx", "~/.codex/loopx")
_RUNS_WITH_DETAIL = ("quota_slot_spent", "quota_slot_voided", "operator_gate_")
_MOVED = "Name its folder with --runtime-root. An empty folder imports the project's files alone."


class Runtime:
    """One goal's part of LoopX's runtime root."""

    def __init__(self, root: str, goal_id: str) -> None:
        self.root, self.goal_id = root, goal_id
        self.folder = os.path.join(root, "goals", goal_id)
        self._digest = hashlib.sha256(goal_id.encode()).hexdigest()

    @classmethod
    def find(cls, recorded_root: str, chosen_root: str | None, goal_id: str) -> "Runtime":
        """Find the runtime root: the user's choice, the recorded one, or the usual one if home
        moved.
        """
        roots = [chosen_root] if chosen_root else [recorded_root, *_USUAL_ROOTS]
        found = [cls(os.path.expanduser(root), goal_id) for root in roots if root]
        for runtime in found:
            knows_goal = os.path.isdir(runtime.folder) or runtime.global_entry() is not None
            if knows_goal or (chosen_root and runtime.is_empty()):
                return runtime
        cause = f"LoopX's runs, spends and leases for goal {goal_id} are not here"
        raise Unreadable(found[0].root, None, cause, _MOVED)

    def is_empty(self) -> bool:
        return os.path.isdir(self.root) and not os.listdir(self.root)

    def global_entry(self) -> Fields | None:
        path = os.path.join(self.root, "registry.global.json")
        goals = Fields.of_file(path).children("goals") if os.path.exists(path) else []
        return next((goal for goal in goals if goal.text("id") == self.goal_id), None)

    def authority(self, expected: bool) -> Fields | None:
        """The todos and leases of a 2.x goal, whose Markdown is only a copy."""
        short = self._digest[:16]
        database = f"{self.root}/authority/sqlite-v0/authority-{self._digest}.sqlite"
        document = f"{self.root}/authority/file-v0/authority-store-{short}.json"
        choice = f"{self.root}/authority/provider-{self._digest}.json"
        provider = Fields.of_file(choice).text("provider") if os.path.exists(choice) else ""
        if provider not in ("", "sqlite", "file"):
            raise Unreadable(choice, None, f"todos kept in {provider} cannot be imported")
        if provider == "file" or (not provider and os.path.exists(document)):
            return Fields.of_file(document).child("head")
        if provider or os.path.exists(database) or (expected and not self.is_empty()):
            return _head(database)
        return None

    def leases(self) -> list[Fields]:
        paths = glob.glob(os.path.join(glob.escape(self.folder), "task-leases", "*.json"))
        return [Fields.of_file(path) for path in sorted(paths)]

    def declared_check(self, todo_id: str) -> Fields:
        """2.x keeps a todo's validation command apart from the todo."""
        path = os.path.join(self.folder, "todo-validation-declarations", f"{todo_id}.json")
        return Fields.of_file(path).child("declaration")

    def runs(self) -> Iterator[tuple[Fields, Fields]]:
        """Each row of the index, with the run's own file where the row lacks what we need."""
        index = os.path.join(self.folder, "runs", "index.jsonl")
        if not os.path.exists(index) or not os.path.getsize(index):
            # Treating a lost index as empty would hand out the whole budget again.
            if glob.glob("*-quota-slot-spent*.json", root_dir=os.path.dirname(index)):
                raise Unreadable(index, None, "it lists no runs, though spends lie beside it")
            return
        for line, values in read_objects(index):
            row = detail = Fields(index, line, values)
            if row.text("classification").startswith(_RUNS_WITH_DETAIL):
                # The recorded path is absolute, and the tree may have moved.
                name = os.path.basename(row.required("json_path").replace("\\", "/"))
                detail = Fields.of_file(os.path.join(self.folder, "runs", name))
            yield row, detail


def _head(path: str) -> Fields:
    """Reads a copy: opening the original would fold its write-ahead log in, or add files."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copyfile(path, os.path.join(scratch, "authority"))
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}-wal", f"{copy}-wal")
            with contextlib.closing(sqlite3.connect(copy)) as database:
                [(projection,)] = database.execute("SELECT projection FROM head").fetchall()
        return Fields(path, None, dict(json.loads(projection)))
    except OSError as error:
        raise Unreadable(path, None, error.strerror or "cannot be read", _MOVED) from error
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise Unreadable(path, None, f"this is not a sound LoopX database ({error})") from error
