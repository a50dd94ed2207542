"""Providers call an outside system and return what they saw.

A provider is a function from a Probe to a Readback. Another package adds one under the entry
point group `loopx.providers`.
"""

import json
import threading
from collections.abc import Callable
from importlib import import_module
from typing import cast

from loopx_kernel.core.model.secrets import mask_output, mask_within
from loopx_kernel.model.readback import READBACK_BYTES, Probe, Readback
from loopx_kernel.system.process import read_command

Provider = Callable[[Probe], Readback]

ENTRY_POINT_GROUP = "loopx.providers"
BUILT_IN = ("command", "file", "git", "github")
_KEEP_THEIR_OWN_TIME = ("command", "git", "github")


def names() -> list[str]:
    """Every provider that can be used here."""
    from importlib.metadata import entry_points

    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - set(BUILT_IN))]


def read(provider: str, probe: Probe) -> Readback:
    """Look once. Whatever goes wrong in the provider comes back as a readback that says so."""
    if provider in _KEEP_THEIR_OWN_TIME:
        return _look(provider, probe)
    # A thread cannot be ended, but a daemon thread can be left behind.
    answers: list[Readback] = []
    thread = threading.Thread(target=lambda: answers.append(_look(provider, probe)), daemon=True)
    thread.start()
    thread.join(probe.timeout_seconds)
    return answers[0] if answers else Readback.timed_out()


def _look(provider: str, probe: Probe) -> Readback:
    try:
        return _well_formed(_load(provider)(probe))
    except (Exception, SystemExit) as error:
        return _well_formed(Readback.failed(f"{type(error).__name__}: {error}"))


def _load(provider: str) -> Provider:
    if provider == "command":
        return read_command
    if provider in BUILT_IN:
        return cast(Provider, import_module(f"{__name__}.{provider}").read)
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=provider):
        return cast(Provider, entry_point.load())
    raise LookupError(f"no provider named {provider!r} is installed")


def _well_formed(readback: object) -> Readback:
    """Validate a provider's answer and make it safe to store. It may come from another package."""
    match readback:
        case Readback("seen" | "failed" | "timed_out" as status, str(text), str(digest), facts):
            if status == "seen" and not digest:
                raise ValueError("the provider saw something but gave no digest")
            encoded = mask_output(text.replace("\0", "")).encode(errors="replace")
            tail = encoded[-READBACK_BYTES:].decode(errors="ignore")
            plain_facts = json.loads(json.dumps(dict(facts)))
            return Readback(status, tail, mask_output(digest), mask_within(plain_facts))
    raise TypeError("the provider did not return a well-formed Readback")
