"""The owner's page, and the devices that may open it."""

import io
import os
import stat
import sys
import time
from importlib.util import find_spec

from loopx_kernel import NotFound, Refusal
from loopx_kernel.capabilities.notices import links
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import iso, span
from loopx_tui import projects
from loopx_tui.cli import options, output
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import styled, table
from loopx_tui.services.event_phrases import clock_time
from loopx_tui.services.loopback import LOOPBACK
from loopx_tui.web import devices

DEFAULT_PORT = 5759
PORT = option("--port", "N", f"the page's port (default {DEFAULT_PORT}; 0 takes any)", type=int)


def require_web_extra() -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "jinja2", "segno"))):
        hint = "Install LoopX TUI with its extra: loopx-tui[web]."
        raise Refusal("missing_extra", "The page's libraries are not installed.", hint)


def port_of(call: Call, default: int = DEFAULT_PORT) -> int:
    return inputs.count(default if call.args.port is None else call.args.port, "port", 0, 65_535)


def _invite(call: Call, address: str, more: str = "", **keys: int) -> None:
    import segno

    link = f"{address}{links.BASE}/pair?code={devices.new_code()}"
    if call.is_json:
        url = f"{address}{links.BASE}/"
        return output.print_json({"ok": True, "url": url, "pair_url": link, **keys})
    if sys.stdout.isatty():
        segno.make_qr(link, error="l").terminal(code := io.StringIO(), border=2, compact=True)
        # White on black whatever the terminal's own colours, or a camera may not read it.
        print(*(f"\x1b[97;40m{row}\x1b[0m" for row in code.getvalue().splitlines()), sep="\n")
    lines = [
        f"Open this link to pair a device. It works once, within {span(devices.CODE_SECONDS)}."
    ]
    lines += [link, *filter(None, [more])]
    if not address.startswith("https:"):
        lines.append("A phone can reach it through Tailscale or a tunnel: see --allow-host.")
    return output.print_lines(lines)


def _may_be_logged(call: Call) -> bool:
    """Whether the output may end in a log, where a sandboxed worker could read a pairing code.

    A service's output is a file, a socket or a pipe. JSON in a pipe is for the calling program.
    """
    is_for_program = call.is_json and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return not (sys.stdout.isatty() or is_for_program)


def serve_page(call: Call, port: int, *, invites: bool = True, more: str = "") -> int:
    from loopx_tui.web.server import serving

    with serving(port, tunnels := options.tunnels(call.args)) as server:
        url = f"{server.address}{links.BASE}/"
        invites = invites and not _may_be_logged(call)
        if not (invites and call.is_json):
            lines = [f"Serving {url}"]
            lines += [f"Point your tunnel at {LOOPBACK}:{server.port}."] * bool(tunnels)
            lines += ["`loopx serve pair` pairs a device."] * (not invites)
            output.print_reply(Reply({"url": url, "port": server.port}, lines), call.is_json)
        if invites:
            _invite(call, server.address, more, port=server.port)
        server.run()
    return 0


@command(
    "serve",
    "Serve a web page for answering gates from a browser or a phone (owner only)",
    "loopx serve\nloopx serve --allow-host laptop.example.ts.net",
    PORT,
    options.ALLOW_HOST,
    switch("--no-pair", "print no pairing link"),
    is_long_lived=True,
)
def serve(call: Call) -> int:
    """It listens on 127.0.0.1, shows all connected projects, and lets in only paired devices."""
    call.require_owner("serve the page")
    require_web_extra()
    try:
        projects.remember(call.project.root)
    except NotFound:
        if call.args.project:
            raise
    more = "`loopx serve pair` makes another."
    return serve_page(call, port_of(call), invites=not call.args.no_pair, more=more)


@command(
    "serve pair",
    "Print a one-use link that lets another device open the web page",
    "loopx serve pair",
)
def pair(call: Call) -> int:
    call.require_owner("pair a device")
    require_web_extra()
    if (address := links.page_address()) is None:
        raise NotFound(
            "not_serving",
            "The web page is not being served, so there is nothing to pair with.",
            "Run `loopx serve`.",
        )
    _invite(call, address)
    return 0


@command("serve devices", "List the devices that may open the web page", "loopx serve devices")
def listed(call: Call) -> Reply:
    call.require_owner("see the paired devices")
    found, now = devices.paired(), time.time()
    keys = [{"id": d.id, "name": d.name, "paired_at": iso(d.paired_at)} for d in found]
    rows = [[styled(d.id, "bold"), f"paired {clock_time(d.paired_at, now)}", d.name] for d in found]
    return Reply({"devices": keys}, table(rows) if found else ["No device is paired."])


@command(
    "serve revoke",
    "Take away a device's access to the web page, at once",
    "loopx serve revoke 3fa85f64",
    option("device", "ID", "as `loopx serve devices` lists it", nargs="?"),
    switch("--all", "every device, and every pairing link that has not been used"),
)
def revoke(call: Call) -> Reply:
    call.require_owner("revoke a device")
    if call.args.all == (call.args.device is not None):
        raise UsageError("name one device, or give --all")
    gone = devices.revoke_all() if call.args.all else [devices.revoke(call.args.device)]
    return Reply({"revoked": [d.id for d in gone]}, [f"Revoked {plural(len(gone), 'device')}."])
