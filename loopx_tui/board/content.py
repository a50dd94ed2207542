"""Stored text in Textual's own widgets."""

from textual.content import Content

from loopx_kernel.core.model.text import printable


def content(text: str) -> Content:
    """Stored text for one of Textual's own widgets, which would read a plain string as markup."""
    return Content(printable(text))
