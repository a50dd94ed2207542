"""A scripted worker and critic, for trying `loopx run` with no model. They know only this plan.

python3 scripted.py worker|critic < prompt
"""

import json
import sys
from pathlib import Path

SOURCE = """import re
import unicodedata


def slugify(title):
    letters = {letters}
    return re.sub(r"[^a-z0-9]+", "-", letters.lower()){trim}
"""
FOLDED = 'unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()'


def work(prompt):
    # The first attempt leaves a hyphen at the end, so that the critic has something to find.
    folds = "): Fold accents" in prompt
    trims = folds or "ends with a hyphen" in prompt
    source = SOURCE.format(letters=FOLDED if folds else "title", trim='.strip("-")' * trims)
    Path("slug.py").write_text(source)
    print("LOOP_RESULT", json.dumps({"status": "done", "summary": "Rewrote slugify."}))


def grade():
    from slug import slugify

    slug = slugify("Hello, World!")
    print(f"slugify('Hello, World!') is {slug!r}.")
    print(f"VERDICT: FAIL - {slug} ends with a hyphen" if slug.endswith("-") else "VERDICT: PASS")


if __name__ == "__main__":
    work(sys.stdin.read()) if sys.argv[1] == "worker" else grade()
