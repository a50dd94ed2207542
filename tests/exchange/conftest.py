import json

import pytest

from loopx_tui.exchange.importing import import_file


@pytest.fixture
def bring(owner, tmp_path):
    """Import text, or a list of records as JSON lines."""

    def bring(content, name="TODO.md", session=owner):
        if isinstance(content, list):
            content, name = "\n".join(map(json.dumps, content)), "issues.jsonl"
        (tmp_path / name).write_text(content)
        return import_file(session, str(tmp_path / name))

    return bring
