"""What an agent is told about LoopX. Every host gets the same words, plus one line on looping."""

DESCRIPTION = (
    "Plan a long task into a LoopX goal and work through it in governed turns. "
    "Use when the user names LoopX or asks for a tick."
)

_PLAN = """\
**Plan.** Given a task, read enough of the project to slice it, then:

    loopx start-goal --goal-text "THE TASK, IN THE USER'S WORDS"
    loopx todo add --text "ONE SLICE THAT ONE TURN CAN PROVE" [--priority P1] [--after ID]

If `loopx status` shows a goal that already covers the task, only add todos. Then take a turn.
Given `tick`, or no task, just take a turn. Among several goals, pass `--goal-id`.
"""

TURN = """\
**Take a turn.** If a LoopX brief came with this message, your turn is already open. Otherwise:

    loopx turn start

If it says not to run, or fails, give the reason in one line and stop. Otherwise do the one todo
in the brief, inside its scope. Add work that you discover as todos.

**Prove it.** Report what you ran and what you saw:

    loopx turn finish --evidence "WHAT SHOWS THE RESULT" --done

`--done` runs the owner's check. Leave it out if work remains. Report every turn, failures too,
then end your reply.

**Ask when stuck.** If you need a decision, access or permission, ask one concrete question:

    loopx gate ask --text "QUESTION" --option "ONE CHOICE" --option "ANOTHER"

Then finish the turn without `--done`. The answer comes in a later brief.

Only the owner answers gates, resumes, or changes the objective, scope, check or budget. A refusal
is final: pass it on, and never edit `.loopx/`.
"""


def instructions(looping: str, program: str = "loopx") -> str:
    """The whole text. `looping` says how the next turn comes about on this host."""
    text = (
        "LoopX keeps the goal, its todos and its budget, and decides when you may work.\n\n"
        f"{_PLAN}\n{TURN}\n**Next turn.** {looping}\n"
    )
    return naming(program, text)


def naming(program: str, text: str) -> str:
    """`text`, saying how to run `loopx` where it is not on the host's PATH."""
    return text if program == "loopx" else f"{text}\nRun `loopx` as `{program}`.\n"
