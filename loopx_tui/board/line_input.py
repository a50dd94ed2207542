"""A field of one line."""

from textual import events
from textual.widgets import Input

from loopx_tui.services.drawing.lines import clip, literal


class LineInput(Input):
    _hint = ""

    def on_resize(self) -> None:
        # Textual would cut the placeholder with no sign that there is more.
        self._hint = self._hint or self.placeholder
        self.placeholder = "".join(text for text, _ in clip([(self._hint, "")], self.size.width))

    def on_paste(self, event: events.Paste) -> None:
        # Textual would keep the first line and drop the rest without a word.
        lines = event.text.splitlines()
        if len(lines) > 1:
            lines = [line.strip() for line in lines]
        self.replace(literal(" ".join(filter(None, lines))), *self.selection)
        event.prevent_default().stop()
