"""The repository, the processes that run in it, and the ledger of what the actors did."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from random import Random

from tests.simulation import work
from tests.support.cli import Cli

GOAL, BRANCH = "parts", "loopx/parts"
BY_HAND = "By Hand"
STORE_IS_GONE = ("not_connected", "store_missing")
PATIENCE = 300
"""Seconds after which something that must happen is taken never to."""

CHECK = """\
! grep -rlE '^(BROKEN|UNSURE|[<|=>]{7})' parts INDEX REGISTER || exit 1
! grep -rh '^port' parts | sort | uniq -d | grep .
"""
# The ledger learns of each commit whose very files have passed.
_NOTING_PASSES = (
    'sh check.sh && {{ [ -n "$({git} status --porcelain)" ] || '
    "{git} rev-parse 'HEAD^{{tree}}' >> {passes}; }}"
)
# Stands before git on the PATH. It kills its caller after the call that `traps/PID` names.
_GIT = """\
#!/bin/sh
trap={traps}/$PPID
[ -e "$trap" ] && read -r calls < "$trap" || exec {git} "$@"
tip() {{ {git} -C {root} rev-parse --quiet --verify refs/heads/{branch}; }}
before=$(tip); {git} "$@"; code=$?
case $calls in
    landing) case " $* " in *" update-ref "* | *" merge "*)
        [ "$before" = "$(tip)" ] || kill -9 $PPID;; esac;;
    0) kill -9 $PPID;;
    *) echo $((calls - 1)) > "$trap";;
esac
exit $code
"""


class World:
    def __init__(self, folder, home, seed):
        self.folder, self.home, self.seed, self.root = folder, home, seed, folder / "project"
        self.dice, self.steps, self.did = Random(seed), [], set()
        self.run = None
        self.is_command_doomed = False
        self._cli, self._git = Cli(self.root, home), shutil.which("git")
        for name in ("project", "traps", "bin"):
            (folder / name).mkdir()
        for name in ("ledger", "clock", "passes", "run.log"):
            (folder / name).touch()
        paths = {"git": self._git, "root": self.root, "branch": BRANCH}
        paths |= {"traps": folder / "traps", "passes": folder / "passes"}
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
        self.check = _NOTING_PASSES.format(**quoted)
        (folder / "bin/git").write_text(_GIT.format(**quoted))
        (folder / "bin/git").chmod(0o755)
        self._cli.environment["PATH"] = f"{folder / 'bin'}:{self._cli.environment['PATH']}"

    def begin_step(self, name):
        """Each step has its own dice, so a race that goes the other way changes little else."""
        self.steps.append(f"{len(self.steps)} {name}")
        self.dice = Random(f"{self.seed}/step/{len(self.steps)}")
        with (self.folder / "clock").open("a") as clock:
            clock.write(".")

    def say(self, text):
        if self.steps:
            self.steps[-1] += f"\n      {text}"

    def record(self, what, **facts):
        work.record(self.folder / "ledger", what, **facts)

    def entries(self):
        return list(map(json.loads, work.lines(self.folder / "ledger")))

    def git(self, *args, cwd=None, code=0, input=None):
        """As a person or an agent runs it. The hooks and the reflog know them by their name."""
        result = subprocess.run(
            [self._git, *args],
            cwd=cwd or self.root,
            env=self._cli.environment | {"GIT_COMMITTER_NAME": BY_HAND},
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert code in (None, result.returncode), f"git {args}: {result.stdout}{result.stderr}"
        return result.stdout if result.returncode == 0 else None

    def text(self, *args, **settings):
        return self._cli(*args, **settings).stdout

    def read(self, *args):
        return self._cli.json(*args)

    def write(self, *args, may_meet=(), **settings):
        """A command that may be killed, which gives None, or refused with one of these codes."""
        if (printed := self.mortal("--json", *args, **settings)) is None:
            return None
        reply = json.loads(printed)
        code = reply.get("error_code")
        self.say(f"  -> {code or reply.get('reason') or 'ok'}")
        assert code in (None, *may_meet), reply
        return reply

    def mortal(self, *args, input="", **settings):
        self.say(f"loopx {shlex.join(map(str, args))}".replace(work.HOSTILE, "..."))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self._cli.start(*args, **pipes, **settings)
        process.stdin.write(input)
        process.stdin.close()
        process.stdin = None
        if self.is_command_doomed:
            self._kill_in_mid_stride(process)
        printed, errors = process.communicate(timeout=PATIENCE)
        self._trap(process).unlink(missing_ok=True)
        assert "Traceback" not in errors and "Internal error" not in printed + errors, errors
        if process.returncode != -signal.SIGKILL:
            return printed
        self.is_command_doomed = False
        self.did.add("command killed")
        self.say("  -> killed")
        return None

    def _kill_in_mid_stride(self, process):
        """After a call of git, as a write begins, or as it reaches the store."""
        store = self.root / ".loopx/state.db"
        moment = self.dice.choice(["git", "state.db-journal", "state.db"])
        if moment == "git":
            self._trap(process).write_text(f"{self.dice.randrange(5)}\n")
            return
        before = _version(store.with_name(moment))
        while process.poll() is None and _version(store.with_name(moment)) == before:
            time.sleep(0.001)
        process.kill()

    def _trap(self, process):
        return self.folder / "traps" / str(process.pid)

    def start_run(self, *flags):
        script = shlex.join([sys.executable, "-IS", work.__file__])
        for role in ("worker", "critic"):
            flags += (
                f"--{role}",
                f"{script} {shlex.join([role, str(self.folder), str(self.seed)])}",
            )
        with (self.folder / "run.log").open("a") as log:
            print(f"-- step {len(self.steps) - 1}", file=log, flush=True)
            self.run = self._cli.start("run", "--engine", "command", *flags, stdout=log, stderr=log)

    def is_running(self):
        """A run may be killed, or stop for a reason. It may not fail."""
        if self.run and self.run.poll() is not None:
            self.await_run()
        return self.run is not None

    def await_run(self, codes=(0,)):
        run, self.run = self.run, None
        try:
            code = run.wait(PATIENCE)
        finally:
            run.kill()
        if code == -signal.SIGKILL:
            is_landing = work.lines(self._trap(run)) == ["landing"]
            self.did.add("run killed as the branch moved" if is_landing else "run killed")
        self._trap(run).unlink(missing_ok=True)
        self.say(f"the run ended with {code}")
        log = (self.folder / "run.log").read_text().rpartition("-- step")[2]
        assert "Traceback" not in log and "Internal error" not in log, log
        assert code in (*codes, -signal.SIGKILL), log

    def doom_run(self, calls):
        self._trap(self.run).write_text(f"{calls}\n")

    def hurry(self):
        """From here on workers take no time, and nothing is killed."""
        self.is_command_doomed = False
        (self.folder / "hurry").touch()

    def close(self):
        self.hurry()
        if self.run:
            self.run.terminate()
            self.run.wait(PATIENCE)


def _version(path):
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None
