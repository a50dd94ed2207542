import pytest

from loopx_tui.runner.worktrees.pool import Pool
from tests.support.git_repository import commit


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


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
