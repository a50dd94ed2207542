"""What puts a folder's files in doubt. A tick asks, so this loads no record of a run."""

from loopx_kernel.core.store.database import Database


def unresolved(db: Database) -> dict[str, int]:
    """By folder, the gate on a trespass that is unanswered, or rejected and not yet put back."""
    return dict(
        db.execute(
            "SELECT r.workdir, c.gate FROM cycles c INDEXED BY cycles_with_trespasses "
            "CROSS JOIN runs r ON r.id = c.run CROSS JOIN gates g ON g.number = c.gate "
            "WHERE trespasses <> '[]' AND g.decision IS NOT 'approve' ORDER BY c.id DESC"
        ).fetchall()
    )


def folder_in_mid_cycle(db: Database) -> str | None:
    folder: str | None = db.value(
        "SELECT workdir FROM runs WHERE state = 'running' AND "
        "(SELECT ended_at IS NULL FROM cycles WHERE run = runs.id ORDER BY id DESC LIMIT 1)"
    )
    return folder


def passed_since(db: Database, workdir: str, moment: float) -> list[int]:
    """The todos whose check has passed there. Only the evidence since then is read."""
    earlier = "SELECT id FROM evidence WHERE at <= ?2 ORDER BY id DESC LIMIT 1"
    return db.values(
        f"SELECT DISTINCT todo FROM evidence NOT INDEXED WHERE id > coalesce(({earlier}), 0) "
        "AND kind = 'check' AND passed AND workdir = ?1",
        workdir,
        moment,
    )
