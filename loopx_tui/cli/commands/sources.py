"""The pages that a research lane has saved, and the check of a draft against them."""

import os

from loopx_kernel.capabilities.lanes.records import Source
from loopx_kernel.capabilities.lanes.values import sentence
from loopx_kernel.core.model.times import iso
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import styled
from loopx_tui.services.json_shapes import Json

_LANE = option("--lane", "N", "its number in `loopx lane status`; by default the latest", type=int)


def _keys(source: Source) -> Json:
    return source._asdict() | {"saved_at": iso(source.saved_at)}


@command(
    "source list",
    "List the web pages that a research lane has saved as sources",
    "loopx source list",
    _LANE,
)
def list_sources(call: Call) -> Reply:
    saved = call.session().sources.saved(call.args.lane)
    return Reply({"sources": list(map(_keys, saved))}, [source.line for source in saved])


@command(
    "source show",
    "Print a source's saved text",
    "loopx source show 1",
    *(option("number", "N", "its number in `loopx source list`", type=int), _LANE),
)
def show(call: Call) -> Reply:
    """The text is checked against its hash first."""
    text = call.session().sources.text_of(call.args.number, call.args.lane)
    return Reply({"number": call.args.number, "text": text}, text.splitlines())


@command(
    "source check",
    "Check that each citation in a draft quotes its source",
    "loopx source check RESEARCH.md",
    *(option("file", "FILE", "the draft"), _LANE),
    switch("--live", "fetch the pages again, and check against those (owner only)"),
)
def check(call: Call) -> Reply:
    """It exits 1 if any does not."""
    args = call.args
    path = os.path.abspath(os.path.join(call.directory, args.file))
    findings = call.session().sources.check(path, args.lane, is_live=args.live)
    first, *rest = findings.told.splitlines()
    heading = styled(first.capitalize() if rest else sentence(first), "red" if rest else "green")
    return Reply(findings._asdict(), [heading, *rest], 1 if rest else 0)
