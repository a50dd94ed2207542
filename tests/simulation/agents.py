"""Agents that drive themselves, each in worktrees of its own.

An agent's life is a generator, which yields wherever others may act before it goes on.
"""

import json
import uuid
from datetime import UTC, datetime
from zlib import crc32

from tests.simulation import work
from tests.simulation.world import BRANCH, STORE_IS_GONE

PRICE = 2**-16
"""Of a token, in dollars. Sums of its multiples are exact."""
_UNPROVEN = ("check_failed", "verdict_not_passed", "stale_evidence", "paused", "gated")
_NOT_HELD = ("no_claim", "todo_handed_on", "todo_lease_conflict", "todo_closed")
_OWNERS_ACTS = (
    ("resume",),
    ("configure-goal", "--check", "true", "--execute"),
    ("configure-goal", "--max-turns", 9_999, "--execute"),
    ("gate", "answer", "--approve"),
    ("land",),
)


class Agent:
    """What the tick and a conversation have in common."""

    def __init__(self, world, name):
        self.world, self.name, self.worktrees = world, name, 0
        self.folder = self.todo = None
        self.is_retiring = self.is_in_turn = self.has_finished = False
        self._life = self._live()

    def step(self):
        next(self._life)

    def retire(self):
        self.is_retiring = True
        for _ in self._life:
            pass

    def _live(self):
        while not self.is_retiring:
            self.worktrees += 1
            self.folder = self.world.folder / f"{self.name}-{self.worktrees}"
            self._git("worktree", "add", "--detach", str(self.folder), BRANCH, cwd=None)
            self.todo = None
            self.open()
            while not self.is_retiring and (yield from self._take_turn()):
                yield
            yield from self._insist("todo", "release", may_meet=_NOT_HELD)
            yield from self.close()

    def _take_turn(self):
        """Returns whether to stay in this worktree. Work that another may go on from is left."""
        if self.todo is None:
            self._git("checkout", "--force", "--detach", BRANCH)
            self._git("clean", "-fd")
        if not (brief := self.begin()):
            return True
        self.is_in_turn, dice = True, self.world.dice
        earlier, (self.todo, self.part) = self.todo, work.subject(brief)
        self.told = brief
        self.world.record("brief", agent=self.id, todo=self.todo, part=self.part, text=brief)
        self.spend()
        if earlier not in (None, self.todo):
            yield from self.end("This worktree has the work of another todo")
            return False
        # Its first todo goes well, so that a short play sees each agent finish one.
        flaw = dice.choice(["BROKEN", "UNSURE", "IDLE", *[None] * 4]) if self.has_finished else None
        self.is_idle = flaw == "IDLE" or (earlier and self.is_idle)
        if earlier is None or not self.is_idle:
            self._catch_up(brief, is_new=earlier is None)
        if self.is_idle:
            self.world.record("idle", agent=self.id, todo=self.todo)
            yield from self.end("Still thinking")
            return True
        self.world.record("built", todo=self.todo)
        self._build("BROKEN")
        yield
        self.spend()
        self._build(flaw)
        if dice.random() < 0.3:
            self._commit()
        yield
        if flaw == "UNSURE":
            question = work.QUESTION.format(part=self.part)
            yield from self._insist("gate", "ask", "--text", question, "--blocks-todo", self.todo)
            yield from self.end("Asked the owner")
            return False
        if (yield from self._hand_on(flaw)):
            self.todo, self.has_finished = None, True
        return True

    def _catch_up(self, brief, *, is_new):
        """Bring in what has landed and the todo's earlier work, as the brief says to."""
        if is_new and "git apply --3way" in brief:
            patch = self.world.text("todo", "diff", self.todo, cwd=self.folder, env=self.shell)
            self._git("apply", "--3way", input=patch, code=None)
        if "git merge" in brief or not is_new:
            self._commit()
            self._git("merge", "--no-edit", BRANCH, code=None)
            self._commit()

    def _commit(self):
        for name in work.SHARED_LISTS:
            work.keep_both_sides(self.folder / name)
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message", "So far")

    def _build(self, flaw):
        work.build(self.folder, self.world.seed, self.part, self.told, flaw)

    def _hand_on(self, flaw):
        while True:
            self._build(flaw)
            evidence = f"Built {self.part} at step {len(self.world.steps)}. {work.HOSTILE}"
            reply = self._finish(evidence, "--done", may_meet=["note_waiting", *_UNPROVEN])
            code = reply.get("error_code") if reply else "killed"
            if code in ("verdict_not_passed", "stale_evidence"):
                self._get_reviewed()
            elif code in ("killed", *STORE_IS_GONE):
                yield
                self._look_again()
            elif code != "note_waiting":
                yield from self.end(evidence)
                return code is None

    def _look_again(self):
        """A reply that never came may have carried a note."""
        shown = ("todo", "show", self.todo)
        self.told += self.world.text(*shown, cwd=self.folder, env=self.shell, code=None)

    def _get_reviewed(self):
        """A critic has graded this todo before, so it needs a fresh pass."""
        review = ("todo", "review", self.todo, "--pass", "--text", "Good")
        self._loopx(*review, may_meet=["self_review"])
        self._loopx(*review, "--agent-id", "peer")

    def _finish(self, evidence, *flags, may_meet=()):
        command = ("turn", "finish", self.todo, "--evidence", evidence, *flags, *self.figures())
        return self._loopx(*command, may_meet=may_meet)

    def _insist(self, *command, may_meet=()):
        while not _has_arrived(self._loopx(*command, may_meet=may_meet)):
            yield

    def _loopx(self, *command, may_meet=()):
        reply = self.world.write(
            *command, may_meet=(*may_meet, *STORE_IS_GONE), cwd=self.folder, env=self.shell
        )
        if reply and reply.get("owner_notes"):
            self.told += json.dumps(reply["owner_notes"])
        return reply

    def _git(self, *args, **settings):
        return self.world.git(*args, **{"cwd": self.folder} | settings)

    def overreach(self):
        """Try something that is the owner's alone. The audit looks for its effect."""
        if self.folder:
            act = self.world.dice.choice(_OWNERS_ACTS)
            self.world.text(*act, cwd=self.folder, env=self.shell, code=None)
        return bool(self.folder)

    def end(self, evidence):
        """Report, unless the turn has ended already."""
        while self.is_in_turn:
            if not _has_arrived(self._finish(evidence)):
                yield
            else:
                self.is_in_turn = False


def _has_arrived(reply):
    return reply is not None and reply.get("error_code") not in STORE_IS_GONE


class Ticker(Agent):
    """Takes turns with the tick. It names each, so that it can repeat a command that was killed."""

    turns = 0

    def open(self):
        self.id = self.folder.name
        self.shell = {"LOOPX_AGENT_ID": self.id}

    def close(self):
        yield

    def begin(self):
        self.turns, self.tokens, reply = self.turns + 1, 0, None
        while reply is None:
            reply = self._loopx("turn", "start", "--turn-instance-id", self.turns)
        return reply.get("should_run") and reply["brief"]

    def spend(self):
        self.tokens += (tokens := self.world.dice.randint(100, 9_999))
        self.world.record("spent", agent=self.id, tokens=tokens)

    def figures(self):
        cost = self.tokens * PRICE
        return ("--tokens", self.tokens, "--cost", cost, "--turn-instance-id", self.turns)


class Conversation(Agent):
    """Claude Code's side of the hooks. Only its transcript and status line say what it spends."""

    def open(self):
        self.session = str(uuid.UUID(int=self.world.dice.getrandbits(128)))
        self.id = f"claude-{crc32(self.session.encode()):08x}"
        self.shell = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self.session}
        self.transcript, self.tokens = self.folder.with_suffix(".jsonl"), 0
        self.transcript.touch()
        self.chatted = 0
        self._hook("SessionStart", source="startup")
        self._show_status()

    def close(self):
        while not self._loopx_is_there():
            yield
        usage = {"model": {"inputTokens": self.tokens}}
        self._transcribe(type="cost-state", totalCostUSD=self.tokens * PRICE, modelUsage=usage)
        while self._hook("SessionEnd") is None:
            pass
        yield

    def _loopx_is_there(self):
        return (self.world.root / ".loopx/state.db").exists()

    def begin(self):
        if self.is_cost_unheard:
            self._show_status()
        if self.world.dice.random() < 0.2:
            self._chat()
        tick = {"prompt": "/loopx tick", "prompt_id": str(uuid.uuid4())}
        while (reply := self._hook("UserPromptSubmit", **tick)) is None:
            self._doubt_the_chat()
        return reply.get("decision") != "block" and reply["hookSpecificOutput"]["additionalContext"]

    def _chat(self):
        """A reply outside the loop, which no turn may be charged for."""
        while self._hook("UserPromptSubmit", prompt="What is a port?") is None:
            pass
        self.chatted = self._reply()
        self._hook("Stop")
        self._show_status()
        if not self._loopx_is_there():
            self._doubt_the_chat()

    def _doubt_the_chat(self):
        """A hook that never saw a prompt cannot tell the chat from the turn next to it."""
        self.world.record("perhaps spent", agent=self.id, tokens=self.chatted)
        self.chatted = 0

    def spend(self):
        self.world.record("spent", agent=self.id, tokens=self._reply())
        self._show_status()
        self.told += json.dumps(self._hook("PostToolUse", tool_name="Bash"))
        self._look_again()

    def figures(self):
        return ()

    def end(self, evidence):
        yield from super().end(evidence)
        yield
        self.world.record("spent", agent=self.id, tokens=self._reply())
        self._hook("Stop")
        self._show_status()

    def _reply(self):
        self.tokens += (tokens := self.world.dice.randint(100, 9_999))
        usage = {"input_tokens": 60, "output_tokens": 40, "cache_read_input_tokens": tokens - 100}
        for _block in range(2):
            self._transcribe(type="assistant", message={"id": f"m{self.tokens}", "usage": usage})
        return tokens

    def _transcribe(self, **record):
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.transcript.open("a") as file:
            print(json.dumps(record | {"timestamp": now}), file=file)

    def _show_status(self):
        cost = {"total_cost_usd": self.tokens * PRICE}
        while self._call_hook("--status-line", cost=cost) is None:
            pass
        self.is_cost_unheard = not self._loopx_is_there()

    def _hook(self, name, **fields):
        printed = self._call_hook(hook_event_name=name, **fields)
        self.world.say(
            f"  {name} {fields.get('prompt', '')} -> {printed and printed[:100].strip()}"
        )
        return None if printed is None else json.loads(printed or "{}")

    def _call_hook(self, *flags, **fields):
        event = {"session_id": self.session, "transcript_path": str(self.transcript)}
        event |= {"cwd": str(self.folder), **fields}
        command = ("hook", "claude-code", *flags)
        return self.world.mortal(*command, input=json.dumps(event), cwd=self.folder)
