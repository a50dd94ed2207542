"""Watches the commit that a revision names, here or on a remote."""

from functools import partial

from loopx_kernel.model.readback import Probe, Readback
from loopx_kernel.system.git import git


def read(probe: Probe) -> Readback:
    ask = partial(git, probe.workdir, timeout_seconds=probe.timeout_seconds)
    remotes = ask("remote")
    if failure := remotes.failure():
        return failure
    remote, _, name = probe.target.partition("/")
    if name and remote in remotes.text.splitlines():
        # The local copy of `origin/main` moves only on a fetch, so it would never seem to change.
        answer = ask("ls-remote", "--", remote, f"refs/heads/{name}", f"refs/tags/{name}")
    else:
        answer = ask("log", "-1", "--format=%H %s", "--end-of-options", probe.target, "--")
    if failure := answer.failure():
        return failure
    if not answer.text:
        return Readback.failed(f"{probe.target} names no branch, tag or commit")
    text = f"{probe.target} is at {answer.text}"
    return Readback("seen", text, answer.digest, {"commit": answer.text.split()[0]})
