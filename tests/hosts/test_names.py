"""Which agent a conversation is: with subagents in worktrees, and after its id has changed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.conversation import Conversation, context
from tests.support.git_repository import commit, git

SHELL = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "one"}
FINISH = ("turn", "finish", "--evidence", "Did it", "--done")


@pytest.fixture(autouse=True)
def todos(owner):
    for title in ("Write the encoder", "Stream rows", "Document"):
        owner.todos.add(title)


@pytest.fixture
def claude(project):
    return Conversation(project, "claude-code")


@pytest.fixture
def worktrees(folder, tmp_path):
    commit(folder, "Start")
    paths = [tmp_path / name for name in ("left", "right")]
    for path in paths:
        git(folder, "worktree", "add", path)
    return paths


def holders(owner):
    return [owner.views.todo(number).holder for number in (1, 2, 3)]


def statuses(owner):
    return [owner.views.todo(number).status for number in (1, 2, 3)]


def test_subagents_that_ask_at_once_get_different_todos_and_finish_their_own(
    loopx, owner, worktrees
):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: loopx("turn", "start", cwd=path, env=SHELL), worktrees))
    assert len(set(holders(owner))) == 3

    for path in worktrees:
        loopx(*FINISH, cwd=path, env=SHELL)
    assert statuses(owner) == ["done", "done", "open"]


def test_subagents_leave_their_parents_todo_alone_and_all_claims_end_with_it(
    claude, loopx, owner, worktrees
):
    claude.prompt()
    for path in worktrees * 2:
        loopx("turn", "start", cwd=path, env=SHELL)
    assert len(set(holders(owner)) - {None}) == 3
    assert "Write the encoder" in context(claude.prompt())

    claude.fire("SessionEnd")
    assert holders(owner) == [None] * 3


def test_a_conversation_may_do_its_own_todo_in_a_worktree(claude, loopx, owner, worktrees):
    claude.prompt()

    loopx(*FINISH, cwd=worktrees[0], env=SHELL)

    assert owner.views.todo(1).closed_by == claude.agent.actor.id


def test_a_subagents_turn_is_metered_with_its_conversation(claude, loopx, owner, worktrees):
    owner.goals.configure(max_cost=10)
    claude.status_line(0)
    claude.prompt("/loopx Carry on")
    loopx("turn", "start", cwd=worktrees[0], env=SHELL)
    loopx(*FINISH, cwd=worktrees[0], env=SHELL)
    claude.status_line(2)

    assert loopx.json("turn", "start", cwd=worktrees[0], env=SHELL)["should_run"]
    assert owner.views.decision().quota.budget.cost == 2


def test_a_codex_subagents_prompts_are_its_own(project, owner):
    codex = Conversation(project, "codex")
    codex.prompt()

    assert "Stream rows" in context(codex.prompt(agent_id="child"))
    codex.prompt("Look into it", agent_id="other")
    assert "has not reported" in codex.stop()["reason"]


def test_a_turn_carries_on_each_time_that_compaction_changes_the_id(claude, project, loopx, owner):
    brief = context(claude.prompt())

    for name in ("two", "three"):
        renamed = Conversation(project, "claude-code", name)
        assert context(renamed.fire("SessionStart", source="compact")) == brief
    claude.fire("SessionEnd")
    loopx(*FINISH, env=SHELL | {"CLAUDE_CODE_SESSION_ID": "three"})

    assert owner.views.todo(1).closed_by == claude.agent.actor.id
    assert "Stream rows" in context(renamed.prompt())
    renamed.fire("SessionEnd")
    assert holders(owner) == [None] * 3


def test_a_named_agents_loop_carries_on_too(project):
    brief = context(Conversation(project, "claude-code", "one", "alice").prompt())

    renamed = Conversation(project, "claude-code", "two", "alice")

    assert context(renamed.fire("SessionStart", source="compact")) == brief


@pytest.mark.parametrize("sign", ["prompt", "transcript", None])
def test_among_several_conversations_only_a_sign_says_which_carries_on(project, tmp_path, sign):
    for name in ("first-id", "second-id"):
        Conversation(project, "claude-code", name).prompt(prompt_id=f"{name}-prompt")
    (summary := tmp_path / "new.jsonl").write_text('{"text": "Summed up from second-id.jsonl"}\n')
    signs = {
        "prompt": {"prompt_id": "second-id-prompt"},
        "transcript": {"transcript_path": str(summary)},
    }

    renamed = Conversation(project, "claude-code", "new", **signs.get(sign, {}))
    told = context(renamed.fire("SessionStart", source="compact"))

    assert "(P2): Write the encoder" not in told
    assert ("(P2): Stream rows" in told) == bool(sign)


def test_no_other_conversation_is_given_the_claim(claude, project):
    claude.prompt()
    bystander = Conversation(project, "claude-code", "bystander")
    bystander.prompt("Explain this function")

    for conversation, source in (
        (bystander, "compact"),
        (Conversation(project, "claude-code", "the bystander, renamed"), "compact"),
        (Conversation(project, "claude-code", "fresh"), "startup"),
        (Conversation(project, "codex", "another host's"), "compact"),
    ):
        assert "turn is open" not in context(conversation.fire("SessionStart", source=source))
