"""Tools for an agent that plans work, hands it to the runner and talks to the owner."""

from loopx_kernel import Refusal, Session
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.core.model.records import MessageKind
from loopx_kernel.core.model.text import summary
from loopx_tui.hosts.mcp.backend import Backend
from loopx_tui.hosts.mcp.tools import APPENDS, ENDS_WORK, READS, STARTS_A_RUN, Id, Tools
from loopx_tui.runner.locks import daemon_is_serving, runner_state
from loopx_tui.services import json_shapes, plans
from loopx_tui.services.json_shapes import Json, ending, present, short_todo_keys
from loopx_tui.services.queueing import Order, preview, request
from loopx_tui.services.run_phrases import state_of
from loopx_tui.services.spending import spend_keys

_GOALS_SHOWN = 5
_GOALS_NAMED = 20
_RUNS_SHOWN = 5
_CYCLES_SHOWN = 10
_TREE_ROWS = 40


def planner_tools(backend: Backend) -> Tools:
    def status(project: str = "", goal_id: str = "") -> Json:
        """List the goals, what needs the owner, recent runs, and the projects where you may
        queue runs.
        """
        keys = {"projects": list(backend.open_projects()), "daemon_serving": daemon_is_serving()}
        try:
            with backend.planner(project, goal_id) as session, session.project.reading():
                return _project_keys(session) | keys
        except Refusal as refusal:
            if refusal.code != "not_connected":
                raise
            return keys

    def dispatch_task(title: str, prompt: str = "", project: str = "", goal_id: str = "") -> Json:
        """Queue one task on the owner's machine. One sandboxed agent builds it and another
        grades it.
        """
        with backend.planner(project, goal_id) as session:
            return _queued(session, request(session, Order(task=f"{title}\n\n{prompt}")))

    def start_loop(
        plan: str,
        max_cycles: int | None = None,
        polish: bool = False,
        dry_run: bool = False,
        project: str = "",
        goal_id: str = "",
    ) -> Json:
        """Queue a plan. Each task becomes a todo, which is built and graded up to max_cycles
        times. With polish, work goes on improving after a pass. dry_run only shows the todos.
        """
        with backend.planner(project, goal_id) as session:
            remarks: list[str] = []
            order = Order(plan=plan, on_import=lambda done: remarks.extend(plans.remarks(done)))
            if dry_run:
                keys = plans.preview_keys(preview(session, order), _TREE_ROWS)
            else:
                keys = _queued(session, request(session, order, max_cycles, polish))
            return keys | present({"remarks": remarks or None})

    def read_run(run_id: Id, project: str = "") -> Json:
        """Read a run's state, its cost and its latest verdicts."""
        with backend.planner(project) as session:
            run, cycles = session.run_views.detail(run_id, _CYCLES_SHOWN)
        latest = list(map(json_shapes.short_cycle_keys, cycles))
        spend = {"cycles": run.cycles} | present(spend_keys(run, "cost_usd"))
        output = present({"output": ending(run.output)})
        return _run_keys(session, run) | spend | output | {"latest_cycles": latest}

    def cancel_run(run_id: Id, project: str = "") -> Json:
        """Cancel a run that you queued."""
        with backend.planner(project) as session:
            return _run_keys(session, session.runs.cancel(run_id))

    def send_message(
        text: str,
        kind: MessageKind = "info",
        options: tuple[str, ...] = (),
        project: str = "",
        goal_id: str = "",
    ) -> Json:
        """Put a message on the owner's board. If it is a question, you cannot queue runs until
        it is answered; see read_answer.
        """
        with backend.planner(project, goal_id) as session:
            card = session.messages.send(text, kind, options)
        return {"gate_id" if card.kind == "gate" else "todo_id": card.id}

    return {
        **dict.fromkeys((status, read_run), READS),
        **dict.fromkeys((dispatch_task, start_loop), STARTS_A_RUN),
        cancel_run: ENDS_WORK,
        send_message: APPENDS,
    }


def answer_tool(backend: Backend) -> Tools:
    """Workers read their answers this way too."""

    def read_answer(gate_id: Id, project: str = "") -> Json:
        """Read the owner's answer to a gate or question, if there is one yet."""
        with backend.planner(project) as session:
            return json_shapes.answer_keys(session.views.gate(gate_id))

    return {read_answer: READS}


def _project_keys(session: Session) -> Json:
    goals = [session.views.goal()] if session.goal_id else session.views.goals()
    goals.sort(key=lambda goal: not goal.is_open)
    goal_ids = [goal.id for goal in goals if session.goal_id or goal.status != "archived"]
    others = goal_ids[_GOALS_SHOWN:]
    runs = session.run_views
    return {
        "goals": [_goal_keys(session, goal_id) for goal_id in goal_ids[:_GOALS_SHOWN]],
        **present({"other_goals": len(others) or None, "other_goal_ids": others[:_GOALS_NAMED]}),
        "open_to_runs": runs.opening() is not None,
        "runs": [_run_keys(session, row.run) for row in runs.rows(_RUNS_SHOWN)],
    }


def _goal_keys(session: Session, goal_id: str) -> Json:
    # Use the owner's view: a planner claims nothing, so what would stop its claim is irrelevant.
    status = session.project.as_owner(goal_id).views.status()
    decision = status.decision
    return json_shapes.short_decision_keys(decision) | {
        "objective": summary(decision.goal.objective, 400),
        "counts": decision.tally.by_name,
        "needs_owner": [short_todo_keys(todo, decision.at) for todo in status.needs_owner],
    }


def _run_keys(session: Session, run: Run) -> Json:
    return json_shapes.short_run_keys(run, state_of(run, runner_state(session.project.root, run)))


def _queued(session: Session, run: Run) -> Json:
    waits = None if daemon_is_serving() else "It starts once the owner runs `loopx daemon`."
    return _run_keys(session, run) | present({"goal_id": run.goal_id, "note": waits})
