"""What an agent is told about LoopX. Every host gets the same words, plus one line on looping."""

import shlex

from loopx_kernel import Goal
from loopx_kernel.model.record import Record

DESCRIPTION = (
    "Plan a long task into a LoopX goal and work through it in governed turns. "
    "Use when the user names LoopX or asks for a tick."
)

_PLAN = """\
**Plan.** Given a task, read enough of the project to slice it, then:

    loopx start-goal --goal-text "THE TASK, IN THE USER'S WORDS" --propose-check "THE TEST COMMAND"
    loopx todo add --text "ONE SLICE THAT ONE TURN CAN PROVE" [--priority P1] [--after ID]

The check is the one command that must exit 0 after every todo, such as `make test`. No turn starts
until the owner approves it. Leave it out only if no command can test the work.
If `loopx status` shows a goal that already covers the task, only add todos, and if that goal has
no check, run `loopx goal propose-check "THE TEST COMMAND"`. Then take a turn.
Given `tick`, or no task, just take a turn. Among several goals, pass `--goal-id`.
"""

_TURN = """\
**Take a turn.** If a LoopX brief came with this message, your turn is already open. Otherwise:

    loopx turn start

If it says not to run, or fails, give the reason in one line and stop. Otherwise do the one todo
in the brief, inside its scope, by the project's own rules (`AGENTS.md`, `CLAUDE.md`). Add work
that you discover with `loopx todo add --text "WHAT"`.

**Prove it.** Try the check, if there is one, as often as you like. Then report what you
ran and what you saw:

    loopx todo check
    loopx turn finish --evidence "WHAT SHOWS THE RESULT" --done [--lesson "WHAT LATER TODOS NEED"]

`--done` runs the check again. Leave it out if work remains. Report every turn, failures too, then
end your reply. Never delete, skip or weaken a test to pass: the owner is shown any that you do.
To correct a report later, run `loopx todo update ID --evidence "THE CORRECTION"`.

**If the todo is done already,** finish it with `--done` and evidence that shows so. The owner sees
that no file changed. **If it is wrong,** replace it, then finish the turn without `--done`:

    loopx todo supersede --text "THE RIGHT TODO" --reason "WHY"

That is not for a todo that is only hard. Split off a part with `todo add`, or ask.

**Ask when stuck.** If you need a decision, access or permission, ask one concrete question:

    loopx gate ask --text "QUESTION" --option "ONE CHOICE" --option "ANOTHER"

Then finish the turn without `--done`, saying how far you got. The answer comes in a later brief.

A reply or a hook may bring the owner's note on your todo. Follow it before you finish.

Only the owner answers gates, resumes, or changes the objective, scope, check or budget. A refusal
is final: pass it on, and never edit `.loopx/`.
"""


def instructions(looping: str, program: str = "loopx") -> str:
    """The whole text. `looping` says how the next turn comes about on this host."""
    text = (
        "LoopX keeps the goal, its todos and its budget, and decides when you may work.\n\n"
        f"{_PLAN}\n{_TURN}\n**Next turn.** {looping}\n"
    )
    return _naming(program, text)


def _naming(program: str, text: str) -> str:
    """`text`, saying how to run `loopx` where it is not on the host's PATH."""
    return text if program == "loopx" else f"{text}\nRun `loopx` as `{shlex.quote(program)}`.\n"


Onboarding = tuple[list[str], str, str]
"""The steps, what to type or paste into the host, and what that way of looping cannot do."""


class Recruit(Record):
    """An agent that is to join a goal."""

    goal: Goal
    program: str
    agent_id: str | None
    """None leaves it to the host's conversation."""
    scope: str | None = None

    @property
    def tick(self) -> str:
        return f"loopx tick --goal-id {self.goal.id}"

    def command(self, line: str) -> str:
        agent = ["--agent-id", self.agent_id] if self.agent_id else []
        return shlex.join([self.program, *line.split(), "--goal-id", self.goal.id, *agent])

    def _turn(self) -> str:
        """Instructions for taking a turn, for an agent that has no skill installed."""
        text = _TURN.replace("    loopx turn start\n", f"    {self.command('turn start')}\n")
        text += "Use the commands in the brief, which name your goal and agent.\n"
        return f"{text}Keep to this part of the work: {self.scope}\n" if self.scope else text

    def prompt(self, opening: str, ending: str) -> str:
        return _naming(self.program, f"{opening}\n\n{self._turn()}\n{ending}")

    def setup(self, install_arguments: str, *then: str) -> list[str]:
        install = f"{shlex.quote(self.program)} install {install_arguments} --execute"
        name = f"Start the host with LOOPX_AGENT_ID={self.agent_id} in its environment."
        return [f"In the project: {install}", *then, *([name] if self.agent_id else [])]

    def under_own_runner(self) -> Onboarding:
        steps = [
            f"Before each turn your runner calls: {self.command('turn start --exit-code')}",
            "On exit 0 it gives the agent that output, and otherwise it starts no agent.",
        ]
        return steps, self._turn(), "Only your runner can keep the agent from starting."
