import pytest

from tests.support.fake_github import FakeGitHub


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The real `gh`, in this process and its children, talks to a server on loopback."""
    with FakeGitHub(tmp_path / "gh") as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield github
