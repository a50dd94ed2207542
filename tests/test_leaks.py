"""Plants a marker in what each program prints, and a token beside it, and looks everywhere."""

import json
import re
import shlex

import pytest
from mcp import Client, StdioServerParameters

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RunSettings
from loopx_tui.cli import table
from tests.exchange.fake_lark import APP_SECRET, BASE_TOKEN, FakeLark
from tests.support.terminal import Terminal

TOKEN = "made-up-4f9c2e7b1a"
FILES = {
    "say.sh": 'echo "PRINTED-BY-$1 $API_TOKEN $(cat news 2>/dev/null)" >&2; exit $2\n',
    "plan.md": f"- [ ] Rotate {TOKEN}\n  It is {TOKEN}\n",
    ".loopx-lanes/ours.toml": """
title = "Ours"
steps.build = { todo = "Build it", check = "sh say.sh lane 1" }
steps.watch = { monitor = "Watch it", provider = "command", target = "sh say.sh lanepoll 0" }
""",
}
HOOK_EVENT = json.dumps(
    {"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": f"/loopx Use {TOKEN}"}
)

# A line that starts with ! is refused. Each todo's number is in its title.
PLANTING = f"""
start-goal --goal-id ledger --goal-text Ship --notify 'cat >> ../notices; sh say.sh notify 1'
todo add Checked-1 --check 'sh say.sh check 1'
configure-goal --stuck-limit 1 --execute
turn start --agent-id ada
! turn finish --agent-id ada --done --evidence 'It took {TOKEN}'
quota spend-slot --agent-id ada
quota should-run --agent-id ada
monitor add --text Polled-3 --command 'sh say.sh poll 0' --follow-up Follow-up
monitor add --text Failing-4 --command 'sh say.sh failure 1'
run --task Worked-5 --engine command --worker 'sh say.sh worker 1' --critic true --max-cycles 1
"""
PUBLISHING = f"""
review-packet
review-packet --json
review-packet --handoff-only
export --format markdown
export --format csv
lark-kanban setup --base {BASE_TOKEN}
lark-kanban sync --with-evidence --execute
"""
# An agent pastes the token wherever text is taken, and then everything is read back.
EVERY_OTHER_COMMAND = f"""
connect
inbox
todo add 'Use {TOKEN}' --description {TOKEN} --label {TOKEN} --agent-id bob
todo claim NEW --agent-id bob
todo update NEW --agent-id bob --evidence {TOKEN} --note {TOKEN}
refresh-state --agent-id bob --next-action {TOKEN}
task-lease renew --todo-id NEW --agent-id bob
task-lease inspect --todo-id NEW
task-lease transfer --todo-id NEW --agent-id bob --new-owner eve
task-lease release --todo-id NEW --agent-id eve
task-lease acquire --todo-id NEW --agent-id bob --idempotency-key job
todo release NEW --agent-id bob
todo review NEW --pass --text {TOKEN} --agent-id cy
todo block NEW --reason {TOKEN}
todo unblock NEW --reason {TOKEN}
todo drop NEW --reason {TOKEN}
todo reopen NEW --reason {TOKEN}
todo complete NEW --evidence {TOKEN} --next {TOKEN}
todo add 'To replace' --agent-id bob
todo supersede NEW --text {TOKEN} --reason {TOKEN} --agent-id bob
gate ask --text {TOKEN} --option {TOKEN} --context {TOKEN} --topic {TOKEN} --agent-id bob
gate answer NEW --choose 1 --text {TOKEN}
lesson add --text {TOKEN} --agent-id bob
lesson edit 1 --text 'Use {TOKEN}'
lesson add --text 'Drop {TOKEN}'
lesson drop 2
! goal propose-check 'curl -u {TOKEN}' --agent-id bob
monitor add --text {TOKEN} --target-key vendor --follow-up {TOKEN} --agent-id bob
quota monitor-poll --todo-id NEW --result-hash 1 --material-change --evidence {TOKEN} --execute
quota monitor-poll --todo-id NEW --result-hash {TOKEN} --material-change --execute
lane start content-ops --set topic={TOKEN} --execute --agent-id bob
! source list
! source show 1
! source check plan.md
import plan.md
! todo check 1
todo archive-completed
quota void-slot --turn-id 1 --reason {TOKEN} --execute
quota scheduler-ack --applied-rrule 'FREQ=MINUTELY;INTERVAL=3' --agent-id bob --execute
quota scheduler-fail --agent-id bob --execute
preset apply daily-triage --execute
pause --reason {TOKEN} --agent-id bob
resume
hook claude-code
hook claude-code --status-line
install claude-code --execute
uninstall claude-code --execute
daemon --until-idle
daemon install
watch --after 0 --limit 50
export
completion bash
demo --help
serve --help
! serve pair
serve devices
serve revoke --all
mcp token
runs close
runs put-back
! runs open --engine command
! runs restore 1
! runs cancel 1
backup
! restore
"""
READING = """
status
history --limit 1000
todo list
todo show 1
todo diff 1 --stat
! land
gate list --all
lesson list
monitor list --all
lane list
lane show ours
lane status
preset list
preset show daily-triage
goal list
quota status
quota plan
runs list
runs show 1
heartbeat-prompt
agent-onboard --agent-type codex-app-ssh
ready-score
doctor
backup list
"""
CLOSING = f"""
preset stop daily-triage
lane stop content-ops
register-agent --agent-id bob --execute
goal finish --reason {TOKEN}
goal archive --goal-id ledger --reason {TOKEN}
goal reopen --goal-id ledger
"""
# Its todo has no check, it did not finish #1, and a proposal may hold no secret.
REFUSED_TOOLS = ["try_check", "add_correction", "propose_check"]
TOOLS = {
    "add_todo": {"text": f"Use {TOKEN}", "description": TOKEN, "priority": "P0"},
    "should_run": {},
    "start_turn": {},
    "try_check": {},
    "finish_turn": {"evidence": TOKEN, "lesson": TOKEN},
    "add_correction": {"todo_id": 1, "text": TOKEN},
    "propose_check": {"proposal": f"curl -u {TOKEN}"},
    "ask_gate": {"question": f"Is it {TOKEN}?", "options": [TOKEN]},
    "send_message": {"text": TOKEN},
    "dispatch_task": {"title": TOKEN, "prompt": TOKEN},
    "start_loop": {"plan": f"- [ ] {TOKEN}"},
    "list_todos": {"stage": "needs_you"},
    "read_todo": {"todo_id": 1},
    "read_answer": {"gate_id": 2},
    "read_run": {"run_id": 1},
    "cancel_run": {"run_id": 2},
    "status": {},
}


class Transcript:
    """Runs commands, remembers which, and fails at the first that shows the token."""

    def __init__(self, loopx):
        self.loopx, self.commands, self.latest_id = loopx, set(), ""

    def __call__(self, script, *flags):
        return "\n".join(self.run(line, flags) for line in script.strip().splitlines())

    def run(self, line, flags):
        words = shlex.split(line.removeprefix("! ").replace("NEW", self.latest_id))
        self.commands.add(table.find(words).name)
        code = 1 if line.startswith("!") else 0
        result = self.loopx(*words, *flags, code=code, input=HOOK_EVENT)
        said = result.stdout + result.stderr
        assert TOKEN not in said, line
        if words[1:2] in (["add"], ["ask"]) and words[0] != "lesson":
            self.latest_id = re.search(r"(?:#|todo_)(\d+)", said)[1]
        return said


@pytest.fixture
def lark():
    with FakeLark() as lark:
        yield lark


@pytest.fixture
def say(loopx, folder, lark):
    """A project in which a check, polls, a worker, a lane and the notify command have printed."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    # The owner's own file has the token, and a run's checkpoints would copy it.
    (folder / ".gitignore").write_text("plan.md\n")
    loopx.environment |= lark.environment | {"API_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
    say = Transcript(loopx)
    say(PLANTING)
    code = loopx.json("lane", "start", "ours")["allow"]
    say(f"lane start ours --execute --allow {code}")
    say("monitor poll 8")
    (folder / "news").write_text("news")
    say("! todo check 7\nmonitor poll 3\nmonitor poll 8")
    return say


def test_what_programs_print_reaches_the_owner_and_the_brief_but_is_never_published(
    say, loopx, folder, lark
):
    shown_by = {
        "check": ["todo show 1", "todo show 2", "gate list"],
        "poll": ["todo show 3", "todo show 9", "monitor list"],
        "failure": ["todo show 4", "monitor list", "doctor"],
        "worker": ["todo show 6", "gate list", "runs show 1"],
        "lane": ["todo show 7"],
        "lanepoll": ["todo show 8", "todo show 10"],
        "notify": ["doctor"],
    }
    for source, commands in shown_by.items():
        for command in commands:
            assert f"PRINTED-BY-{source} ***" in say(command), command
            assert f"PRINTED-BY-{source} ***" in say(command, "--json"), command
    say("preset apply daily-triage --execute")
    published = [say(PUBLISHING), json.dumps(lark.rows), (folder.parent / "notices").read_text()]
    assert all("Checked-1" in text and "PRINTED-BY" not in text for text in published)
    assert "PRINTED-BY" not in say("history --limit 1000", "--json")

    say("gate answer 2 --approve\ngate answer 6 --approve")
    for number, source in {1: "check", 5: "worker", 7: "lane", 9: "poll"}.items():
        brief = say(f"turn start --todo-id {number} --agent-id {source}")
        assert f"PRINTED-BY-{source} ***" in brief
        assert "PRINTED-BY" not in say(f"review-packet --handoff-only --agent-id {source}")


async def test_a_token_is_in_no_output_of_any_command_or_tool_and_in_no_stored_byte(
    say, loopx, folder, home, lark
):
    with Terminal(loopx.argv("board"), cwd=folder, env=loopx.environment) as screen:
        screen.wait_for("Checked-1")
        screen.send("a")
        screen.wait_for(r"PRINTED-BY-\w+ \*\*\*")
        assert TOKEN not in screen.output

    say(EVERY_OTHER_COMMAND)
    with Project.open(folder) as project:
        project.as_owner().runs.open_to_agents(RunSettings("codex", "codex"), ("codex",))
    program, *arguments = loopx.argv("mcp")
    server = StdioServerParameters(
        command=program, args=arguments, env=loopx.environment, cwd=folder
    )
    async with Client(server) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(TOOLS)
        replies = {name: await client.call_tool(name, given) for name, given in TOOLS.items()}
    assert [name for name, reply in replies.items() if reply.is_error] == REFUSED_TOOLS
    said = {name: reply.content[0].text for name, reply in replies.items()}
    assert [name for name, text in said.items() if TOKEN in text] == []
    assert all("PRINTED-BY" in said[name] for name in ("read_todo", "read_answer", "read_run"))

    for flags in ([], ["--json"]):
        say(READING, *flags)
    say(PUBLISHING + CLOSING.lstrip())
    every = {command.name for section in table.by_section().values() for command in section}
    assert every - say.commands == {"board", "mcp"}

    stored = [path for root in (folder / ".loopx", home) for path in root.rglob("*")]
    assert folder / ".loopx/state.db" in stored
    for secret in (TOKEN, APP_SECRET):
        assert [p for p in stored if p.is_file() and secret.encode() in p.read_bytes()] == []
    assert TOKEN not in json.dumps(lark.rows) + (folder.parent / "notices").read_text()
