"""Search through a change, folded files and file names too."""

from collections.abc import Sequence
from typing import NamedTuple

from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.visible import Range, decoded

Hit = tuple[int, int, int]
"""The indexes of a file, a piece in it and a row in that. For a file's name, the piece is -1."""


class Query(NamedTuple):
    """Plain text. Letter case counts only if it has a capital."""

    text: str = ""

    def _folded(self, text: str) -> str:
        # "İ" is the only letter that gets longer in lower case, which would shift the positions.
        return text.replace("İ", "i").lower() if self.text == self.text.lower() else text

    def places(self, line: str, start: int = 0, end: int | None = None) -> list[Range]:
        """The matches that reach into this stretch of a line."""
        size, found = len(self.text), list[Range]()
        offset = max(0, start - size + 1)
        part = self._folded(line[offset : None if end is None else end + size - 1])
        at = part.find(self.text) if size else -1
        # For a whole line, the first match is enough.
        while at >= 0 and (end is not None or not found):
            found.append((offset + at, offset + at + size))
            at = part.find(self.text, at + size)
        return found

    def hits(self, files: Sequence[File]) -> list[Hit]:
        """The rows that match, in order. It reads git's text, and so parses no piece."""
        found: list[Hit] = []
        for number, file in enumerate(files if self.text else ()):
            if self.text in self._folded(file.name):
                found.append((number, -1, 0))
            for place, piece in enumerate(file.pieces or ()):
                if self.text in (text := self._folded(decoded(piece.text))):
                    lines = enumerate(line for line in text.split("\n")[1:] if line[0] != "\\")
                    found += [(number, place, n) for n, line in lines if self.text in line[1:]]
        return found
