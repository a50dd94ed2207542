"""Long text in the user's own editor."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from loopx_kernel import Refusal
from loopx_kernel.system import shell


def edit(app: App[Any], text: str) -> str:
    """Hand the terminal to $VISUAL or $EDITOR, and return the text as it was saved."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or shell.DEFAULT_EDITOR
    try:
        return _edit(app, editor, text)
    except OSError as error:
        message = f"There is no draft file to edit: {error.strerror or error}."
        raise Refusal("not_edited", message) from error


def _edit(app: App[Any], editor: str, text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="loopx-") as folder, ExitStack() as terminal:
        draft = Path(folder, "text.md")
        draft.write_text(text, encoding="utf-8")
        with suppress(SuspendNotSupported):  # With no terminal there is none to hand over.
            terminal.enter_context(app.suspend())
        # The variable is a shell line, as it is for git: "code --wait".
        status = subprocess.call(f"{editor} {shell.quote(str(draft))}", shell=True)
        terminal.close()
        if status:
            message = f"{editor} ended with status {status}, so nothing was changed."
            raise Refusal("not_edited", message)
        return draft.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")
