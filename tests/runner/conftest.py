import pytest

from tests.runner.agents import Agents
from tests.runner.fleet import Fleet
from tests.support.git_repository import commit


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "agents").mkdir()
    return Agents(tmp_path / "agents")


@pytest.fixture
def fleet(owner, folder, tmp_path):
    (folder / "base").write_text("base\n")
    commit(folder, "Begin")
    (tmp_path / "fleet").mkdir()
    return Fleet(owner, tmp_path / "fleet")


@pytest.fixture
def run(loopx, agents):
    """`loopx run` to its end with the scripted agents. Returns its JSON."""
    return lambda *args, **settings: loopx.json("run", *agents.flags, *args, **settings)


@pytest.fixture
def background(loopx):
    """Starts `loopx` commands, and ends those that a failed test leaves behind."""
    started = []

    def start(*args, **settings):
        started.append(loopx.start(*args, **settings))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
