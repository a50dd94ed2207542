"""Providers call an outside system and return what they saw.

A provider is a function from a Probe to a Readback. Another package adds one under the entry
point group `loopx.providers`.
"""

from collections.abc import Callable
from importlib import import_module

from loopx_kernel.model.readback import READBACK_BYTES, Probe, Readback

Provider = Callable[[Probe], Readback]

BUILT_IN = ("command",)


def read(provider: str, probe: Probe) -> Readback:
    """Look once. Whatever goes wrong in the provider comes back as a readback that says so."""
    try:
        look: Provider = import_module(f"{__name__}.{provider}").read
        readback = look(probe)
    except Exception as error:
        readback = Readback("failed", str(error), "", {})
    tail = readback.text.encode(errors="replace")[-READBACK_BYTES:]
    return readback._replace(text=tail.decode(errors="ignore"))
