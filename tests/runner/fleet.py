"""Workers for the `command` engine that work side by side, each todo with scripts of its own."""

import shlex

from tests.runner.agents import DONE, PASS, eventually
from tests.support.git_repository import git

BRANCH = "loopx/ledger"


def once_begun(*numbers):
    """A script's way to wait until the workers of these todos have begun."""
    return "; ".join(f'until [ -e "$OUT/{n}-0.prompt" ]; do sleep 0.02; done' for n in numbers)


def once_landed(name):
    return f"until git cat-file -e {BRANCH}:{name} 2> /dev/null; do sleep 0.02; done"


ONCE_TOLD = 'until [ -e "$OUT/go" ]; do sleep 0.02; done'
WRITES = f'echo "$todo" > "file$todo"; {DONE}'
HANGS = (
    'echo "$todo" > "begun$todo"; setsid sleep 600 & '
    'echo $! $$ > "$OUT/$todo~"; mv "$OUT/$todo~" "$OUT/$todo.pids"; wait'
)


class Fleet:
    def __init__(self, owner, folder):
        self.owner, self.folder = owner, folder
        (folder / "worker").write_text(
            f"OUT={shlex.quote(str(folder))}; todo=$LOOPX_RUN_TODO; n=0\n"
            'while [ -e "$OUT/$todo-$n.prompt" ]; do n=$((n + 1)); done\n'
            'cat > "$OUT/$todo-$n.prompt"; echo "$todo" >> "$OUT/order"\n'
            'while [ ! -e "$OUT/$todo-$n.sh" ]; do n=$((n - 1)); done; . "$OUT/$todo-$n.sh"\n'
        )
        worker = f". {shlex.quote(str(folder / 'worker'))}"
        self.flags = ["--engine", "command", "--worker", worker, "--critic", PASS]

    def add(self, *scripts, goal="ledger", **fields):
        """A todo, and what its worker does in each cycle. The last script repeats."""
        owner = self.owner.in_goal(goal)
        number = owner.todos.add(
            f"Part {len(list(self.folder.glob('*-0.sh'))) + 1}", **fields
        ).number
        for cycle, script in enumerate(scripts or [WRITES]):
            (self.folder / f"{number}-{cycle}.sh").write_text(script)
        return number

    def go(self):
        (self.folder / "go").touch()

    @property
    def order(self):
        """The todos, as their workers began."""
        path = self.folder / "order"
        return list(map(int, path.read_text().split())) if path.exists() else []

    def prompt(self, number, cycle=0):
        return (self.folder / f"{number}-{cycle}.prompt").read_text()

    def hanging(self, *numbers):
        """Wait for these todos' `HANGS` scripts to have started their processes."""
        paths = [self.folder / f"{number}.pids" for number in numbers]
        eventually(lambda: all(path.exists() for path in paths))
        return [int(pid) for path in paths for pid in path.read_text().split()]

    def landed(self, branch=BRANCH):
        return set(git(self.owner.project.root, "ls-tree", "--name-only", branch).split()) - {
            "base"
        }


def results_by_todo(ended):
    found = {}
    for cycle in ended["cycles"]:
        found.setdefault(int(cycle["todo_id"][5:]), []).append(cycle["result"])
    return found
