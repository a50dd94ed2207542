import json

import pytest

from loopx_tui.exchange.ticks import has_only_own_ticks

BOXES = (
    "## Criteria met\n- [ ] Roof\n  - [x] Order\n  - [ ] Tile\n- [ ] Paint\n## Notes\n- [ ] Dry\n"
)
STEPS = "### Task 1: Tile\n- [ ] Lay\n- [ ] Commit\n### Task 2: Paint\n- [ ] Commit\n"
PRD = json.dumps({"stories": [{"title": t, "passes": False} for t in ("Tile", "Paint")]}, indent=1)


@pytest.mark.parametrize(
    ("before", "after", "is_allowed"),
    [
        (BOXES, BOXES.replace("[ ] Tile", "[X] Tile"), True),
        (BOXES, BOXES.replace("[ ] Tile", "[x] Tile").replace("[ ] Roof", "[x] Roof"), True),
        (BOXES, BOXES.replace("[ ] Paint", "[x] Paint"), False),
        (BOXES, BOXES.replace("[ ] Dry", "[x] Dry"), False),
        (BOXES, BOXES.replace("[ ] Tile", "[x] Tile half"), False),
        (BOXES, BOXES.replace("[ ] Tile", "[-] Tile"), False),
        (BOXES, BOXES.replace("[ ] Tile", "[x] Tile") + "Easier now.\n", False),
        (STEPS, STEPS.replace("[ ]", "[x]", 1), True),
        (STEPS, STEPS.replace("[ ]", "[x]", 2), True),
        (STEPS, STEPS.replace("[ ]", "[x]"), False),
        (PRD, PRD.replace("false", "true", 1), True),
        (PRD, PRD.replace("false", "true"), False),
    ],
)
def test_only_a_tasks_own_boxes_may_be_ticked(before, after, is_allowed):
    found = has_only_own_ticks("plan", before.encode(), after.encode(), lambda i: i.title == "Tile")
    assert found == is_allowed
