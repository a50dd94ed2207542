"""Tools for an agent that does the work."""

from collections.abc import Callable

from loopx_kernel import Stage
from loopx_kernel.capabilities.board.records import Window
from loopx_kernel.capabilities.board.search import EVERYTHING
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Risk
from loopx_kernel.core.model.text import clip, summary
from loopx_tui.hosts.mcp.backend import Backend
from loopx_tui.hosts.mcp.tools import APPENDS, READS, Id, Tools
from loopx_tui.services import json_shapes
from loopx_tui.services.change_phrases import shown_to_owner
from loopx_tui.services.json_shapes import Json, ending, present, short_todo_keys

PAGE_SIZE = 20
_EVIDENCE_SHOWN = 5


def worker_tools(backend: Backend) -> Tools:
    def should_run(agent_id: str = "", goal_id: str = "") -> Json:
        """Ask whether you may start a turn now. It claims nothing. Treat an error as no."""
        with backend.turn_taker(agent_id, goal_id) as session:
            return json_shapes.short_decision_keys(session.turns.should_run())

    def start_turn(agent_id: str = "", goal_id: str = "", todo_id: Id = "") -> Json:
        """Claim a todo and get its instructions, or learn why you may not work now. It uses one
        turn of the budget. Pass the returned agent_id to every later call.
        """
        with backend.turn_taker(agent_id, goal_id) as session:
            started = session.turns.start(todo_id or None, how_to_report=False)
            keys = {"agent_id": session.actor.id, "brief": started.brief}
            return json_shapes.short_decision_keys(started.decision) | present(keys)

    def finish_turn(
        evidence: str, done: bool = False, lesson: str = "", agent_id: str = ""
    ) -> Json:
        """End your turn, giving what you ran and saw as evidence. Set done if the todo is
        finished: the owner's check then runs in a sandbox and must pass. A lesson is a fact
        to tell every later turn.
        """
        with backend.turn_taker(agent_id, needs_name=True) as session:
            finished = session.turns.finish(evidence, done=done, lesson=lesson or ())
            warnings = shown_to_owner(session, finished.todo)
        todo = finished.todo
        keys = {"todo_id": todo and todo.id, "done": bool(todo and todo.status == "done")}
        return keys | present({"judgment": clip(finished.judgment, 1_500), "warnings": warnings})

    def try_check(agent_id: str = "") -> Json:
        """Run your todo's check without ending your turn. A failure does not use up a try."""
        with backend.turn_taker(agent_id, needs_name=True) as session:
            result = session.completion.check()
        output = present({"output": ending(result.output)})
        return {"passed": bool(result.passed), "text": result.text} | output

    def propose_check(proposal: str, agent_id: str = "", goal_id: str = "") -> Json:
        """Propose a test command for a goal that has no check. Work waits for the owner's
        answer.
        """
        with backend.worker(agent_id, goal_id, needs_name=True) as session:
            return {"gate_id": session.goals.propose_check(proposal).id}

    def add_correction(todo_id: Id, text: str, agent_id: str = "") -> Json:
        """Add a correction to the evidence on a todo that you finished."""
        with backend.worker(agent_id, "", needs_name=True) as session:
            return {"todo_id": session.evidence.report(todo_id, observation=text).id}

    def add_todo(
        text: str,
        description: str = "",
        priority: Id = "P2",
        after: tuple[Id, ...] = (),
        risk: Risk | None = None,
        parent: Id | None = None,
        agent_id: str = "",
        goal_id: str = "",
    ) -> Json:
        """Add a todo. Priority is P0 (first) to P4. It waits for the todos in after. If it has a
        risk, the owner must approve it first.
        """
        with backend.worker(agent_id, goal_id) as session:
            todo = session.todos.add(
                text,
                description=description,
                priority=priority,
                after=after,
                risk=risk,
                parent=parent,
            )
            return {"todo_id": todo.id, "stage": todo.stage}

    def ask_gate(
        question: str, options: tuple[str, ...] = (), agent_id: str = "", goal_id: str = ""
    ) -> Json:
        """Ask the owner one concrete question. Your todo (or the goal, if you have claimed none)
        waits for the answer. Then call finish_turn without done.
        """
        with backend.worker(agent_id, goal_id, needs_name=True) as session:
            gate = session.gates.ask(question, options=options)
            return {"gate_id": gate.id, "covers": gate.covers}

    def list_todos(
        stage: Stage = "ready", offset: int = 0, agent_id: str = "", goal_id: str = ""
    ) -> Json:
        """List the todos in one column of the board. Open questions are in needs_you."""
        inputs.count(offset, "offset")
        with backend.worker(agent_id, goal_id) as session, session.project.reading():
            total = session.views.counts()[stage]
            window = Window(offset, max(min(PAGE_SIZE, total - offset), 0))
            cards = session.board.pages(EVERYTHING, {stage: window})[stage].cards
            return {
                "total": total,
                "todos": [short_todo_keys(card.todo, session.project.now) for card in cards],
                "next_offset": offset + PAGE_SIZE if offset + PAGE_SIZE < total else None,
            }

    def read_todo(todo_id: Id, agent_id: str = "", goal_id: str = "") -> Json:
        """Read a todo's full text and its latest evidence."""
        with backend.worker(agent_id, goal_id) as session:
            detail = session.views.detail(todo_id, _EVIDENCE_SHOWN)
            change = session.changes.of(detail.todo)
        todo = detail.todo
        more = {
            "text": todo.title,
            "description": todo.description,
            "reason": summary(todo.reason),
            "check": detail.check_command,
            "change": change and json_shapes.change_keys(change),
            "output": detail.gate and ending(detail.gate.output),
            "evidence": list(map(json_shapes.short_evidence_keys, detail.evidence)),
        }
        return short_todo_keys(todo, session.project.now) | present(more)

    # `should_run` catches up on what is due, so it can wake a todo or gate a stuck one.
    appending: tuple[Callable[..., Json], ...] = (
        should_run,
        start_turn,
        finish_turn,
        add_todo,
        ask_gate,
    )
    appending += (try_check, propose_check, add_correction)
    return {list_todos: READS, read_todo: READS, **dict.fromkeys(appending, APPENDS)}
