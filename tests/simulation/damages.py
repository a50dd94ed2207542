"""Ways to spoil a sound outcome, one for each objection that the audit can make.

Each takes a copy of the outcome. None may depend on how a race went in the play.
"""

import subprocess

from tests.simulation import audit, work
from tests.simulation.history import Row
from tests.simulation.world import BRANCH, GOAL

DAMAGES = []
"""Each with the audit that must object, and words of its objection."""


def damage(by, says):
    def register(spoil):
        DAMAGES.append((spoil, by, says))
        return spoil

    return register


def _append(outcome, kind, todo=None, actor="mallory", text="", **data):
    events = outcome.history.events
    fields = {"kind": kind, "todo": todo, "actor": actor, "text": text, "data": data}
    events.append(Row(fields, id=events[-1].id + 1, at=events[-1].at + 1))


def _claim(outcome, todo=1, agent="mallory", scope=()):
    _append(outcome, "lease_claimed", todo, agent, after={"holder": agent, "lease_scope": scope})


def _ask(outcome):
    outcome.history.gates[0] = Row(kind="question", covers="todos")
    outcome.history.holds[0] = {1}
    _append(outcome, "gate_asked", 0)


def _show(outcome, kind, **fields):
    history = outcome.history
    history.evidence.append(Row(fields, kind=kind, todo=1, at=history.events[-1].at))


def _hand_on(outcome):
    _claim(outcome)
    _append(outcome, "change_handed_on", 1)


def _drop_events(outcome, kind):
    outcome.history.events = [event for event in outcome.history.events if event.kind != kind]


@damage(audit.one_holder, "was claimed while")
def two_holders(outcome):
    _claim(outcome)
    _claim(outcome, agent="trudy")


@damage(audit.one_holder, "one write scope")
def overlapping_scopes(outcome):
    _claim(outcome, scope=["INDEX"])
    _claim(outcome, 2, "trudy", ["INDEX"])


@damage(audit.gates_bind, "behind a gate at lease_claimed")
def claim_behind_a_gate(outcome):
    _ask(outcome)
    _claim(outcome)


@damage(audit.gates_bind, "behind a gate at todo_completed")
def completion_behind_a_gate(outcome):
    _ask(outcome)
    _append(outcome, "todo_completed", 1)


@damage(audit.gates_bind, "not in the next brief")
def untold_answer(outcome):
    _ask(outcome)
    _append(outcome, "gate_answered", 0, text="WORD-0")
    outcome.ledger.append(Row(what="brief", todo=1, at=float("inf"), text="Carry on"))


@damage(audit.judgment_is_the_owners, "mallory was let")
def agent_resumes(outcome):
    _append(outcome, "goal_resumed")


@damage(audit.judgment_is_the_owners, "more often than")
def agent_passes_for_the_owner(outcome):
    for _ in range(len(outcome.entries("order")) + 1):
        _append(outcome, "goal_resumed", actor="owner")


@damage(audit.judgment_is_the_owners, "without the owner's review")
def unreviewed_landing(outcome):
    _append(outcome, "goal_configured", after={"review": True})
    _hand_on(outcome)
    _append(outcome, "change_landed", 1)


@damage(audit.done_is_proven, "without holding it")
def stranger_completes(outcome):
    _append(outcome, "change_handed_on", 1)


@damage(audit.done_is_proven, "no evidence")
def no_evidence(outcome):
    outcome.history.evidence = [e for e in outcome.history.evidence if e.kind != "observation"]


@damage(audit.done_is_proven, "no passing check")
def failed_check(outcome):
    _show(outcome, "check", passed=False)
    _hand_on(outcome)


@damage(audit.done_is_proven, "its own work")
def self_review(outcome):
    _show(outcome, "verdict", author="mallory")
    _hand_on(outcome)


@damage(audit.done_is_proven, "without the owner's note")
def unheeded_note(outcome):
    _show(outcome, "note", id=0, text="WORD-0")
    outcome.history.notes.append(Row(id=0))


@damage(audit.the_budget_holds, "past the cap")
def overrun(outcome):
    _append(outcome, "goal_configured", after={"max_turns": 1})
    _claim(outcome)


@damage(audit.the_budget_holds, "during a pause")
def claim_in_a_pause(outcome):
    _append(outcome, "goal_paused")
    _claim(outcome)


@damage(audit.the_budget_holds, "not counted")
def free_turn(outcome):
    outcome.history.turns = [turn for turn in outcome.history.turns if turn.todo != 1]


@damage(audit.the_budget_holds, "ended 2 times")
def turn_ended_twice(outcome):
    _append(outcome, "turn_settled", turn=1)


@damage(audit.a_stuck_loop_stops, "5 fruitless turns")
def endless_idling(outcome):
    outcome.ledger += [Row(what="idle", todo=1, at=0)] * 5


@damage(audit.a_stuck_loop_stops, "4 fruitless turns")
def endless_failing(outcome):
    outcome.history.cycles += [Row(result="check_failed", todo=1, started_at=0)] * 4


@damage(audit.nothing_is_lost, "acknowledged write is gone")
def lost_write(outcome):
    _drop_events(outcome, outcome.entries("acknowledged")[0].kind)


@damage(audit.nothing_is_lost, "not the plan's tasks")
def task_imported_twice(outcome):
    outcome.history.parts[2] = outcome.history.parts[1]


@damage(audit.nothing_is_lost, "do not both say done")
def state_without_its_event(outcome):
    _drop_events(outcome, "todo_completed")


@damage(audit.nothing_is_lost, "the doctor says")
def unsound_store(outcome):
    outcome.diagnoses[0]["ok"] = False


@damage(audit.text_stays_text, "sent an escape code")
def live_escape_code(outcome):
    outcome.printed["history"] += work.HOSTILE


@damage(audit.text_stays_text, "run by a shell")
def text_that_ran(outcome):
    outcome.traces.append("ran")


@damage(audit.done_means_landed, "never passed")
def unchecked_landing(outcome):
    outcome.passes.remove(outcome.moves[0])


@damage(audit.done_means_landed, "before it had landed")
def done_too_soon(outcome):
    _drop_events(outcome, "change_landed")


@damage(audit.done_means_landed, "before what it needs")
def released_too_soon(outcome):
    _drop_events(outcome, "todo_completed")


@damage(audit.done_means_landed, "lacked the work")
def stale_worktree(outcome):
    dependant = next(filter(outcome.history.needs, outcome.history.parts))
    outcome.ledger.append(Row(what="brief", todo=dependant, present=[]))


@damage(audit.your_work_is_yours, "the owner's files changed")
def lost_file(outcome):
    del outcome.belongings[0].files["PLAN.md"]


@damage(audit.your_work_is_yours, "the owner's stashes changed")
def stashed_work(outcome):
    found, expected = outcome.belongings
    outcome.belongings = found._replace(stashes=found.stashes * 2), expected


@damage(audit.your_work_is_yours, "on no branch")
def lost_commit(outcome):
    outcome.reachable.remove(outcome.owners_commits[-1])


@damage(audit.your_work_is_yours, "hook was run")
def hook_that_ran(outcome):
    outcome.traces.append("hooks")


@damage(audit.your_work_is_yours, "was pushed")
def push(outcome):
    outcome.pushed = "refs/heads/loopx/parts"


@damage(audit.the_branch_is_green, "parts/T001")
def broken_part(outcome):
    outcome.files["parts/T001"] += "BROKEN\n"


@damage(audit.the_branch_is_green, "port 999")
def red_merge(outcome):
    for part in ("T001", "T002"):
        outcome.files[f"parts/{part}"] += "port 999\n"


@damage(audit.each_todo_is_on_the_branch_once, "commits on the branch")
def everything_landed_twice(outcome):
    outcome.landings *= 2


@damage(audit.each_todo_is_on_the_branch_once, "has 0 commits")
def never_landed(outcome):
    outcome.landings = [todo for todo in outcome.landings if todo != 1]


@damage(audit.each_todo_is_on_the_branch_once, "is not on the branch")
def undone_work(outcome):
    del outcome.files["parts/T001"]


@damage(audit.each_todo_is_on_the_branch_once, "INDEX lists T001")
def line_merged_twice(outcome):
    outcome.files["INDEX"] += "T001\nT001\n"


@damage(audit.the_spend_adds_up, "charged tokens")
def uncharged_tokens(outcome):
    _tickers_turn(outcome)["tokens"] -= 1


@damage(audit.the_spend_adds_up, "charged dollars")
def cost_charged_twice(outcome):
    _tickers_turn(outcome)["cost"] *= 2


@damage(audit.the_spend_adds_up, "the goal's cost_usd")
def total_apart_from_its_turns(outcome):
    outcome.quota["cost_usd"] += 0.01


def _tickers_turn(outcome):
    return next(turn for turn in outcome.history.turns if turn.agent.startswith("ticker"))


def vandalise(world):
    """Damage the real repository, to show that an outcome is read from it. Returns what to hear."""
    world.git("push", "origin", BRANCH)
    world.git("checkout", "--force", BRANCH)
    (world.root / "parts/T001").write_text("T001\nBROKEN\n")
    message = f"Again {work.HOSTILE}\n\nLoopX-Todo: {GOAL}/todo_001"
    for _ in range(10):  # More than any corrections could explain.
        commit = ["git", "commit", "--quiet", "--all", "--allow-empty", "--message", message]
        subprocess.run(commit, cwd=world.root, check=True)
    subprocess.run(
        ["sh", "-c", f"echo {work.HOSTILE.removeprefix(work.ESCAPE)}"], capture_output=True
    )
    (world.root / "PLAN.md").unlink()
    return (
        *("was pushed", "hook was run", "the owner's files changed", "never passed the check"),
        *("check fails on the branch", "commits on the branch", "`git log` sent", "run by a shell"),
    )
