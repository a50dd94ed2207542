"""A change that waits for its review, for screenshots."""

from loopx_kernel import Project
from tests.support import git_repository
from tests.support.edits import committed, work
from tests.support.scene import NOW

_EXPORT = '''"""Writes a ledger as CSV."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ledger.entries import Entry

COLUMNS = ("date", "account", "amount")


def row_of(entry: Entry) -> list[str]:
    """One entry, in the order of COLUMNS."""
    return [str(entry.date), entry.account, str(entry.amount)]


def total(entries: Iterable[Entry]) -> int:
    return sum(entry.amount for entry in entries)


def export(entries: Iterable[Entry], path: Path) -> int:
    rows = [row_of(entry) for entry in entries]
    with open(path, "w") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows(rows)
    return len(rows)
'''
_NEW_EXPORT = (
    _EXPORT.replace('"account", "amount")', '"account", "amount", "memo")')
    .replace(
        "    return [str(entry.date), entry.account, str(entry.amount)]",
        '    amount = f"{entry.amount / 100:.2f}"\n'
        "    return [entry.date.isoformat(), entry.account, amount, escape(entry.memo)]",
    )
    .replace("import Entry\n", "import Entry\nfrom ledger.escaping import escape\n")
    .replace('open(path, "w")', 'open(path, "w", newline="", encoding="utf-8")')
)
_ESCAPING = '''"""Keeps a spreadsheet from running a cell."""

FORMULA_STARTS = ("=", "+", "-", "@")


def escape(cell: str) -> str:
    # A leading quote makes any cell text.
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell
'''
_TESTS = """from ledger.export import row_of


def test_a_row_has_every_column(entry):
    assert len(row_of(entry)) == 3
"""
_ROUND_TRIP = """

def test_amounts_round_trip(entry):
    assert int(row_of(entry)[2]) == entry.amount
"""
_BEFORE = {
    "ledger/export.py": _EXPORT,
    "tests/test_export.py": _TESTS + _ROUND_TRIP,
    "docs/sample.png": b"\x89PNG\0one",
    "uv.lock": "version = 1\n",
}
_AFTER = {
    "ledger/export.py": _NEW_EXPORT,
    "ledger/escaping.py": _ESCAPING,
    "tests/test_export.py": _TESTS.replace("== 3", "== 4"),
    "docs/sample.png": b"\x89PNG\0two",
    "uv.lock": "version = 1\n" + '[[package]]\nname = "tzdata"\n' * 40,
}


def build_review_scene(folder, clock):
    clock.now = NOW
    committed(git_repository.init(folder), _BEFORE)
    with Project.connect(folder, clock=clock) as project:
        owner, agent = project.as_owner(), project.as_agent("codex")
        owner.goals.start("Ship CSV export without breaking imports", "ledger")
        owner.goals.configure(review=True, check_command="echo '41 passed in 2.3s'")
        todo = owner.todos.add("Write the memo column, safe for spreadsheets")
        work(agent, todo, folder, _AFTER, evidence=None)
        notes = "The memo is escaped. Negative amounts now start with a minus, and are not."
        project.as_agent("critic").evidence.verdict(todo.number, True, notes)
        agent.completion.complete(todo.number, "Added the column, with amounts in currency units.")
