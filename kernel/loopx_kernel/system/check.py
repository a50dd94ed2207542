"""Runs a check so that a pass stands only for the files that it tested.

If files change while a check passes, either it wrote them or somebody else did. Running it again
tells which: only the check's own files change every time.
"""

import os
from collections.abc import Collection
from typing import NamedTuple

from loopx_kernel.model.readback import Probe, Readback
from loopx_kernel.system import process
from loopx_kernel.system.git import git
from loopx_kernel.system.survey import Stamps, Survey, survey_of

_MOST_RUNS = 3
_MOST_NAMED = 5
_SIGHUP, _SIGINT, _SIGKILL, _SIGTERM = 1, 2, 9, 15
_WINDOWS_CTRL_C = 0xC000013A
# A signal gives a negative code, or one above 128 where a shell or a sandbox passes it on.
_INTERRUPTIONS = {
    code for number in (_SIGHUP, _SIGINT, _SIGTERM) for code in (-number, 128 + number)
} | {-_SIGKILL, _WINDOWS_CTRL_C}


class CheckResult(NamedTuple):
    passed: bool | None
    """None if the check was interrupted, or if the files kept changing while it ran."""
    text: str
    output: str
    tree: str = ""
    writes: tuple[str, ...] = ()
    """The files that changed as it ran.

    One that was created or deleted is given by type: `*.log`.
    """


class _Look(NamedTuple):
    tree: str
    stamps: Stamps
    digests: dict[str, str]


def run(probe: Probe, known_writes: Collection[str], *, is_sandboxed: bool) -> CheckResult:
    """Run a check. `known_writes` are the files that it wrote the last time that it passed."""
    survey = survey_of(probe.workdir)
    before, always = _look(survey), None
    for _ in range(_MOST_RUNS):
        result = run_once(probe, is_sandboxed=is_sandboxed)
        survey.expire()
        after = _look(survey)
        changes = _changes(before, after)
        writes = tuple(sorted(set(changes.values())))
        result = result._replace(tree=after.tree, writes=writes)
        if not result.passed or not writes or _are_its_own(writes, known_writes, probe.workdir):
            return result
        seen = {*changes, *writes}
        always, before = seen if always is None else always & seen, after
    if strangers := [name for name, key in changes.items() if key not in (always or ())]:
        text = (
            f"check proved nothing: {', '.join(sorted(strangers)[:_MOST_NAMED])} changed as it ran"
        )
        return result._replace(passed=None, text=text, writes=())
    return result


def run_once(probe: Probe, *, is_sandboxed: bool) -> CheckResult:
    """Run a check without looking at the files, for a folder that nobody else writes."""
    try:
        readback = process.read_command(probe)
    except OSError as error:
        readback = Readback.failed(str(error))
    passed, text = _outcome(readback, probe)
    if passed is False and is_sandboxed:
        text += " (it ran sandboxed: no network, and only the workspace can be changed)"
    return CheckResult(passed, text, readback.text.replace("\0", ""))


def _are_its_own(writes: Collection[str], known_writes: Collection[str], workdir: str) -> bool:
    """Whether the check itself made these writes. A tracked type of file may be another's edit."""
    if not set(writes).issubset(known_writes):
        return False
    try:
        tracked = os.fsdecode(git(workdir, "ls-files", "-z").output).split("\0")
    except OSError:
        return False
    source = {_type_of(name) for name in tracked if "." in os.path.basename(name)[1:]}
    return not any(name in tracked or _type_of(f"_{name}") in source for name in writes)


def is_among(name: str, writes: Collection[str]) -> bool:
    return name in writes or _type_of(name) in writes


def _type_of(name: str) -> str:
    return f"*{os.path.splitext(name)[1]}"


def _look(survey: Survey) -> _Look:
    return _Look(survey.fingerprint(remember=True), survey.stamps(), survey.digests())


def _changes(before: _Look, after: _Look) -> dict[str, str]:
    """Each changed file, with its entry for `writes`.

    A file that was edited and put back counts.
    """
    if before.stamps is after.stamps and before.tree == after.tree:
        return {}
    changes = {name: _type_of(name) for name in before.stamps.keys() ^ after.stamps.keys()}
    for name, stamp in before.stamps.items():
        if name in changes or (stamp and stamp == after.stamps[name]):
            continue
        if stamp or before.digests.get(name) != after.digests.get(name):
            changes[name] = name
    return changes


def _outcome(readback: Readback, probe: Probe) -> tuple[bool | None, str]:
    """Only exit 0 passes: a check that hangs or cannot start has failed."""
    exit_code = readback.facts.get("exit_code")
    if readback.status == "timed_out":
        return False, f"check timed out after {probe.timeout_seconds:g} s"
    if readback.status == "failed":
        return False, "check could not start"
    if exit_code in _INTERRUPTIONS:
        return None, "check was interrupted"
    return (
        (True, "check passed") if exit_code == 0 else (False, f"check failed with exit {exit_code}")
    )
