"""Looks at what a lane reads when it starts, or a preset when its period comes round."""

import hashlib

from loopx_kernel.capabilities.lanes import changelog, history
from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import READ_FACTS
from loopx_kernel.capabilities.lanes.triage import triage
from loopx_kernel.capabilities.lanes.values import storable
from loopx_kernel.capabilities.monitors import providers
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.project import CoreProject
from loopx_kernel.model.readback import Probe, Readback

_TIMEOUT_SECONDS = 60


def read_all(project: CoreProject, goal: Goal, plan: Plan) -> Readback:
    """Its facts fill placeholders. Its text is empty if the reads found nothing to act on."""
    facts: dict[str, str] = {}
    summaries = []
    for name, read in plan.lane.reads.items():
        try:
            said, found = _READERS[read.provider](project, goal, plan.fill(read.target))
        except ValueError as error:
            return Readback.failed(f"{plan.lane.name} cannot read {read.provider}: {error}")
        summaries.append(storable(said))
        for fact, text in zip(READ_FACTS[read.provider], found, strict=True):
            facts[f"{name}.{fact}"] = storable(text)
    text = "; ".join(filter(None, summaries)) if summaries else plan.lane.title
    return Readback("seen", text, hashlib.sha256(repr(facts).encode()).hexdigest(), facts)


def _github(project: CoreProject, goal: Goal, target: str) -> tuple[str, list[str]]:
    readback = providers.read("github", Probe(target, project.root, _TIMEOUT_SECONDS))
    if readback.status != "seen":
        raise ValueError(readback.text or "it did not answer in time")
    found = [str(readback.facts.get(fact, "")) for fact in READ_FACTS["github"]]
    return readback.text.partition("\n")[0], found


def _triage(project: CoreProject, goal: Goal, target: str) -> tuple[str, list[str]]:
    with project.reading():
        counts, digest = triage(project.db, goal, project.now)
    return counts, [counts or "nothing is held up", digest]


def _changelog(project: CoreProject, goal: Goal, target: str) -> tuple[str, list[str]]:
    release = history.last_release(project.root)
    commits, count = history.commits_since(project.root, release, changelog.MAX_ENTRIES)
    with project.reading():
        since = release.at if release else 0
        done = lanes.completed_since(project.db, goal.id, since, changelog.MAX_ENTRIES + 1)
    notes = changelog.draft_notes(commits, count, [(todo.id, todo.title) for todo in done])
    said = f"{plural(count, 'commit')} since {release.tag if release else 'the start'}"
    return said if notes else "", [said, notes]


_READERS = {"github": _github, "triage": _triage, "changelog": _changelog}
