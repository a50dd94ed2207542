"""Says whether a saved copy of what was published holds the words of the approved draft."""

import html
import re
import unicodedata
from collections.abc import Mapping

from loopx_kernel.capabilities.lanes.files import MB, read_text
from loopx_kernel.capabilities.lanes.values import Judgment, Value, mistakes_in, quoted

_TAG = r"</?[a-zA-Z!][^<>]{0,2000}>"
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n.*?\n\1\n", re.DOTALL)
# Markup that leaves no words on a page: tags, images, link targets, footnote marks, list
# numbers, task boxes, fences and link definitions. The text on either side is a passage.
_BETWEEN_PASSAGES = re.compile(
    rf"{_TAG}|!\[[^\[\]\n]*\]|(?<=\])[(\[][^()\[\]\n]*[)\]]|\[\^\w+\]|\[[xX]\]"
    r"|^[ \t>]*(?:\d+[.)]|```.*|~~~.*|\[[^\[\]\n]+\]: .*)|$",
    re.MULTILINE,
)


def decide(arguments: Mapping[str, Value], workdir: str) -> Judgment:
    draft, copy = arguments["draft"].text, arguments["copy"].text
    if draft == copy:
        raise ValueError("the copy is the draft itself; save what the public sees to another file")
    passages = _BETWEEN_PASSAGES.split(_FRONT_MATTER.sub("", _read(workdir, draft, MB)))
    page = _letters(re.sub(_TAG, "", _read(workdir, copy, 10 * MB)))
    position = 0
    for passage in passages:
        letters = _letters(passage)
        position = page.find(letters, position)
        if position < 0:
            return Judgment("differs", f"{copy} lacks {quoted(passage.strip())} from {draft}")
        position += len(letters)
    return Judgment("matches", f"{copy} has all the words of {draft}, in order")


def _read(workdir: str, path: str, limit: int) -> str:
    with mistakes_in(path):
        return read_text(workdir, path, limit)


def _letters(text: str) -> str:
    """Publishing changes spacing, quotes and emphasis, so only letters and digits are compared."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", html.unescape(text)).casefold())
