"""The endings after which an engine cannot go on, whatever the todo."""

from loopx_kernel import Refusal
from loopx_kernel.core.model.records import GateKind
from loopx_tui.runner.engines.base import Engine
from loopx_tui.runner.engines.troubles import Ending
from loopx_tui.runner.launch import Ended


class EngineDown(Refusal):
    """An engine cannot go on without the owner. `kind` is the gate to open for it, if any."""

    def __init__(self, kind: GateKind | None, message: str, hint: str, output: str) -> None:
        super().__init__("engine_down", message, hint)
        self.kind, self.output = kind, output


def require_up(engine: Engine, ended: Ended) -> None:
    who = f"The {engine.job.role} ({engine.name})"
    if ended.how is Ending.SIGNED_OUT:
        raise EngineDown("sign_in", f"{who} could not sign in.", engine.sign_in, ended.output)
    if ended.how is Ending.UNPAID:
        hint = "Add credit to its account, or raise its spending limit."
        raise EngineDown("sign_in", f"{who} is out of credit.", hint, ended.output)
    if ended.how is Ending.UNUSABLE:
        raise EngineDown(None, f"{who} cannot run: it {ended.reason}.", "", ended.output)
