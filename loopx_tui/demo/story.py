"""The demo's goal, and the files that its agents work on."""

from pathlib import Path

OBJECTIVE = "Ship CSV export without breaking imports (demo: the agents are scripted)"
CODER, WRITER, SLEEPER = AGENTS = ("scripted-coder", "scripted-writer", "scripted-sleeper")

QUOTING = "Quote embedded newlines"
DELIMITER = "Pick the delimiter for German users"
GUIDE = "Document the export flags"
STREAMING = "Stream rows instead of buffering"
ROUND_TRIP = "Round-trip an export through the importer"
RELEASE_NOTES = "Draft the release notes"
REVIEW = "Review the streaming export"
PUBLISH = "Publish the release notes"

QUESTION = "German Excel expects semicolons, but our importer reads commas. Which do we export?"
FOLLOW_UPS = {
    "semicolons": "Teach the importer to read semicolons",
    "commas": "Explain Excel's import dialog in the guide",
}

CHECK = """\
import csv, io, sys, types
from export import export

ROWS = [["rent", "1,200"], ["note", "two\\nlines"]]

def read_back():
    return list(csv.reader(io.StringIO("".join(export(ROWS)))))

if sys.argv[1] == "streaming" and not isinstance(export(ROWS), types.GeneratorType):
    sys.exit("export() holds every row in memory")
if read_back() != ROWS:
    sys.exit(f"wrote {len(ROWS)} rows, read back {read_back()}")
print(f"{sys.argv[1]}: {len(ROWS)} rows survive a round trip")
"""


def write_export(folder: Path, quoted: str = "", *, streams: bool = False) -> None:
    """Write the exporter, quoting any cell that holds one of these characters."""
    rows = '",".join(map(cell, row)) + "\\n" for row in rows'
    source = (
        "def cell(text):\n"
        f"    return f'\"{{text}}\"' if set(text) & set({quoted!r}) else text\n\n"
        "def export(rows):\n"
        f"    return {f'({rows})' if streams else f'[{rows}]'}\n"
    )
    (folder / "export.py").write_text(source, encoding="utf-8")
