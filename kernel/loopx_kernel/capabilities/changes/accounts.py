"""The reports on a todo that was handed in more than once, and the commits that landed."""

from typing import NamedTuple

from loopx_kernel.capabilities.changes.records import CHANGE_HANDED_ON, CHANGE_LANDED
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import Evidence
from loopx_kernel.core.model.stand_ins import NO_SUMMARY
from loopx_kernel.core.store import log
from loopx_kernel.core.store.database import Database

_EVENTS = 2_000
_LATER_REPORTS = 3


class Account(NamedTuple):
    reports: list[tuple[str, Evidence]]
    """In order, each labelled: "Done" for the first, and then "Then" or "Correction"."""
    commits: list[str]


def account(db: Database, number: int, *, since_landing: bool = False) -> Account:
    """Collect each report that was handed in, since one after a send-back covers only the fix.

    A report that was never handed in is left out: a check or a critic may have proved it false.
    """
    handed_in: dict[int, int | None] = {}  # Maps each observation's id to its correction's.
    said, correction, commits = None, None, list[str]()
    for event in log.events(db, _EVENTS, todo=number):
        if event.kind == events.EVIDENCE_ADDED and event.data.get("of_kind") == "observation":
            said, correction = event.data["evidence"], None
        elif event.kind == events.EVIDENCE_ADDED and event.data.get("of_kind") == "correction":
            correction = event.data["evidence"]
        elif event.kind in (CHANGE_HANDED_ON, events.TODO_COMPLETED) and said:
            handed_in[said] = correction
        elif event.kind == CHANGE_LANDED:
            commits += filter(None, [event.data.get("commit")])
            if since_landing:
                handed_in, said = {}, None
    latest = log.report_on(db, number)
    earlier = [pair for pair in handed_in.items() if not (latest[0] and latest[0].id == pair[0])]
    shown = earlier[:1] + earlier[1:][1 - _LATER_REPORTS :]
    pieces = [log.piece(db, each) for pair in shown for each in pair if each]
    worded = (each for each in (*pieces, *latest) if each and each.text not in NO_SUMMARY.values())
    unlike = {(piece.kind, piece.text): piece for piece in worded}
    reports = [
        ("Correction" if piece.kind == "correction" else "Then" if place else "Done", piece)
        for place, piece in enumerate(unlike.values())
    ]
    return Account(reports, commits)
