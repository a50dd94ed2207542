import json

import pytest

from loopx_tui.exchange.importing import read_file


@pytest.fixture
def bring(owner, tmp_path):
    """Import text, or a list of records as JSON lines."""

    def bring(content, name="TODO.md", session=owner):
        if isinstance(content, list):
            content, name = "\n".join(map(json.dumps, content)), "issues.jsonl"
        (tmp_path / name).write_text(content)
        return session.imports.bring(read_file(str(tmp_path / name)), str(tmp_path / name))

    return bring
