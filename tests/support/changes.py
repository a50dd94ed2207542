"""A project with commits, worktrees for its agents, and a plain place to check merges in."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from loopx_kernel import Project
from tests.support.git_repository import git

LINES = "".join(f"line {number}\n" for number in range(20))


class Bench:
    """Unpacks each commit afresh. `checked` lists them, and `during` runs before each check."""

    is_sandboxed = False

    def __init__(self, repository, folder):
        self.repository, self.folder = repository, folder
        self.results = {}
        self.checked, self.set_up, self.during = [], [], lambda: None

    @contextmanager
    def bench(self, goal, commit, reviewed):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        unpack = f"git -C '{self.repository}' archive {commit} | tar x"
        subprocess.run(unpack, shell=True, cwd=self.folder, check=True)
        self.checked.append(commit)
        self.set_up.append(reviewed)
        self.during()
        yield str(self.folder)

    def confine(self, argv):
        return argv

    def is_read_by_setup(self, command, path):
        return path.endswith(".lock")


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def worktree(project, name, start="HEAD"):
    """An agent in a worktree of its own, and that folder."""
    folder = project.root + f"-{name}"
    git(project.root, "worktree", "add", "-q", "-b", name, folder, start)
    there = Project.open(folder, clock=project.clock)
    return there.as_agent(name), Path(folder)


def land(owner, bench):
    with owner.landing.serving(bench) as queue:
        return [(report.kind, report.todo) for report in queue.step()]


def subjects(folder, branch):
    return git(folder, "log", "--first-parent", "--reverse", "--format=%s", branch).splitlines()
