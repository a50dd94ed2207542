"""The work that every agent does. As a program, it is the fleet's worker or its critic.

Each task of the plan is a file in `parts/`. Some also add a line to a shared list, where two
changes conflict, or take a port, where two changes pass alone and fail together. A part repeats
every WORD that its agent was told, so the branch shows whether the owner's words arrived.
"""

import json
import os
import re
import sys
import time
from pathlib import Path
from random import Random

SHARED_LISTS = ("INDEX", "REGISTER")
ESCAPE = "\x1b]0;title\x07"
HOSTILE = f'{ESCAPE} [bold]$(touch "$HOME/ran")'
QUESTION = "Which way should {part} go?"


def record(ledger, what, **facts):
    """In one write, so that a kill leaves no half line."""
    with open(ledger, "ab", buffering=0) as file:
        file.write(json.dumps({"what": what, "at": time.time(), **facts}).encode() + b"\n")


def shares(seed, part):
    """What this part contends for with others, if anything."""
    return Random(f"{seed}/{part}").choice([*SHARED_LISTS, "INDEX", "port", "port", None, None])


def subject(brief):
    """The number of the brief's todo, and its part."""
    number, part = re.search(r"^Todo todo_(\d+).*?(T\d{3})", brief, re.MULTILINE).groups()
    return int(number), part


def words(text):
    return set(re.findall(r"WORD-\d+", text))


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def save(path, content):
    """In one write too: what a kill takes from a half-written file is not the product's loss."""
    path.parent.mkdir(exist_ok=True)
    text = "".join(f"{line}\n" for line in content).encode()
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb", buffering=0) as file:
        file.write(text.ljust(path.stat().st_size, b"\n"))
        file.truncate(len(text))


def keep_both_sides(path):
    kept = [line for line in lines(path) if not line.startswith(("<", "|", "=", ">"))]
    if kept != lines(path):
        save(path, dict.fromkeys(kept))


def build(folder, seed, part, told, flaw=None):
    """Bring the part to its finished state from wherever it was left, and then add the flaw."""
    own, shared = folder / "parts" / part, shares(seed, part)
    content = [part, *sorted(words(told + " ".join(lines(own))))]
    for name in SHARED_LISTS:
        keep_both_sides(folder / name)
    if shared == "port":
        taken = {line for path in folder.glob("parts/*") if path != own for line in lines(path)}
        content.append(next(port for n in range(999) if (port := f"port {n}") not in taken))
    elif shared and part not in lines(folder / shared):
        save(folder / shared, [*lines(folder / shared), part])
    save(own, content + ([flaw] if flaw else []))


def take_steps(world, count):
    """Work lasts some steps of the simulation, so that things happen in the middle of it."""
    clock = world / "clock"
    until = clock.stat().st_size + count
    while clock.stat().st_size < until and not (world / "hurry").exists():
        time.sleep(0.02)


def main(role, world, seed):
    world, folder, brief = Path(world), Path.cwd(), sys.stdin.read()
    (todo, part), ledger = subject(brief), world / "ledger"
    if role == "critic":
        take_steps(world, Random(f"{seed}/{part}/critic").choice([0, 0, 3]))
        is_sloppy = "SLOPPY" in lines(folder / "parts" / part)
        return f"VERDICT: FAIL\nTidy {part}. {HOSTILE}" if is_sloppy else "VERDICT: PASS"
    tries = ledger.read_text().count(f'"part": "{part}"')
    dice = Random(f"{seed}/{part}/{tries}")
    present = [path.name for path in folder.glob("parts/*")]
    record(ledger, "brief", agent="worker", todo=todo, part=part, text=brief, present=present)
    flaw = dice.choice(["BROKEN", "SLOPPY", "UNSURE", *[None] * (3 + tries)])
    build(folder, seed, part, brief, "BROKEN")
    take_steps(world, dice.randrange(8))
    build(folder, seed, part, brief, flaw)
    report = {"status": "done", "summary": f"Built {part} at try {tries}. {HOSTILE}"}
    if flaw == "UNSURE":
        report |= {"status": "question", "question": QUESTION.format(part=part)}
    return f"LOOP_RESULT {json.dumps(report)}"


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
