"""A worker and a critic for the `command` engine, each playing a list of shell scripts."""

import json
import shlex
import time

import psutil

PASS = "echo 'VERDICT: PASS'"


def result(status="done", summary="Did it.", **fields):
    line = "LOOP_RESULT " + json.dumps({"status": status, "summary": summary, **fields})
    return f"printf '%s\\n' {shlex.quote(line)}"


def verdict(text):
    return f"echo {shlex.quote(f'VERDICT: {text}')}"


DONE = result()


def eventually(holds, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Agents:
    """The last script of each repeats. Prompts are kept, outside the project."""

    def __init__(self, folder):
        self.folder = folder
        self.worker(DONE)
        self.critic(PASS)
        self.flags = ["--engine", "command"]
        for role in ("worker", "critic"):
            self.flags += [f"--{role}", f". {shlex.quote(str(folder / role))}"]

    def worker(self, *scripts):
        self._play("worker", scripts)

    def critic(self, *scripts):
        self._play("critic", scripts)

    def _play(self, role, scripts):
        first = len(self.prompts(role))
        cases = [*(f"{n}) {s}\n;;" for n, s in enumerate(scripts, first)), f"*) {scripts[-1]}\n;;"]
        (self.folder / role).write_text(
            f"OUT={shlex.quote(str(self.folder))}; n=0\n"
            f'while [ -e "$OUT/{role}-$n.prompt" ]; do n=$((n + 1)); done\n'
            f'PROMPT="$OUT/{role}-$n.prompt"; cat > "$PROMPT"\n'
            "case $n in\n" + "\n".join(cases) + "\nesac\n"
        )

    def prompts(self, role):
        count = len(list(self.folder.glob(f"{role}-*.prompt")))
        return [(self.folder / f"{role}-{n}.prompt").read_text() for n in range(count)]

    # A child, one that has left the session and lost its parent, and one with no environment.

    HANG = (
        'sleep 600 & echo $! > "$OUT/starting"\n'
        'python -S -c \'import subprocess as s; print(s.Popen(["sleep", "600"], '
        'start_new_session=True, stdout=s.DEVNULL).pid)\' >> "$OUT/starting"\n'
        'env -i sleep 600 & echo $! $$ >> "$OUT/starting"\n'
        'mv "$OUT/starting" "$OUT/pids"; wait'
    )

    def hanging(self):
        """Wait for a `HANG` script to have started its processes, and return them."""
        eventually((self.folder / "pids").exists)
        pids = (self.folder / "pids").read_text().split()
        (self.folder / "pids").unlink()
        return [int(pid) for pid in pids]


def survivors(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, pids))


def results(run):
    return [cycle["result"] for cycle in run["cycles"]]
