"""The gates in which a cycle can end: a trespass, a question, or a todo that gets nowhere."""

from collections.abc import Mapping

from loopx_kernel.capabilities.runs import permissions, rules, store
from loopx_kernel.capabilities.runs.records import UNKNOWN_FILES, Cycle, Outcome, Run
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import OWNER, Gate, Todo
from loopx_kernel.core.model.text import clip, plural, summary
from loopx_kernel.core.operators.gates import Gates
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.store import gates, goals
from loopx_kernel.core.transaction import Transaction

TRY_AGAIN, CHECK_LAST = "Try again", "Check only the last todo"
_PART_BYTES = 4_000
_CONTEXT_BYTES = 56_000


def after_cycle(
    holder: Transaction, run: Run, cycle: Cycle, todo: Todo, outcome: Outcome
) -> Gate | None:
    is_over = todo.is_closed or not holder.goal().is_open
    if outcome.result == "trespass":
        question = _about_trespass(cycle, outcome, holds_goal=outcome.stops_goal or is_over)
        context = outcome.notes
        if outcome.trespasses != UNKNOWN_FILES and cycle.workdir is None:
            undo = rules.restore_command(run, cycle.baseline, holder.project.root)
            context += f"\n\nTo put back the whole cycle now: `{undo}`"
        return _trespass_gate(holder, todo, question, context, outcome.output, outcome.stops_goal)
    if is_over:
        return None
    if outcome.request:
        return permissions.ask(holder.as_kernel(run.goal_id), todo, outcome.request)
    if outcome.result == "question":
        is_long = len(outcome.notes) > inputs.MAX_TITLE_CHARS
        options = [summary(rules.storable(text), inputs.MAX_NAME_CHARS) for text in outcome.options]
        parts = [outcome.notes] if is_long else []
        if outcome.failing_check and cycle.workdir is None:
            store.update_cycle(holder.db, cycle.id, failing_check=outcome.failing_check)
            parts.append(
                f"The unfinished work on {todo.name} fails a check that other todos share, so "
                f"they wait for your answer too. {_way_back(holder, run, cycle)}"
            )
        return Gates(holder).ask(
            clip(outcome.notes, inputs.MAX_TITLE_CHARS) if is_long else outcome.notes,
            options=filter(None, options),
            todos=[todo.number],
            context="\n\n".join(parts),
        )
    if rules.is_out_of_cycles(cycle, outcome.result, run.settings):
        return _out_of_cycles(holder.as_kernel(run.goal_id), run, cycle, todo, outcome)
    if outcome.result == "crashed":
        return _about_crashes(holder.as_kernel(run.goal_id), todo)
    return None


def _about_crashes(tx: Transaction, todo: Todo) -> Gate | None:
    if not rules.keeps_crashing(store.cycles_on(tx.db, todo.number), todo):
        return None
    question = (
        f"Todo {todo.name} is stuck: the runner died during each of its last {rules.MAX_CRASHES} "
        f"cycles. May it be tried again? {summary(todo.title)}"
    )
    context = "Unless you killed the runner, the work may be the cause, as by using up the memory."
    return tx.open_gate("stuck", question, holds=[todo], context=context)


def _about_trespass(cycle: Cycle, outcome: Outcome, *, holds_goal: bool) -> str:
    during = f"during cycle {cycle.number} on #{cycle.todo}"
    stop = "pause the goal" if holds_goal else "block the todo"
    if not outcome.trespasses:
        return (
            f"Something wrote to LoopX's database directly {during}. The edits that were found "
            f"have been undone. Approve to go on; reject to {stop}."
        )
    meanwhile = "its change does not land" if cycle.workdir else "nothing is done in that folder"
    if outcome.trespasses == UNKNOWN_FILES:
        return (
            f"What changed {during} is not known, and a test may have been rewritten. "
            f"Look the files over, and approve when they are as you want them; reject to {stop}. "
            f"Until you approve, {meanwhile}."
        )
    keep = "keep the change"
    if outcome.is_checks_doing:
        keep = "count this as the check's own output from now on"
    elif outcome.stops_goal and cycle.workdir:
        keep = "go on with the rest of its work, without its edit to the plan or rubric"
    return (
        f"{summary(', '.join(outcome.trespasses), 300)} changed {during}, which was not allowed "
        f"to change that. Approve to {keep}; reject to {stop} and have the next run put it back. "
        f"Until then, {meanwhile}."
    )


def about_files_left(tx: Transaction, todo: Todo, left: Mapping[str, str]) -> Gate | None:
    question = (
        f"{summary(rules.storable(', '.join(sorted(left))), 300)} could not be put back. "
        "Approve when the files are as you want them; reject to have it tried again."
    )
    reasons = "\n".join(f"- {name} ({left[name]})" for name in sorted(left))
    return _trespass_gate(tx, todo, question, rules.storable(reasons))


def _trespass_gate(
    tx: Transaction, todo: Todo, question: str, context: str, diff: str = "", for_goal: bool = False
) -> Gate | None:
    """Open a trespass gate. If the todo's goal has closed, use another, since the files remain."""
    open_ids = [goal.id for goal in goals.every(tx.db) if goal.is_open]
    if not open_ids:
        return None
    is_open = todo.goal_id in open_ids
    held = [todo] if is_open and not (for_goal or todo.is_closed) else []
    kernel = tx.as_kernel(todo.goal_id if is_open else open_ids[0])
    return kernel.open_gate("trespass", question, holds=held, context=context, output=diff or None)


def _out_of_cycles(tx: Transaction, run: Run, cycle: Cycle, todo: Todo, outcome: Outcome) -> Gate:
    earlier, tried = store.cycles_on(tx.db, todo.number), plural(cycle.number, "cycle")
    parts = [f"{note.heading}\n{clip(note.text, _PART_BYTES)}" for note in rules.fix_notes(earlier)]
    if (passed := rules.last_pass(earlier)) and passed.checkpoint and passed.workdir is None:
        its_run = store.get(tx.db, passed.run)
        back = rules.restore_command(its_run, passed.checkpoint, tx.project.root)
        parts.insert(0, f"An earlier cycle passed. To go back: `{back}`")
    is_broken = outcome.failing_check is not None
    # Nothing lands unchecked, so on a branch the check cannot be put off.
    is_own = outcome.failing_check == store.check_of(tx.db, todo) and cycle.workdir is None
    can_wait = is_broken and is_own and store.others_need(tx.db, todo, outcome.failing_check, run)
    if is_broken:
        question = (
            f"The check still fails after {tried} on {todo.name}. Other todos share it, so none "
            "is tried until you answer. How should the run go on?"
        )
        advice = _about_broken_check(todo, can_wait=can_wait)
        parts.insert(0, advice if cycle.workdir else f"{advice} {_way_back(tx, run, cycle)}")
        store.update_cycle(tx.db, cycle.id, failing_check=outcome.failing_check)
    else:
        question = (
            f"Todo {todo.name} is not done after {tried}. May it be tried again? "
            f"Last note: {summary(outcome.notes, 300)}"
        )
    return tx.open_gate(
        "broken_check" if is_broken else "out_of_cycles",
        question,
        options=(TRY_AGAIN, CHECK_LAST) if can_wait else (),
        holds=[todo],
        context=clip("\n\n".join([todo.title, *parts]), _CONTEXT_BYTES),
        output=outcome.output or None,
    )


def _way_back(tx: Transaction, run: Run, cycle: Cycle) -> str:
    first = store.cycles_on(tx.db, cycle.todo)[-1]
    back = rules.restore_command(run, first.baseline, tx.project.root)
    return f"A rejection leaves its files as they are. To put them back first: `{back}`"


def _about_broken_check(todo: Todo, *, can_wait: bool) -> str:
    advice = (
        f"If the check should pass already, fix it or say how, and have {todo.name} tried again."
    )
    if can_wait:
        advice += (
            f' If it cannot pass until all the todos are done, choose "{CHECK_LAST}": the critic '
            "alone then grades the others, and the last must pass the check."
        )
    return f"{advice} Reject to block {todo.name} and try the next todo."


def waive_check_if_put_off(tx: Transaction, run: Run, todo: Todo) -> None:
    """Waive this todo's check if the owner chose to run it only on the last todo that shares it."""
    gate = store.check_gate(tx.db, todo)
    is_put_off = gate and gates.get(tx.db, gate).choice == CHECK_LAST
    if is_put_off and store.others_need(tx.db, todo, store.check_of(tx.db, todo), run):
        Todos(tx.acting_as(Caller(OWNER))).edit(todo.number, check_command="")
