"""LoopX's flags, rewritten as ours before anything is parsed.

A flag that restricts something is honoured or refused. Only those in `_DESCRIPTIVE` are dropped,
and any flag that is not named here is bad usage.
"""

import os
from collections.abc import Callable
from itertools import pairwise

from loopx_tui.cli.call import UsageError

_TIMER = ("--reset-token", "--identity-signature", "--runtime-profile", "--codex-app", "-A")
# Flags that only describe the caller or the work, and so are safe to drop.
_DESCRIPTIVE = {
    "quota should-run": (
        *("--runtime-profile", "--scan-path", "--include-detail", "--codex-app-current-rrule"),
        *("-H", "-O", "-M", "--codex-app", "-A", "--turn-envelope"),
    ),
    "quota spend-slot": ("--source", "--scan-path", "--runtime-profile", "--available-capability"),
    "quota void-slot": ("--source", "--scan-path"),
    "quota status": ("--scan-path",),
    "quota plan": ("--scan-path",),
    "quota scheduler-ack": _TIMER,
    "quota scheduler-fail": (
        *_TIMER,
        "--failed-rrule",
        "--failure-kind",
        "--codex-app-current-rrule",
    ),
    "quota monitor-poll": (
        *("--source", "--scan-path", "--runtime-profile", "--turn-instance-id"),
        "--available-capability",
    ),
    "doctor": ("--agent-type",),
    "status": ("--scan-path",),
    "refresh-state": (
        *("--delivery-batch-scale", "--delivery-boundary", "--progress-scope"),
        *("--repair-delta-kind", "--autonomous-replan-recorded"),
    ),
    "todo claim": ("--role",),
    "todo update": ("--role",),
    "todo complete": ("--role", "--no-follow-up"),
    "todo supersede": ("--role", "--next-action-kind"),
    "connect": ("--no-onboarding-scan", "--preserve-todos"),
    "start-goal": ("--host-surface",),
}
_FENCE = {
    "--task-lease-idempotency-key": "--lease-key",
    "--task-lease-expected-version": "--lease-version",
}
_TODO_FIELDS = {
    "--action-kind": "--label",
    "--claimed-by": "--assign",
    "--excluded-agent": "--exclude",
    "--required-capability": "--capability",
    "--required-write-scope": "--write-scope",
}
_RENAMED = {
    "quota should-run": {"--available-capability": "--capability"},
    "turn start": {"--available-capability": "--capability"},
    "quota void-slot": {"--reason-summary": "--reason"},
    "todo claim": {**_FENCE, "--available-capability": "--capability"},
    "todo update": {**_FENCE, **_TODO_FIELDS},
    "todo complete": {
        **_FENCE,
        "--next-agent-todo": "--next",
        "--next-claimed-by": "--next-for",
        "--next-excluded-agent": "--next-exclude",
        "--next-action-kind": "--next-label",
        "--next-required-capability": "--next-capability",
    },
    "todo supersede": {**_FENCE, "--next-agent-todo": "--text", "--next-claimed-by": "--assign"},
    "monitor add": _TODO_FIELDS,
    "quota monitor-poll": {"--next-agent-todo": "--next", "--reason-summary": "--evidence"},
    "refresh-state": {"--recommended-action": "--next-action"},
    "connect": {"--fork-goal": "--goal-id"},
}
_SWITCHES = {
    *("--codex-app", "-A", "--turn-envelope", "--autonomous-replan-recorded", "--no-follow-up"),
    *("--no-onboarding-scan", "--preserve-todos", "--goal-bound", "--global-gate", "--watch-only"),
    "--clear-claim",
}
_COMMANDS = {
    "bootstrap": "connect",
    "scheduler-ack-current": "scheduler-ack",
    "scheduler-fail-current": "scheduler-fail",
}


def _take(args: list[str], flag: str) -> list[str]:
    """Remove every use of a flag from the arguments, and return its values."""
    values, index = [], 0
    while index < len(args):
        name, equals, value = args[index].partition("=")
        if name != flag:
            index += 1
            continue
        del args[index]
        if not equals and flag not in _SWITCHES:
            if index == len(args):
                raise UsageError(f"argument {flag}: expected one argument")
            value = args.pop(index)
        values.append(value)
    return values


def _take_one(args: list[str], flag: str, *choices: str) -> str | None:
    value = next(reversed(_take(args, flag)), None)
    if choices and value is not None and value not in choices:
        raise UsageError(f"argument {flag}: {value!r} is not one of {', '.join(choices)}")
    return value


def _rename(args: list[str], names: dict[str, str]) -> None:
    for index, word in enumerate(args):
        name, equals, value = word.partition("=")
        if name in names:
            args[index] = f"{names[name]}{equals}{value}"


def _acting_as(args: list[str], flag: str) -> None:
    """The flag names the agent that acts, so it must not contradict --agent-id."""
    if (agent := _take_one(args, flag)) is not None:
        if _take_one(args, "--agent-id") not in (None, agent):
            raise UsageError(f"{flag} and --agent-id name different agents")
        args.append(f"--agent-id={agent}")


def _lift_priority(
    args: list[str], flag: str = "--text", priority_flag: str = "--priority"
) -> None:
    """LoopX writes the priority in front of the text: `[P1] Write the guide`."""
    if (text := _take_one(args, flag)) is not None:
        if text[:2] == "[P" and text[2:3] in "01234" and text[3:5] == "] ":
            args.insert(0, f"{priority_flag}={text[1:3]}")
            text = text[5:]
        args.append(f"{flag}={text}")


def _todo_add(args: list[str]) -> str:
    _lift_priority(args)
    role = _take_one(args, "--role", "agent", "user")
    classes = ("advancement_task", "continuous_monitor", "blocker", "user_gate", "user_action")
    task_class = _take_one(args, "--task-class", *classes)
    if task_class == "user_gate":
        return _gate_as_todo(args)
    if task_class == "continuous_monitor":
        return "monitor add"
    if role == "user" or task_class == "user_action":
        _take(args, "--bound-agent"), _take(args, "--goal-bound")
        args.append("--for-owner")
    if task_class == "blocker":
        args.insert(0, "--status=blocked")
    # A decision that the todo requires becomes a gate of its own, which only the owner opens.
    if scopes := _take(args, "--required-decision-scope"):
        from loopx_tui.exchange.loopx_state.todos import risk_of

        args.append(f"--risk={risk_of(scopes[0].partition(':')[0])}")
        args.append(f"--topic={','.join(sorted(scopes))}")
    _rename(args, _TODO_FIELDS)
    return "todo add"


def _gate_as_todo(args: list[str]) -> str:
    for descriptive in ("--priority", "--action-kind", "--goal-bound"):
        _take(args, descriptive)
    bound, agent = _take_one(args, "--bound-agent"), _take_one(args, "--blocks-agent")
    _rename(args, {"--decision-scope": "--topic"})
    todo_ids = _take(args, "--unblocks-todo-id")
    if _take(args, "--global-gate") or not (todo_ids or agent or bound):
        args.append("--global-gate")
    elif todo_ids:
        args += [f"--blocks-todo={todo_id}" for todo_id in todo_ids]
    else:
        args.append(f"--blocks-agent={agent or bound}")
    return "gate ask"


def _todo_complete(args: list[str]) -> str:
    if outcome := _take_one(args, "--decision-outcome", "approve", "reject", "cancel"):
        _rename(args, {"--evidence": "--text"})
        args.append("--approve" if outcome == "approve" else "--reject")
        return "gate answer"
    _acting_as(args, "--claimed-by")
    _lift_priority(args, "--next-agent-todo", "--next-priority")
    policies = ("independent_handoff", "same_agent_non_delivery")
    if _take_one(args, "--next-continuation-policy", *policies) == "same_agent_non_delivery":
        args.append("--next-for-me")
    is_gate = _take_one(args, "--next-user-task-class", "user_gate", "user_action") == "user_gate"
    _rename(args, {"--next-user-todo": "--next-gate" if is_gate else "--next-owner"})
    return "todo complete"


def _todo_list(args: list[str]) -> str:
    if role := _take_one(args, "--role", "agent", "user"):
        kinds = ("agent", "monitor") if role == "agent" else ("owner", "gate")
        args += [f"--kind={kind}" for kind in kinds]
    return "todo list"


def _todo_update(args: list[str]) -> str:
    if "--status=done" in args or ("--status", "done") in pairwise(args):
        raise UsageError("--status cannot mark a todo as done; use `loopx todo complete`")
    _lift_priority(args)
    if _take(args, "--clear-claim"):
        args += ["--release", "--unassign"]
    return "todo update"


def _refresh_state(args: list[str]) -> str:
    labels = _take(args, "--classification") + _take(args, "--delivery-outcome")
    if labels:
        args.insert(0, f"--outcome={', '.join(labels)}")
    return "refresh-state"


_REWRITES: dict[str, Callable[[list[str]], str]] = {
    "todo add": _todo_add,
    "todo complete": _todo_complete,
    "todo list": _todo_list,
    "todo update": _todo_update,
    "refresh-state": _refresh_state,
}


def translate_words(words: list[str]) -> list[str]:
    return [_COMMANDS.get(word, word) for word in words]


def translate_common(argv: list[str]) -> list[str]:
    """The flags that LoopX takes before any command."""
    args = list(argv)
    runtime_root = _take_one(args, "--runtime-root")
    if runtime_root and {"connect", "bootstrap"} & set(args):
        args.append(f"--runtime-root={runtime_root}")
    registry = _take_one(args, "--registry")
    if registry is None and not os.environ.get("LOOPX_PROJECT"):
        registry = os.environ.get("LOOPX_REGISTRY") or None
    # LoopX's global registry names no project; the folder that the caller is in does.
    if registry is None or os.path.basename(registry) == "registry.global.json":
        return args
    state_folder = os.path.dirname(os.path.abspath(registry))
    if os.path.basename(state_folder) != ".loopx":
        raise UsageError("--registry must name a project's .loopx/registry.json")
    return [f"--project={os.path.dirname(state_folder)}", *args]


def translate(name: str, argv: list[str]) -> tuple[str, list[str]]:
    """Our command and arguments for a line that may be in LoopX's spelling."""
    args = list(argv)
    for flag in _DESCRIPTIVE.get(name, ()):
        _take(args, flag)
    if name.startswith("task-lease"):
        _acting_as(args, "--owner")
    elif name == "todo claim":
        _acting_as(args, "--claimed-by")
    elif name == "todo supersede":
        _lift_priority(args, "--next-agent-todo")
    meant = _REWRITES[name](args) if name in _REWRITES else name
    _rename(args, _RENAMED.get(meant, {}))
    return meant, args
