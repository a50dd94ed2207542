import pytest

from loopx_tui.runner.worktrees.pool import Pool
from tests.support.git_repository import commit
from tests.support.packages import write


@pytest.fixture
def base(folder):
    """The first commit of the repository."""
    write(folder, {".gitignore": ".env\nbuild/\n", "src/app.py": "WHERE = 'base'\n"})
    return commit(folder, "Begin")


@pytest.fixture
def told():
    return []


@pytest.fixture
def pool_with(folder, told):
    def pool(setup=None, workdir=folder):
        return Pool(str(workdir), str(workdir), setup, lambda line: told.append(line.text))

    return pool
