"""The fields that say where a goal's work is done, which the goal's form and the run's share."""

from collections.abc import Callable
from typing import Any

from loopx_kernel import Goal
from loopx_kernel.core.model.settings import default_branch
from loopx_tui.board.dialogs.form import Answers, Field
from loopx_tui.services import typed

_CHECKOUT, _WORKTREES = "your checkout", "worktrees"
_USUAL_JOBS = 4


def _in_worktrees(answers: Answers) -> bool:
    return answers["where"] == _WORKTREES


def fields(goal: Goal, *, may_drop_branch: bool) -> list[Field]:
    places = (_CHECKOUT, _WORKTREES) if may_drop_branch or not goal.branch else (_WORKTREES,)
    jobs = goal.jobs or (1 if goal.branch else _USUAL_JOBS)
    setup = "none; or a command that installs what a worktree needs"
    return [
        Field("where", "Where", _WORKTREES if goal.branch else _CHECKOUT, choices=places),
        Field("jobs", "Workers", str(jobs), "how many work at once", when=_in_worktrees),
        Field("branch", "Land on", goal.branch or "", default_branch(goal.id), when=_in_worktrees),
        Field("setup_command", "Set-up", goal.setup_command or "", setup, when=_in_worktrees),
        Field(
            "review",
            "Review",
            "yes" if goal.review else "no",
            hint="you accept each change first",
            choices=("no", "yes"),
        ),
    ]


def settings(goal: Goal, answers: Answers) -> dict[str, Any]:
    """The goal's settings that the answers change."""
    moved = {"jobs", "branch"} if "where" in answers.changed else set()
    parsers: dict[str, Callable[[str], object]] = {
        "jobs": typed.number if _in_worktrees(answers) else lambda _: None,
        "branch": lambda name: name or default_branch(goal.id) if _in_worktrees(answers) else None,
        "setup_command": typed.optional(str),
        "review": lambda word: word == "yes",
    }
    return answers.parsed(parsers, also=moved)


def in_words(goal: Goal, answers: Answers) -> str:
    passed = "What you accept" if answers["review"] == "yes" else "What passes"
    if not _in_worktrees(answers):
        return f"One worker builds in your checkout. {passed} stays in your files, uncommitted."
    jobs, branch = answers["jobs"] or "Some", answers["branch"] or default_branch(goal.id)
    who = "One worker builds in a worktree" if jobs == "1" else f"{jobs} workers build in worktrees"
    return f"{who} outside the project. {passed} lands on {branch}, one commit for each todo."
