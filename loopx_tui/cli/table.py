"""Which module has which command. A group's name stands for all of its other commands."""

from importlib import import_module

from loopx_tui.cli.command import COMMANDS, Command

SECTIONS: dict[str, dict[str, str]] = {
    "Start and watch": {
        "board": "board",
        "demo": "board",
        "serve": "serve",
        "start-goal": "setup",
        "connect": "setup",
        "inbox": "inbox",
        "status": "status",
        "history": "log",
        "watch": "log",
    },
    "Take a turn": {
        "turn": "tick",
        "quota should-run": "tick",
        "todo claim": "tick",
        "todo update": "tick",
        "refresh-state": "tick",
        "quota spend-slot": "tick",
    },
    "Todos and gates": {
        "todo list": "listing",
        "todo show": "listing",
        "todo diff": "changes",
        "todo": "todos",
        "gate": "gates",
        "lesson": "lessons",
        "task-lease": "leases",
        "monitor": "monitors",
        "quota monitor-poll": "monitors",
        "lane": "lanes",
        "preset": "lanes",
        "source": "sources",
    },
    "Govern": {
        "pause": "goals",
        "resume": "goals",
        "configure-goal": "configure",
        "register-agent": "goals",
        "goal": "goals",
        "quota": "quota",
    },
    "Run agents": {
        "run": "run",
        "runs": "runs",
        "land": "changes",
        "daemon": "daemon",
        "install": "hosts",
        "uninstall": "hosts",
        "mcp": "hosts",
        "heartbeat-prompt": "hosts",
        "agent-onboard": "hosts",
        "hook": "hook",
    },
    "Upkeep": {
        "review-packet": "reports",
        "ready-score": "reports",
        "doctor": "reports",
        "import": "exchange",
        "export": "exchange",
        "lark-kanban": "exchange",
        "backup": "backups",
        "restore": "backups",
        "completion": "shell",
    },
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


def _load(module: str) -> None:
    import_module(f"loopx_tui.cli.commands.{module}")


def find(words: list[str]) -> Command | None:
    """The command that the first two words name, or else the first alone."""
    names = [" ".join(words[:2]), *words[:1]]
    if module := next((MODULES[name] for name in names if name in MODULES), None):
        _load(module)
    return next((COMMANDS[name] for name in names if name in COMMANDS), None)


def by_section(group: str | None = None) -> dict[str, list[Command]]:
    """Every command (of one group), in the order of the help."""
    sections: dict[str, list[Command]] = {}
    for title, entries in SECTIONS.items():
        for entry, module in entries.items():
            if group not in (None, entry.split()[0]):
                continue
            _load(module)
            for name, command in COMMANDS.items():
                if name == entry or (name not in MODULES and name.split()[0] == entry):
                    sections.setdefault(title, []).append(command)
    return sections
