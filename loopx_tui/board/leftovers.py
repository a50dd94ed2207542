"""Frees what Textual keeps of closed dialogs and toasts, which adds up over days."""

from collections.abc import Iterable
from typing import Any

from textual.screen import Screen
from textual.widget import Widget


class Leftovers:
    def __init__(self) -> None:
        self._known: set[Widget] = set()

    def sweep(self, screens: Iterable[Screen[Any]]) -> None:
        """Note the widgets that there are, and clear up after those gone since the last time."""
        present: set[Widget] = set()
        for screen in screens:
            present.update(screen.walk_children(Widget, with_self=True))
        # A cache inside Textual holds on to the painted lines of a thousand dead widgets.
        # Asking for a repaint throws the lines away.
        for widget in self._known - present:
            widget.refresh()
        self._known = present
        # Each toast comes in a holder, which stays for ever unless the toast's own timer ends it.
        for widget in present:
            if type(widget).__name__ == "ToastHolder" and widget.is_mounted and not widget.children:
                widget.remove()
