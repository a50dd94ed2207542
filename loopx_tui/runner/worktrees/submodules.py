"""Fills a worktree's submodules from the owner's own copies, with no network."""

import os

from loopx_kernel import Refusal
from loopx_kernel.system.objects import SUBMODULE
from loopx_kernel.system.repository import Repository, names_in


def fill(worktree: Repository, checkout: str) -> None:
    """Check out each submodule. One that is empty in the owner's checkout stays empty."""
    if not os.path.exists(f"{worktree.top}/.gitmodules"):
        return
    for row in names_in(worktree.git("ls-files", "--stage", "-z")):
        facts, _, name = row.partition("\t")
        mode, commit, _ = facts.split()
        source, path = f"{checkout}/{name}", f"{worktree.top}/{name}"
        if mode != SUBMODULE or not os.path.exists(f"{source}/.git"):
            continue
        if not os.path.exists(f"{path}/.git"):
            worktree.git("clone", "-q", "--shared", "--no-checkout", "--template=", source, path)
        inner = Repository(path, f"{path}/.git", f"{path}/.git", "")
        if inner.attempt("checkout", "--quiet", "--force", "--detach", commit)[0]:
            message = f"Your copy of the submodule {name} lacks its commit {commit[:12]}."
            raise Refusal("submodule_behind", message, f"Run `git fetch` in {source}.")
        inner.git("clean", "-ffdq")
        fill(inner, source)
