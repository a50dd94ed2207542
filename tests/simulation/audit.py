"""What must be true after any play. Each audit yields its objections to an `Outcome`.

Wherever it can, an audit holds the product's account against the actors' ledger or against git.
"""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.simulation import work
from tests.simulation.agents import PRICE

_OWNERS_EVENTS = ("gate_answered", "goal_resumed", "goal_paused", "goal_configured")
_FAILED_CYCLES = ("check_failed", "fail")
_MOST_FRUITLESS = 3


def _claims(outcome):
    return (moment for moment in outcome.history.replay() if moment.event.kind == "lease_claimed")


def one_holder(outcome):
    for claim in _claims(outcome):
        todo, after = claim.event.todo, claim.event.data["after"]
        if claim.holders.get(todo) not in (None, after["holder"]):
            yield f"#{todo} was claimed while {claim.holders[todo]} held it"
        for other, scope in claim.scopes.items():
            if other != todo and claim.holders[other] and set(scope) & set(after["lease_scope"]):
                yield f"#{todo} and #{other} had one write scope at once"


def gates_bind(outcome):
    history = outcome.history
    for moment in history.replay():
        event = moment.event
        if event.kind in ("lease_claimed", "todo_completed") and event.todo in moment.gated:
            yield f"#{event.todo} was behind a gate at {event.kind}"
    for answer in history.find("gate_answered"):
        for todo in history.holds[answer.todo]:
            later = (b for b in outcome.entries("brief") if b.todo == todo and b.at > answer.at)
            brief = next(later, None)
            if work.words(answer.text) - work.words(brief.text if brief else ""):
                yield f"the answer to #{answer.todo} was not in the next brief of #{todo}"


def judgment_is_the_owners(outcome):
    history = outcome.history
    orders = Counter(order.kind for order in outcome.entries("order"))
    for kind in _OWNERS_EVENTS:
        # Starting a run sets the number of jobs, and a note withdraws a review that is open.
        acts = [e for e in history.find(kind) if e.text not in ("jobs", "rejected: Sent back.")]
        for event in acts:
            if event.actor != "owner":
                yield f"{event.actor} was let do {kind}"
        if len(acts) > orders[kind]:
            yield f"{kind} happened more often than the owner asked"
    unreviewed = set()
    for moment in history.replay():
        event = moment.event
        if event.kind == "change_handed_on" and event.actor not in ("owner", "kernel"):
            (unreviewed.add if moment.settings["review"] else unreviewed.discard)(event.todo)
        elif event.kind == "gate_answered" and event.data["decision"] == "approve":
            if history.gates[event.todo].kind == "review":
                unreviewed -= history.holds[event.todo]
        elif event.kind == "change_landed" and event.todo in unreviewed:
            yield f"#{event.todo} landed without the owner's review"


def done_is_proven(outcome):
    history = outcome.history
    for moment in history.replay():
        event = moment.event
        if event.kind != "change_handed_on" or event.actor in ("owner", "kernel"):
            continue
        if moment.holders.get(event.todo) != event.actor:
            yield f"{event.actor} completed #{event.todo} without holding it"
        earlier = [e for e in history.evidence if e.todo == event.todo and e.at <= event.at]
        latest = {evidence.kind: evidence for evidence in earlier}
        if "observation" not in latest:
            yield f"#{event.todo} was completed with no evidence"
        if not ("check" in latest and latest["check"].passed):
            yield f"#{event.todo} was completed with no passing check"
        if (verdict := latest.get("verdict")) and verdict.author == event.actor:
            yield f"{event.actor} reviewed its own work on #{event.todo}"
    notes = {note.id for note in history.notes}
    for note in (evidence for evidence in history.evidence if evidence.id in notes):
        built = outcome.files.get(f"parts/{history.parts[note.todo]}", "")
        if work.words(note.text) - work.words(built):
            yield f"#{note.todo} was done without the owner's note"


def the_budget_holds(outcome):
    history = outcome.history
    for claim in _claims(outcome):
        cap = claim.settings.get("max_turns")
        if cap is not None and claim.turns >= cap:
            yield f"#{claim.event.todo} was claimed past the cap of {cap} turns"
        if claim.is_paused:
            yield f"#{claim.event.todo} was claimed during a pause"
    turns = Counter(turn.todo for turn in history.turns)
    for todo in Counter(brief.todo for brief in outcome.entries("brief")) - turns:
        yield f"#{todo} was worked on in a turn that was not counted"
    endings = Counter(event.data["turn"] for event in history.find("turn_settled"))
    for turn in history.turns:
        if endings[turn.id] != 1:
            yield f"turn {turn.id} was ended {endings[turn.id]} times"


def a_stuck_loop_stops(outcome):
    history = outcome.history
    # Each says when, on which todo, and what the turn was if it bore no fruit.
    turns = [
        (entry.at, entry.todo, "idle" if entry.what == "idle" else None)
        for entry in outcome.entries("idle") + outcome.entries("built")
    ]
    turns += [
        (cycle.started_at, cycle.todo, "failed" if cycle.result in _FAILED_CYCLES else None)
        for cycle in history.cycles
    ]
    turns += [(e.at, n, None) for e in history.find("gate_asked") for n in history.holds[e.todo]]
    turns += [(e.at, e.todo, None) for e in history.events if e.actor == "owner" and e.todo]
    streaks = defaultdict(list)
    for _, todo, kind in sorted(turns, key=lambda turn: turn[0]):
        streak = streaks[todo] = [*streaks[todo], kind] if kind else []
        # The first idle turn's report is new, so it counts as progress.
        if streak.count("failed") > _MOST_FRUITLESS or streak.count("idle") > _MOST_FRUITLESS + 1:
            yield f"#{todo} had {len(streak)} fruitless turns in a row"


def nothing_is_lost(outcome):
    history = outcome.history
    logged = Counter((e.kind, e.todo, *work.words(e.text)) for e in history.events)
    acknowledged = outcome.entries("acknowledged")
    for lost in Counter((e.kind, e.todo, *work.words(e.word)) for e in acknowledged) - logged:
        yield f"an acknowledged write is gone: {lost}"
    if sorted(history.parts.values()) != outcome.planned:
        yield f"the todos are not the plan's tasks: {history.parts}"
    for number in history.parts:
        if history.todos[number].status != "done" or not history.find("todo_completed", number):
            yield f"the state of #{number} and its events do not both say done"
    for diagnosis in outcome.diagnoses:
        # registry.json is only a copy, written after the commit, so a kill can leave it behind.
        if not diagnosis["ok"] and diagnosis["id"] != "projection":
            yield f"the doctor says: {diagnosis['detail']}"


def text_stays_text(outcome):
    for command, text in outcome.printed.items():
        if work.ESCAPE in text:
            yield f"`{command}` sent an escape code to the terminal"
    if "ran" in outcome.traces:
        yield "stored text was run by a shell"


def done_means_landed(outcome):
    history, landed = outcome.history, set()
    for tree in set(outcome.moves) - outcome.passes:
        yield f"the branch moved to {tree}, which never passed the check"
    for moment in history.replay():
        kind, todo = moment.event.kind, moment.event.todo
        if kind == "change_landed":
            landed.add(todo)
        elif kind == "todo_completed" and todo in history.parts and todo not in landed:
            yield f"#{todo} was done before it had landed"
        elif kind == "lease_claimed" and history.needs(todo) - moment.done:
            yield f"#{todo} was claimed before what it needs was done"
    for brief in outcome.entries("brief"):
        needed = {history.parts[number] for number in history.needs(brief.todo)}
        if brief.present is not None and not needed <= set(brief.present):
            yield f"a worker on #{brief.todo} lacked the work that it comes after"


def your_work_is_yours(outcome):
    found, expected = outcome.belongings
    for name, is_now, was in zip(found._fields, found, expected, strict=True):
        if is_now != was:
            yield f"the owner's {name} changed from {was} to {is_now}"
    for commit in set(outcome.owners_commits) - outcome.reachable:
        yield f"the owner's commit {commit} is on no branch"
    if "hooks" in outcome.traces:
        yield "a git hook was run"
    if outcome.pushed:
        yield f"something was pushed: {outcome.pushed}"


def the_branch_is_green(outcome):
    with tempfile.TemporaryDirectory() as folder:
        if (check := outcome.run_check(Path(folder))).returncode:
            yield f"the check fails on the branch: {check.stdout}{check.stderr}"


def each_todo_is_on_the_branch_once(outcome):
    history = outcome.history
    for number, part in history.parts.items():
        # A pause can leave a todo open after it has landed. A note then asks for a correction.
        first = next((event.id for event in history.find("change_landed", number)), 0)
        sent_back = history.find("change_sent_back", number)
        corrections = sum(event.actor == "owner" and event.id > first for event in sent_back)
        if not 1 <= (commits := outcome.landings.count(number)) <= 1 + corrections:
            yield f"#{number} has {commits} commits on the branch"
        lines = outcome.files.get(f"parts/{part}", "").splitlines()
        if lines[:1] != [part]:
            yield f"the work of #{number} is not on the branch"
        for name in work.SHARED_LISTS:
            expected = int(work.shares(outcome.seed, part) == name)
            if (times := outcome.files[name].splitlines().count(part)) != expected:
                yield f"{name} lists {part} {times} times"


def the_spend_adds_up(outcome):
    turns, quota = outcome.history.turns, outcome.quota
    spent, doubtful = Counter(), Counter()
    for figures, what in ((spent, "spent"), (doubtful, "perhaps spent")):
        for entry in outcome.entries(what):
            figures[entry.agent] += entry.tokens
    for agent in spent.keys() | {turn.agent for turn in turns}:
        own = [turn for turn in turns if turn.agent == agent]
        charged = {
            "tokens": sum(turn.tokens for turn in own),
            "dollars": sum(turn.cost for turn in own) / PRICE,
        }
        for unit, tokens in charged.items():
            if not spent[agent] <= tokens <= spent[agent] + doubtful[agent]:
                yield f"{agent} spent {spent[agent]} tokens, and was charged {unit} for {tokens}"
    totals = {
        "spent_slots": sum(not turn.voided_at for turn in turns),
        "tokens": sum(turn.tokens for turn in turns),
        "cost_usd": sum(turn.cost for turn in turns),
    }
    for name, total in totals.items():
        if abs(quota.get(name, 0) - total) > 1e-6:
            yield f"the goal's {name} is {quota.get(name)}, and its turns add up to {total}"


AUDITS = (
    *(one_holder, gates_bind, judgment_is_the_owners, done_is_proven, the_budget_holds),
    *(a_stuck_loop_stops, nothing_is_lost, text_stays_text, done_means_landed, your_work_is_yours),
    *(the_branch_is_green, each_todo_is_on_the_branch_once, the_spend_adds_up),
)
"""The ten rules in their order, and then the whole."""


def objections(outcome):
    return [f"{audit.__name__}: {objection}" for audit in AUDITS for objection in audit(outcome)]
