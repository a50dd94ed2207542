"""Keeps a store and an export of the current format: python -m tests.formats.write

They have rows in every table.
"""

import gzip
import subprocess
import tempfile
from pathlib import Path

from loopx_kernel.core.store.migrations import STEPS
from tests.support.cli import clean_environment

HERE = Path(__file__).parent
HISTORY = r"""
git init -q
loopx start-goal --goal-id ledger --goal-text 'Ship CSV export – 导出账本' --write-scope 'src/**' \
  --quota-slots 40 --max-cost 25 --notify false
loopx todo add 'Write the encoder' --priority P0 --check true --write-scope 'src/csv/**'
loopx turn start --agent-id alice
loopx turn finish --agent-id alice --evidence '15 tests pass' --done --tokens 1200 --cost 0.25 \
  --next 'Review the encoder' --next-review
loopx turn start --agent-id bob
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
loopx run --task 'Add a --quiet flag' --engine command --critic 'echo VERDICT: PASS' \
  --worker 'echo LOOP_RESULT {\"status\": \"done\", \"summary\": \"Added\"}'
echo '{"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": "/loopx Ship it"}' |
  loopx hook claude-code
loopx export > ../export.jsonl
"""


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "ledger")
        folder.mkdir()
        subprocess.run(
            ["sh", "-ec", HISTORY], cwd=folder, env=clean_environment(scratch), check=True
        )
        for path in (folder / ".loopx/state.db", Path(scratch, "export.jsonl")):
            name = f"format-{len(STEPS)}{path.suffix}.gz"
            with open(HERE / name, "xb") as fixture:  # Never replaced.
                fixture.write(gzip.compress(path.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
