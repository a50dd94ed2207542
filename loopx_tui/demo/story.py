"""The demo's goal, and the files that its workers work on."""

from pathlib import Path

GOAL = "ledger"
OBJECTIVE = "Ship CSV export without breaking imports (demo: the agents are scripted)"
WORKERS = 3

QUOTING = "Quote embedded newlines"
HEADER = "Add a --header flag"
ENCODING = "Add an --encoding flag"
DELIMITER = "Pick the delimiter for German users"
STREAMING = "Stream rows instead of buffering"
GUIDE = "Document the export flags"
RELEASE_NOTES = "Draft the release notes"

# Both change the one line of flags.py, so whichever lands second has a conflict.
FLAGS = {HEADER: "--header", ENCODING: "--encoding"}
QUESTION = "German Excel expects semicolons, but our importer reads commas. Which do we export?"
DELIMITERS = ("semicolons", "commas")

CHECK = """\
import csv, io, sys
from export import export
from flags import FLAGS

ROWS = [["rent", "1,200"]] + [["note", "two\\nlines"]] * ("quoting" in sys.argv)

read_back = list(csv.reader(io.StringIO("".join(export(ROWS)))))
if read_back != ROWS:
    sys.exit(f"wrote {len(ROWS)} rows, read back {read_back}")
print(f"every row survives a round trip; flags: {' '.join(FLAGS)}")
"""


def write_export(folder: Path, quoted: str = ",", *, streams: bool = False) -> None:
    """Write the exporter, quoting any cell that holds one of these characters."""
    rows = '",".join(map(cell, row)) + "\\n" for row in rows'
    source = (
        "def cell(text):\n"
        f"    return f'\"{{text}}\"' if set(text) & set({quoted!r}) else text\n\n\n"
        "def export(rows):\n"
        f"    return {f'({rows})' if streams else f'[{rows}]'}\n"
    )
    (folder / "export.py").write_text(source, encoding="utf-8")


def write_flags(folder: Path, *flags: str) -> None:
    (folder / "flags.py").write_text(f"FLAGS = {['--output', *flags]}\n", encoding="utf-8")
