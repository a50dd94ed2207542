"""Stored text in Textual's own widgets."""

from textual.content import Content

from loopx_kernel.core.model.text import printable


def content(text: str) -> Content:
    """Wrap stored text for a Textual widget, which would read a plain string as markup."""
    return Content(printable(text))
