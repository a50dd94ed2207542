"""What `loopx doctor` says about the adapters that are installed."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from loopx_kernel import Refusal
from loopx_kernel.capabilities.health.finding import Finding
from loopx_tui.hosts import HOSTS, host_named
from loopx_tui.hosts.host import Host
from loopx_tui.hosts.install.parts import JsonSettings, Unusable, parse_json
from loopx_tui.hosts.install.target import IF_NOTE_WAITS, Target
from loopx_tui.opening import open_project
from loopx_tui.user_files import read


def findings(root: str, workdir: str | None = None) -> list[Finding]:
    """One or more for each host with an adapter in this checkout, or for this user."""
    found: list[Finding] = []
    for host in map(host_named, sorted(HOSTS)):
        checkout = Path(root if host.takes_hooks_from_main_checkout else workdir or root)
        for for_user in (False, True):
            target = Target(host=host.name, checkout=checkout, for_user=for_user)
            found += _examine(host, target, root)
    return found


def _examine(host: Host, target: Target, root: str) -> Iterator[Finding]:
    name, install = f"loop_driver.{host.name}", target.install_command
    skill, *settings = host.parts(target)
    if not skill.path.exists():
        return
    for part in settings:
        assert isinstance(part, JsonSettings)
        try:
            commands = part.commands_in(parse_json(read(part.path)))
        except (Unusable, OSError) as error:
            detail = f"{host.name} cannot load its hooks from {part.path}: {error}."
            yield Finding(name, "warning", detail, f"Fix that file, then run: {install}")
            return
        entries = {e: target.setting(part.path, "hooks", e) for e in part.entries["hooks"]}
        if missing := [event for event, entry in entries.items() if not part.commands_in(entry)]:
            detail = (
                f"{host.name} has the LoopX skill but lacks hooks, so LoopX can advise it but may "
                "not be able to stop it."
            )
            if [host.events[event] for event in missing] == ["tool"]:
                detail = f"{host.name} lacks the hook that passes on your notes in mid-turn."
            yield Finding(name, "warning", detail, install)
            return
        if shutil.which(program := shlex.split(commands[0].removeprefix(IF_NOTE_WAITS))[0]) is None:
            detail = f"The hooks in {part.path} run {program}, which is not there."
            yield Finding(name, "error", detail, install)
            return
    yield from host.approvals(target)
    if hindrance := host.hindrance(target, _capped_figures(root)):
        yield Finding(name, "warning", *hindrance)
    else:
        yield Finding(name, "ok", f"The {host.name} adapter is installed ({skill.path}).", "")


def _capped_figures(root: str) -> set[str]:
    try:
        with open_project(root, is_expected=False) as project:
            return project.as_owner().conversation_figures.capped()
    except Refusal:
        return set()
