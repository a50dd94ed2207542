"""Keeps a project of the current format as fixtures: python -m tests.formats.write

They are its store, with rows in every table; its export; and its other files, which hold its
changes and checkpoints. A backup is a copy of the store.
"""

import gzip
import subprocess
import tempfile
from pathlib import Path

from loopx_kernel.core.store.migrations import STEPS
from tests.support.cli import clean_environment
from tests.support.website import Website

HERE = Path(__file__).parent
HISTORY = r"""
git init -q --template= -b main
git config user.name Owner
git config user.email owner@example.com
git commit -q --allow-empty -m Begin
loopx start-goal --goal-id ledger --goal-text 'Ship CSV export – 导出账本' --write-scope 'src/**' \
  --quota-slots 40 --max-cost 25 --notify false
loopx todo add 'Write the encoder' --priority P0 --check true --write-scope 'src/csv/**'
loopx turn start --agent-id alice
mkdir -p src/csv
echo 'COLUMNS = ("date", "amount")' > src/csv/encoder.py
loopx turn finish --agent-id alice --evidence '15 tests pass' --done --tokens 1200 --cost 0.25 \
  --next 'Review the encoder' --next-review --lesson 'Amounts are in cents'
python -c 'from loopx_kernel import Project
from loopx_kernel.capabilities.looks.records import Spot
owner = Project.open().as_owner()
change = owner.changes.of(1)
owner.looks.record(1, change.base, change.tree)
owner.looks.mark(1, "src/csv/encoder.py", change.tree)
owner.looks.comment(1, "Add a memo column", Spot("src/csv/encoder.py"))'
loopx turn start --agent-id bob
loopx todo update 2 --note 'Mind the quoting'
loopx gate ask --agent-id bob --text 'Which delimiter?' --option comma --option semicolon
loopx gate answer 3 --choose semicolon --text 'For the German locale'
loopx todo add 'Publish it' --risk publishing --after 2
printf -- '- [ ] Document it\n  - [ ] List the flags\n' > plan.md
loopx import plan.md
loopx monitor add --text 'Watch the vendor' --target-key vendor --cadence 1d
loopx preset apply daily-triage --execute
python -c 'from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RunSettings
Project.open().as_owner().runs.open_to_agents(RunSettings("codex", "codex"), ("codex",))'
loopx lane start research --set 'question=How high is the tide?' --set "sites=$SITE" --execute
loopx gate answer 12 --approve
loopx todo complete 11 --agent-id carol --evidence "sources: http://$SITE/tides"
echo '{"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": "/loopx Ship it"}' |
  loopx hook claude-code
git add -A
git commit -q -m 'Add the encoder'

loopx start-goal --goal-id flags --goal-text 'Tidy the flags' --notify false
run() { loopx run --goal-id flags --engine command --critic 'echo VERDICT: PASS' "$@"; }
run --task 'Add a --quiet flag' --worker 'echo "QUIET = True" > src/flags.py'
git add -A
git commit -q -m 'Add a flag'
printf -- '- [ ] T1 Add --header\n- [ ] T2 Add --tabs (depends on T1)\n' > flags.md
run --plan flags.md --jobs 2 --worker 'echo "FLAG = True" > "src/flag_$$.py"'
loopx goal finish --goal-id flags
loopx export > ../export.jsonl
tar -cf ../files.tar --owner=0 --group=0 --exclude='state.db*' .
"""


def main():
    with tempfile.TemporaryDirectory() as scratch, Website() as website:
        folder = Path(scratch, "ledger")
        folder.mkdir()
        environment = clean_environment(scratch, SITE=website.site)
        subprocess.run(["sh", "-ec", HISTORY], cwd=folder, env=environment, check=True)
        for name in ("ledger/.loopx/state.db", "export.jsonl", "files.tar"):
            path = Path(scratch, name)
            fixture = HERE / f"format-{len(STEPS)}{path.suffix}.gz"
            with open(fixture, "xb") as file:  # Never replaced.
                file.write(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
